"""The page that steps through the passes: the steps and their changes, beside the graph of the chosen one."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMenu, QScrollArea, QSplitter, QToolButton, QWidget

from ..graph.view import GraphView
from ..layouts import hbox, vbox
from ..parts import make_timer, plain_label
from .lists import COLUMN_WIDTH
from .panel import PassPanel
from .scrubber import Scrubber


class StepsView(QSplitter):
    def __init__(self, what_if: QMenu) -> None:
        super().__init__(childrenCollapsible=False)
        self.scrubber, self.lists, self.view = Scrubber(), PassPanel(), GraphView()
        self._scroll = QScrollArea(widgetResizable=True)
        self._scroll.setWidget(self.scrubber.track)
        button = QToolButton(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
        button.setText("What if")
        button.setToolTip("Try other settings, and copy them as Python")
        button.setMenu(what_if)
        bar, steps, graph = QWidget(), QWidget(), QWidget()
        bar.setProperty("bar", True)
        hbox(plain_label("Nodes after each step", bold=True), None, button, on=bar, margins=(10, 3, 4, 4))
        vbox(bar, self._scroll, on=steps, grow=self._scroll, spacing=0)
        vbox(self.scrubber, self.view, on=graph, grow=self.view, spacing=0)

        lists = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        lists.addWidget(steps)
        lists.addWidget(self.lists)
        lists.setSizes([1150, 850])
        self.addWidget(lists)
        self.addWidget(graph)
        self.setStretchFactor(1, 1)
        self.setSizes([COLUMN_WIDTH, COLUMN_WIDTH])
        # The list has its new height only in the next turn of the event loop.
        following = make_timer(self, self._follow_stage, once=True)
        self.scrubber.track.valueChanged.connect(lambda: following.start())

    def _follow_stage(self) -> None:
        track = self.scrubber.track
        self._scroll.ensureVisible(0, round(track.cell(track.current_row).center().y()))
