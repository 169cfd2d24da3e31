"""One graph for each run, panned, zoomed and selected together."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QSplitter, QWidget

from ...compiler.results import PlacedNode
from ...model.graph import Graph
from ...profiler.comparison.alignment import translation
from ...profiler.comparison.results import Comparison
from ...report.document import Run
from ..graph.view import GraphView
from ..layouts import vbox
from ..parts import plain_label, plain_tip, shortened


class _Pane(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.title, self.view = plain_label(bold=True), GraphView()
        self.title.setContentsMargins(8, 4, 8, 4)
        self.title.setMinimumWidth(1)
        vbox(self.title, self.view, on=self, grow=self.view, spacing=0)


class GraphRow(QSplitter):
    """Node ids, in and out, are those of the first entry's graph."""

    nodes_selected = Signal(list)
    edge_selected = Signal(str)

    def __init__(self) -> None:
        super().__init__(childrenCollapsible=False)
        self.panes: list[_Pane] = []
        self._comparison = Comparison()
        self._models: list[str] = []

    def show_comparison(self, comparison: Comparison, graph: Graph | None, runs: Sequence[Run | None]) -> None:
        self._comparison = comparison
        self._arrange([entry.other.model.sha256 if entry.other else "" for entry in comparison.entries])
        for index, (pane, entry, run) in enumerate(zip(self.panes, comparison.entries, runs, strict=True)):
            pane.title.setText(shortened(entry.label, 60) + (" (failed)" if entry.failure else ""))
            pane.title.setToolTip(plain_tip(entry.failure or entry.adapter))
            own = entry.other.graph if entry.other else graph
            assert own is not None
            if pane.view.graph is not own:
                pane.view.set_graph(own)
            cells = [cell for row in comparison.rows if (cell := row.cells[index])]
            if run and not entry.other:
                pane.view.set_placement(run.nodes if run.summary else (), run.crossings, run.causes)
            else:
                nodes = ((own.node[cell.node], cell) for cell in cells if cell.path)
                placed = [PlacedNode(n.id, n.name, n.op_type, n.graph, cell.device, cell.path) for n, cell in nodes]
                pane.view.set_placement(placed, entry.other.crossings if entry.other else ())
            parting = entry.against_first.parting if entry.against_first else None
            wrong = [*(cell.node for cell in cells if cell.wrong), *([parting.node] if parting else [])]
            pane.view.set_marks(dict.fromkeys(wrong, "wrong"))

    def set_selection(self, nodes: Sequence[str], tensor: str | None) -> None:
        for index, pane in enumerate(self.panes):
            pane.view.set_selection(self._translated(nodes, 0, index), None if self._models[index] else tensor)

    def fly_to(self, nodes: Sequence[str]) -> None:
        for model in dict.fromkeys(self._models):
            index = self._models.index(model)
            self.panes[index].view.fly_to(self._translated(nodes, 0, index))

    def _arrange(self, models: list[str]) -> None:
        """Views of one model are linked for good, so a pane stays only while the models up to it do."""
        kept = len(self._models) if models[: len(self._models)] == self._models else 0
        for pane in self.panes[kept:]:
            pane.view.set_graph(None)
            pane.setParent(None)
            pane.deleteLater()
        del self.panes[kept:]
        self._models = models
        for index in range(kept, len(models)):
            pane = _Pane()
            self.panes.append(pane)
            self.addWidget(pane)
            pane.view.nodes_selected.connect(partial(self._on_nodes, index))
            if not models[index]:
                pane.view.edge_selected.connect(self.edge_selected)
            if (first := models.index(models[index])) != index:
                self.panes[first].view.link(pane.view)
        if kept != len(models):
            self.setSizes([1000] * len(models))

    def _translated(self, nodes: Sequence[str], source: int, target: int) -> list[str]:
        if not nodes or self._models[source] == self._models[target]:
            return list(nodes)
        ids = translation(self._comparison.rows, source, target)
        return [ids[node] for node in nodes if node in ids]

    def _on_nodes(self, index: int, nodes: list[str]) -> None:
        self.nodes_selected.emit(self._translated(nodes, index, 0))
        # Its own nodes stay selected, even those that the first model lacks.
        self.panes[index].view.set_selection(nodes)
        for model in dict.fromkeys(self._models):
            other = self._models.index(model)
            if model != self._models[index] and (twins := self._translated(nodes, index, other)):
                self.panes[other].view.fly_to(twins)
