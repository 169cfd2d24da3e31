"""A result holds the report of a whole folder. Jobs, and the screen, are often about one of its stages."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Protocol, TypeVar

from ...model.folders.results import Folder, Phase, StageName, stage_of
from ...report.document import Report
from ...report.stages import join_stages, stage_reports
from ...workflows.request import Request

_OF_ONE_STAGE = ("comparison", "quantization", "reduction", "tensors")
"""A report has room for those of its own stage only."""


class _OfProvider(Protocol):
    provider: str


T = TypeVar("T", bound=_OfProvider)


def at_stage(request: Request, stage: StageName) -> Request:
    return replace(request, part=stage[0], phase=stage[1])


def is_tied_to_stage(request: Request) -> bool:
    """Input files and the ids of forced nodes mean nothing to another stage."""
    return bool(request.inputs or request.settings.force_cpu)


def for_every_stage(request: Request) -> Request:
    return request if is_tied_to_stage(request) else at_stage(request, ("", None))


def nearest_stage(folder: Folder, part: str, phase: Phase | None, usual: StageName) -> StageName:
    """The part counts for more than the phase. What is not given, or not there, is as in `usual` if it can be."""
    return max(
        folder.stages,
        key=lambda each: (each[0] == part, bool(phase) and each[1] == phase, each[0] == usual[0], each[1] == usual[1]),
        default=usual,
    )


def would_push_out(later: Report, earlier: Report) -> bool:
    """Whether each has something that a report holds for one stage only, and for different ones."""
    return stage_of(later) != stage_of(earlier) and _has_own_sections(later) and _has_own_sections(earlier)


def with_other_stages(later: Report, earlier: Report) -> Report:
    """`later`, with the stages that only `earlier` has. The stage that has sections of its own comes first."""
    if not later.folder:
        return later
    views = {stage_of(each): each for report in (earlier, later) for each in stage_reports(report)}
    views = {name: each for name, each in views.items() if name in later.folder.stages}
    owner = earlier if stage_of(earlier) in views and not _has_own_sections(later) else later
    first = views.pop(stage_of(owner))
    own = {name: getattr(first, name) for name in ("part", "phase", "model", "graph", "runs")}
    return join_stages([later.model_copy(update=own), *views.values()])


def with_other_providers(later: Report, earlier: Report, outdated: Collection[str]) -> Report:
    """`later`, with what `earlier` knows of the folder as a whole, on providers that are not `outdated`."""
    if not (later.folder and earlier.folder):
        return later

    def joined(new: Sequence[T] | None, old: Sequence[T] | None) -> list[T]:
        kept = [each for each in old or () if each.provider not in outdated]
        return list({each.provider: each for each in (*kept, *(new or ()))}.values())

    update = {
        name: joined(getattr(later, name), getattr(earlier, name)) or None for name in ("generations", "pipelines")
    }
    folder = replace(later.folder, fits=joined(later.folder.fits, earlier.folder.fits))
    return later.model_copy(update=update | {"folder": folder})


def with_room(report: Report, room_bytes: int | None) -> Report:
    """A result keeps the device's own memory, so that the user can go back to it."""
    if not (report.folder and room_bytes):
        return report
    fits = [fit.within(room_bytes) for fit in report.folder.fits]
    return report.model_copy(update={"folder": replace(report.folder, fits=fits)})


def _has_own_sections(report: Report) -> bool:
    return any(getattr(report, name) for name in _OF_ONE_STAGE)
