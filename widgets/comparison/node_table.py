"""Every node of the file against every run."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QCheckBox, QLineEdit, QWidget

from ...diagram.palette import text_on
from ...profiler.comparison.results import Cell, Comparison, Entry, Row
from ...report.sections.comparison import describe_cell, describe_kernel
from ..layouts import hbox, vbox
from ..parts import plain_label, plain_tip, shortened
from ..row_table import Index, RowModel, RowTable
from ..theme import theme

_LEADING = ("Node", "Op")
_SAMPLED_ROWS = 400
_WIDEST_COLUMN_PX = 320


def _title(entry: Entry) -> str:
    return shortened(entry.label, 36) + (" (emulated)" if entry.evidence == "emulated" else "")


def _text(cell: Cell | None) -> str:
    return " · ".join(filter(None, (describe_cell(cell), describe_kernel(cell))))


class NodeRows(RowModel[Row]):
    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        row, entry = self.rows[index.row()], index.column() - len(_LEADING)
        if entry >= 0:
            return self._cell_data(row.cells[entry], role)
        text = (row.name, row.op_type)[index.column()]
        if role == Qt.ItemDataRole.DisplayRole:
            return text
        return plain_tip(text) if role == Qt.ItemDataRole.ToolTipRole else None

    def _cell_data(self, cell: Cell | None, role: int) -> Any:
        if role in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole):
            text = _text(cell)
            return text if role == Qt.ItemDataRole.DisplayRole else plain_tip(text)
        if role not in (Qt.ItemDataRole.BackgroundRole, Qt.ItemDataRole.ForegroundRole):
            return None
        palette = theme().palette
        swatch = palette.swatch(cell.device, cell.path) if cell and cell.path else palette.swatch(None, "removed")
        fill, text = (palette.bad, text_on(palette.bad)) if cell and cell.wrong else (swatch.fill, swatch.text)
        return QColor(fill if role == Qt.ItemDataRole.BackgroundRole else text)


class NodeTable(QWidget):
    row_activated = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.model = NodeRows()
        self._comparison, self._selected = Comparison(), set[str]()
        self.only_differences = QCheckBox("Only differences")
        self.search = QLineEdit(placeholderText="Filter by name or op", clearButtonEnabled=True)
        self.search.setMaximumWidth(260)
        self._count = plain_label(muted=True)
        self.table = table = RowTable(self.model, in_graph=True)
        table.setAccessibleName("Nodes by run")
        table.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        bar = hbox(self.search, self.only_differences, None, self._count, margins=(8, 6, 8, 6))
        vbox(bar, table, on=self, spacing=0)
        self.only_differences.toggled.connect(self._filter)
        self.search.textChanged.connect(self._filter)
        table.activated.connect(lambda index: self.row_activated.emit(self.model.rows[index.row()]))

    def show_comparison(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self.only_differences.setChecked(any(row.differs for row in comparison.rows))
        self._filter()
        self._fit_columns()

    def _fit_columns(self) -> None:
        """To a sample of all the rows, so that nothing moves when the filter changes."""
        every = self._comparison.rows
        sample = [*every[:: len(every) // _SAMPLED_ROWS + 1], *islice((row for row in every if row.differs), 50)]
        texts = [[row.name, row.op_type, *map(_text, row.cells)] for row in sample]
        for column, cells in enumerate(zip(*texts, strict=True)):
            width = self.fontMetrics().horizontalAdvance(max(cells, key=len)[:80]) + 16
            least = self.table.horizontalHeader().sectionSizeHint(column)
            self.table.setColumnWidth(column, max(least, min(width, _WIDEST_COLUMN_PX)))

    def set_selection(self, nodes: Sequence[str]) -> None:
        """By ids of the first entry's graph."""
        self._selected = set(nodes)
        firsts = (each.cells[0] for each in (self.model.rows if nodes else ()))
        self.table.mark([place for place, cell in enumerate(firsts) if cell and cell.node in self._selected])

    def _filter(self) -> None:
        every, words = self._comparison.rows, self.search.text().casefold()
        rows = [row for row in every if row.differs] if self.only_differences.isChecked() else every
        if words:
            rows = [row for row in rows if words in row.name.casefold() or words in row.op_type.casefold()]
        self.model.set_rows(rows, [*_LEADING, *map(_title, self._comparison.entries)])
        self._count.setText(f"{len(rows):,} of {len(every):,} nodes")
        self.set_selection(list(self._selected))
