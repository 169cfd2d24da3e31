"""Named times as a column of bars."""

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from ...model.units import format_ms
from ..theme import theme


class TimeBars(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[tuple[str, float, str]] = []
        self._total_ms = 1.0
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)

    def set_parts(self, parts: list[tuple[str, float, str]], total_ms: float) -> None:
        """(title, milliseconds, colour) for each bar; `total_ms` is the full width."""
        self.parts, self._total_ms = parts, total_ms or 1.0
        self.updateGeometry()
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(380, self._row_height() * len(self.parts))

    def _row_height(self) -> int:
        return self.fontMetrics().height() + 6

    def paintEvent(self, event: QPaintEvent) -> None:
        palette, metrics, height = theme().palette, self.fontMetrics(), self._row_height()
        figures = metrics.horizontalAdvance("−000.0 ms  −100%")
        titles = max((metrics.horizontalAdvance(title) for title, _, _ in self.parts), default=0) + 10
        titles = min(titles, max(self.width() - figures - 50, 60))
        room = self.width() - titles - figures - 6
        middle = Qt.AlignmentFlag.AlignVCenter
        with QPainter(self) as painter:
            for index, (title, time, colour) in enumerate(self.parts):
                top, share = index * height, time / self._total_ms
                painter.setPen(QColor(palette.text))
                painter.drawText(
                    QRectF(0, top, titles, height),
                    middle,
                    metrics.elidedText(title, Qt.TextElideMode.ElideRight, titles - 6),
                )
                painter.fillRect(
                    QRectF(titles, top + 5, max(1.0, room * min(abs(share), 1)), height - 10), QColor(colour)
                )
                right = middle | Qt.AlignmentFlag.AlignRight
                painter.drawText(
                    QRectF(0, top, self.width() - metrics.horizontalAdvance("  −100%"), height), right, format_ms(time)
                )
                painter.setPen(QColor(palette.muted))
                painter.drawText(QRectF(0, top, self.width(), height), right, f"{round(share * 100)}%")
