"""Each kernel against what the device can do, and the time that an advertised rate promises."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QDoubleSpinBox

from ...model.units import counted, format_bytes, format_flops, format_ms, listed
from ...profiler.timing.kernel_groups import leaf_kernels
from ...profiler.timing.results import BOUND_TITLES, SOURCE_TITLES, Bound, DeviceRates, KernelTime, Timing
from ...profiler.timing.roofline import promise_of
from ..parts import plain_label, plain_tip, sentence_html, sentence_label
from ..theme import theme
from .panel import SideColumn, TimingPanel
from .plots import DecadeAxis, TimeBars, kernel_colour, main_device, make_plot, restyle
from .point_labels import Label, Place, PointLabels

_SYMBOLS: dict[Bound | None, tuple[str, str]] = {
    "compute": ("o", "●"),
    "memory": ("s", "■"),
    "launch": ("t1", "▲"),
    "size": ("t", "▼"),
    "neither": ("d", "◆"),
}
_MOST_POINTS, _MOST_NAMED = 3000, 6
_STAR_PX = 17
_WIDEST_EXPONENT = 30


def _power_of_ten(exponent: float) -> float:
    return 10 ** max(-_WIDEST_EXPONENT, min(exponent, _WIDEST_EXPONENT))


def _place(flops: float, size: float, time_ms: float) -> tuple[float, float]:
    return math.log10(flops / size), math.log10(flops / time_ms * 1000)


class RooflinePanel(TimingPanel):
    tops_changed = Signal(float)

    def __init__(self) -> None:
        super().__init__()
        self.points: list[KernelTime] = []
        self.labels = PointLabels([], [], [])
        self._plot = make_plot(
            bottom=DecadeAxis("bottom", lambda exponent: f"{_power_of_ten(exponent):g}"),
            left=DecadeAxis("left", lambda exponent: f"{format_flops(_power_of_ten(exponent))}/s"),
        )
        self._plot.setLabel("bottom", "FLOP per byte, from shapes")
        self._plot.getAxis("left").setWidth(self.fontMetrics().horizontalAdvance("100 MFLOP/s") + 16)
        self._marks = pg.ScatterPlotItem()
        self.tops = QDoubleSpinBox(maximum=100_000, decimals=1, suffix=" TOPS")
        self.tops.setSpecialValueText("not given")
        self.tops.setToolTip("The rate on the chip's data sheet, in trillions of operations a second")
        self.promise, self._about = sentence_label(), sentence_label(muted=True)
        self.gap = TimeBars()
        self.bar.addWidget(plain_label("Advertised", muted=True))
        self.bar.addWidget(self.tops)
        self.body.addWidget(self._plot, 4)
        self.body.addWidget(SideColumn(self.promise, self.gap, self._about), 3)
        self.tops.valueChanged.connect(self._show_promise)
        self.tops.editingFinished.connect(lambda: self.tops_changed.emit(self.tops.value()))
        theme().changed.connect(self.redraw)

    def show_timing(self, timing: Timing) -> None:
        palette, plot = theme().palette, self._plot
        plot.clear()
        restyle(plot)
        kernels = [each for each in leaf_kernels(timing) if each.kind == "kernel"]
        timed = [each for each in kernels if each.is_timed and min(each.flops or 0, each.bytes or 0, each.time_ms) > 0]
        self.points = sorted(timed, key=lambda each: -each.time_ms)[:_MOST_POINTS]
        places = [_place(each.flops or 0, each.bytes or 0, each.time_ms) for each in self.points]
        longest = max((each.time_ms for each in self.points), default=1)
        # pyqtgraph draws one stamp for each distinct size and brush, so both are kept few.
        brushes = {colour: pg.mkBrush(QColor(f"#b0{colour[1:]}")) for colour in set(map(kernel_colour, self.points))}
        sizes = [6 + round(10 * math.sqrt(each.time_ms / longest)) for each in self.points]
        scatter = pg.ScatterPlotItem(
            pos=places or None,
            data=list(range(len(places))),
            size=sizes,
            symbol=[_SYMBOLS.get(each.bound, "o")[0] for each in self.points],
            brush=[brushes[kernel_colour(each)] for each in self.points],
            pen=pg.mkPen(palette.canvas, width=0.5),
            hoverable=True,
            tip=lambda x, y, data: plain_tip(_describe(self.points[data])),
        ) if places else pg.ScatterPlotItem()  # fmt: skip
        scatter.sigClicked.connect(self._click)
        plot.addItem(scatter)
        plot.addItem(self._marks)
        labels = self._names(places)
        if min(timing.flops, timing.bytes, timing.median_ms) > 0:
            places.append(whole := _place(timing.flops, timing.bytes, timing.median_ms))
            plot.addItem(
                pg.ScatterPlotItem(pos=[whole], symbol="star", size=_STAR_PX, brush=palette.text, pen=palette.canvas)
            )
            sizes.append(_STAR_PX)
            labels.insert(0, Label("whole model", whole, palette.text))
        if places:
            lines, roofs = self._draw_roofs(timing.rates, min(places)[0] - 0.5, max(places)[0] + 0.7)
            along = [each for line in lines for ends in pairwise(line) for each in np.linspace(*ends, 100).tolist()]
            self.labels = PointLabels([*roofs, *labels], places + along, sizes + [0] * len(along))
            plot.addItem(self.labels)
            across, up = zip(*places, *(corner for line in lines for corner in line[1:]), strict=True)
            plot.getViewBox().setRange(
                xRange=(min(across), max(across)), yRange=(min(up) - 0.3, max(up) + 0.5), padding=0.03
            )
        shown = {each.bound for each in self.points}
        key = "   ".join(f"{sign} {BOUND_TITLES[bound]}" for bound, (_, sign) in _SYMBOLS.items() if bound in shown)
        bounds = key and f"Bound by: {key}. "
        self.set_headline(f"{bounds}Larger marks take longer.")
        self._about.setText(sentence_html("\n".join(_notes(timing, len(kernels) - len(timed)))))
        if timing.promise:
            self.tops.setValue(timing.promise.tops)
        self.tops.setEnabled(not timing.emulated)
        self._show_promise()

    def show_selection(self, nodes: tuple[str, ...], kernel: str | None) -> None:
        wanted = set(nodes)
        chosen = [each for each in self.points if each.id == kernel or not wanted.isdisjoint(each.nodes)]
        self._marks.clear()
        if chosen:
            places = [_place(each.flops or 0, each.bytes or 0, each.time_ms) for each in chosen]
            self._marks.setData(pos=places, size=21, brush=None, pen=pg.mkPen(theme().palette.selection, width=2))

    def _names(self, places: list[Place]) -> list[Label]:
        """Of the dearest kernels. Those that do the same work lie on each other, and share the first one's name."""
        alike: dict[object, list[int]] = {}
        for index, kernel in enumerate(self.points):
            alike.setdefault((kernel.op_type, kernel.flops, kernel.bytes), []).append(index)
        dearest = sorted(alike.values(), key=lambda group: -sum(self.points[index].time_ms for index in group))
        return [
            Label(
                self.points[first].name + f" ×{len(others) + 1:,}" * bool(others),
                places[first],
                theme().palette.muted,
            )
            for first, *others in dearest[:_MOST_NAMED]
        ]

    def _draw_roofs(
        self, rates: DeviceRates | None, left: float, right: float
    ) -> tuple[list[list[Place]], list[Label]]:
        palette, lines, labels = theme().palette, [], []
        used = {rates.flops_for(each.dtype) for each in self.points} if rates and rates.flops else set()
        for dtype, rate in sorted(rates.flops.items(), key=lambda each: each[1]) if rates else ():
            if rates and rate > 0 and (rate in used or dtype == "float32"):
                top = math.log10(rate)
                slope = math.log10(rates.memory_bytes) if rates.memory_bytes and rates.memory_bytes > 0 else None
                ridge = left if slope is None else top - slope
                start = min(left, ridge - 0.5)
                line = [(start, top if slope is None else start + slope), (ridge, top), (max(right, ridge + 0.8), top)]
                self._plot.plot(
                    *map(list, zip(*line, strict=True)),
                    pen=pg.mkPen(palette.muted, width=1.5),
                    antialias=True,
                )
                labels.append(Label(f"{dtype}: {format_flops(rate)}/s", line[2], palette.muted))
                lines.append(line)
        return lines, labels

    def _show_promise(self) -> None:
        timing, palette = self.timing, theme().palette
        promise = promise_of(timing, self.tops.value()) if timing else None
        parts = []
        if timing and promise:
            times = (
                f"promises `{format_ms(promise.promised_ms)}`; the measured median is `{format_ms(timing.median_ms)}`"
            )
            text = f"{promise.tops:g} TOPS {times}."
            parts.append(("Promised", promise.promised_ms, palette.device(main_device(timing.kernels))))
            parts += [(cause, time, palette.edge) for cause, time in promise.gap_ms.items()]
        elif timing and timing.emulated:
            text = "Emulated times cannot be held against a chip's rates."
        else:
            text = "Enter the chip's advertised TOPS to see the time that it promises, and where the rest goes."
        self.promise.setText(sentence_html(text))
        self.gap.set_parts(parts, timing.median_ms if timing else 1)

    def _click(self, _: object, points: Any) -> None:
        self.kernels_chosen.emit([self.points[point.data()] for point in points[:1]])


def _describe(kernel: KernelTime) -> str:
    lines = [
        kernel.name,
        f"{kernel.op_type} {kernel.shapes}",
        f"{format_ms(kernel.time_ms)} ({SOURCE_TITLES[kernel.source]})",
    ]
    if kernel.bound and kernel.roof_ms:
        lines.append(f"Bound: {BOUND_TITLES[kernel.bound]}. The roof allows {format_ms(kernel.roof_ms)}")
    return "\n".join(lines)


def _notes(timing: Timing, left_out: int) -> list[str]:
    notes = []
    if rates := timing.rates:
        moved = {"memory": rates.memory_bytes, "upload": rates.upload_bytes, "read-back": rates.readback_bytes}
        figures = [f"{dtype} {format_flops(rate)}/s" for dtype, rate in rates.flops.items()]
        figures += [f"{what} {format_bytes(rate)}/s" for what, rate in moved.items() if rate]
        notes.append(f"Measured through this provider: {', '.join(figures)}.")
    else:
        notes.append("The device's rates were not measured, so there is no roof.")
    if left_out:
        notes.append(f"Not plotted: {counted(left_out, 'kernel')} with no operations or no device time.")
    if timing.uncounted_ops:
        notes.append(f"Not counted: {listed(timing.uncounted_ops, 8)}.")
    return notes
