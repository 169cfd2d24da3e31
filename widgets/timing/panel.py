"""The frame that every view of a profile has: a bar and a body."""

from collections.abc import Mapping, Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QScrollArea, QSplitter, QWidget

from ...profiler.timing.results import Timing
from ..layouts import hbox, vbox
from ..parts import ElidedLabel, plain_label, plain_tip
from .plots import EMULATED

_MOST_FOR_BODY = 0.68


class TimingPanel(QWidget):
    """Subclasses fill `bar` and `body`, and implement `show_timing`, which is called only while they are visible."""

    kernels_chosen = Signal(list)
    """`KernelTime`s that the user picked; empty for none."""

    def __init__(self) -> None:
        super().__init__()
        self.timing: Timing | None = None
        self._shown: Timing | None = None
        self._selection: tuple[tuple[str, ...], str | None] = ((), None)
        self.headline = ElidedLabel()
        self._emulated = plain_label("Emulated times", bold=True)
        self._emulated.setToolTip(plain_tip(EMULATED))
        bar, body = QWidget(), QWidget()
        bar.setProperty("bar", True)
        self.bar = hbox(self._emulated, self.headline, on=bar, grow=self.headline, margins=(10, 3, 8, 4), spacing=8)
        self.bar.addStrut(self.fontMetrics().height() + 11)
        self.body = hbox(on=body)
        self._parts = QSplitter(Qt.Orientation.Vertical)
        self._parts.addWidget(body)
        self._parts.setCollapsible(0, False)
        self._is_divided_by_user = False
        self._parts.splitterMoved.connect(lambda: setattr(self, "_is_divided_by_user", True))
        vbox(bar, self._parts, on=self, grow=self._parts, spacing=0)

    def add_below(self, widget: QWidget) -> None:
        """The body keeps its height, and `widget` takes what a taller window adds."""
        self._parts.addWidget(widget)
        self._parts.setStretchFactor(1, 1)

    def fit_body(self, height: int) -> None:
        """What is below gets the rest, and never too little, until the user moves the divider."""
        if not self._is_divided_by_user:
            height = min(height, round(self._parts.height() * _MOST_FOR_BODY))
            self._parts.setSizes([height, self._parts.height() - height])

    def set_timing(self, timing: Timing | None) -> None:
        self.timing = timing
        self._catch_up()

    def set_selection(self, nodes: tuple[str, ...], kernel: str | None) -> None:
        self._selection = nodes, kernel
        if self.isVisible() and self._shown:
            self.show_selection(nodes, kernel)

    def set_headline(self, text: str) -> None:
        self.headline.setText(text)
        self.headline.setToolTip(plain_tip(text))

    def redraw(self) -> None:
        """Now, or when the panel is next shown."""
        self._shown = None
        self._catch_up()

    def show_timing(self, timing: Timing) -> None:
        raise NotImplementedError

    def show_selection(self, nodes: tuple[str, ...], kernel: str | None) -> None:
        """For panels that have something to mark."""

    def offer(self, sizes: Mapping[str, Sequence[int]], can_run: bool) -> None:
        """For panels that start another run. `sizes` has the dimensions that can vary, as they were last run."""

    def set_budget(self, budget_ms: float | None) -> None:
        """For panels that draw a time budget."""

    def set_generated(self, has_memory: bool) -> None:
        """For panels of which the Generation page has a part: it measures the memory of all stages together."""

    def reveal_selection(self) -> None:
        """For panels that scroll."""

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._catch_up()
        self.set_selection(*self._selection)

    def _catch_up(self) -> None:
        if self.isVisible() and self.timing is not self._shown:
            self._shown = self.timing
            if self.timing:
                self._emulated.setVisible(self.timing.emulated)
                self.show_timing(self.timing)
                self.show_selection(*self._selection)


class SideColumn(QScrollArea):
    def __init__(self, *widgets: QWidget, is_panel: bool = False) -> None:
        super().__init__(widgetResizable=True)
        self.setFrameShape(QScrollArea.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        vbox(*widgets, on=(content := QWidget()), margins=(12, 10, 12, 10)).addStretch(1)
        content.setProperty("panel", is_panel)
        self.setWidget(content)
