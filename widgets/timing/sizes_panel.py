"""Time and memory over the sizes of free dimensions, and the choice of those sizes."""

import math
from collections.abc import Callable, Mapping, Sequence

import pyqtgraph as pg
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFormLayout, QLineEdit, QWidget

from ...model.units import counted, format_bytes, format_ms, parse_sizes
from ...profiler.timing.results import SizeTime, Timing
from ...report.sections.app_use import sizes_section
from ..layouts import hbox, vbox
from ..parts import Command, command_button, plain_label, sentence_html, sentence_label, shortened
from ..section_view import SectionView
from ..theme import theme
from .panel import SideColumn, TimingPanel
from .plots import DecadeAxis, UnitAxis, main_device, make_plot, restyle, show_legend

_HINT = "Give a dimension several sizes, such as 1, 2, 4, 8. Several lists change together."
_NONE_FREE = "This model has no free dimension, other than those that are pinned or that its inputs fix."
Series = tuple[str, str, Callable[[SizeTime], float | None]]


class SizesPanel(TimingPanel):
    sizes_chosen = Signal(object)
    """For each free dimension that the user gave sizes, a list of them."""

    def __init__(self) -> None:
        super().__init__()
        self.editors: dict[str, QLineEdit] = {}
        self._offered: Mapping[str, Sequence[int]] | None = None
        self.hint, self.section, form = sentence_label(muted=True), SectionView(), QWidget()
        self.run_button = command_button(Command("Run at these sizes", self._choose), primary=True)
        self._form = QFormLayout()
        vbox(self.hint, self._form, hbox(self.run_button, None), on=form, spacing=8, margins=(0, 0, 0, 10))
        self.time_plot = make_plot(left=DecadeAxis("left", lambda power: format_ms(10**power)))
        self.memory_plot = make_plot(left=UnitAxis("left", format_bytes))
        for plot, title in ((self.time_plot, "Time"), (self.memory_plot, "Memory")):
            plot.setMouseEnabled(x=False, y=False)
            plot.getAxis("left").setWidth(80)
            plot.setLabel("left", title)
        self.body.addWidget(SideColumn(form, self.section), 2)
        self.body.addLayout(vbox(self.time_plot, self.memory_plot), 3)
        theme().changed.connect(self.redraw)

    def offer(self, sizes: Mapping[str, Sequence[int]], can_run: bool) -> None:
        self.run_button.setEnabled(can_run)
        if sizes == self._offered:
            return
        self._offered, self.editors = sizes, {}
        while self._form.rowCount():
            self._form.removeRow(0)
        for name, values in sizes.items():
            editor = self.editors[name] = QLineEdit(", ".join(map(str, values)))
            editor.setAccessibleName(name)
            editor.returnPressed.connect(self.run_button.click)
            self._form.addRow(plain_label(shortened(name, 32)), editor)
        self.run_button.setVisible(bool(sizes))
        self.say(_HINT if sizes else _NONE_FREE)

    def say(self, text: str) -> None:
        self.hint.setText(sentence_html(text))

    def show_timing(self, timing: Timing) -> None:
        first_ms, palette = timing.new_shape_ms, theme().palette
        headline = f"{counted(len(timing.sizes), 'size')} · first run at a new size {format_ms(first_ms or 0)}"
        self.set_headline("It has been timed at one size" if first_ms is None else headline)
        self.section.show_section(sizes_section(timing))
        ran = sorted((each for each in timing.sizes if each.sizes and each.median_ms), key=_size)
        device = palette.device(main_device(timing.kernels))
        times: list[Series] = [
            ("First run", palette.muted, lambda each: _decades(each.first_run_ms)),
            ("Median", device, lambda each: _decades(each.median_ms)),
        ]
        memories: list[Series] = [
            ("Device", device, lambda each: each.device_bytes),
            ("Host", palette.device("cpu"), lambda each: each.host_bytes),
        ]
        if drawn := _draw(self.time_plot, ran, times):
            low = math.floor(min(drawn))
            self.time_plot.getViewBox().setYRange(low, low + max(max(drawn) - low, 1) * 1.25, padding=0.03)
        if drawn := _draw(self.memory_plot, ran, memories):
            self.memory_plot.getViewBox().setYRange(0, max(drawn) * 1.3, padding=0)

    def _choose(self) -> None:
        lists = {name: parse_sizes(editor.text()) for name, editor in self.editors.items()}
        if bad := next((name for name, sizes in lists.items() if sizes is None), None):
            self.say(f"`{bad}` takes whole numbers with commas between them.")
        else:
            self.say(_HINT)
            self.sizes_chosen.emit(lists)


def _size(size: SizeTime) -> int:
    """Dimensions change together, so the first stands for all."""
    return next(iter(size.sizes.values()))


def _decades(time_ms: float | None) -> float | None:
    return math.log10(time_ms) if time_ms and time_ms > 0 else None


def _draw(plot: pg.PlotWidget, sizes: list[SizeTime], series: list[Series]) -> list[float]:
    """Returns the values that it drew."""
    plot.clear()
    restyle(plot)
    drawn, colours = [], {}
    for title, colour, value_of in series:
        if points := [(_size(each), value) for each in sizes if (value := value_of(each)) is not None]:
            across, up = zip(*points, strict=True)
            marks = {"symbol": "o", "symbolSize": 7, "symbolBrush": colour, "symbolPen": None}
            plot.plot(list(across), list(up), pen=pg.mkPen(colour, width=2), antialias=True, **marks)
            drawn += up
            colours[title] = colour
    show_legend(plot, colours)
    axis = plot.getAxis("bottom")
    axis.setTicks([[(_size(each), str(_size(each))) for each in sizes]])
    # An axis takes its label as rich text.
    axis.setLabel(sentence_html(next(iter(sizes[0].sizes))) if sizes else "")
    plot.setVisible(bool(drawn))
    return drawn
