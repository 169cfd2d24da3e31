"""Painting a timeline's rows. The cost of a frame follows the pixels, not the events."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter

from ...diagram.palette import mix, text_on
from ...model.units import format_bytes
from ...profiler.timing.results import LANE_TITLES, IdleCause, Iteration, KernelTime, Lane, LaneKind, Timing, Track
from ...profiler.timing.spans import Spans, Steps
from ..theme import theme
from .plots import main_device

_TRACK_HEIGHT = 1.5
_NARROWEST_BAR_PX, _NARROWEST_LABEL_PX = 3, 26
_FAINTEST = 0.45
_TRACK_TITLES = {"traffic": "Memory traffic", "live": "Live tensors", "allocator": "Allocator"}


@dataclass
class LaneRow:
    top: float
    lane: Lane
    spans: Spans
    selected: Spans | None = None
    height: float = 1.0

    @property
    def title(self) -> str:
        return LANE_TITLES[self.lane.kind]

    @cached_property
    def by_cause(self) -> dict[IdleCause, Spans]:
        """Empty but for the lane of idle gaps."""
        causes = np.array(self.lane.cause)
        return {cause: self.spans.where(causes == cause) for cause in dict.fromkeys(self.lane.cause)}


@dataclass
class TrackRow:
    top: float
    track: Track
    steps: Steps
    height: float = _TRACK_HEIGHT

    @property
    def title(self) -> str:
        return _TRACK_TITLES[self.track.kind]

    def describe(self, value: float) -> str:
        return format_bytes(value) + self.track.unit.removeprefix("B")


Row = LaneRow | TrackRow


def rows_of(iteration: Iteration, with_tracks: bool) -> list[Row]:
    rows: list[Row] = [LaneRow(index, lane, Spans.of(lane)) for index, lane in enumerate(iteration.lanes)]
    for index, track in enumerate(iteration.tracks if with_tracks else ()):
        rows.append(TrackRow(len(iteration.lanes) + index * _TRACK_HEIGHT, track, Steps(track)))
    return rows


def event_label(kernel: KernelTime) -> str:
    if kernel.kind in ("copy", "upload", "readback") and kernel.bytes is not None:
        verb = "" if kernel.kind == "copy" else f"{kernel.op_type} "
        return f"{format_bytes(kernel.bytes / max(kernel.calls, 1))}  {verb}{kernel.name}"
    return kernel.name if kernel.op_type in kernel.name.split() else f"{kernel.op_type}  {kernel.name}"


class RowsItem(pg.GraphicsObject):
    def __init__(self) -> None:
        super().__init__()
        self.rows: list[Row] = []
        self._kernels: list[KernelTime] = []
        self._device = "cpu"

    def show_rows(self, rows: list[Row], timing: Timing | None) -> None:
        self.rows, self._kernels = rows, timing.kernels if timing else []
        self._device = main_device(self._kernels)
        self.update()

    def boundingRect(self) -> QRectF:
        return self.viewRect() or QRectF()

    def viewRangeChanged(self) -> None:
        self.prepareGeometryChange()
        self.update()

    def paint(self, painter: QPainter, option: object, /, widget: object = None) -> None:
        view, transform = self.boundingRect(), painter.transform()
        if view.width() <= 0:
            return
        painter.resetTransform()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        font = painter.font()
        font.setPointSizeF(font.pointSizeF() * 0.9)
        painter.setFont(font)
        palette = theme().palette
        for row in self.rows:
            area = transform.mapRect(QRectF(view.left(), row.top, view.width(), row.height))
            painter.fillRect(
                QRectF(area.left(), area.bottom(), area.width(), 1), QColor(mix(palette.canvas, palette.border, 0.5))
            )
            edges = np.linspace(view.left(), view.right(), max(1, round(area.width())) + 1)
            if isinstance(row, TrackRow):
                self._paint_track(painter, row, area.adjusted(0, 3, 0, 0), edges)
                continue
            area = area.adjusted(0, 2, 0, -1)
            if row.by_cause:
                for cause, spans in row.by_cause.items():
                    self._paint_spans(painter, spans, area, edges, self._idle_colour(cause), cause)
            else:
                self._paint_spans(painter, row.spans, area, edges, self._lane_colour(row.lane))
            if row.selected:
                self._paint_spans(painter, row.selected, area, edges, palette.selection)

    def _lane_colour(self, lane: Lane) -> str:
        palette = theme().palette
        colours = {"device": palette.devices[self._device], "cpu": palette.devices["cpu"], "transfer": palette.transfer}
        colours["copying"] = palette.transfer
        return colours.get(lane.kind) or mix(palette.canvas, palette.edge, 0.3 if lane.kind == "wait" else 0.8)

    def _idle_colour(self, cause: IdleCause) -> str:
        """A paler shade of the lane in which the host is busy meanwhile."""
        kinds: dict[IdleCause, LaneKind] = {"launches": "host", "copies": "transfer", "fallbacks": "cpu"}
        return mix(theme().palette.canvas, self._lane_colour(Lane(kinds[cause])), 0.45)

    def _paint_spans(
        self, painter: QPainter, spans: Spans, area: QRectF, edges: np.ndarray, colour: str, unnamed: str = "waiting"
    ) -> None:
        pixel_ms = edges[1] - edges[0]
        busy = spans.busy(edges) / pixel_ms
        # However short an event is, its pixel shows.
        opacity = np.where(busy > 1e-9, _FAINTEST + (1 - _FAINTEST) * busy, 0)
        _paint_pixels(painter, area, _tinted(colour, opacity)[None])
        part = spans.between(edges[0], edges[-1])
        wide = np.flatnonzero(spans.duration[part] >= _NARROWEST_BAR_PX * pixel_ms)[: len(edges)] + part.start
        lefts, rights = (
            area.left() + (np.clip(each[wide], edges[0], edges[-1]) - edges[0]) / pixel_ms
            for each in (spans.start, spans.end)
        )
        gap, metrics = QColor(theme().palette.canvas), painter.fontMetrics()
        painter.setPen(QColor(text_on(colour)))
        for left, right, index in zip(lefts.tolist(), rights.tolist(), spans.kernel[wide].tolist(), strict=True):
            painter.fillRect(QRectF(right - 1, area.top(), 1, area.height()), gap)
            if right - left >= _NARROWEST_LABEL_PX and area.height() >= metrics.height() - 3:
                words = " ".join(event_label(self._kernels[index])[:200].split()) if index >= 0 else unnamed
                words = metrics.elidedText(words, Qt.TextElideMode.ElideRight, int(right - left) - 7)
                painter.drawText(
                    QRectF(left + 4, area.top(), right - left - 5, area.height()), Qt.AlignmentFlag.AlignVCenter, words
                )

    def _paint_track(self, painter: QPainter, row: TrackRow, area: QRectF, edges: np.ndarray) -> None:
        palette = theme().palette
        height = max(1, round(area.height()))
        levels = np.ceil(row.steps.highest(edges) / (row.steps.peak or 1) * height).astype(int)
        # One column is made for each level, and each pixel of the width picks its own.
        depth = np.arange(height + 1) - np.arange(height - 1, -1, -1)[:, None]
        columns = _tinted(palette.muted, np.select([depth > 2, depth > 0], [0.28, 0.9]))
        _paint_pixels(painter, area, columns.take(levels, axis=1, mode="clip"))
        painter.setPen(QColor(palette.text))
        known = "ONNX Runtime's figure" if row.track.kind == "allocator" else "from shapes"
        corner = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignTop
        words = f"peak {row.describe(row.steps.peak)}, {known}"
        place = painter.boundingRect(area.adjusted(0, 0, -6, 0), corner, words)
        backing = QColor(palette.canvas)
        backing.setAlpha(215)
        painter.fillRect(place.adjusted(-3, 0, 3, 0), backing)
        painter.drawText(place, corner, words)


def _tinted(colour: str, opacity: np.ndarray) -> np.ndarray:
    return (np.rint(np.clip(opacity, 0, 1) * 255).astype(np.uint32) << 24) | (QColor(colour).rgb() & 0xFFFFFF)


def _paint_pixels(painter: QPainter, area: QRectF, pixels: np.ndarray) -> None:
    height, width = pixels.shape
    painter.drawImage(area, QImage(pixels.data, width, height, 4 * width, QImage.Format.Format_ARGB32))
