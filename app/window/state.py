"""What the window shows, without Qt. Views subscribe to its events and never change a report in place."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

from ...model.graph import Graph
from ...report.document import Report, Run
from ...runtime.results import SessionSettings
from ...workflows.request import Request
from ..events import Event
from ..workspace.documents import Document, Result, Version, first_provider


@dataclass(frozen=True)
class Selection:
    """Ids in the graph of the user's file. A selected kernel comes with its nodes."""

    nodes: tuple[str, ...] = ()
    tensor: str | None = None
    kernel: str | None = None

    def __bool__(self) -> bool:
        return bool(self.nodes or self.tensor or self.kernel)


class State:
    def __init__(self, request: Request) -> None:
        self.path: Path | None = None
        """The model or saved report on screen. For a version that only the store has, that is the store's file."""
        self.has_model = False
        """False for a saved report, and for a version whose file is gone: no workflow can run on those."""
        self.version = Version(request)
        """With no file open, one that belongs to no document."""
        self.result: Result | None = None
        """What holds `report`."""
        self.request = request
        self.report: Report | None = None
        self.run: Run | None = None
        self.selection = Selection()

        self.opened: Event[[]] = Event()
        """Another file, tab or version is on screen, or none: forget everything."""
        self.request_changed: Event[[]] = Event()
        self.graph_changed: Event[[]] = Event()
        self.changed: Event[[]] = Event()
        """`report` or `run` is another object. Parts that did not change are still the same objects."""
        self.selection_changed: Event[[object]] = Event()
        """Carries the `source` given to `select`, so that a view can ignore its own doing."""

    @property
    def document(self) -> Document | None:
        return self.version.document

    @property
    def graph(self) -> Graph | None:
        return self.report.graph if self.report else None

    @property
    def provider(self) -> str:
        return first_provider(self.request)

    def reset(self, path: Path | None, has_model: bool, request: Request, version: Version | None = None) -> None:
        self.path, self.has_model, self.request = path, has_model, request
        self.version = version or Version(request)
        self.result, self.report, self.run, self.selection = None, None, None, Selection()
        self.opened.emit()
        self.request_changed.emit()
        self.graph_changed.emit()
        self.changed.emit()
        self.selection_changed.emit(None)

    def set_request(self, request: Request) -> None:
        self.request = self.version.request = request
        self.request_changed.emit()

    def settings_of(self, provider: str) -> SessionSettings | None:
        """The settings behind the open report's run on `provider`."""
        return self.result.settings.get(provider) if self.result else None

    @property
    def answered_request(self) -> Request:
        """The request behind the run on screen."""
        now, settings = self.request, self.settings_of(self.provider)
        basis = (self.result and self.result.basis) or now
        settings = settings or now.settings
        return replace(basis, model=now.model, providers=now.providers, settings=settings, timeout=now.timeout)

    @property
    def is_outdated(self) -> bool:
        """Whether the request has changed since the run on screen was made."""
        return self.has_model and not (self.result and self.result.answers(self.request))

    @property
    def is_answered(self) -> bool:
        """Whether the open report holds a finished run for the request as it stands."""
        run = self._run_of(self.provider)
        return not self.is_outdated and run is not None and run.verdict is not None and run.error is None

    def merge(self, incoming: Report, request: Request, is_comparison: bool = False) -> None:
        """Add what a workflow found for `request` to the version on screen, and show it."""
        self.show_result(self.version.merge(incoming, request, is_comparison))

    def show(self, report: Report) -> None:
        """Replace the open report."""
        if self.result is None:
            self.version.results.append(result := Result())
        else:
            result = self.result
        if report is not result.report:
            result.set_report(report)
        self.show_result(result)

    def show_result(self, result: Result) -> None:
        report = result.report
        assert report, "Load it first."
        self.result, result.used = result, time.time()
        is_new_graph = report.graph is not self.graph
        self.report = report
        self.run = self._run_of(self.provider) or (None if self.has_model else next(iter(report.runs), None))
        selection = self._still_there(self.selection, report.graph)
        is_new_selection, self.selection = selection != self.selection, selection
        if is_new_graph:
            self.graph_changed.emit()
        self.changed.emit()
        if is_new_selection:
            self.selection_changed.emit(None)

    def show_run(self, run: Run | None) -> None:
        if run is not self.run:
            self.run = run
            self.changed.emit()
            if self.selection.kernel:
                self.select(Selection(self.selection.nodes))

    def select(self, selection: Selection, source: object = None) -> None:
        if selection != self.selection:
            self.selection = selection
            self.selection_changed.emit(source)

    def _run_of(self, provider: str) -> Run | None:
        return next((run for run in self.report.runs if run.provider == provider), None) if self.report else None

    @staticmethod
    def _still_there(selection: Selection, graph: Graph) -> Selection:
        if not selection:
            return selection
        nodes = tuple(node for node in selection.nodes if node in graph.node)
        return Selection(nodes, selection.tensor if selection.tensor in graph.tensors else None, selection.kernel)
