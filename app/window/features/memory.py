"""Full garbage collections, at moments when their pause goes unnoticed."""

import gc
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QGuiApplication

if TYPE_CHECKING:
    from ..main_window import MainWindow

_IDLE_MS = 2000


def install(window: "MainWindow") -> None:
    def collect() -> None:
        is_in_background = QGuiApplication.applicationState() != Qt.ApplicationState.ApplicationActive
        is_small = window.state.graph is None or len(window.state.graph.nodes) < 5000
        if window.runner.jobs or not (is_small or is_in_background):
            timer.start()
        else:
            gc.collect()

    timer = QTimer(window, singleShot=True, interval=_IDLE_MS)
    timer.timeout.connect(collect)
    window.state.changed.connect(timer.start)
