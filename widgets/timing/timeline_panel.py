"""The timeline with its controls."""

import math

from PySide6.QtCore import Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QComboBox

from ...model.units import format_ms
from ...profiler.timing.diagnosis import busy_sentence
from ...profiler.timing.results import Timing
from ...profiler.timing.roofline import BUDGETS_MS, budget_sentence
from ..parts import Command, command_button
from .panel import TimingPanel
from .timeline_plot import TimelinePlot

_HINT = "Drag to pan, scroll to zoom, Shift+drag to add up a range."
_SLOWED = "Profiling slows a run, so these are longer than the median of plain runs."
_SCALED = "Profiling slows the host, so the device's idle gaps are shortened to those of a plain run."


class TimelinePanel(TimingPanel):
    def __init__(self) -> None:
        super().__init__()
        self.plot = TimelinePlot()
        self.budget = BudgetBox()
        self.iterations = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
        fit = command_button(Command("Fit", self.plot.fit))
        for widget in (self.iterations, self.budget, fit):
            self.bar.addWidget(widget)
        self.body.addWidget(self.plot)
        self.iterations.activated.connect(lambda index: self.plot.set_timing(self.timing, index))
        self.plot.marked.connect(self._write_headline)
        self.plot.kernel_clicked.connect(lambda kernel: self.kernels_chosen.emit([kernel] if kernel else []))

    def set_budget(self, budget_ms: float | None) -> None:
        self.budget.set_budget(budget_ms)
        self.plot.set_budget(None if self.timing and self.timing.emulated else budget_ms)
        self._write_headline("")

    def show_timing(self, timing: Timing) -> None:
        self.iterations.clear()
        for index, iteration in enumerate(timing.iterations):
            typical = ", typical" if index == timing.typical_iteration else ""
            title = f"Run {index + 1}, gaps scaled" if iteration.profiled_ms else f"Profiled run {index + 1}"
            self.iterations.addItem(f"{title}: {format_ms(iteration.duration_ms)}{typical}")
        self.iterations.setToolTip(_SCALED if any(each.profiled_ms for each in timing.iterations) else _SLOWED)
        self.iterations.setCurrentIndex(timing.typical_iteration)
        self.budget.setVisible(not timing.emulated)
        self.set_budget(timing.budget_ms or self.budget.budget_ms)
        self.plot.set_timing(timing)
        self.fit_body(self.plot.wanted_height)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.fit_body(self.plot.wanted_height)

    def show_selection(self, nodes: tuple[str, ...], kernel: str | None) -> None:
        self.plot.set_selection(nodes, kernel)

    def reveal_selection(self) -> None:
        self.plot.reveal_selection()

    def _write_headline(self, marked: str) -> None:
        if timing := self.timing:
            budget = None if timing.emulated else self.budget.budget_ms
            median = f"Median {format_ms(timing.median_ms)}. {busy_sentence(timing) or _HINT}"
            usual = budget_sentence(timing, budget) if budget else median
            self.set_headline(marked or usual)


_NONE = "No budget"


class BudgetBox(QComboBox):
    chosen = Signal(object)
    """Milliseconds, or None."""

    def __init__(self) -> None:
        super().__init__(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
        self.budget_ms: float | None = None
        self.addItems([_NONE, *BUDGETS_MS])
        self.setToolTip("The time that one run may take. Choose one, or type milliseconds.")
        self.activated.connect(self._read)
        if editor := self.lineEdit():
            editor.editingFinished.connect(self._read)

    def set_budget(self, budget_ms: float | None) -> None:
        self.budget_ms = budget_ms
        known = next((title for title, each in BUDGETS_MS.items() if each == budget_ms), None)
        self.setCurrentText(_NONE if budget_ms is None else known or f"{budget_ms:g} ms")

    def _read(self) -> None:
        text, budget = self.currentText(), self.budget_ms
        if text in (_NONE, "", *BUDGETS_MS):
            budget = BUDGETS_MS.get(text)
        else:
            try:
                typed = float(text.removesuffix("ms").replace(",", "."))
            except ValueError:
                typed = math.nan
            budget = typed if 0 < typed < math.inf else budget
        self.set_budget(budget)
        self.chosen.emit(budget)
