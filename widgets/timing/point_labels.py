"""Names beside the points of a chart, placed anew at each zoom so that they cover no point and no other name."""

from dataclasses import dataclass

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QPainter

_WIDEST_PX = 180
_DISTANCES_PX = (12, 26, 44, 68)
_DIRECTIONS = ((1, 0), (-1, -1), (-1, 0), (0, -1), (0, 1), (1, -1), (1, 1), (-1, 1))

Place = tuple[float, float]


@dataclass
class Label:
    words: str
    place: Place
    colour: str


class PointLabels(pg.GraphicsObject):
    def __init__(self, labels: list[Label], points: list[Place], sizes: list[int]) -> None:
        """Earlier labels choose first, and one that finds no room is left out. `sizes` are the points', in pixels."""
        super().__init__()
        self._labels, self._points = labels, np.array(points, float).reshape(-1, 2)
        self._radii = np.array(sizes, float) / 2 + 1
        self.shown: list[tuple[str, QRectF]] = []
        """As last painted, in pixels."""
        self.points_px = self._points

    def boundingRect(self) -> QRectF:
        return self.viewRect() or QRectF()

    def dataBounds(self, *_: object, **__: object) -> None:
        """It has none, so that it does not widen the chart."""

    def viewRangeChanged(self) -> None:
        self.prepareGeometryChange()
        self.update()

    def paint(self, painter: QPainter, option: object, /, widget: object = None) -> None:
        transform, metrics = painter.transform(), QFontMetricsF(painter.font())
        area = transform.mapRect(self.boundingRect())
        self.points_px = self._points * (transform.m11(), transform.m22()) + (transform.dx(), transform.dy())
        painter.resetTransform()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        self.shown = []
        for label in self._labels:
            words = metrics.elidedText(" ".join(label.words.split()), Qt.TextElideMode.ElideLeft, _WIDEST_PX)
            point = transform.map(QPointF(*label.place))
            boxes = _around(point, metrics.horizontalAdvance(words) + 4, metrics.height())
            free = (box for box in boxes if area.contains(box) and self._is_free(box))
            if area.contains(point) and (box := next(free, None)):
                self.shown.append((words, box))
                nearest = np.clip([point.x(), point.y()], [box.left(), box.top()], [box.right(), box.bottom()])
                painter.setPen(pg.mkPen(label.colour, width=0.5))
                painter.drawLine(point, QPointF(*nearest))
                painter.setPen(QColor(label.colour))
                painter.drawText(box, Qt.AlignmentFlag.AlignCenter, words)

    def _is_free(self, box: QRectF) -> bool:
        beyond = np.abs(self.points_px - (box.center().x(), box.center().y())) - (box.width() / 2, box.height() / 2)
        covers_a_point = (beyond.max(axis=1, initial=-np.inf) < self._radii).any()
        return not covers_a_point and not any(box.intersects(other) for _, other in self.shown)


def _around(point: QPointF, width: float, height: float) -> list[QRectF]:
    """The nearest first."""
    box = QRectF(point.x() - width / 2, point.y() - height / 2, width, height)
    return [
        box.translated(across * (distance + width / 2), down * (distance + height / 2))
        for distance in _DISTANCES_PX
        for across, down in _DIRECTIONS
    ]
