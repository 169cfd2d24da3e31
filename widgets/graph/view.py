"""The graph view: a canvas with its search box, buttons, legend and minimap round it, never on it."""

import weakref
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from PySide6.QtCore import QPoint, QSize, Qt, Signal
from PySide6.QtGui import QHideEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QMenu, QToolButton, QWidget
from shiboken6 import isValid

from ...compiler.results import Cause, Crossing, PlacedNode
from ...diagram.layout.scene import Scene
from ...diagram.painting.colouring import Heat
from ...model.graph import Graph
from ..layouts import hbox, vbox
from ..parts import ElidedLabel
from .camera import Camera
from .canvas import Canvas, Hit
from .commands import fill_menu, make_commands, widen_keys
from .insets import Legend, Minimap
from .navigator import Navigator
from .scene_controller import SceneController
from .search_box import SearchBox

_NARROWEST_WITH_BUTTONS = 400
_BUTTONS = {"overview": "Overview", "unfold_all": "Unfold all", "zoom_out": "−", "zoom_in": "+", "fit": "Fit"}


class GraphView(QWidget):
    """Setters return at once and emit nothing. What they set is by node id, and stays through a change of graph."""

    nodes_selected = Signal(list)
    edge_selected = Signal(str)
    activated = Signal()
    """The selected edge or node was double-clicked."""
    context_menu_requested = Signal(QMenu, list, QPoint)
    """Actions may be added to the menu, which is then shown."""
    graph_painted = Signal()
    colours_painted = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.canvas = Canvas(self)
        self._controller = SceneController(self.canvas)
        self._layouts = self._controller.layouts
        self._navigator = Navigator(self.canvas, self._controller)
        self.legend = Legend(self)
        self.minimap = Minimap(self, self.canvas)
        self.trail = ElidedLabel(muted=True, cut=Qt.TextElideMode.ElideLeft)
        self.search = SearchBox(self, self.canvas)
        self.commands = make_commands(self.canvas, self._controller, self._navigator, self.search)
        self._buttons = self._make_buttons()
        self._linked: weakref.WeakSet[GraphView] = weakref.WeakSet([self])
        self._is_following = False
        self._graph_is_new = self._colours_are_new = False

        self._lay_out()
        self.setFocusProxy(self.canvas)
        self.setMinimumSize(160, 120)
        self._navigator.nodes_selected.connect(self.nodes_selected)
        self._navigator.edge_selected.connect(self.edge_selected)
        self._navigator.activated.connect(self.activated)
        self._controller.changed.connect(self._refresh)
        self._controller.refolded.connect(self._share_folding)
        self._layouts.delivered.connect(self._take_delivery)
        self.search.chosen.connect(self._navigator.select_nodes)
        self.search.dismissed.connect(self.canvas.setFocus)
        self.canvas.menu_requested.connect(self._show_menu)
        self.canvas.painted.connect(self._announce_paint)
        self.canvas.resized.connect(self._controller.refit)
        self.canvas.resized.connect(self._refresh)
        self.canvas.moved.connect(self._show_trail)
        self.canvas.moved.connect(self._share_camera)
        self._take_delivery()
        self._refresh()

    @property
    def graph(self) -> Graph | None:
        return self._layouts.request.graph

    @property
    def scene(self) -> Scene | None:
        """What is on screen, which may lag behind `graph` while the view is busy."""
        return self._controller.scene

    @property
    def selected_nodes(self) -> list[str]:
        return self._controller.nodes

    @property
    def is_busy(self) -> bool:
        unpainted = not self.canvas.is_whole and not self.canvas.visibleRegion().isEmpty()
        return self._layouts.is_busy or self.canvas.is_flying or self.search.is_busy or unpainted

    def set_graph(self, graph: Graph | None, keep_view: bool = False) -> None:
        """A graph that differs only in its shapes is not laid out again. None clears everything.

        `keep_view` is for another version of the same model: folding and the nodes in view are matched by id.
        """
        self._graph_is_new = graph is not None
        self._controller.show_graph(graph, keep_view)

    def prepare(self, graphs: Sequence[Graph]) -> None:
        """Lay out ahead the graphs that `set_graph` may be given next."""
        self._layouts.prepare(graphs)

    def set_placement(
        self, nodes: Sequence[PlacedNode], crossings: Sequence[Crossing] = (), causes: Sequence[Cause] = ()
    ) -> None:
        self._colours_are_new = bool(nodes)
        self._overlay(nodes=nodes, crossings=crossings, causes=causes)

    def set_times(self, milliseconds: Mapping[str, float] | None, title: str = "time") -> None:
        """Folded groups show their share."""
        self._overlay(times=milliseconds, time_title=title)

    def set_heat(self, heat: Heat | None) -> None:
        """Colour by value instead of by device."""
        self._overlay(heat=heat)

    def set_marks(self, marks: Mapping[str, str] | None) -> None:
        if marks != self._layouts.request.overlay.marks:
            self._overlay(marks=marks)

    def set_selection(self, nodes: Sequence[str], tensor: str | None = None) -> None:
        if (list(nodes), tensor) != (self.selected_nodes, self._controller.tensor):
            self._controller.select(nodes, tensor)

    def fly_to(self, nodes: Sequence[str]) -> None:
        self._controller.fly_to(nodes)

    def link(self, other: "GraphView") -> None:
        """From now on `other` pans, zooms and folds with this view and all that are linked to it."""
        self._linked |= other._linked
        for view in self._linked:
            view._linked = self._linked
        self._share_folding()
        self._share_camera()

    def add_to_legend(self, widget: QWidget) -> None:
        self._footer.addWidget(widget)

    def finish(self) -> None:
        """Wait for layout, and end any flight."""
        self._layouts.finish()
        self.canvas.land()

    def sizeHint(self) -> QSize:
        return QSize(900, 640)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._buttons.setVisible(self.width() >= _NARROWEST_WITH_BUTTONS)
        self.minimap.setVisible(self.width() >= _NARROWEST_WITH_BUTTONS)

    def showEvent(self, event: QShowEvent) -> None:
        self._share_keys()

    def hideEvent(self, event: QHideEvent) -> None:
        self._share_keys()

    def _share_keys(self) -> None:
        views = self.window().findChildren(GraphView)
        shown = [view for view in views if view.isVisible()]
        for view in views:
            widen_keys(view.commands, shown == [view])

    def _lay_out(self) -> None:
        top, bottom = QWidget(), QWidget()
        top.setProperty("bar", True)
        bottom.setProperty("footer", True)
        self.search.setMaximumWidth(220)
        bar = hbox(self.search, self.trail, self._buttons, on=top, grow=self.trail, margins=(6, 3, 4, 4), spacing=10)
        bar.setStretchFactor(self.search, 3)
        self._footer = hbox(self.legend, on=bottom, grow=self.legend, margins=(8, 1, 4, 0))
        middle = hbox(self.canvas, self.minimap, grow=self.canvas, spacing=0)
        vbox(top, middle, bottom, on=self, grow=middle, spacing=0)

    def _make_buttons(self) -> QWidget:
        frame = QWidget(self)
        buttons = hbox(on=frame, spacing=0)
        for name, text in _BUTTONS.items():
            self.commands[name].setIconText(text)
            button = QToolButton(frame)
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            button.setDefaultAction(self.commands[name])
            buttons.addWidget(button)
        return frame

    def _overlay(self, **changes: Any) -> None:
        overlay = self._layouts.request.overlay
        if any(value is not getattr(overlay, name) for name, value in changes.items()):
            self._controller.ask(overlay=replace(overlay, **changes))

    def _take_delivery(self) -> None:
        colouring = self.canvas.colouring
        self.legend.present(colouring)
        self.search.refresh()
        for name, action in self.commands.items():
            action.setEnabled(colouring is not None and ("fallback" not in name or bool(colouring.fallbacks)))
        self.search.setEnabled(colouring is not None)

    def _refresh(self) -> None:
        self.minimap.refresh()
        self._show_trail()

    def _show_trail(self) -> None:
        """Name the open groups in the middle of the view whose own titles are out of sight."""
        camera, scene = self.canvas.camera, self.scene
        top = camera.visible(self.canvas.size()).top()
        frames = scene.boxes_at(camera.x, camera.y)[1:] if scene else []
        self.trail.setText("  ›  ".join(frame.label.title for frame in frames if frame.plan and frame.y < top))

    def _announce_paint(self) -> None:
        served, request = self._layouts.served, self._layouts.request
        if served.graph is not request.graph:
            return
        if self._graph_is_new:
            self._graph_is_new = False
            self.graph_painted.emit()
        if self._colours_are_new and served.overlay.nodes is request.overlay.nodes:
            self._colours_are_new = False
            self.colours_painted.emit()

    def _show_menu(self, hit: Hit, point: QPoint) -> None:
        if not self.scene:
            return
        if hit.box and not (hit.box.item.kind == "node" and hit.box.item.id in self.selected_nodes):
            self._navigator.select(hit.box.item)
        elif hit.edges:
            self._navigator.select_edge(hit.edges[0][2])
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        fill_menu(menu, hit, self._controller, self._navigator, self.commands)
        self.context_menu_requested.emit(menu, list(self.selected_nodes) if hit.box else [], point)
        menu.popup(point)

    def _others(self) -> list["GraphView"]:
        return [view for view in self._linked if view is not self and isValid(view)]

    def _share_folding(self) -> None:
        for view in self._others():
            if self.scene and view.graph:
                view._controller.mirror(self.scene, self.canvas)

    def _share_camera(self) -> None:
        for view in () if self._is_following else self._others():
            view._follow(self.canvas.camera, self._controller.is_fitted)

    def _follow(self, camera: Camera, is_fitted: bool) -> None:
        self._is_following = True
        self.canvas.look(camera)
        self._controller.is_fitted = is_fitted
        self._is_following = False
