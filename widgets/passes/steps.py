"""The page that steps through the passes."""

from PySide6.QtWidgets import QMenu, QSplitter, QWidget

from ..graph.view import GraphView
from ..layouts import vbox
from .panel import PassPanel
from .scrubber import Scrubber


class StepsView(QWidget):
    def __init__(self, what_if: QMenu) -> None:
        super().__init__()
        self.scrubber, self.lists, self.view = Scrubber(what_if), PassPanel(), GraphView()
        splitter = QSplitter(childrenCollapsible=False)
        splitter.addWidget(self.lists)
        splitter.addWidget(self.view)
        splitter.setStretchFactor(1, 1)
        vbox(self.scrubber, splitter, on=self, grow=splitter, spacing=0)
