"""Keeps the graph view and the window's state in step."""

from collections.abc import Mapping

from PySide6.QtCore import QPoint
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QMenu, QWidget

from ...report.bugs import fault_marks
from ...widgets.graph.view import GraphView
from ...widgets.layouts import vbox
from ...widgets.parts import add_to_menu
from ..events import Event
from .hooks import ColourMode, Hooks
from .state import Selection, State

BY_DEVICE = "device"


class GraphPane(QWidget):
    def __init__(self, state: State, hooks: Hooks) -> None:
        super().__init__()
        self.view = GraphView()
        self.colour_modes: dict[str, ColourMode] = {}
        self.colour_mode = BY_DEVICE
        self.colour_mode_changed: Event[[]] = Event()
        self._state, self._hooks = state, hooks
        self._has_missed_selection = False
        self._part: str | None = None
        vbox(self.view, on=self)

        state.opened.connect(self._forget)
        state.stage_changed.connect(self._leave_stage)
        state.changed.connect(self._show_report)
        state.selection_changed.connect(self._show_selection)
        self.view.nodes_selected.connect(self._select_nodes)
        self.view.edge_selected.connect(self._select_edge)
        self.view.context_menu_requested.connect(self._extend_menu)

    def set_colour_mode(self, name: str) -> None:
        self.colour_mode = name
        self._show_report()
        self.colour_mode_changed.emit()

    def set_times(self, milliseconds: Mapping[str, float] | None, title: str) -> None:
        self.view.set_times(milliseconds, title)

    def extend_menu(self, menu: QMenu, selection: Selection) -> None:
        menu.addSeparator()
        for hook in self._hooks.graph_menu:
            for command in hook(selection):
                add_to_menu(menu, command)

    def showEvent(self, event: QShowEvent) -> None:
        if self._has_missed_selection:
            self._has_missed_selection = False
            self.view.fly_to(self._state.selection.nodes)

    def _forget(self) -> None:
        self.view.set_graph(None)
        self.set_colour_mode(BY_DEVICE)

    def _leave_stage(self) -> None:
        """The phases of one part have the same nodes, so the view stays where it is."""
        if self._state.report is None or self._state.report.part != self._part:
            self.view.set_graph(None)

    def _show_report(self) -> None:
        report, run = self._state.report, self._state.run
        if report is None:
            return
        self._part = report.part
        if self.view.graph is not report.graph:
            self.view.set_graph(report.graph, keep_view=self.view.graph is not None)
        if run and any(node.path for node in run.nodes):
            self.view.set_placement(run.nodes, run.crossings, run.causes)
        else:
            self.view.set_placement(())
        mode = self.colour_modes.get(self.colour_mode)
        heat = mode.heat(run) if mode and run and mode.is_available(run) else None
        self.view.set_heat(heat)
        # A mark would take the place of the node's value.
        self.view.set_marks(None if heat else fault_marks(report, run) or None)

    def _show_selection(self, source: object) -> None:
        selection = self._state.selection
        self._has_missed_selection = bool(selection.nodes) and not self.isVisible()
        if source is not self:
            self.view.set_selection(selection.nodes, selection.tensor)

    def _select_nodes(self, nodes: list[str]) -> None:
        self._state.select(Selection(tuple(nodes)), source=self)

    def _select_edge(self, tensor: str) -> None:
        self._state.select(Selection(tensor=tensor), source=self)

    def _extend_menu(self, menu: QMenu, nodes: list[str], _position: QPoint) -> None:
        self.extend_menu(menu, Selection(tuple(nodes)))
