"""The steps that Edit › Undo goes back through."""

from collections.abc import Callable

from PySide6.QtGui import QUndoCommand, QUndoStack

from ...widgets.parts import menu_text

_MOST_STEPS = 200


class _Step(QUndoCommand):
    def __init__(self, name: str, undo: Callable[[], object], redo: Callable[[], object]) -> None:
        super().__init__(menu_text(name))
        self._undo, self._redo = undo, redo
        self._is_done = True

    def undo(self) -> None:
        self._is_done = False
        self._undo()

    def redo(self) -> None:
        if not self._is_done:
            self._is_done = True
            self._redo()


class History(QUndoStack):
    def __init__(self) -> None:
        super().__init__()
        self.setUndoLimit(_MOST_STEPS)

    def record(self, name: str, undo: Callable[[], object], redo: Callable[[], object]) -> None:
        """For a step that the caller takes itself. Neither function may record another."""
        self.push(_Step(name, undo, redo))
