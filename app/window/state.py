"""What the window shows, without Qt. Views subscribe to its events and never change a report in place."""

from dataclasses import dataclass, replace
from pathlib import Path

from ...model.graph import Graph
from ...report.document import Report, Run
from ...report.runs import is_same_run, join_runs
from ...runtime.results import SessionSettings
from ...workflows.request import Request
from ..events import Event

_REPORT_SECTIONS = ("comparison", "fix", "reduction", "tensors")


@dataclass(frozen=True)
class Selection:
    """Ids in the graph of the user's file. A selected kernel comes with its nodes."""

    nodes: tuple[str, ...] = ()
    tensor: str | None = None
    kernel: str | None = None

    def __bool__(self) -> bool:
        return bool(self.nodes or self.tensor or self.kernel)


def _basis(request: Request) -> Request:
    """The part of a request that all runs of one report share."""
    return replace(request, providers=[], settings=SessionSettings(), timeout=0)


class State:
    def __init__(self, request: Request) -> None:
        self.path: Path | None = None
        """The open model or saved report."""
        self.has_model = False
        """False for a saved report, on which no workflow can run."""
        self.request = request
        self.report: Report | None = None
        self.run: Run | None = None
        self.selection = Selection()

        self.opened: Event[[]] = Event()
        """Another file was opened, or the file was closed: forget everything."""
        self.request_changed: Event[[]] = Event()
        self.graph_changed: Event[[]] = Event()
        self.changed: Event[[]] = Event()
        """`report` or `run` is another object. Parts that did not change are still the same objects."""
        self.selection_changed: Event[[object]] = Event()
        """Carries the `source` given to `select`, so that a view can ignore its own doing."""

        self._basis: Request | None = None
        self._settings: dict[str, SessionSettings] = {}
        """Those that were asked for, by provider. A run's own include the options in its provider's name."""

    @property
    def graph(self) -> Graph | None:
        return self.report.graph if self.report else None

    @property
    def provider(self) -> str:
        return self.request.providers[0] if self.request.providers else ""

    def reset(self, path: Path | None, has_model: bool, request: Request) -> None:
        self.path, self.has_model, self.request = path, has_model, request
        self.report, self.run, self.selection = None, None, Selection()
        self._basis, self._settings = None, {}
        self.opened.emit()
        self.request_changed.emit()
        self.graph_changed.emit()
        self.changed.emit()
        self.selection_changed.emit(None)

    def restore(self, earlier: "State") -> None:
        """Go back to a shallow copy of this state."""
        self.reset(earlier.path, earlier.has_model, earlier.request)
        self._basis, self._settings = earlier._basis, earlier._settings
        if earlier.report:
            self.show(earlier.report)

    def set_request(self, request: Request) -> None:
        self.request = request
        self.request_changed.emit()

    def settings_of(self, provider: str) -> SessionSettings | None:
        """The settings behind the open report's run on `provider`."""
        return self._settings.get(provider)

    @property
    def answered_request(self) -> Request:
        """The request behind the run on screen."""
        now, settings = self.request, self.settings_of(self.provider)
        return replace(
            self._basis or now, providers=now.providers, settings=settings or now.settings, timeout=now.timeout
        )

    @property
    def is_outdated(self) -> bool:
        """Whether the request has changed since the run on screen was made."""
        is_current = self._basis == _basis(self.request) and self.settings_of(self.provider) == self.request.settings
        return self.has_model and not is_current

    @property
    def is_answered(self) -> bool:
        """Whether the open report holds a finished run for the request as it stands."""
        run = self._run_of(self.provider)
        return not self.is_outdated and run is not None and run.verdict is not None and run.error is None

    def merge(self, incoming: Report, request: Request, is_comparison: bool = False) -> None:
        """Add what a workflow found for `request`. Runs made with other dimensions, inputs or settings give way."""
        earlier = self.report if self._basis == _basis(request) else None
        if earlier is None:
            self._basis, self._settings = _basis(request), {}
        runs = {run.provider: run for run in earlier.runs} if earlier else {}
        for run in incoming.runs:
            known = runs.get(run.provider)
            if known and is_same_run(known, run) and self._settings[run.provider] == request.settings:
                run = join_runs(known, run, incoming.model, keep_isolated_times=is_comparison)
            elif known:
                earlier = None
            runs[run.provider], self._settings[run.provider] = run, request.settings
        if len(incoming.runs) > 1 or incoming.comparison:
            runs = {run.provider: runs[run.provider] for run in incoming.runs} | runs
        update: dict[str, object] = {"runs": list(runs.values())}
        if earlier:
            update |= {name: getattr(incoming, name) or getattr(earlier, name) for name in _REPORT_SECTIONS}
        self.show(incoming.model_copy(update=update))

    def show(self, report: Report) -> None:
        """Replace the open report."""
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
