"""Where each node runs, and why. The model is loaded but never run."""

from ..report.document import Report
from .analysis import Analysis
from .placing import place_all
from .request import Observer, Request


def inspect(request: Request, observer: Observer | None = None) -> Report:
    with Analysis(request, observer) as analysis:
        for stage in analysis.stages():
            with stage.at_work():
                place_all([stage.add_run(target) for target in analysis.targets])
        return analysis.report
