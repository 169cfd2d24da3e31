"""Writing a report in the form that a file's name asks for."""

from dataclasses import replace
from pathlib import Path

from ..model.errors import InputError
from ..model.files import write_atomically
from ..report.bugs import find_bug, reduction_of, wants_reduction
from ..report.document import Report, Sources
from ..report.exports import format_for
from ..report.privacy import BundleItem, BundleOffer, own_values_needed, promise
from ..report.stages import join_stages, leading_stage, stage_reports
from ..runtime.logs import read_log_about
from ..runtime.results import MachineError, is_out_of_reach
from ..runtime.skipping import collecting_skips, skipping
from .destinations import check_destination
from .request import Observer, Request

_PREVIEW_BYTES = 60_000
_REDUCING_S = 120
"""Whoever asks for a bundle has not asked for a search that can take an hour."""
_QUICK_REDUCING_S, _MOST_QUICK_BYTES, _MOST_QUICK_NODES = 20, 120_000_000, 2000


def check_export(path: Path, sources: Sources) -> None:
    """Refuse before the work what could not be written after it."""
    format_for(path)
    check_destination(path, sources.paths)


def export(report: Report, path: Path, request: Request | None = None, observer: Observer | None = None) -> None:
    """Given the `request` that made the report, an issue or a page gets a reduced model if that takes little time."""
    check_export(Path(path), report.sources)
    form = format_for(Path(path))
    report = _with_quick_reduction(report, form.suffix, request, observer or Observer())
    write_atomically(Path(path), form.render(report))


def issue_text(report: Report, request: Request | None = None, observer: Observer | None = None) -> str:
    from ..report.exports import markdown

    return markdown.render(_with_quick_reduction(report, ".md", request, observer or Observer()))


def gather_evidence(report: Report, request: Request | None, observer: Observer) -> tuple[Report, str]:
    """The report for a bundle, and onnxscope's log. Given the `request` that made it, a faulty model is reduced."""
    if request is None:
        return report, ""
    report = _completed(report, request, observer, _REDUCING_S, for_bundle=True)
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


def _with_quick_reduction(report: Report, suffix: str, request: Request | None, observer: Observer) -> Report:
    stage = leading_stage(report)
    run = stage.main_run
    is_small = stage.model.weight_bytes <= _MOST_QUICK_BYTES and len(stage.graph.nodes) <= _MOST_QUICK_NODES
    # Each trial of a hang takes the whole timeout.
    is_hang = run and run.error and run.error.kind == "timeout"
    if request and is_small and not is_hang and wants_reduction(stage, suffix):
        return _completed(report, request, observer, _QUICK_REDUCING_S, for_bundle=False)
    return report


def _completed(report: Report, request: Request, observer: Observer, seconds: float, for_bundle: bool) -> Report:
    """A copy with a reduced model. For a bundle it also has the whole log, and may hold the user's own values."""
    from .inspection import inspect
    from .reducing.reducer import reduce

    report = report.model_copy(update={"runs": [each.model_copy() for each in report.runs]})
    stage = leading_stage(report)
    run = stage.main_run
    if run is None or stage.model.problems or is_out_of_reach(run.error):
        return report
    request = replace(request, providers=[run.provider], settings=run.settings, part=run.part or "", phase=run.phase)
    # A reduced model is about the report's own stage.
    report = join_stages([stage, *(each for each in stage_reports(report) if each.graph is not stage.graph)])
    bug, reduction = find_bug(stage, run), reduction_of(stage, run)
    again: Report | None = None
    run.skipped = [*run.skipped]  # The caller's report shares the list.
    # A report with no reduced model is still worth filing.
    with collecting_skips(run.skipped), skipping("Gathering evidence for the bug report", InputError, MachineError):
        if bug and bug.can_be_reduced and not (reduction and reduction.model):
            again = reduce(request, observer, fault=bug.kind, seconds=seconds, embed_own_values=for_bundle)
            report.reduction = again.reduction
        elif for_bundle and "log.txt" not in run.attachments:
            again = inspect(request, observer)
    if again:
        run.attachments = again.runs[0].attachments | run.attachments
    return report
