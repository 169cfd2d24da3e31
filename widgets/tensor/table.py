"""A plane of a tensor as a table. Only the cells on screen are read."""

import logging
from functools import lru_cache
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QItemSelectionModel, QModelIndex, Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHeaderView, QTableView

from ...diagram.palette import text_on
from ...model.units import printable
from ...profiler.tensors.files import mapped
from ...profiler.tensors.planes import Plane
from ...profiler.tensors.results import Layer
from ..copying import TableCopying
from ..parts import plain_tip
from ..row_table import Index
from .colours import INFINITY, NAN

PAGE = (100_000, 10_000)
"""The most rows and columns in a table at a time. Qt spends memory on each, and counts their pixels in 32 bits."""
_TILE = 64
_MOST_COPIED = 10_000
_Role = Qt.ItemDataRole


def value_text(value: Any) -> str:
    """The shortest that reads back as the same value."""
    if isinstance(value, np.floating) and not np.isfinite(value):
        return "NaN" if np.isnan(value) else "Inf" if value > 0 else "-Inf"
    return printable(str(value))


class _Cells(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.subject: tuple[Layer, Plane, tuple[int, int]] | None = None
        self._size = (0, 0)
        self._tile = lru_cache(maxsize=32)(self._read_tile)

    def show_plane(self, subject: tuple[Layer, Plane, tuple[int, int]] | None) -> None:
        size = (0, 0)
        if subject:
            _, plane, (top, left) = subject
            size = (min(PAGE[0], plane.rows - top), min(PAGE[1], plane.columns - left))
        self.beginResetModel()
        self.subject, self._size = subject, size
        self._tile.cache_clear()
        self.endResetModel()

    def rowCount(self, parent: Index | None = None) -> int:
        return self._size[0]

    def columnCount(self, parent: Index | None = None) -> int:
        return self._size[1]

    def index_of(self, row: int, column: int) -> tuple[int, ...]:
        assert self.subject
        _, plane, (top, left) = self.subject
        return plane.index_of(top + row, left + column)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        is_column = orientation == Qt.Orientation.Horizontal
        if role == _Role.TextAlignmentRole:
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        if role != _Role.DisplayRole or not self.subject:
            return None
        plane, index = self.subject[1], self.index_of(0, section) if is_column else self.index_of(section, 0)
        label = ", ".join(str(index[axis]) for axis in (plane.across if is_column else plane.down))
        return label or ("Value" if is_column else "")

    def data(self, index: Index, role: int = _Role.DisplayRole) -> Any:
        if role not in _ROLES or not self.subject:
            return None
        (down, row), (across, column) = divmod(index.row(), _TILE), divmod(index.column(), _TILE)
        if (tile := self._tile(down, across)) is None:
            return None
        value = tile[row, column]
        if role == _Role.DisplayRole:
            return value_text(value)
        if role == _Role.ToolTipRole:
            return plain_tip(f"{list(self.index_of(index.row(), index.column()))}\n{value_text(value)}")
        if role == _Role.TextAlignmentRole:
            side = Qt.AlignmentFlag.AlignLeft if tile.dtype.kind == "U" else Qt.AlignmentFlag.AlignRight
            return side | Qt.AlignmentFlag.AlignVCenter
        if tile.dtype.kind not in "fc" or np.isfinite(value):
            return None
        fill = NAN if np.isnan(value) else INFINITY
        return QColor(fill if role == _Role.BackgroundRole else text_on(fill))

    def _read_tile(self, down: int, across: int) -> np.ndarray | None:
        assert self.subject
        layer, plane, (top, left) = self.subject
        top, left = top + down * _TILE, left + across * _TILE
        try:
            return np.array(plane.of(mapped(layer.file))[top : top + _TILE, left : left + _TILE])
        except (OSError, ValueError):
            logging.getLogger(__name__).exception("The values could not be read for their table.")
            return None


_ROLES = {_Role.DisplayRole, _Role.ToolTipRole, _Role.TextAlignmentRole, _Role.BackgroundRole, _Role.ForegroundRole}


class ValueTable(QTableView):
    chosen = Signal(object)
    """An index into the tensor."""

    def __init__(self) -> None:
        super().__init__(wordWrap=False, cornerButtonEnabled=False)
        self._cells, self._is_marking = _Cells(), False
        self.setModel(self._cells)
        self.copying = TableCopying(self)
        self.copying.most_cells = _MOST_COPIED
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectItems)
        self.setTabKeyNavigation(False)
        self.setAccessibleName("Values of the tensor")
        self.setStyleSheet("QTableCornerButton::section, QTableView::corner { background: palette(base); border: 0 }")
        for header in (self.horizontalHeader(), self.verticalHeader()):
            # Told of the selection, a header would go through every cell of a column each time that it paints one.
            header.setSelectionModel(QItemSelectionModel(self._cells, header))
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setMinimumSectionSize(self.fontMetrics().height())
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)
        self.selectionModel().currentChanged.connect(self._announce)

    def show_plane(self, layer: Layer, plane: Plane, origin: tuple[int, int], sample: str) -> None:
        """`origin` is the first row and column, and `sample` a text that a column must have room for."""
        if self._cells.subject != (layer, plane, origin):
            bars = [(bar, bar.value()) for bar in (self.verticalScrollBar(), self.horizontalScrollBar())]
            is_same_layer = self._cells.subject is not None and self._cells.subject[0] is layer
            self._cells.show_plane((layer, plane, origin))
            last = str(self._cells.headerData(self._cells.columnCount() - 1, Qt.Orientation.Horizontal))
            width = max(map(self.fontMetrics().horizontalAdvance, (sample, last)))
            self.horizontalHeader().setDefaultSectionSize(width + 16)
            for bar, value in bars:
                bar.setValue(value if is_same_layer else 0)

    def clear(self) -> None:
        self._cells.show_plane(None)

    def show_index(self, index: tuple[int, ...] | None, close_up: bool = False) -> None:
        if index is None or not self._cells.subject:
            return
        _, plane, (top, left) = self._cells.subject
        row, column = plane.cell_of(index)
        if (cell := self._cells.index(row - top, column - left)).isValid():
            if cell != self.currentIndex():
                self._is_marking = True
                self.setAutoScroll(False)
                self.selectionModel().setCurrentIndex(cell, self.selectionModel().SelectionFlag.ClearAndSelect)
                self.setAutoScroll(True)
                self._is_marking = False
            if close_up:
                self.scrollTo(cell, QTableView.ScrollHint.PositionAtCenter)

    def _announce(self, cell: QModelIndex) -> None:
        if cell.isValid() and not self._is_marking:
            self.chosen.emit(self._cells.index_of(cell.row(), cell.column()))
