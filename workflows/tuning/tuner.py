"""Make a model as fast as it can be on the first provider, and hand over the code that runs it so."""

from pathlib import Path

from ...compiler.rewrites.results import FixChoices
from ...compiler.tuning.results import TuneChoices, TuneStep, Tuning
from ...report.document import Report
from ..fixing import fix
from ..request import Observer, Request


def tune(
    request: Request,
    observer: Observer | None = None,
    output: Path | None = None,
    choices: TuneChoices | None = None,
    draft: Path | None = None,
) -> Report:
    """The report's run is that of the original, and its `tuning` tells what was changed.

    The changed model goes to `output`, and without its weights to `draft`, from which `save_draft` can make it later.
    Neither is written if the model needs no change. A cancel after a step was kept writes the best so far.
    """
    report = fix(request, observer, output, FixChoices(skip=(choices or TuneChoices()).skip), draft)
    if outcome := report.fix:
        before, after = outcome.before, outcome.after
        tuning = Tuning(outcome.text, before.provider, before.title, before.evidence, before.median_ms, after.median_ms)
        tuning.steps = [TuneStep(each.id, each.text, changes_model=each.changes_model) for each in outcome.steps]
        tuning.code, tuning.output, tuning.is_complete = outcome.code, outcome.output, outcome.is_complete
        report.fix, report.tuning = None, tuning
    return report
