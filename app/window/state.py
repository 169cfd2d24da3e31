"""What the window shows, without Qt. Views subscribe to its events and never change a report in place."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from ...model.folders.results import Folder, StageName, sizes_of_part, stage_of
from ...model.graph import Graph
from ...report.document import Report, Run
from ...report.stages import stage_report
from ...runtime.results import SessionSettings
from ...workflows.request import Request
from ..events import Event
from ..workspace.documents import Document, Result, Version, first_provider
from ..workspace.stages import at_stage, nearest_stage, with_other_stages, would_push_out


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
        """For a folder, its `part` and `phase` name the stage on screen."""
        self.whole: Report | None = None
        """The result's report. It is `report`, unless that is one stage of a folder."""
        self.report: Report | None = None
        """Always of one graph. None too while the stage that was chosen has not been read."""
        self._stage: StageName | None = None
        self.run: Run | None = None
        self.selection = Selection()

        self.opened: Event[[]] = Event()
        """Another file, tab or version is on screen, or none: forget everything."""
        self.request_changed: Event[[]] = Event()
        self.stage_changed: Event[[]] = Event()
        """Another stage of the same folder is on screen. It comes before `graph_changed`."""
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
    def folder(self) -> Folder | None:
        return self.whole.folder if self.whole else None

    @property
    def stage(self) -> StageName:
        return stage_of(self.request)

    @property
    def provider(self) -> str:
        return first_provider(self.request)

    @property
    def shown_provider(self) -> str:
        """That of the run on screen, which in a saved report need not be the request's."""
        return self.run.provider if self.run else self.provider

    def own_sizes(self, sizes: Mapping[str, int]) -> dict[str, int]:
        """Of the request's `dims` or `run_dims`, those for the graph on screen, by the names that it has for them."""
        parts = [part.name for part in self.folder.parts] if self.folder else []
        return sizes_of_part(sizes, self.stage[0], parts) if parts else dict(sizes)

    def with_own_sizes(self, sizes: Mapping[str, int], own: Mapping[str, int]) -> dict[str, int]:
        """The way back. Parts share names such as `height` but not their sizes, so each keeps its own."""
        if not (self.folder and self.folder.parts[1:] and self.report):
            return dict(own)
        prefix, names = f"{self.stage[0]}/", {each.name for each in self.report.model.dimensions}
        others = {name: size for name, size in sizes.items() if name.removeprefix(prefix) not in names}
        return others | {prefix + name: size for name, size in own.items() if name in names}

    def reset(self, path: Path | None, has_model: bool, request: Request, version: Version | None = None) -> None:
        self.path, self.has_model, self.request = path, has_model, request
        self.version = version or Version(request)
        self.result, self.report, self.run, self.selection = None, None, None, Selection()
        self.whole, self._stage = None, None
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
        same = {name: getattr(now, name) for name in ("model", "providers", "timeout", "part", "phase", "memory_bytes")}
        return replace(basis, settings=settings, **same)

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
        """Replace the open report, which of a folder is the stage on screen."""
        if self.result is None:
            self.version.results.append(result := Result())
        else:
            result = self.result
        if self.whole and self.whole.stages and not report.stages:
            result = self.version.fork(result) if would_push_out(report, self.whole) else result
            report = with_other_stages(report, self.whole)
        if report is not result.report:
            result.set_report(report)
        self.show_result(result)

    def show_result(self, result: Result) -> None:
        whole = result.report
        assert whole, "Load it first."
        self.result, self.whole, result.used = result, whole, time.time()
        stage = self._settle_stage(whole)
        report = stage_report(whole, stage) if whole.folder else whole
        is_new_graph = (report and report.graph) is not self.graph
        before, self._stage, self.report = self._stage or stage, stage, report
        # In a saved folder, the run that the user has picked is followed from stage to stage.
        picked = self._run_of(self.run.provider) if self.run and whole.folder and not self.has_model else None
        first = None if self.has_model or not report else next(iter(report.runs), None)
        self.run = picked or self._run_of(self.provider) or first
        selection = self.selection if stage == before else replace(self.selection, kernel=None)
        selection = self._still_there(selection, report.graph) if report and stage[0] == before[0] else Selection()
        is_new_selection, self.selection = selection != self.selection, selection
        if stage != before:
            self.stage_changed.emit()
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

    def _settle_stage(self, whole: Report) -> StageName:
        """The request may name no stage yet, or one that this version lacks."""
        request, stage = self.request, ("", None)
        if folder := whole.folder:
            # Input files that come with no stage are for the first.
            usual = folder.stages[0] if request.inputs and folder.stages else stage_of(whole)
            stage = nearest_stage(folder, request.part, request.phase, usual)
            stage = stage if self.has_model or stage_report(whole, stage) else stage_of(whole)
        if stage != self.stage:
            self.request = self.version.request = at_stage(request, stage)
        return stage

    def _run_of(self, provider: str) -> Run | None:
        return next((run for run in self.report.runs if run.provider == provider), None) if self.report else None

    @staticmethod
    def _still_there(selection: Selection, graph: Graph) -> Selection:
        if not selection:
            return selection
        nodes = tuple(node for node in selection.nodes if node in graph.node)
        return Selection(nodes, selection.tensor if selection.tensor in graph.tensors else None, selection.kernel)
