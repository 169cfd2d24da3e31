"""What a process holds from loading a model to its steady state, beside the weights and the device's budget."""

import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QPushButton

from ...model.units import format_bytes
from ...profiler.timing.results import Memory, Timing, Track
from ...report.sections.memory import PHASE_TITLES, memory_section, peaks
from ..layouts import vbox
from ..parts import sentence_html
from ..section_view import SectionView
from ..theme import theme
from .panel import SideColumn, TimingPanel
from .plots import TimeAxis, UnitAxis, main_device, make_plot, restyle

_HEADROOM = 1.25
_NEAR_BUDGET = 3


class MemoryPanel(TimingPanel):
    def __init__(self) -> None:
        super().__init__()
        self.section = SectionView()
        self.plots = {
            kind: make_plot(bottom=TimeAxis("bottom"), left=UnitAxis("left", format_bytes))
            for kind in ("device", "host")
        }
        for plot in self.plots.values():
            plot.setMouseEnabled(x=True, y=False)
            plot.getAxis("left").setWidth(80)
        self.plots["device"].setXLink(self.plots["host"])
        self.of_the_whole = QPushButton("Measured while generating", autoDefault=False)
        self.bar.addWidget(self.of_the_whole)
        self.body.addWidget(SideColumn(self.section), 2)
        self.body.addLayout(vbox(*self.plots.values()), 3)
        theme().changed.connect(self.redraw)

    def set_generated(self, has_memory: bool) -> None:
        self.of_the_whole.setVisible(has_memory)

    def show_timing(self, timing: Timing) -> None:
        memory, device = timing.memory or Memory(0), main_device(timing.kernels)
        self.set_headline(" · ".join(f"{each.label} {each.text}" for each in peaks(memory)) or "Memory, from shapes")
        self.section.show_section(memory_section(timing, device))
        tracks = {track.kind: track for track in memory.tracks if track.values}
        for kind, plot in self.plots.items():
            plot.clear()
            plot.setVisible(kind in tracks)
        for kind, track in tracks.items():
            if kind in self.plots:
                colour = theme().palette.device(device if kind == "device" else "cpu")
                _draw(self.plots[kind], track, memory, colour)


def _draw(plot: pg.PlotWidget, track: Track, memory: Memory, colour: str) -> None:
    palette, is_device = theme().palette, track.kind == "device"
    restyle(plot)
    plot.setLabel("left", sentence_html(track.title), color=palette.text)
    pen, fill = pg.mkPen(colour, width=2), QColor(f"#38{colour[1:]}")
    plot.addItem(pg.PlotCurveItem(track.time_ms, track.values, stepMode="right", pen=pen, fillLevel=0, brush=fill))
    peak = (memory.device_peak_bytes if is_device else memory.host_peak_bytes) or max(track.values)
    levels = [(f"peak {format_bytes(peak)}", peak, palette.text, 0.5)]
    if weights := memory.weight_bytes:
        levels.append((f"weights {format_bytes(weights)}", weights, palette.muted, 0.68))
    if expected := memory.peak_bytes and (memory.weight_bytes or 0) + memory.peak_bytes:
        levels.append((f"with tensors from shapes {format_bytes(expected)}", expected, palette.muted, 0.3))
    # A budget far above the peak would flatten the track.
    if is_device and (budget := memory.device_budget_bytes) and budget < _NEAR_BUDGET * peak:
        levels.append((f"budget {format_bytes(budget)}", budget, palette.bad, 0.15))
    for text, level, tint, place in levels:
        # The other lines are often just above that of the weights.
        label = {"color": tint, "position": place, "anchors": [(0.5, int(level != weights))] * 2}
        plot.addItem(pg.InfiniteLine(level, 0, pg.mkPen(tint, style=Qt.PenStyle.DashLine), label=text, labelOpts=label))
    for number, phase in enumerate(memory.phases[1:]):
        label = {"color": palette.muted, "position": 0.97 - 0.06 * (number % 2), "anchors": [(1, 0.5), (1, 0.5)]}
        line = pg.mkPen(palette.edge, style=Qt.PenStyle.DotLine)
        plot.addItem(pg.InfiniteLine(phase.end_ms, pen=line, label=PHASE_TITLES[phase.name], labelOpts=label))
    top = max(level for _, level, *_ in levels) * _HEADROOM
    plot.getViewBox().setRange(xRange=(0, track.time_ms[-1] * 1.02), yRange=(0, top), padding=0)
