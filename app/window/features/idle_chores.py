"""Work that would hold up the event loop at a bad moment, done in small steps while no job runs."""

import gc
import importlib
import sys
import threading
from collections.abc import Callable, Iterator

from PySide6 import QtCore, QtGui, QtWidgets

from ....widgets.parts import make_timer
from ..main_window import MainWindow

_IDLE_MS = 700
_MOST_NODES_TO_COLLECT = 3000
_VIEWS = (
    "timing.timeline_panel", "timing.latency_panel", "timing.kernel_panel", "timing.roofline_panel",
    "passes.steps", "tensor.view", "comparison.view", "folder.view", "folder.generation_panel",
)  # fmt: skip
_POLL_MS = 20


def _load_views(owner: QtCore.QObject) -> Iterator[bool]:
    """Importing pyqtgraph takes a third of a second, which the first plot would otherwise wait for."""
    # It touches every Qt class, and PySide makes each on first use: that must happen on this thread.
    for module in (QtCore, QtGui, QtWidgets):
        for name in dir(module):
            getattr(module, name)
            yield True
    _import_each([f"onnxscope.widgets.{name}" for name in _VIEWS], owner)


def _import_each(modules: list[str], owner: QtCore.QObject) -> None:
    if modules:
        import_then(modules[0], owner, lambda: _import_each(modules[1:], owner))


def install(window: MainWindow) -> None:
    loading = _load_views(window)

    def do_one() -> None:
        graph = window.state.graph
        if window.runner.jobs or not window.isVisible():
            return
        if next(loading, False):
            timer.start(0)
        elif graph is None or len(graph.nodes) <= _MOST_NODES_TO_COLLECT:
            gc.collect()

    timer = make_timer(window, do_one, once=True)
    window.state.changed.connect(lambda: timer.start(_IDLE_MS))
    window.runner.changed.connect(lambda: timer.start(_IDLE_MS))


def import_then(module: str, owner: QtCore.QObject, proceed: Callable[[], object]) -> None:
    """`proceed` runs on the event loop once `module` is imported, unless `owner` has gone by then."""
    if module in sys.modules:
        proceed()
        return
    thread = threading.Thread(target=importlib.import_module, args=(module,), name="onnxscope-import")
    thread.start()

    def poll() -> None:
        if thread.is_alive():
            QtCore.QTimer.singleShot(_POLL_MS, owner, poll)
        else:
            proceed()

    poll()
