"""A table of a report's section, as a view."""

from collections.abc import Mapping
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHeaderView

from ..report.sections.blocks import Table, lines
from .parts import plain_tip, shortened
from .row_table import Index, RowModel, RowTable
from .theme import theme

_SAMPLED_ROWS = 100
_LONGEST_TITLE = 44


class _Rows(RowModel[int]):
    """A table of a section. Its rows are places in that table."""

    def __init__(self, tones: Mapping[str, str]) -> None:
        super().__init__()
        self.table, self._tones = Table([], ()), tones

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        text = " ".join(lines(self.table.rows[index.row()][index.column()]))
        if role == Qt.ItemDataRole.ForegroundRole and not self.titles[index.column()] and text in self._tones:
            return QColor(theme().palette.level(self._tones[text]))
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return self._alignment(index.column())
        if role == Qt.ItemDataRole.ToolTipRole:
            return plain_tip(text)
        return text if role == Qt.ItemDataRole.DisplayRole else None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> object:
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return self._alignment(section)
        return super().headerData(section, orientation, role)

    def _alignment(self, column: int) -> Qt.AlignmentFlag:
        side = Qt.AlignmentFlag.AlignRight if column in self.table.figures else Qt.AlignmentFlag.AlignLeft
        return side | Qt.AlignmentFlag.AlignVCenter


class SectionTable(RowTable):
    def __init__(self, name: str, stretching: int, tones: Mapping[str, str] = {}) -> None:
        """The column `stretching` takes the spare room. `tones` colours these words in a column that has no title."""
        self.rows, self._stretching = _Rows(tones), stretching
        super().__init__(self.rows)
        self.setAccessibleName(name)
        self.setShowGrid(False)
        self.setStyleSheet("QTableView::item, QHeaderView::section { padding-left: 9px; padding-right: 9px }")
        self.horizontalHeader().setResizeContentsPrecision(_SAMPLED_ROWS)
        self.horizontalHeader().setTextElideMode(Qt.TextElideMode.ElideRight)

    def show_table(self, table: Table) -> None:
        self.rows.table = table
        self.rows.set_rows(range(len(table.rows)), [shortened(title, _LONGEST_TITLE) for title in table.columns])
        header = self.horizontalHeader()
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(self._stretching % len(table.columns), QHeaderView.ResizeMode.Stretch)

    def fit_height(self, most_rows: int) -> None:
        rows = min(len(self.rows.table.rows), most_rows) * self.verticalHeader().defaultSectionSize()
        self.fit_rows(rows + 4)
