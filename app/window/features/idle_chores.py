"""Work that holds up the event loop for a moment, done while no job runs so that it goes unnoticed."""

import gc
import importlib
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer

if TYPE_CHECKING:
    from ..main_window import MainWindow

_IDLE_MS = 700
_NEEDED_LATER = ("numpy", "pyqtgraph")
_MOST_NODES_TO_COLLECT = 3000


def install(window: "MainWindow") -> None:
    waiting = list(_NEEDED_LATER)

    def do_one() -> None:
        graph = window.state.graph
        if window.runner.jobs or not window.isVisible():
            return
        if waiting:
            importlib.import_module(waiting.pop(0))
            timer.start(0)
        elif graph is None or len(graph.nodes) <= _MOST_NODES_TO_COLLECT:
            gc.collect()

    timer = QTimer(window, singleShot=True)
    timer.timeout.connect(do_one)
    window.state.changed.connect(lambda: timer.start(_IDLE_MS))
    window.runner.changed.connect(lambda: timer.start(_IDLE_MS))
