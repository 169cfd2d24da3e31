"""Comparing files with each other. The result stands apart from the open report, and leaves that as it is."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .....profiler.comparison.results import DEFAULT_MAX_ERROR
from .....report.document import Report
from .....report.storage import is_report
from .....widgets.dialogs import choose_files
from .....workflows.request import Request
from ....events import Event
from ....jobs import tasks
from ....jobs.job import Job
from ...main_window import MainWindow

_KINDS = {"Models and reports": [".onnx", ".json"]}


@dataclass(frozen=True)
class Origin:
    """What a comparison was made from. A report does not keep that."""

    request: Request
    paths: list[Path]
    data: Path | None = None
    max_error: float = DEFAULT_MAX_ERROR


class FileComparison:
    def __init__(self, window: MainWindow) -> None:
        self._window, self._state = window, window.state
        self.report: Report | None = None
        self.job: Job[Report] | None = None
        self.shown: Event[[]] = Event()
        """There is another `report`, or one is on its way."""
        self._origins: dict[tuple[str, ...], Origin] = {}
        window.commands.add(
            "Compare with…", self.choose, order=121, needs="report",
            tip="Hold other models or saved reports against this one",
        )  # fmt: skip
        window.hooks.openers.append(self._open_several_reports)
        window.hooks.compare_files, window.hooks.show_comparison = self.compare, self.show
        self._state.opened.connect(self.forget)

    @property
    def on_show(self) -> Report | None:
        """The report whose comparison the pages show: that of files, or else the open one."""
        return self.report or self._state.report

    @property
    def origin(self) -> Origin | None:
        return self._origins.get(_identity(self.report)) if self.report else None

    def is_open(self, sha256: str) -> bool:
        """Only then do that model's ids mean the same in the rest of the window."""
        return bool(self._state.report and self._state.report.model.sha256 == sha256)

    def forget(self) -> None:
        self.report = self.job = None

    def show(self, report: Report) -> None:
        self.report = report
        self.shown.emit()

    def choose(self) -> None:
        if path := self._state.path:
            choose_files(self._window, "Compare with", _KINDS, path.parent, lambda others: self._take(path, others))

    def compare(self, paths: list[Path], **choices: Any) -> None:
        """`choices` are fields of `Origin`."""
        self._run(replace(self._origin_for(paths), **choices))

    def ask(self, origin: Origin) -> None:
        """For the samples and the limit, and then compare."""
        from .....widgets.comparison.question import ComparisonQuestion

        question = ComparisonQuestion(self._window, origin.paths, origin.data, origin.max_error)
        question.ask(
            lambda: self._run(Origin(origin.request, question.paths, question.data_folder, question.max_error))
        )

    def compare_with_saved(self, paths: list[Path]) -> None:
        """The open report as it stands against saved ones. Nothing is run."""
        report, path = self._state.report, self._state.path
        if report and path:
            self._start(Job("Comparing", tasks.compare_with_saved, report, path, paths))

    def _take(self, first: Path, others: list[Path]) -> None:
        if all(map(is_report, others)):
            self.compare_with_saved(others)
        elif is_report(first):
            self.compare([first, *others])
        else:
            self.ask(self._origin_for([first, *others]))

    def _origin_for(self, paths: list[Path]) -> Origin:
        state = self._state
        is_about_the_open_model = state.has_model and not {state.path, state.request.model}.isdisjoint(paths)
        request = state.request if is_about_the_open_model else self._window.controller.blank_request()
        # Node ids mean other nodes in another file.
        settings = replace(request.settings, force_cpu=[])
        return Origin(replace(request, providers=request.providers or ["cpu"], settings=settings), paths)

    def _run(self, origin: Origin) -> None:
        request, others = replace(origin.request, model=origin.paths[0]), origin.paths[1:]
        job = Job("Comparing", tasks.compare, request, others=others, data=origin.data, max_error=origin.max_error)
        job.succeeded.connect(lambda report: self._origins.update({_identity(report): origin}))
        self._start(job)

    def _start(self, job: Job[Report]) -> None:
        self.job = job
        job.succeeded.connect(self.show)
        document = self._state.document
        job.released.connect(lambda: job.result and self._window.versions.add_comparison(document, job.result))
        self._window.controller.start(job, in_turn=True)
        self.shown.emit()

    def _open_several_reports(self, paths: list[Path]) -> bool:
        if len(paths) < 2 or not all(map(is_report, paths)):
            return False
        self._window.controller.open(paths[0]).succeeded.connect(lambda _: self.compare_with_saved(paths[1:]))
        return True


def _identity(report: Report) -> tuple[str, ...]:
    """It is the same once the report has been stored and read again."""
    return report.created, *(run.key for run in report.runs)
