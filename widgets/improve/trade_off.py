"""The error of each quantized model that was tried, against its size or its time."""

import math
from collections.abc import Callable, Sequence

import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtWidgets import QWidget

from ...compiler.quantization.results import Quantization, Tried
from ...model.units import counted, format_bytes, format_error, format_ms
from ..layouts import vbox
from ..parts import plain_tip
from ..theme import theme
from ..timing.plots import UnitAxis, make_plot, restyle

_HEIGHT = 200
_LEAST_ERROR = 1e-6


class TradeOff(QWidget):
    def __init__(
        self, outcome: Quantization, title: str, cost: Callable[[Tried], float], unit: Callable[[float], str]
    ) -> None:
        super().__init__()
        palette, budget = theme().palette, outcome.max_error
        self.points = [each for each in outcome.tried if cost(each) and math.isfinite(each.error)]
        heights = [_height(each.error) for each in self.points]
        low, high = min([_height(budget), *heights]) - 0.25, max([_height(budget), *heights]) + 0.4
        plot = make_plot(bottom=UnitAxis("bottom", unit))
        steps = (1, 2, 5) if high - low < 3 else (1,)
        ticks = [step * 10.0**power for power in range(math.floor(low), math.ceil(high)) for step in steps]
        plot.getAxis("left").setTicks([[(_height(each), format_error(each)) for each in ticks]])
        restyle(plot)
        plot.setBackground(palette.panel)
        plot.setLabel("bottom", title, color=palette.muted)
        plot.setMouseEnabled(False, False)
        plot.getAxis("left").setWidth(self.fontMetrics().horizontalAdvance("0.001%") + 10)
        plot.getAxis("bottom").setStyle(maxTextLevel=0)
        dashes = pg.mkPen(palette.muted, style=Qt.PenStyle.DashLine)
        words = {"color": palette.muted, "position": 0.01, "anchors": [(0, 1), (0, 1)]}
        plot.addItem(pg.InfiniteLine(_height(budget), 0, dashes, label="error allowed", labelOpts=words))
        plot.addItem(
            pg.ScatterPlotItem(
                x=[*map(cost, self.points)],
                y=heights,
                data=list(range(len(self.points))),
                size=[16 if each.is_chosen else 9 for each in self.points],
                symbol=["star" if each.is_chosen else "x" if each.objection else "o" for each in self.points],
                brush=[pg.mkBrush(palette.accent if each.is_chosen else palette.muted) for each in self.points],
                pen=pg.mkPen(None),
                hoverable=True,
                tip=lambda x, y, data: plain_tip(_describe(self.points[data], unit(x))),
            )
        )
        costs = [*map(cost, self.points)] or [1]
        # Points that hardly differ would get ticks that all read the same.
        room = max((max(costs) - min(costs)) / 10, max(costs) / 25)
        plot.setRange(QRectF(QPointF(min(costs) - room, low), QPointF(max(costs) + room, high)), padding=0)
        vbox(plot, on=self)
        self.setFixedHeight(_HEIGHT)


def trade_offs(outcome: Quantization) -> Sequence[TradeOff]:
    """Against time too, where that was measured."""
    plots = [TradeOff(outcome, "Size", lambda each: each.file_bytes, format_bytes)]
    if any(each.median_ms for each in outcome.tried):
        plots.append(TradeOff(outcome, "Time, measured", lambda each: each.median_ms or 0, format_ms))
    return plots


def _height(error: float) -> float:
    """On a linear scale the first tries would squeeze those near the budget together."""
    return math.log10(max(error, _LEAST_ERROR))


def _describe(tried: Tried, cost: str) -> str:
    text = f"{format_error(tried.error)} at {cost}, with {counted(len(tried.promoted), 'layer')} promoted"
    return "\n".join(filter(None, (text, tried.objection)))
