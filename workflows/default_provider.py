"""Running a workflow for a script or the command line, where naming no provider means the best one here."""

import logging
from collections.abc import Callable
from typing import Any

from ..report.document import Report
from ..runtime.availability import list_providers
from ..runtime.chips import idle_npu_warnings
from ..runtime.default_provider import default_provider, remembered_default
from ..runtime.target_sets import left_out_of_all, runtime_in, stands_for_many, with_all_spelt_out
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


def with_a_provider(workflow: Callable[..., Report], request: Request, observer: Observer, **arguments: Any) -> Report:
    """If `request` names no provider, the default is put into it, and `all` gives way to the providers it means.

    The remembered one is used on trust. If it does not start as it did, the providers are looked for again.
    """
    if request.providers:
        spell_out_all(request, observer)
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
