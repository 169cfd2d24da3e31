"""The public Python API. What is listed here keeps working in every later release; nothing else is promised.

Each function returns a `Report`, raises `InputError` for what the caller must change, and records a provider's
failure in its run's `error`. Providers run in worker processes, so their crashes never reach the caller.
A request that names no provider gets the command line's default.
"""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, cast

from ..compiler.quantization.results import QuantizeChoices
from ..compiler.rewrites.results import FixChoices
from ..compiler.tuning.results import TuneChoices
from ..model.defaults import DEFAULT_MAX_ERROR, DEFAULT_TUNING_S
from ..model.errors import InputError
from ..model.inputs.recipe import ImageRecipe
from ..report import storage
from ..report.document import Report
from ..runtime.results import MachineError, NumberForm, SessionSettings
from ..runtime.target_sets import ALL
from . import checking, comparing, exporting, fixing, inspection, profiling, splitting
from . import passes as replaying
from .arguments import as_list, checked, checked_request
from .default_provider import with_a_provider
from .quantizing import measuring, quantizer
from .reducing import reducer
from .request import Observer, Request
from .tuning import tuner

__all__ = [
    "ImageRecipe", "InputError", "Report", "Request", "SessionSettings", "check", "compare", "export", "fix",
    "inspect", "load_report", "measure_quantized", "passes", "profile", "quantize", "reduce", "split", "tune",
]  # fmt: skip

File = str | PathLike[str]


def inspect(request: Request) -> Report:
    return _run(inspection.inspect, request)


def passes(request: Request) -> Report:
    return _run(replaying.passes, request)


def profile(
    request: Request, *, pause_ms: float | None = None, sizes: Mapping[str, Sequence[int]] | None = None
) -> Report:
    return _run(
        profiling.profile,
        request,
        pause_ms=None if pause_ms is None else checked("pause_ms", pause_ms, float),
        sizes=checked("sizes", sizes or {}, dict[str, list[int]]),
    )


def compare(
    request: Request,
    others: Sequence[File] = (),
    *,
    data: File | None = None,
    max_error: float = DEFAULT_MAX_ERROR,
    no_run: bool = False,
) -> Report:
    """`others` are further models or saved reports. Each is held against the request's model."""
    return _run(
        comparing.compare,
        request,
        others=checked("others", as_list(others), list[Path]),
        data=None if data is None else checked("data", data, Path),
        max_error=checked("max_error", max_error, float),
        no_run=checked("no_run", no_run, bool),
    )


def check(
    request: Request, *, no_fallback: bool = False, budget_ms: float | None = None, baseline: File | None = None
) -> Report:
    """The check has failed if a run has an `error`, or a finding whose severity is `error`."""
    return _run(
        checking.check,
        request,
        no_fallback=checked("no_fallback", no_fallback, bool),
        budget_ms=None if budget_ms is None else checked("budget_ms", budget_ms, float),
        baseline=checked("baseline", baseline, Path) if baseline else None,
    )


def fix(
    request: Request,
    output: File,
    *,
    allow_approximate: bool = False,
    freeze: Sequence[str] = (),
    for_all: bool = False,
) -> Report:
    """It is for the first provider. `for_all` makes it for all that are named, or for `all` if none is."""
    choices = FixChoices(
        allow_approximate=checked("allow_approximate", allow_approximate, bool),
        freeze=checked("freeze", as_list(freeze), list[str]),
        for_all=checked("for_all", for_all, bool),
    )
    request = checked_request(request)
    if choices.for_all and not request.providers:
        request.providers = [ALL]
    return _run(fixing.fix, request, output=checked("output", output, Path), choices=choices)


def quantize(
    request: Request,
    output: File,
    *,
    to: NumberForm | None = None,
    data: File | None = None,
    max_error: float = DEFAULT_MAX_ERROR,
    promote: Sequence[str] = (),
    demote: Sequence[str] = (),
    search: bool = True,
    allow_over_budget: bool = False,
) -> Report:
    """`quantization.output` is empty if no model within `max_error` was found, and so none was written."""
    choices = QuantizeChoices(
        to=checked("to", to, cast(Any, NumberForm | None)),
        data=None if data is None else checked("data", data, Path),
        max_error=checked("max_error", max_error, float),
        promote=checked("promote", as_list(promote), list[str]),
        demote=checked("demote", as_list(demote), list[str]),
        search=checked("search", search, bool),
        allow_over_budget=checked("allow_over_budget", allow_over_budget, bool),
    )
    return _run(quantizer.quantize, request, output=checked("output", output, Path), choices=choices)


def measure_quantized(request: Request, original: File, *, data: File | None = None) -> Report:
    """Each layer's share of the error of the request's model, which was quantized from `original`."""
    return _run(
        measuring.measure_quantized,
        request,
        original=checked("original", original, Path),
        data=None if data is None else checked("data", data, Path),
    )


def tune(
    request: Request,
    output: File | None = None,
    *,
    max_error: float | None = None,
    data: File | None = None,
    time_limit: float = DEFAULT_TUNING_S,
    skip: Sequence[str] = (),
) -> Report:
    """Without `output` only settings are tried, and without `max_error` only steps that are exact up to rounding."""
    choices = TuneChoices(
        max_error=None if max_error is None else checked("max_error", max_error, float),
        data=None if data is None else checked("data", data, Path),
        seconds=checked("time_limit", time_limit, float),
        skip=checked("skip", as_list(skip), list[str]),
    )
    return _run(tuner.tune, request, output=output and checked("output", output, Path), choices=choices)


def reduce(request: Request, output: File, *, keep_weights: bool = False, keep_names: bool = False) -> Report:
    return _run(
        reducer.reduce,
        request,
        output=checked("output", output, Path),
        keep_weights=checked("keep_weights", keep_weights, bool),
        keep_names=checked("keep_names", keep_names, bool),
    )


def split(request: Request, folder: File, *, at: Sequence[str]) -> Report:
    places = checked("at", as_list(at), list[str])
    return _run(splitting.split, request, at=places, folder=checked("folder", folder, Path))


def export(report: Report, path: File) -> None:
    """In the form that the name's ending asks for."""
    exporting.export(checked("report", report, Report), checked("path", path, Path))


def load_report(path: File) -> Report:
    return storage.load_report(checked("path", path, Path))


def _run(workflow: Callable[..., Report], request: Request, **arguments: Any) -> Report:
    try:
        return with_a_provider(workflow, checked_request(request), Observer(), **arguments)
    except MachineError as error:
        if error.report is None:
            raise
        return error.report
