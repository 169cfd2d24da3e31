"""Comparing files with each other. The result stands apart from the open report, and leaves that as it is."""

import logging
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from .....model.defaults import DEFAULT_MAX_ERROR
from .....model.files import file_stamp
from .....report.document import Report
from .....report.storage import is_report
from .....widgets.dialogs import choose_files
from .....workflows.request import Request
from ....events import Event
from ....jobs import tasks
from ....jobs.job import Job
from ....workspace.documents import Document
from ....workspace.stages import for_every_stage
from ...main_window import MainWindow

_log = logging.getLogger(__name__)
_ORIGIN = "origin"
_KINDS = {"Models and reports": [".onnx", ".json"]}


@dataclass(frozen=True)
class Origin:
    """What a comparison was made from. A report does not keep that."""

    request: Request
    paths: list[Path]
    data: Path | None = None
    max_error: float = DEFAULT_MAX_ERROR
    stamps: list[tuple[int, int] | None] = field(default_factory=list)
    """Of `paths`, when they were compared."""

    def as_it_is_now(self, document: Document | None) -> "Origin | None":
        """A file that has changed gives way to the store's copy of it. None if there is no copy."""
        versions = document.versions if document else []
        paths = []
        for path, stamp in zip(self.paths, self.stamps, strict=False):
            copies = (
                each.file for each in versions if each.source == str(path) and each.stamps.get(each.source) == stamp
            )
            paths.append(path if file_stamp(path) == stamp else next(copies, None))
        return replace(self, paths=paths) if paths and all(paths) else None


@cache
def _origins() -> TypeAdapter[Origin]:
    return TypeAdapter(Origin)


class FileComparison:
    def __init__(self, window: MainWindow) -> None:
        self._window, self._state = window, window.state
        self.report: Report | None = None
        self.job: Job[Report] | None = None
        self.shown: Event[[]] = Event()
        """There is another `report`, or one is on its way."""
        self._origin: Origin | None = None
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
        return self._origin.as_it_is_now(self._state.document) if self.report and self._origin else None

    def is_open(self, sha256: str) -> bool:
        """Only then do that model's ids mean the same in the rest of the window."""
        return bool(self._state.report and self._state.report.model.sha256 == sha256)

    def forget(self) -> None:
        self.report = self.job = None

    def show(self, report: Report, values: dict[str, Any]) -> None:
        self.report, self._origin = report, None
        try:
            self._origin = _origins().validate_python(values[_ORIGIN]) if _ORIGIN in values else None
        except ValidationError as error:
            _log.warning("What a stored comparison was made from cannot be read: %s", error)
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
        report, path = self._state.whole, self._state.path
        if report and path:
            self._start(Job("Comparing", tasks.compare_with_saved, report, path, paths), {})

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
        request = for_every_stage(state.request) if is_about_the_open_model else self._window.controller.blank_request()
        # Node ids mean other nodes in another file.
        settings = replace(request.settings, force_cpu=[])
        return Origin(replace(request, providers=request.providers or ["cpu"], settings=settings), paths)

    def _run(self, origin: Origin) -> None:
        request, others = replace(origin.request, model=origin.paths[0]), origin.paths[1:]
        versions = self._state.document.versions if self._state.document else []
        names = {each.file: each.name for each in versions if each.file}
        job = Job(
            "Comparing",
            tasks.compare,
            request,
            others=others,
            data=origin.data,
            max_error=origin.max_error,
            names=names,
        )
        stamped = replace(origin, stamps=[file_stamp(path) for path in origin.paths])
        self._start(job, {_ORIGIN: _origins().dump_python(stamped, mode="json")})

    def _start(self, job: Job[Report], values: dict[str, Any]) -> None:
        self.job = job
        job.succeeded.connect(lambda report: self.show(report, values))
        document = self._state.document
        job.released.connect(lambda: job.result and self._window.versions.add_comparison(document, job.result, values))
        self._window.controller.start(job, in_turn=True)
        self.shown.emit()

    def _open_several_reports(self, paths: list[Path]) -> bool:
        if len(paths) < 2 or not all(map(is_report, paths)):
            return False
        self._window.controller.open(paths[0]).succeeded.connect(lambda _: self.compare_with_saved(paths[1:]))
        return True
