"""Importing a heavy module without stalling the event loop."""

import importlib
import sys
import threading
from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer

_POLL_MS = 20


def import_then(module: str, owner: QObject, proceed: Callable[[], object]) -> None:
    """`proceed` runs on the event loop once `module` is imported, unless `owner` has gone by then."""
    if module in sys.modules:
        proceed()
        return
    thread = threading.Thread(target=importlib.import_module, args=(module,), name="onnxscope-import")
    thread.start()

    def poll() -> None:
        if thread.is_alive():
            QTimer.singleShot(_POLL_MS, owner, poll)
        else:
            proceed()

    poll()
