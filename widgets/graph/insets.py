"""The strips at the edges of the graph: the key to its colours, and the minimap."""

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QLinearGradient, QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap, QResizeEvent
from PySide6.QtWidgets import QWidget

from ...diagram.layout.labels import NOTE_SIZE, shortened, text_width
from ...diagram.layout.scene import Box
from ...diagram.painting.boxes import BoxPainter, block_colour
from ...diagram.painting.colouring import Colouring
from ...diagram.palette import Swatch, mix
from ..theme import theme
from .camera import Camera, area_of
from .canvas import Canvas
from .qt_surface import QtSurface

_LINE = 24
_KEY = 22
_GAP = 14
_WIDEST_TEXT = 380
_RAMP = 90
_MAP_WIDTH = 68
_RIM = 6
_MOST_STRETCH = 2
_MOST_BOXES = 1500


class Legend(QWidget):
    """One row, or more where the view is narrow."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.lines: list[str] = []
        self._colouring: Colouring | None = None
        self._swatches: list[Swatch] = []
        self._places: list[tuple[float, int]] = []
        theme().changed.connect(self._recolour)

    def _recolour(self) -> None:
        self.present(self._colouring)

    def present(self, colouring: Colouring | None) -> None:
        self._colouring = colouring
        entries = colouring.legend(theme().palette) if colouring else []
        self._swatches, self.lines = [swatch for swatch, _ in entries], [text for _, text in entries]
        if colouring:
            if colouring.crossings:
                self.lines.append("Copied between devices")
            if colouring.overlay.times and any(box.item.children for box in colouring.scene.closed_boxes()):
                self.lines.append(f"Shares are of {colouring.overlay.time_title}")
            if colouring.overlay.heat:
                self.lines.append(colouring.overlay.heat.title)
        self.setAccessibleName("Legend: " + "; ".join(self.lines))
        self._flow()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._flow()

    def _key_width(self, index: int) -> int:
        has_key = index < len(self._swatches) + bool(self._colouring and self._colouring.crossings)
        return (_KEY + 6) * has_key

    def _scale(self) -> tuple[str, str] | None:
        """The ends of the heat's scale, which follows the last line."""
        if self._colouring and (heat := self._colouring.overlay.heat):
            return heat.format(self._colouring.coldest), heat.format(self._colouring.hottest)
        return None

    def _flow(self) -> None:
        widths = [self._key_width(index) + _width(line) for index, line in enumerate(self.lines)]
        if scale := self._scale():
            widths[-1] += sum(map(_width, scale)) + _RAMP + 2 * _GAP
        self._places, x, y = [], 0.0, 0
        for width in widths:
            if x and x + width > self.width():
                x, y = 0.0, y + _LINE
            self._places.append((x, y))
            x += width + _GAP
        self.setFixedHeight(y + _LINE)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if (colouring := self._colouring) is None:
            return
        palette = theme().palette
        with QPainter(self) as painter:
            surface = QtSurface(painter, self.devicePixelRatioF())

            def write(x: float, y: int, text: str, colour: str) -> float:
                surface.text(x, y + 16, shortened(text, NOTE_SIZE, _WIDEST_TEXT), NOTE_SIZE, colour, _WIDEST_TEXT)
                return x + _width(text)

            end = (0.0, 0)
            for index, (line, (x, y)) in enumerate(zip(self.lines, self._places, strict=True)):
                key = self._key_width(index)
                if index < len(self._swatches):
                    surface.rect(round(x) + 1.5, y + 5.5, _KEY - 2, 12, 3, self._swatches[index])
                elif key:
                    BoxPainter(colouring, palette, surface, 1).tag(x, y + 5, "kB", palette.device("cpu"))
                end = write(x + key, y, line, palette.text if key else palette.muted), y
            if scale := self._scale():
                x, y = write(end[0] + _GAP, end[1], scale[0], palette.text) + _GAP / 2, end[1]
                gradient = QLinearGradient(x, 0, x + _RAMP, 0)
                for index, colour in enumerate(palette.ramp):
                    gradient.setColorAt(index / (len(palette.ramp) - 1), colour)
                painter.fillRect(QRectF(x, y + 7, _RAMP, 10), gradient)
                write(x + _RAMP + _GAP / 2, y, scale[1], palette.text)


def _width(text: str) -> float:
    return min(_WIDEST_TEXT, text_width(text, NOTE_SIZE))


class Minimap(QWidget):
    """The whole graph in small, with the part in view marked. It is blank while all of the graph is in view."""

    def __init__(self, parent: QWidget, canvas: Canvas) -> None:
        super().__init__(parent)
        self._canvas = canvas
        self._picture: QPixmap | None = None
        self.setFixedWidth(_MAP_WIDTH)
        self.setAccessibleName("Minimap")
        canvas.moved.connect(self.update)
        theme().changed.connect(self.refresh)

    def refresh(self) -> None:
        self._picture = None
        self.update()

    @property
    def is_blank(self) -> bool:
        canvas = self._canvas
        seen = canvas.camera.visible(canvas.size()).adjusted(-20, -20, 20, 20)
        return canvas.colouring is None or seen.contains(area_of([canvas.colouring.scene.root]))

    def _scales(self, root: Box) -> tuple[float, float]:
        """Each axis has its own, or a long model would be a line."""
        across = (self.width() - 2 * _RIM) / root.width
        return across, min(across * _MOST_STRETCH, (self.height() - 2 * _RIM) / root.height)

    def mapped(self, seen: QRectF) -> QRectF:
        """Where a part of the scene is on the map."""
        assert self._canvas.colouring
        across, down = self._scales(self._canvas.colouring.scene.root)
        height = max(2.0, seen.height() * down)
        return QRectF(_RIM + seen.x() * across, _RIM + seen.y() * down, seen.width() * across, height)

    def _drawn(self, colouring: Colouring) -> QPixmap:
        palette, highlight = theme().palette, self._canvas.highlight
        picture = QPixmap(self.size() * self.devicePixelRatioF())
        picture.setDevicePixelRatio(self.devicePixelRatioF())
        picture.fill(QColor(palette.panel))
        across, down = self._scales(colouring.scene.root)
        with QPainter(picture) as painter:
            surface = QtSurface(painter, 1)
            painter.fillRect(0, 0, 1, self.height(), QColor(palette.border))
            painter.translate(_RIM, _RIM)

            def block(box: Box, colour: str, least: float) -> None:
                width, height = max(least, box.width * across), max(least, box.height * down)
                surface.block(box.x * across, box.y * down, width, height, colour)

            closed: list[Box] = []
            boxes = list(colouring.scene.root.children)
            for box in boxes:
                if box.plan and box.height * down > 4 and len(boxes) < _MOST_BOXES:
                    block(box, mix(palette.panel, palette.muted, 0.13), 1)
                    boxes += box.children
                else:
                    closed.append(box)
            for box in closed:
                block(box, block_colour(colouring, box.item, palette), 1)
            for box in closed:
                if colouring.fallbacks_in(box.item):
                    block(box, palette.device("cpu"), 2.5)
            for box in closed if highlight.positions else ():
                if highlight.count(box.item):
                    block(box, palette.selection, 3)
        return picture

    def paintEvent(self, event: QPaintEvent) -> None:
        colouring = self._canvas.colouring
        if not colouring or self.is_blank:
            with QPainter(self) as painter:
                painter.fillRect(self.rect(), QColor(theme().palette.canvas))
            return
        if self._picture is None:
            self._picture = self._drawn(colouring)
        area = self.mapped(self._canvas.camera.visible(self._canvas.size()))
        colour = QColor(theme().palette.text)
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._picture)
            painter.setPen(QPen(colour, 1))
            colour.setAlpha(22)
            painter.setBrush(colour)
            painter.drawRect(area & QRectF(self.rect()).adjusted(2, 2, -3, -3))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        canvas, point = self._canvas, event.position()
        if canvas.colouring and not self.is_blank:
            across, down = self._scales(canvas.colouring.scene.root)
            canvas.steer(Camera((point.x() - _RIM) / across, (point.y() - _RIM) / down, canvas.camera.zoom))
