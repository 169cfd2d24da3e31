"""One profiled run on one clock. Drag pans, the wheel zooms, Shift+drag marks a range, a double click fits."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtGui import QColor, QCursor
from PySide6.QtWidgets import QToolTip, QWidget

from ...model.units import format_bytes, format_ms
from ...profiler.timing.results import Iteration, KernelTime, Timing
from ..layouts import vbox
from ..parts import plain_tip
from ..theme import theme
from .plots import TimeAxis, make_plot, restyle
from .rows import LaneRow, Row, RowsItem, TrackRow, rows_of

_HIT_PX = 3
_MOST_PEAK_TENSORS = 6
_TALLEST_LANE_PX = 34


class _TimeBox(pg.ViewBox):
    marking = Signal(float, float)

    def __init__(self) -> None:
        super().__init__(invertY=True, enableMenu=False, defaultPadding=0)
        self.setMouseEnabled(x=True, y=False)

    def mouseDragEvent(self, ev: Any, axis: int | None = None) -> None:
        if ev.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            ev.accept()
            self.marking.emit(*sorted(self.mapToView(place).x() for place in (ev.buttonDownPos(), ev.pos())))
        else:
            super().mouseDragEvent(ev, axis)


class TimelinePlot(QWidget):
    kernel_clicked = Signal(object)
    """A `KernelTime`, or None for a click on nothing."""
    range_changed = Signal(float, float)
    """The visible milliseconds, after any change."""
    marked = Signal(str)
    """What the marked range adds up to; empty once it is gone."""

    def __init__(self, with_tracks: bool = True) -> None:
        super().__init__()
        self._with_tracks = with_tracks
        self.wanted_height = 0
        """With more, the rows would leave a gap."""
        self._timing: Timing | None = None
        self._iteration = Iteration(0)
        self._selected: set[int] = set()
        self._box = _TimeBox()
        self.plot = make_plot(self, self._box, bottom=TimeAxis("bottom"))
        self._rows = RowsItem()
        self._range = pg.LinearRegionItem()
        self._budget = pg.InfiniteLine(label=" ", labelOpts={"position": 0.06, "anchors": [(0, 0.5)] * 2})
        self._peak = pg.InfiniteLine()
        for item in (self._rows, self._range, self._budget, self._peak):
            self._box.addItem(item, ignoreBounds=True)
            item.setVisible(item is self._rows)
        self.plot.getAxis("left").setStyle(tickLength=0, hideOverlappingLabels=False)
        self.plot.getAxis("left").setWidth(self.fontMetrics().horizontalAdvance("Memory traffic") + 16)
        vbox(self.plot, on=self)

        self._box.marking.connect(self.mark)
        self._box.sigXRangeChanged.connect(lambda _, span: self.range_changed.emit(*span))
        self._box.sigResized.connect(self._fit_rows)
        self._range.sigRegionChanged.connect(self._sum_range)
        scene: Any = self.plot.scene()
        scene.sigMouseClicked.connect(self._click)
        scene.sigMouseMoved.connect(self._hover)
        theme().changed.connect(self._restyle)
        self._restyle()

    def set_timing(self, timing: Timing | None, iteration: int | None = None) -> None:
        """Shows the typical run unless told another, and fits it."""
        if timing is not self._timing:
            self._selected = set()
        self._timing = timing
        self._iteration = Iteration(0)
        if timing and timing.iterations:
            self._iteration = timing.iterations[timing.typical_iteration if iteration is None else iteration]
        rows = rows_of(self._iteration, self._with_tracks)
        self._rows.show_rows(rows, timing)
        self.plot.getAxis("left").setTicks([[(row.top + row.height / 2, row.title) for row in rows]])
        self.wanted_height = round((sum(row.height for row in rows) + 1) * _TALLEST_LANE_PX)
        if self._with_tracks:  # Any lower, and the rows' titles would run into each other.
            self.plot.setMinimumHeight(round((sum(row.height for row in rows) + 2) * self.fontMetrics().ascent()))
        self._peak.setPos(self._iteration.peak_at_ms or 0)
        self._fit_rows()
        self._show_selected()
        self.clear_mark()
        self.fit()

    def set_budget(self, budget_ms: float | None) -> None:
        self._budget.setVisible(budget_ms is not None)
        self._budget.setPos(budget_ms or 0)
        self._budget.label.setFormat(f"budget {format_ms(budget_ms or 0)}")

    def set_selection(self, nodes: Collection[str], kernel: str | None = None) -> None:
        """Marks one kernel, or else all that do any of `nodes`. What lies in a partition marks the partition."""
        kernels, wanted = self._timing.kernels if self._timing else [], set(nodes)
        chosen = [each for each in kernels if each.id == kernel] or [
            each for each in kernels if each.kind != "upload" and not wanted.isdisjoint(each.nodes)
        ]
        ids = {each.id for each in chosen}
        on_a_lane = {int(index) for row in self._lanes() for index in np.unique(row.spans.kernel)} if chosen else set()
        if not any(kernels[index].id in ids for index in on_a_lane if index >= 0):
            ids = {each.parent for each in chosen}
        self._selected = {index for index, each in enumerate(kernels) if each.id in ids}
        self._show_selected()

    def visible_range(self) -> tuple[float, float]:
        first, last = self._box.viewRange()[0]
        return first, last

    def set_visible_range(self, first_ms: float, last_ms: float) -> None:
        if (first_ms, last_ms) != self.visible_range():
            self._box.setXRange(first_ms, last_ms, padding=0)

    def fit(self) -> None:
        end = max([self._iteration.duration_ms, *(float(row.spans.end.max(initial=0)) for row in self._lanes())]) or 1
        if self._budget.isVisible() and end < self._budget.x() < 2 * end:
            end = self._budget.x() * 1.08
        self._box.setLimits(minXRange=1e-4)
        self.set_visible_range(-0.005 * end, 1.005 * end)

    def reveal_selection(self) -> None:
        """Pans to the first selected event, and zooms in if it would be too thin to see."""
        firsts = [(row.selected.start[0], row.selected.end[0]) for row in self._lanes() if row.selected]
        if firsts:
            start, end = min(firsts)
            first, last = self.visible_range()
            width = max(min(last - first, (end - start) * 60), (end - start) * 1.2)
            if width < last - first or start < first or end > last:
                self.set_visible_range((start + end - width) / 2, (start + end + width) / 2)

    def mark(self, first_ms: float, last_ms: float) -> None:
        self._range.show()
        self._range.setRegion((first_ms, last_ms))
        self._sum_range()

    def clear_mark(self) -> None:
        self._range.hide()
        self.marked.emit("")

    def describe_at(self, time_ms: float, height: float) -> str:
        row = self._row_at(height)
        if isinstance(row, TrackRow):
            return self._describe_track(row, time_ms)
        if row is None or (event := row.spans.at(time_ms, self._tolerance_ms())) is None:
            return ""
        when = f"{format_ms(row.spans.duration[event])}, from {format_ms(row.spans.start[event])}"
        kernel = self._kernel(row, event)
        lines = [kernel.name, f"{kernel.op_type} {kernel.shapes}", when] if kernel else [row.lane.title_of(event), when]
        if kernel and kernel.bytes:
            lines.append(f"{format_bytes(kernel.bytes / max(kernel.calls, 1))}, from shapes")
        emulated = "Emulated." if self._timing and self._timing.emulated else ""
        return "\n".join(filter(None, [*lines, row.lane.note, emulated]))

    def _describe_track(self, row: TrackRow, time_ms: float) -> str:
        lines = [f"{row.track.title}: {row.describe(row.steps.at(time_ms))}"]
        if row.track.kind == "live" and self._timing and (memory := self._timing.memory):
            lines.append(f"The peak of {format_bytes(memory.peak_bytes)} is made of:")
            lines += (f"  {format_bytes(each.bytes)}  {each.name}" for each in memory.peak_tensors[:_MOST_PEAK_TENSORS])
        return "\n".join(lines)

    def _lanes(self) -> list[LaneRow]:
        return [row for row in self._rows.rows if isinstance(row, LaneRow)]

    def _row_at(self, height: float) -> Row | None:
        return next((row for row in self._rows.rows if row.top <= height < row.top + row.height), None)

    def _kernel(self, row: LaneRow, event: int | None) -> KernelTime | None:
        index = -1 if event is None else int(row.spans.kernel[event])
        return self._timing.kernels[index] if self._timing and index >= 0 else None

    def _tolerance_ms(self) -> float:
        return _HIT_PX * self._box.viewPixelSize()[0]

    def _fit_rows(self) -> None:
        used = sum(row.height for row in self._rows.rows)
        total = max(used, self._box.height() / _TALLEST_LANE_PX, 1)
        self._box.setYRange(0, total, padding=0)
        live = next((row for row in self._rows.rows if isinstance(row, TrackRow) and row.track.kind == "live"), None)
        self._peak.setVisible(bool(live) and self._iteration.peak_at_ms is not None)
        if live:
            self._peak.setSpan(live.top / total, (live.top + live.height) / total)

    def _show_selected(self) -> None:
        for row in self._lanes():
            picked = row.spans.only(self._selected) if self._selected else None
            row.selected = picked if picked and len(picked.start) else None
        self._rows.update()

    def _sum_range(self) -> None:
        if self._timing is None or not self._range.isVisible():
            return
        first, last = (float(edge) for edge in np.array(self._range.getRegion()))
        parts = []
        for row in self._lanes():
            if row.by_cause:
                idle = ((cause, float(each.busy(np.array([first, last]))[0])) for cause, each in row.by_cause.items())
                parts += [f"Idle for {cause} {format_ms(time)}" for cause, time in idle if time]
            elif busy := float(row.spans.busy(np.array([first, last]))[0]):
                moves = row.lane.kind in ("device", "cpu", "transfer")
                moved = f" ({format_bytes(row.spans.bytes_between(first, last, self._timing))})" if moves else ""
                parts.append(f"{row.title} {format_ms(busy)}{moved}")
        self.marked.emit(f"{format_ms(last - first)} marked: {' · '.join(parts) or 'nothing runs'}")

    def _click(self, event: Any) -> None:
        if event.double():
            self.fit()
            return
        place = self._box.mapSceneToView(event.scenePos())
        row = self._row_at(place.y())
        kernel = self._kernel(row, row.spans.at(place.x(), self._tolerance_ms())) if isinstance(row, LaneRow) else None
        if kernel is None:
            self.clear_mark()
        self.kernel_clicked.emit(kernel)

    def _hover(self, scene_place: QPointF) -> None:
        place = self._box.mapSceneToView(scene_place)
        is_inside = self._box.sceneBoundingRect().contains(scene_place)
        QToolTip.showText(QCursor.pos(), plain_tip(self.describe_at(place.x(), place.y()) if is_inside else ""), self)

    def _restyle(self) -> None:
        palette = theme().palette
        restyle(self.plot)
        tint = QColor(palette.accent)
        tint.setAlpha(40)
        self._range.setBrush(tint)
        self._range.setHoverBrush(tint)
        for line in self._range.lines:
            line.setPen(palette.accent)
        self._budget.setPen(pg.mkPen(palette.bad, style=Qt.PenStyle.DashLine))
        self._budget.label.setColor(palette.bad)
        self._peak.setPen(pg.mkPen(palette.text, style=Qt.PenStyle.DotLine))
