"""Full garbage collections, at moments when their pause goes unnoticed: no job running, and no large graph open."""

import gc
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer

if TYPE_CHECKING:
    from ..main_window import MainWindow

_IDLE_MS = 2000
_MOST_NODES = 3000


def install(window: "MainWindow") -> None:
    def collect() -> None:
        graph = window.state.graph
        if not window.runner.jobs and (graph is None or len(graph.nodes) <= _MOST_NODES):
            gc.collect()

    timer = QTimer(window, singleShot=True, interval=_IDLE_MS)
    timer.timeout.connect(collect)
    window.state.changed.connect(timer.start)
    window.runner.changed.connect(timer.start)
