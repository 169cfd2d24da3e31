"""What the charts share: their look, axes in the units that people read, and bars of named times."""

import html
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from ...compiler.results import Device
from ...model.units import format_ms, format_share
from ...profiler.timing.results import KernelTime
from ..theme import theme

EMULATED = "Emulated: these times say nothing about the real device."


class UnitAxis(pg.AxisItem):
    def __init__(self, orientation: str, describe: Callable[[float], str]) -> None:
        super().__init__(orientation)
        self._describe = describe
        self.enableAutoSIPrefix(False)

    def tickStrings(self, values: Sequence[float], scale: float, spacing: float) -> list[str]:
        return [self._describe(value) for value in values]


class DecadeAxis(UnitAxis):
    """For values that are already logarithms."""

    def tickSpacing(self, minVal: float, maxVal: float, size: float) -> list[tuple[float, float]]:
        return [(max(1, round(abs(maxVal - minVal) * 34 / max(size, 1))), 0)]


class TimeAxis(pg.AxisItem):
    """Milliseconds, with as many digits as the zoom needs."""

    def __init__(self, orientation: str) -> None:
        super().__init__(orientation)
        self.enableAutoSIPrefix(False)

    def tickStrings(self, values: Sequence[float], scale: float, spacing: float) -> list[str]:
        factor, unit = (1000, "µs") if max(map(abs, values), default=0) < 1 and spacing < 0.1 else (1, "ms")
        if abs(self.range[1] - self.range[0]) >= 2000:
            factor, unit = 0.001, "s"
        return [f"{round(value * factor, 9):.10g} {unit}" if abs(value) > spacing / 2 else "0" for value in values]


def make_plot(parent: QWidget | None = None, view_box: Any = None, **axes: pg.AxisItem) -> pg.PlotWidget:
    plot = pg.PlotWidget(parent, viewBox=view_box, axisItems=axes, enableMenu=False)
    plot.hideButtons()
    plot.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
    item: Any = plot.getPlotItem()
    item.setContentsMargins(0, 6, 0, 0)  # For the upper half of the topmost tick's label.
    plot.setFrameShape(plot.Shape.NoFrame)
    return plot


def restyle(plot: pg.PlotWidget) -> None:
    palette = theme().palette
    plot.setBackground(palette.canvas)
    for side in ("left", "bottom"):
        axis = plot.getAxis(side)
        axis.setPen(palette.border)
        axis.setTextPen(palette.muted)


def show_legend(plot: pg.PlotWidget, colours: Mapping[str, str]) -> None:
    """In a row above the plot, where it covers nothing. `colours` has one for each title."""
    entries = (f'<span style="color:{colour}">■</span> {html.escape(title)}' for title, colour in colours.items())
    size = f"{plot.font().pointSizeF()}pt"
    item: Any = plot.getPlotItem()
    item.setTitle(("&nbsp;" * 4).join(entries), justify="left", color=theme().palette.text, size=size)
    item.layout.setRowFixedHeight(0, plot.fontMetrics().height() + 8)


def kernel_colour(kernel: KernelTime) -> str:
    palette = theme().palette
    return palette.transfer if kernel.kind in ("copy", "upload", "readback") else palette.device(kernel.device)


def main_device(kernels: Sequence[KernelTime]) -> Device:
    kernel = next((each for each in kernels if each.device != "cpu"), None)
    return kernel.device if kernel else "cpu"


class TimeBars(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[tuple[str, float, str]] = []
        self._total_ms = 1.0
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)

    def set_parts(self, parts: list[tuple[str, float, str]], total_ms: float) -> None:
        """(title, milliseconds, colour) for each bar; `total_ms` is the full width."""
        self.parts, self._total_ms = parts, total_ms or 1.0
        self.updateGeometry()
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(380, self._row_height() * len(self.parts))

    def _row_height(self) -> int:
        return self.fontMetrics().height() + 6

    def paintEvent(self, event: QPaintEvent) -> None:
        palette, metrics, height = theme().palette, self.fontMetrics(), self._row_height()
        figures = metrics.horizontalAdvance("−000.0 ms  under 1%")
        titles = max((metrics.horizontalAdvance(title) for title, _, _ in self.parts), default=0) + 10
        titles = min(titles, max(self.width() - figures - 50, 60))
        room = self.width() - titles - figures - 6
        middle = Qt.AlignmentFlag.AlignVCenter
        with QPainter(self) as painter:
            for index, (title, time, colour) in enumerate(self.parts):
                top, share = index * height, time / self._total_ms
                painter.setPen(QColor(palette.text))
                painter.drawText(
                    QRectF(0, top, titles, height),
                    middle,
                    metrics.elidedText(title, Qt.TextElideMode.ElideRight, titles - 6),
                )
                painter.fillRect(
                    QRectF(titles, top + 5, max(1.0, room * min(abs(share), 1)), height - 10), QColor(colour)
                )
                right = middle | Qt.AlignmentFlag.AlignRight
                painter.drawText(
                    QRectF(0, top, self.width() - metrics.horizontalAdvance("  under 1%"), height),
                    right,
                    format_ms(time),
                )
                painter.setPen(QColor(palette.muted))
                painter.drawText(QRectF(0, top, self.width(), height), right, format_share(share))
