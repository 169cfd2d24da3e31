"""The part of the work that a device does, as a bar in the graph's colours."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QPainter, QPainterPath, QPaintEvent
from PySide6.QtWidgets import QWidget

from ..diagram.palette import mix
from ..report.sections.placement import Share
from .theme import theme

BAR_HEIGHT = 10


def paint_share(painter: QPainter, place: QRectF, share: Share) -> None:
    """The slow part is hatched, the rest is the CPU's, and a prediction is paler."""
    palette, outline = theme().palette, QPainterPath()
    outline.addRoundedRect(place, 4, 4)
    strength = 0.55 if share.is_predicted else 1
    hue, cpu = (mix(palette.panel, palette.device(each), strength) for each in (share.device, "cpu"))
    fast, stripes = (
        share.on_device - share.slow,
        QBrush(QColor(palette.device(share.device)), Qt.BrushStyle.BDiagPattern),
    )
    parts = (
        (0, fast, QBrush(QColor(hue))),
        (fast, share.on_device, QBrush(QColor(mix(palette.panel, hue, 0.4)))),
        (fast, share.on_device, stripes),
        (share.on_device, 1, QBrush(QColor(cpu))),
    )
    for start, end, brush in parts:
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        part = place.adjusted(start * place.width(), 0, (end - 1) * place.width(), 0)
        painter.setClipRect(part, Qt.ClipOperation.IntersectClip)
        painter.fillPath(outline, brush)
        painter.restore()


class ShareBar(QWidget):
    def __init__(self, share: Share) -> None:
        super().__init__()
        self.share = share
        self.setFixedHeight(BAR_HEIGHT)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            paint_share(painter, QRectF(self.rect()), self.share)
