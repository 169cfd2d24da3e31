"""A plane of a tensor as a heat map or an image. Only what is in view is read, on a thread, at the screen's detail."""

import logging
import math
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtWidgets import QGraphicsRectItem, QWidget

from ...diagram.palette import Palette
from ...profiler.tensors.planes import Plane, blocks, extremes
from ...profiler.tensors.results import Layer
from ..layouts import vbox
from ..parts import make_timer
from ..theme import theme
from ..timing.plots import make_plot, restyle
from .colours import INFINITY, NAN, Scale

_log = logging.getLogger(__name__)
_SETTLE_MS, _POLL_MS = 40, 10
_HEAT_BLOCK_PX = 2
_MOST_RINGS = 60
_CELLS_AROUND = 24
_LEAST_CELL_PX = 8


@dataclass(frozen=True)
class _Subject:
    layer: Layer
    plane: Plane
    scale: Scale
    palette: Palette


@dataclass
class Drawn:
    pixels: np.ndarray
    area: QRectF
    """In columns and rows."""
    rings: list[tuple[float, float, str]]
    """Where there is a NaN or an infinity, with its colour, since one pixel is easily missed."""


def _draw(subject: _Subject, rows: range, columns: range, stop: threading.Event) -> Drawn | None:
    layer, plane, scale, channels = subject.layer, subject.plane, subject.scale, []
    for channel in plane.channels():
        if (found := extremes(layer.file, channel, rows, columns, lambda: not stop.is_set())) is None:
            return None
        with np.errstate(all="ignore"):
            is_photo = plane.colour is not None and layer.role != "difference"
            channels.append(found[0] / 2 + found[1] / 2 if is_photo else scale.furthest(*found))
    stacked = np.stack(channels, -1)
    values = scale.furthest(stacked.min(-1), stacked.max(-1))
    is_heat = plane.colour is None or layer.role == "difference"
    pixels = scale.heat(values, subject.palette) if is_heat else scale.image(stacked)
    odd = np.argwhere(~np.isfinite(values))
    rings = [
        (columns[x] + columns.step / 2, rows[y] + rows.step / 2, NAN if math.isnan(values[y, x]) else INFINITY)
        for y, x in (odd if len(odd) <= _MOST_RINGS else ())
    ]
    return Drawn(pixels, QRectF(columns.start, rows.start, len(columns) * columns.step, len(rows) * rows.step), rings)


class _IndexAxis(pg.AxisItem):
    """Whole numbers, each at the middle of its row or column."""

    count = 1

    def tickValues(self, minVal: float, maxVal: float, size: float) -> list[tuple[float, list[float]]]:
        low, high = sorted((minVal, maxVal))
        room = 36 if self.orientation == "left" else 30 + 9 * len(str(self.count))
        least = max(1.0, (high - low) * room / max(size, 1))
        step = next(each for factor in (1, 2, 5, 10) if (each := factor * 10 ** int(math.log10(least))) >= least)
        places = range(max(0, math.ceil((low - 0.5) / step)) * step, min(self.count, math.ceil(high)), step)
        return [(step, [place + 0.5 for place in places])]

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        return [str(int(value)) for value in values]


class Picture(QWidget):
    hovered = Signal(object)
    """An index into the tensor, or None."""
    chosen = Signal(object)
    opened = Signal()
    """A double click."""
    steered = Signal(QRectF)

    def __init__(self) -> None:
        super().__init__()
        self.drawn: Drawn | None = None
        self._subject: _Subject | None = None
        self._box: Any = pg.ViewBox(invertY=True, enableMenu=False, defaultPadding=0)
        self._axes = {side: _IndexAxis(side) for side in ("left", "bottom")}
        self._plot = make_plot(self, self._box, **self._axes)
        self._whole, self._detail = (pg.ImageItem(axisOrder="row-major") for _ in range(2))
        self._rings = pg.ScatterPlotItem(size=13, brush=None)
        self._cell, self._cursor = QGraphicsRectItem(), pg.ScatterPlotItem(size=15, symbol="s", brush=None)
        for item in (self._whole, self._detail, self._rings, self._cell, self._cursor):
            self._box.addItem(item, ignoreBounds=True)
        self._pool = ThreadPoolExecutor(1, "onnxscope-picture")
        self._drawing: Future[Drawn | None] | None = None
        self._stop = threading.Event()
        self._settling = make_timer(self, self._start_drawing, _SETTLE_MS, once=True)
        self._polling = make_timer(self, self._take_drawing, _POLL_MS)
        vbox(self._plot, on=self)
        self.setAccessibleName("Picture of the tensor")
        self._box.sigRangeChanged.connect(self._on_moved)
        self._box.sigResized.connect(self._on_moved)
        self._box.sigRangeChangedManually.connect(lambda _: self.steered.emit(self._box.viewRect()))
        scene: Any = self._plot.scene()
        scene.sigMouseMoved.connect(lambda point: self.hovered.emit(self._index_at(point)))
        scene.sigMouseClicked.connect(self._click)

    @property
    def is_busy(self) -> bool:
        return self._settling.isActive() or self._polling.isActive()

    def show_plane(self, layer: Layer, plane: Plane, scale: Scale) -> None:
        """Another slice of the same size keeps the zoom."""
        earlier, self._subject = self._subject, _Subject(layer, plane, scale, theme().palette)
        if earlier == self._subject:
            return
        restyle(self._plot)
        self._whole.clear()
        self._axes["left"].count, self._axes["bottom"].count = plane.rows, plane.columns
        self._axes["left"].setWidth(self.fontMetrics().horizontalAdvance(str(plane.rows)) + 12)
        if not earlier or earlier.layer is not layer or earlier.plane.through(plane.at) != plane:
            self._detail.clear()
            self._rings.clear()
            is_image = plane.colour is not None
            self._box.setAspectLocked(is_image)
            edges = {"xMin": 0, "yMin": 0, "xMax": plane.columns, "yMax": plane.rows}
            self._box.setLimits(**(dict.fromkeys(edges) if is_image else edges), minXRange=1, minYRange=1)
            self.fit()
        self._on_moved()

    def clear(self) -> None:
        self._stop.set()
        self._settling.stop()
        self._polling.stop()
        self._subject = self.drawn = None

    def fit(self) -> None:
        if self._subject:
            self.look_at(QRectF(0, 0, self._subject.plane.columns, self._subject.plane.rows))

    def look_at(self, area: QRectF) -> None:
        self._box.setRange(area, padding=0)

    def show_index(self, index: tuple[int, ...] | None, close_up: bool = False) -> None:
        self._cell.setPen(Qt.PenStyle.NoPen)
        self._cursor.clear()
        if self._subject and index is not None:
            plane, pen = self._subject.plane, pg.mkPen(theme().palette.selection, width=2)
            row, column = plane.cell_of(index)
            self._cell.setRect(column, row, 1, 1)
            self._cell.setPen(pen)
            self._cursor.setData([column + 0.5], [row + 0.5], pen=pen)
            if close_up:
                width, height = min(plane.columns, _CELLS_AROUND), min(plane.rows, _CELLS_AROUND)
                left = min(max(0, column - width // 2), plane.columns - width)
                self.look_at(QRectF(left, min(max(0, row - height // 2), plane.rows - height), width, height))

    def _on_moved(self, *_: object) -> None:
        area = self._box.viewRect()
        is_cell_tiny = min(self._box.width() / area.width(), self._box.height() / area.height()) < _LEAST_CELL_PX
        self._cursor.setVisible(is_cell_tiny)
        self._cell.setVisible(not is_cell_tiny)
        if self._subject:
            self._stop.set()
            self._settling.start()

    def _start_drawing(self) -> None:
        if subject := self._subject:
            area, plane = self._box.viewRect(), subject.plane
            block = _HEAT_BLOCK_PX if plane.colour is None else 1 / self.devicePixelRatio()
            down, across = int(self._box.height() / block), int(self._box.width() / block)
            rows = blocks(int(area.top()), math.ceil(area.bottom()), plane.rows, down)
            columns = blocks(int(area.left()), math.ceil(area.right()), plane.columns, across)
            self._stop = threading.Event()
            self._drawing = self._pool.submit(_draw, subject, rows, columns, self._stop)
            self._polling.start()

    def _take_drawing(self) -> None:
        if not (self._drawing and self._drawing.done() and self._subject):
            return
        self._polling.stop()
        try:
            drawn = self._drawing.result()
        except (OSError, ValueError):
            _log.exception("The values could not be read for their picture.")
            return
        if drawn and not self._stop.is_set():
            self.drawn, plane = drawn, self._subject.plane
            # The whole picture stays behind the detail, so that panning uncovers no blank.
            is_backdrop = plane.colour is None and drawn.area.contains(QRectF(0, 0, plane.columns, plane.rows))
            for item in (self._detail, self._whole) if is_backdrop else (self._detail,):
                item.setImage(drawn.pixels, autoLevels=False)
                item.setRect(drawn.area)
            spots = [{"pos": (x, y), "pen": pg.mkPen(colour, width=2)} for x, y, colour in drawn.rings]
            self._rings.setData(spots)

    def _index_at(self, point: QPointF) -> tuple[int, ...] | None:
        place = self._box.mapSceneToView(point)
        plane = self._subject.plane if self._subject else None
        if plane and 0 <= place.y() < plane.rows and 0 <= place.x() < plane.columns:
            return plane.index_of(int(place.y()), int(place.x()))
        return None

    def _click(self, event: Any) -> None:
        if event.button() == Qt.MouseButton.LeftButton and (index := self._index_at(event.scenePos())) is not None:
            self.chosen.emit(index)
            if event.double():
                self.opened.emit()
