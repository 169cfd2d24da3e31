"""Running a workflow for a script or the command line, where naming no provider means the best one here."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..model.folders.results import folder_of
from ..report.document import Report
from ..runtime.availability import check_provider, list_providers
from ..runtime.chips import idle_npu_warnings
from ..runtime.default_provider import default_provider, remembered_default
from ..runtime.providers import known_providers
from ..runtime.target_sets import left_out_of_all, runtime_in, stands_for_many, with_all_spelt_out
from ..runtime.targets import is_installed
from .request import Observer, Request

_log = logging.getLogger(__name__)


def spell_out_all(request: Request, observer: Observer) -> None:
    if any(map(stands_for_many, request.providers)):
        observer.progress("Looking for providers")
        statuses = list_providers({runtime_in(spec) for spec in request.providers if stands_for_many(spec)})
        is_for_this_pc = any(stands_for_many(spec) and not runtime_in(spec) for spec in request.providers)
        for text in (*idle_npu_warnings(statuses) * is_for_this_pc, *left_out_of_all(request.providers, statuses)):
            observer.warn(text)
        request.providers = with_all_spelt_out(request.providers, statuses)


def _provider_of_config(request: Request, observer: Observer) -> str:
    """Empty if the model is no genai folder, or if that provider cannot run here."""
    if not (path := folder_of(Path(request.model))):
        return ""
    from ..model.folders import genai  # These would slow the start for a single file.
    from ..profiler.generation.genai_config import is_named_by

    layout = genai.read_layout(path, request.trust_config)
    if not (layout and layout.config.content):
        return ""
    name = layout.folder.provider
    named = (each for each in known_providers().values() if is_named_by(name, each) and not each.predicts)
    if (provider := next(named, None)) and (provider.device == "cpu" or _can_run(provider.id)):
        return provider.id
    observer.warn(f"The config asks for the provider {name}, which cannot run here. Another one is used.")
    return ""


def _can_run(spec: str) -> bool:
    return is_installed(spec) and check_provider(spec).evidence in ("hardware", "emulated")


def with_a_provider(workflow: Callable[..., Report], request: Request, observer: Observer, **arguments: Any) -> Report:
    """If `request` names no provider, the default is put into it, and `all` gives way to the providers it means.

    A genai folder's default is the one that its config names. Otherwise the remembered one is used on trust: if it
    does not start as it did, the providers are looked for again.
    """
    if request.providers:
        spell_out_all(request, observer)
        return workflow(request, observer, **arguments)
    if named := _provider_of_config(request, observer):
        request.providers = [named]
        return workflow(request, observer, **arguments)
    report = None
    if remembered := remembered_default():
        request.providers = [remembered.id]
        for text in remembered.warnings:
            observer.warn(text)
        report = workflow(request, observer, **arguments)
        if all(run.evidence == remembered.evidence for run in report.runs if run.provider == remembered.id):
            return report
        _log.info("The default provider, %s, no longer starts as it did", remembered.id)
    observer.progress("Looking for providers")
    statuses = list_providers()
    for text in idle_npu_warnings(statuses):
        if not remembered or text not in remembered.warnings:
            observer.warn(text)
    found = [default_provider(statuses)]
    if report and found == request.providers:
        return report
    request.providers = found
    return workflow(request, observer, **arguments)
