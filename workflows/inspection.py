"""Where each node runs, and why. The model is loaded but never run."""

from ..report.document import Report
from .request import Observer, Request
from .study import Study


def inspect(request: Request, observer: Observer | None = None) -> Report:
    with Study(request, observer) as study:
        for target in study.targets:
            study.add_run(target)
        return study.report
