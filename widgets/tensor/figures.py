"""The histogram and the statistics of a tensor."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from PySide6.QtCore import QEvent, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QHelpEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QHeaderView, QToolTip, QWidget

from ...diagram.palette import mix
from ...model.units import counted
from ...profiler.tensors.results import Layer, Statistics
from ..parts import plain_tip
from ..row_table import Index, RowModel, RowTable
from ..theme import theme
from .colours import INFINITY, NAN, Scale

_BARS_PX = 46
_MARGIN_PX = 8


def figure(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:.0f}" if value.is_integer() and abs(value) < 1e9 else f"{value:.4g}"


class Histogram(QWidget):
    """Its heights are logarithmic, so that one outlier shows. The strip below it is the heat map's key."""

    def __init__(self) -> None:
        super().__init__()
        self._statistics = Statistics(0)
        self._scale: Scale | None = None
        self.setFixedHeight(_BARS_PX + 14 + self.fontMetrics().height())
        self.setAccessibleName("Histogram")

    def show_statistics(self, statistics: Statistics, scale: Scale | None) -> None:
        self._statistics, self._scale = statistics, scale
        self.update()

    def _value_at(self, share: Any) -> Any:
        low, high = self._statistics.histogram_range
        return low * (1 - share) + high * share

    def paintEvent(self, event: QPaintEvent) -> None:
        statistics, palette = self._statistics, theme().palette
        if not (counts := statistics.histogram):
            return
        area = QRectF(self.rect()).adjusted(_MARGIN_PX, 4, -_MARGIN_PX, 0)
        step, base = area.width() / len(counts), area.top() + _BARS_PX
        middles = self._value_at((np.arange(len(counts)) + 0.5) / len(counts))
        key = self._scale.heat(middles, palette).tolist() if self._scale else []
        with QPainter(self) as painter:
            for place, count in enumerate(counts):
                left, height = area.left() + place * step, _BARS_PX * math.log1p(count) / math.log1p(max(counts))
                bar = QRectF(left, base, step - (step > 4), -max(height, 2 * bool(count)))
                painter.fillRect(bar, QColor(mix(palette.window, palette.muted, 0.75)))
            for place, colour in enumerate(key):
                painter.fillRect(QRectF(area.left() + place * step, base + 2, step + 0.5, 6), QColor(*colour))
            painter.setPen(QColor(palette.muted))
            labels = area.adjusted(0, _BARS_PX + 9, 0, 0)
            painter.drawText(labels, Qt.AlignmentFlag.AlignLeft, figure(statistics.minimum))
            painter.drawText(labels, Qt.AlignmentFlag.AlignHCenter, "log count")
            painter.drawText(labels, Qt.AlignmentFlag.AlignRight, figure(statistics.maximum))

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (counts := self._statistics.histogram):
            share = (event.x() - _MARGIN_PX) / max(1, self.width() - 2 * _MARGIN_PX)
            place = min(max(0, int(share * len(counts))), len(counts) - 1)
            low, high = (figure(self._value_at(each / len(counts))) for each in (place, place + 1))
            QToolTip.showText(event.globalPos(), f"{counted(counts[place], 'value')} from {low} to {high}", self)
            return True
        return super().event(event)


class _Column(NamedTuple):
    title: str
    text: Callable[[Statistics], str]
    place: Callable[[Statistics], int | None] = lambda _: None
    colour: str = ""


_COLUMNS = (
    _Column("Minimum", lambda each: figure(each.minimum), lambda each: each.minimum_at),
    _Column("Maximum", lambda each: figure(each.maximum), lambda each: each.maximum_at),
    _Column("Mean", lambda each: figure(each.mean)),
    _Column("Deviation", lambda each: figure(each.deviation)),
    _Column("Zeros", lambda each: f"{each.zeros:,}"),
    _Column("NaN", lambda each: f"{each.nans:,}", lambda each: each.first_nan_at, NAN),
    _Column("Inf", lambda each: f"{each.infinities:,}", lambda each: each.first_infinity_at, INFINITY),
    _Column("Beyond float16", lambda each: f"{each.beyond_float16:,}"),
)


class _Rows(RowModel[Layer]):
    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.TextAlignmentRole:
            side = Qt.AlignmentFlag.AlignRight if section else Qt.AlignmentFlag.AlignLeft
            return side | Qt.AlignmentFlag.AlignVCenter
        return super().headerData(section, orientation, role)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        layer, column = self.rows[index.row()], _COLUMNS[index.column() - 1] if index.column() else None
        if role == Qt.ItemDataRole.DisplayRole:
            return column.text(layer.statistics) if column else layer.title
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return self.headerData(index.column(), Qt.Orientation.Horizontal, role)
        if not column or column.place(layer.statistics) is None:
            return None
        if role == Qt.ItemDataRole.DecorationRole and column.colour:
            return QColor(column.colour)
        if role == Qt.ItemDataRole.ToolTipRole:
            return plain_tip("Click to go there")
        return QColor(theme().palette.accent) if role == Qt.ItemDataRole.ForegroundRole else None


class StatisticsTable(RowTable):
    place_chosen = Signal(object)
    """An index into the flattened tensor."""

    def __init__(self) -> None:
        self._rows = _Rows(["", *(column.title for column in _COLUMNS)])
        super().__init__(self._rows)
        self.setAccessibleName("Statistics")
        self.setShowGrid(False)
        self.setStyleSheet("QTableView::item { padding: 0 3px 0 12px } QHeaderView::section { padding-left: 15px }")
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.clicked.connect(self._follow)
        self.activated.connect(self._follow)

    def show_layers(self, layers: Sequence[Layer]) -> None:
        self._rows.set_rows(layers)
        rows = len(layers) * self.verticalHeader().defaultSectionSize()
        self.setFixedHeight(self.horizontalHeader().sizeHint().height() + rows + 2)

    def _follow(self, cell: Index) -> None:
        if (
            cell.column()
            and (place := _COLUMNS[cell.column() - 1].place(self._rows.rows[cell.row()].statistics)) is not None
        ):
            self.place_chosen.emit(place)
