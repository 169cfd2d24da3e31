"""Work that waits for a disk, on a thread, with its outcome heard on the window's."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from PySide6.QtCore import QObject, QTimer

from ...model.errors import InputError

T = TypeVar("T")
_POLL_MS = 10


class Background(QObject):
    """One piece of work at a time, in the order given."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._pool = ThreadPoolExecutor(1, "onnxscope-store")
        self._waiting: deque[tuple[Future[Any], Callable[[Any], object], Callable[[str], object]]] = deque()
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._deliver)

    @property
    def is_busy(self) -> bool:
        return bool(self._waiting)

    def run(self, work: Callable[[], T], then: Callable[[T], object], failed: Callable[[str], object]) -> None:
        """`failed` hears the message of an `InputError`. Any other error rises on the window's thread."""
        self._waiting.append((self._pool.submit(work), then, failed))
        self._timer.start()

    def finish(self) -> None:
        """Blocks until all is done and heard."""
        while self._waiting:
            wait([self._waiting[0][0]])
            self._deliver()

    def abandon(self) -> None:
        """Nothing more is heard. Returns once the work in hand has ended."""
        futures = [future for future, _, _ in self._waiting]
        self._waiting.clear()
        wait([future for future in futures if not future.cancel()])

    def _deliver(self) -> None:
        while self._waiting and self._waiting[0][0].done():
            future, then, failed = self._waiting.popleft()
            if isinstance(error := future.exception(), InputError):
                failed(str(error))
            else:
                then(future.result())
        if not self._waiting:
            self._timer.stop()
