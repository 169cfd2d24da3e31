"""The graph view's interface."""

from collections.abc import Callable, Mapping, Sequence

from PySide6.QtCore import QPoint, QSize, Signal
from PySide6.QtGui import QAction, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QMenu, QWidget

from ...compiler.results import Cause, Crossing, PlacedNode
from ...model.graph import Graph


class GraphView(QWidget):
    nodes_selected = Signal(list)
    edge_selected = Signal(str)
    context_menu_requested = Signal(QMenu, list, QPoint)
    graph_painted = Signal()
    colours_painted = Signal()

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.graph: Graph | None = None
        self.selected_nodes: list[str] = []
        self.selected_tensor: str | None = None
        self.is_busy = False
        self.commands: dict[str, QAction] = {}
        self._unpainted: list = []

    def set_graph(self, graph: Graph | None, keep_view: bool = False) -> None:
        self.graph = graph
        self._unpainted.append(self.graph_painted)
        self.update()

    def prepare(self, graphs: Sequence[Graph]) -> None: ...
    def set_placement(
        self, nodes: Sequence[PlacedNode], crossings: Sequence[Crossing] = (), causes: Sequence[Cause] = ()
    ) -> None:
        if nodes:
            self._unpainted.append(self.colours_painted)
        self.update()

    def set_times(self, milliseconds: Mapping[str, float] | None, title: str = "time") -> None: ...
    def set_heat(
        self, values: Mapping[str, float] | None, title: str = "", format: Callable[[float], str] = str, **_: object
    ) -> None: ...
    def set_marks(self, marks: Mapping[str, str] | None) -> None: ...
    def set_selection(self, nodes: Sequence[str], tensor: str | None = None) -> None:
        self.selected_nodes, self.selected_tensor = list(nodes), tensor

    def fly_to(self, nodes: Sequence[str]) -> None: ...
    def link(self, other: "GraphView") -> None: ...
    def finish(self) -> None: ...
    def to_image(self, size: QSize | None = None) -> QImage:
        return self.grab().toImage()

    def paintEvent(self, event: QPaintEvent) -> None:
        QPainter(self).drawText(20, 20, f"{len(self.graph.nodes) if self.graph else 0} nodes")
        while self._unpainted:
            self._unpainted.pop(0).emit()
