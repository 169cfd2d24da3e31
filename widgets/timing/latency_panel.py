"""How long a run takes, how that varies, and where the time goes."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QDoubleSpinBox

from ...model.units import format_ms
from ...profiler.timing.results import PART_TITLES, Latency, Timing
from ...report.sections.app_use import app_facts
from ...report.sections.timing import latencies, latency_table, measured_with
from ..parts import Command, command_button, plain_label, sentence_html, sentence_label
from ..theme import theme
from .panel import SideColumn, TimingPanel
from .plots import TimeAxis, TimeBars, UnitAxis, main_device, make_plot, restyle

_BINS = 70
_LONGEST_PAUSE_MS = 10_000


class LatencyPanel(TimingPanel):
    pause_chosen = Signal(object)
    """The milliseconds between runs to measure with, or None."""

    def __init__(self) -> None:
        super().__init__()
        self._budget_ms: float | None = None
        self.figures, self._diagnosis, self._notes = sentence_label(), sentence_label(), sentence_label(muted=True)
        self.breakdown = TimeBars()
        self._plot = make_plot(
            bottom=TimeAxis("bottom"), left=UnitAxis("left", lambda count: f"{count:g}" if count % 1 == 0 else "")
        )
        self._plot.setMouseEnabled(x=True, y=False)
        self._plot.setLabel("left", "runs")
        self._legend = self._plot.addLegend(offset=(-8, 4))
        self.pause = QDoubleSpinBox(suffix=" ms", decimals=1, maximum=_LONGEST_PAUSE_MS)
        self.pause.setSpecialValueText("none")
        self.pause.setAccessibleName("Pause between runs")
        self.pause.setToolTip(
            "An app waits between runs, which can make each slower. At 60 frames a second it is 16 ms."
        )
        self.run_button = command_button(
            Command("Run again", lambda: self.pause_chosen.emit(self.pause.value() or None))
        )
        for widget in (plain_label("Pause between runs"), self.pause, self.run_button):
            self.bar.addWidget(widget)
        title = plain_label("Where the median run goes", bold=True)
        self.body.addWidget(SideColumn(self._diagnosis, title, self.breakdown, self.figures, self._notes), 1)
        self.body.addWidget(self._plot, 1)
        theme().changed.connect(self.redraw)

    def offer(self, sizes: Mapping[str, Sequence[int]], can_run: bool) -> None:
        for control in (self.pause, self.run_button):
            control.setEnabled(can_run)

    def set_budget(self, budget_ms: float | None) -> None:
        self._budget_ms = budget_ms
        self.redraw()

    def show_timing(self, timing: Timing) -> None:
        palette = theme().palette
        device = palette.device(main_device(timing.kernels))
        self.set_headline(f"Median {format_ms(timing.median_ms)}")
        self.pause.setValue(timing.paused.pause_ms if timing.paused else 0)
        self._diagnosis.setText(
            sentence_html(f"{timing.diagnosis.text} {timing.diagnosis.advice}" if timing.diagnosis else "")
        )
        self._diagnosis.setVisible(timing.diagnosis is not None)
        colours = {"device_work": device, "cpu_kernels": palette.device("cpu"), "unexplained": palette.border}
        colours |= dict.fromkeys(("input_upload", "device_copies", "output_readback"), palette.transfer)
        parts = [
            (PART_TITLES.get(part, part), time, colours.get(part, palette.edge))
            for part, time in timing.breakdown_ms.items()
        ]
        self.breakdown.set_parts(parts, timing.median_ms)
        ways = zip(latencies(timing).items(), (device, palette.good), strict=False)
        series = [(title, latency, colour) for (title, latency), colour in ways if latency.samples_ms]
        if (paused := timing.paused) and paused.latency.samples_ms:
            series.append((f"After a pause of {format_ms(paused.pause_ms)}", paused.latency, palette.warning))
        figures = [f"`{fact.text}`: {fact.note}" for fact in latency_table(timing).as_facts()]
        figures += [f"`{fact.label}`: {fact.with_note}" for fact in app_facts(timing)]
        self.figures.setText(sentence_html("\n".join(filter(None, (*figures, measured_with(timing))))))
        self._notes.setText(sentence_html("\n".join(timing.notes)))
        self._draw_histogram(series, None if timing.emulated else self._budget_ms)

    def _draw_histogram(self, series: list[tuple[str, Latency, str]], budget_ms: float | None) -> None:
        palette, plot = theme().palette, self._plot
        plot.clear()
        restyle(plot)
        plot.setVisible(bool(series))
        if not series:
            return
        self._legend.setLabelTextColor(palette.text)
        self._legend.setBrush(palette.canvas)
        low = min(min(latency.samples_ms) for _, latency, _ in series)
        high = max(latency.p99_ms for _, latency, _ in series)
        edges = np.linspace(low - (high - low) * 0.04, high + max(high - low, high * 0.01, 1e-6) * 0.08, _BINS + 1)
        tallest = 1
        for title, latency, colour in series:
            # Stragglers count in the last bar rather than stretching the axis.
            counts = np.histogram(np.clip(latency.samples_ms, edges[0], edges[-1]), edges)[0]
            plot.addItem(
                pg.BarGraphItem(
                    x0=edges[:-1],
                    x1=edges[1:],
                    height=counts,
                    brush=QColor(f"#b8{colour[1:]}"),
                    pen=palette.canvas,
                    name=title,
                )
            )
            plot.addItem(pg.InfiniteLine(latency.median_ms, pen=pg.mkPen(palette.text, style=Qt.PenStyle.DotLine)))
            tallest = max(tallest, int(counts.max()))
        if budget_ms:
            label = {"label": "budget", "labelOpts": {"color": palette.bad, "position": 0.6}}
            plot.addItem(pg.InfiniteLine(budget_ms, pen=pg.mkPen(palette.bad, style=Qt.PenStyle.DashLine), **label))
        plot.getViewBox().setRange(xRange=(edges[0], edges[-1]), yRange=(0, tallest * 1.5), padding=0)
