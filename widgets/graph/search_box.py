"""The search field and its list of matches."""

from concurrent.futures import Future

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent
from PySide6.QtWidgets import QLineEdit, QListWidget, QWidget

from ...model.units import counted
from ...report.node_search import Match, find_nodes
from ..parts import make_timer
from .canvas import Canvas
from .layout_thread import in_background

_MOST_LISTED = 200
_MOST_ROWS = 12
_ROW_SPACING = 2
_TYPING_MS = 70


class SearchBox(QLineEdit):
    chosen = Signal(list)
    dismissed = Signal()

    def __init__(self, parent: QWidget, canvas: Canvas) -> None:
        super().__init__(parent)
        self.setPlaceholderText("Find node, op, tensor, cause")
        self.setToolTip(
            "Every word must match. To look in one field:\n"
            "op:conv  name:attn  tensor:mask  type:int64  cause:rank  on:cpu"
        )
        self.setAccessibleName("Find in graph")
        self.setClearButtonEnabled(True)
        self.matches: list[Match] = []
        self._canvas = canvas
        self._current = -1
        self._subject: tuple[int, int] | None = None
        self._search: Future[list[Match]] | None = None
        self._choose_when_found = False
        self._timer = make_timer(self, self._advance, once=True)
        self.textChanged.connect(self._restart)

        self.results = QListWidget(parent)
        self.results.setProperty("card", True)
        self.results.setSpacing(_ROW_SPACING)
        self.results.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.results.setFocusProxy(self)
        self.results.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.results.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.results.setUniformItemSizes(True)
        self.results.clicked.connect(lambda index: self._choose(index.row()))
        self.results.hide()

    @property
    def is_busy(self) -> bool:
        return self._timer.isActive()

    def refresh(self) -> None:
        """Search again if the graph or its placement is another; folding changes no match."""
        colouring = self._canvas.colouring
        subject = (id(colouring.scene.outline.graph), id(colouring.overlay.nodes)) if colouring else None
        if subject is None:
            self.clear()
        elif subject != self._subject:
            self._restart()
        self._subject = subject

    def _restart(self) -> None:
        self._search, self._choose_when_found = None, False
        if self.text().strip():
            self._timer.start(_TYPING_MS)
        else:
            self._timer.stop()
            self._list([])

    def step(self, direction: int) -> None:
        if self.matches:
            self._current = (max(self._current, 0 if direction < 0 else -1) + direction) % len(self.matches)
            self.chosen.emit([self.matches[self._current].node])

    def _advance(self) -> None:
        if not (colouring := self._canvas.colouring):
            return
        if self._search is None:
            graph, overlay = colouring.scene.outline.graph, colouring.overlay
            self._search = in_background(find_nodes, graph, self.text(), overlay.nodes, overlay.causes)
        if not self._search.done():
            self._timer.start(5)
            return
        self._list(self._search.result())
        if self._choose_when_found:
            self._choose(self.results.currentRow())

    def _list(self, matches: list[Match]) -> None:
        self.matches, self._current = matches, -1
        results, colouring = self.results, self._canvas.colouring
        results.clear()
        if not colouring or not self.text().strip():
            results.hide()
            return
        graph = colouring.scene.outline.graph
        results.addItem(f"Select {counted(len(matches), 'match', 'matches')}" if matches else "No node matches")
        results.item(0).setForeground(self.palette().placeholderText())
        for match in matches[:_MOST_LISTED]:
            where = "" if match.field in ("op", "name") else f"   ({match.field}: {match.text[:60]})"
            results.addItem(
                " ".join(f"{graph.node[match.node].op_type}  ·  {graph.label(match.node)[:200]}{where}".split())
            )
        results.setCurrentRow(1 if matches else -1)
        height = min(results.count(), _MOST_ROWS) * (results.sizeHintForRow(0) + 2 * _ROW_SPACING) + 4
        results.setGeometry(self.x(), self._canvas.y(), min(520, self._canvas.width() - 2 * self.x()), height)
        results.raise_()
        results.setVisible(self.hasFocus())

    def _choose(self, row: int) -> None:
        self._choose_when_found = False
        if self.matches:
            self._current = row - 1
            self.results.hide()
            self.chosen.emit([self.matches[row - 1].node] if row > 0 else [match.node for match in self.matches])
            self.dismissed.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        results = self.results
        if event.key() in (Qt.Key.Key_Down, Qt.Key.Key_Up) and self.matches:
            results.show()
            results.setCurrentRow(
                (results.currentRow() + (1 if event.key() == Qt.Key.Key_Down else -1)) % results.count()
            )
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            if self.is_busy:
                self._choose_when_found = True
            else:
                self._choose(results.currentRow())
        elif event.key() == Qt.Key.Key_Escape:
            self.clear()
            self.dismissed.emit()
        else:
            super().keyPressEvent(event)

    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        self.results.setVisible(self.results.count() > 0)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        self.results.hide()
