"""The public Python API. What is listed here keeps working in every later release; nothing else is promised.

Each function returns a `Report`, raises `InputError` for what the caller must change, and records a provider's
failure in its run's `error`. Providers run in worker processes, so their crashes never reach the caller.
"""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from ..compiler.rewrites.results import FixChoices
from ..model.errors import InputError
from ..report import storage
from ..report.document import Report
from ..runtime.results import SessionSettings
from . import checking, comparing, exporting, fixing, inspection, profiling
from . import passes as replaying
from .reducing import reducer
from .request import Request

__all__ = [
    "InputError", "Report", "Request", "SessionSettings", "check", "compare", "export", "fix", "inspect",
    "load_report", "passes", "profile", "reduce",
]  # fmt: skip

File = str | PathLike[str]


def inspect(request: Request) -> Report:
    return inspection.inspect(request)


def passes(request: Request) -> Report:
    return replaying.passes(request)


def profile(request: Request) -> Report:
    return profiling.profile(request)


def compare(request: Request) -> Report:
    return comparing.compare(request)


def check(
    request: Request, *, no_fallback: bool = False, budget_ms: float | None = None, baseline: File | None = None
) -> Report:
    """The check has failed if a run has an `error`, or a finding whose severity is `error`."""
    return checking.check(request, None, no_fallback, budget_ms, Path(baseline) if baseline else None)


def fix(request: Request, output: File, *, allow_approximate: bool = False, freeze: Sequence[str] = ()) -> Report:
    return fixing.fix(request, None, Path(output), FixChoices(allow_approximate=allow_approximate, freeze=list(freeze)))


def reduce(request: Request, output: File, *, keep_weights: bool = False, keep_names: bool = False) -> Report:
    return reducer.reduce(request, None, Path(output), keep_weights=keep_weights, keep_names=keep_names)


def export(report: Report, path: File) -> None:
    """In the form that the name's ending asks for."""
    exporting.export(report, Path(path))


def load_report(path: File) -> Report:
    return storage.load_report(Path(path))
