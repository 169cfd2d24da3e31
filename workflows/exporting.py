"""Writing a report in the form that a file's name asks for."""

from dataclasses import replace
from pathlib import Path

from ..model.errors import InputError
from ..model.files import write_atomically
from ..report.document import Report, Run, Sources
from ..report.exports import format_for
from ..report.privacy import BundleItem, BundleOffer, own_values_needed, promise
from ..report.reduction import FaultKind
from ..runtime.logs import read_log_about
from ..runtime.skipping import collecting_skips, skipping
from .destinations import check_destination
from .request import Observer, Request

_PREVIEW_BYTES = 60_000
_REDUCING_S = 120
"""Whoever asks for a bundle has not asked for a search that can take an hour."""


def check_export(path: Path, sources: Sources) -> None:
    """Refuse before the work what could not be written after it."""
    format_for(path)
    check_destination(path, sources.paths)


def export(report: Report, path: Path) -> None:
    check_export(Path(path), report.sources)
    write_atomically(Path(path), format_for(Path(path)).render(report))


def issue_text(report: Report) -> str:
    from ..report.exports import markdown

    return markdown.render(report)


def gather_evidence(report: Report, request: Request | None, observer: Observer) -> tuple[Report, str]:
    """The report for a bundle, and onnxscope's log. Given the `request` that made it, a faulty model is reduced."""
    if request is None:
        return report, ""
    run = report.main_run
    if run and not report.model.problems:
        report = report.model_copy(update={"runs": [each.model_copy() for each in report.runs]})
        _complete(report, replace(request, providers=[run.provider], settings=run.settings), observer)
    return report, read_log_about(Path(request.model))


def stage_bundle(
    report: Report, folder: Path, has_model: bool, request: Request, observer: Observer
) -> list[BundleOffer]:
    """Write the bundle into a temporary `folder`, and say what it holds so that the user can decide to keep it.

    If the fault needs the user's own values, a second version has them.
    """
    from ..report.exports.bundle import entries, zipped

    report, log = gather_evidence(report, request if has_model else None, observer)
    offers = []
    for with_own_values in (False, True) if own_values_needed(report) or report.tensors else (False,):
        found, path = entries(report, log, with_own_values), folder / f"{len(offers)}.zip"
        write_atomically(path, zipped(found))
        items = [
            BundleItem(each.name, each.about, len(each.content), _preview(each.content) if each.is_text else "")
            for each in found
        ]
        offers.append(BundleOffer(path, promise(report, with_own_values), items))
    return offers


def _preview(content: bytes) -> str:
    return content[:_PREVIEW_BYTES].decode(errors="ignore") + ("\n…" if len(content) > _PREVIEW_BYTES else "")


def _complete(report: Report, request: Request, observer: Observer) -> None:
    from .inspection import inspect
    from .reducing.reducer import reduce

    run = report.main_run
    assert run is not None
    fault = _fault_of(run)
    again: Report | None = None
    run.skipped = [*run.skipped]  # The caller's report shares the list.
    # A bundle with no reduced model is still worth filing.
    with collecting_skips(run.skipped), skipping("Gathering evidence for the bundle", InputError):
        if fault and not (report.reduction and report.reduction.model):
            again = reduce(request, observer, fault=fault, seconds=_REDUCING_S, embed_own_values=True)
            report.reduction = again.reduction
        elif "log.txt" not in run.attachments:
            again = inspect(request, observer)
    if again:
        run.attachments = again.runs[0].attachments | run.attachments


def _fault_of(run: Run) -> FaultKind | None:
    if run.error:
        return "failure" if run.error.stage != "start" and run.error.kind != "cancelled" else None
    if run.accuracy and run.accuracy.verdict == "differs":
        return "wrong-answer"
    return "fallback" if any(cause.path != "host" for cause in run.causes) else None
