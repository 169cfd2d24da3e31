"""A folder's report holds several graphs. This takes it apart into reports of one graph each, and joins those again."""

from collections.abc import Sequence

from ..model.folders.results import StageName, stage_of
from .document import Report, Stage

_OF_THE_FIRST_STAGE = ("comparison", "fix", "tuning", "quantization", "reduction", "splitting", "tensors")


def stage_reports(report: Report) -> list[Report]:
    """One for each part and phase, in the order in which they run. A single model's report gives itself."""
    if not (report.stages and report.folder):
        return [report]
    emptied = dict.fromkeys(_OF_THE_FIRST_STAGE)
    own = [{"part": report.part, "phase": report.phase}, *(vars(stage) | emptied for stage in report.stages)]
    views = [report.model_copy(update=each | {"stages": None}) for each in own]
    for view in views:
        view.runs = [run for run in report.runs if (run.part, run.phase) == (view.part, view.phase)]
    order = {name: place for place, name in enumerate(report.folder.stages)}
    return sorted(views, key=lambda view: order.get(stage_of(view), len(order)))


def stage_report(report: Report, name: StageName) -> Report | None:
    return next((each for each in stage_reports(report) if (each.part, each.phase) == name), None)


def own_stage(report: Report) -> Report:
    """The one that its `model` and `graph` describe."""
    return stage_report(report, stage_of(report)) or report


def join_stages(reports: Sequence[Report]) -> Report:
    """Of reports of one graph each. All that is about no single stage comes from the first."""
    stages = [Stage(each.part or "", each.phase, each.model, each.graph) for each in reports[1:]]
    runs = [run for each in reports for run in each.runs]
    return reports[0].model_copy(update={"stages": stages or None, "runs": runs})


def leading_stage(report: Report) -> Report:
    """What a form with room for one graph is about: the stage of the run that is in the worst state."""
    # What was found out besides the runs is about the report's own stage.
    is_open = not any(getattr(report, name) for name in _OF_THE_FIRST_STAGE)
    about = report.main_run if is_open and report.runs else report
    return (about and stage_report(report, stage_of(about))) or report
