"""The sortable table of kernels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QColor, QResizeEvent
from PySide6.QtWidgets import QComboBox, QLineEdit

from ...model.units import counted, format_bytes, format_flops, format_ms, format_share
from ...profiler.timing.kernel_groups import Grouping, KernelGroup, group_kernels
from ...profiler.timing.results import BOUND_TITLES, Timing
from ..parts import plain_tip
from ..row_table import Index, RowModel, RowTable
from .panel import TimingPanel
from .plots import kernel_colour

_GROUPINGS: dict[str, Grouping] = {"By node": "node", "By operator": "op_type", "By module": "module"}
_TIME_COLUMN = 4
_LEAST_NAME_LETTERS = 30
_MOST_MARKED_ROWS = 2000


@dataclass(frozen=True)
class _Column:
    title: str
    value: Callable[[KernelGroup], Any]
    describe: Callable[[float], str] | None = None
    """For numbers."""
    sample: str = "0000.0 MB"
    """As wide as its cells get."""
    tip: str = ""


def _per_second(amount: int, group: KernelGroup) -> float:
    return amount / group.time_ms * 1000 if group.has_real_time else 0


def _bound(group: KernelGroup) -> str:
    return group.common(lambda kernel: BOUND_TITLES.get(kernel.bound, ""))


class _KernelModel(RowModel[KernelGroup]):
    def __init__(self) -> None:
        super().__init__()
        self.total_ms = 1.0
        self.columns = (
            _Column("Kernel", lambda group: group.name),
            _Column("Operator", lambda group: group.common(lambda kernel: kernel.op_type), sample="LayerNormalization"),
            _Column("Device", lambda group: group.common(lambda kernel: kernel.device.upper()), sample="●● mixed"),
            _Column("Calls", lambda group: group.calls, "{:,}".format, "00,000"),
            _Column("Time", lambda group: group.time_ms, format_ms),
            _Column("Share", lambda group: group.time_ms / self.total_ms, format_share, "under 1%"),
            _Column("Bytes", lambda group: group.bytes, format_bytes, tip="Read and written, from shapes"),
            _Column("Bytes/s", lambda group: _per_second(group.bytes, group), format_bytes, tip="From shapes"),
            _Column("FLOP/s", lambda group: _per_second(group.flops, group), format_flops, "00.0 MFLOP", "From shapes"),
            _Column("Bound by", _bound, sample="neither roof"),
            _Column("Time known from", lambda group: group.source, sample="measured in isolation"),
        )
        self.titles = [column.title for column in self.columns]

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if orientation == Qt.Orientation.Horizontal and role == Qt.ItemDataRole.TextAlignmentRole:
            return _alignment(self.columns[section])
        if orientation == Qt.Orientation.Horizontal and role == Qt.ItemDataRole.ToolTipRole:
            return self.columns[section].tip
        return super().headerData(section, orientation, role)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        group, column = self.rows[index.row()], self.columns[index.column()]
        if role == Qt.ItemDataRole.DisplayRole:
            value = column.value(group)
            if index.column() == _TIME_COLUMN and group.at_most_ms and not value:
                return f"≤ {format_ms(group.at_most_ms)}"
            return " ".join(value.split()) if column.describe is None else column.describe(value) if value else ""
        if role == Qt.ItemDataRole.ToolTipRole:
            return plain_tip(f"{group.name}\n{group.common(lambda kernel: kernel.shapes)}".strip())
        if role == Qt.ItemDataRole.DecorationRole and column.title == "Device":
            colour = group.common(kernel_colour)
            return None if colour == "mixed" else QColor(colour)
        return _alignment(column) if role == Qt.ItemDataRole.TextAlignmentRole else None

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        descending = order == Qt.SortOrder.DescendingOrder
        self.set_rows(sorted(self.rows, key=self.columns[column].value, reverse=descending))


def _alignment(column: _Column) -> Qt.AlignmentFlag:
    if column.value is _bound:  # At the left it would read as the unit of the figure before it.
        return Qt.AlignmentFlag.AlignCenter
    side = Qt.AlignmentFlag.AlignRight if column.describe else Qt.AlignmentFlag.AlignLeft
    return side | Qt.AlignmentFlag.AlignVCenter


class _KernelTable(RowTable):
    def resizeEvent(self, event: QResizeEvent) -> None:
        """Names get the room that is left. Where that is too little to read them, the table scrolls."""
        super().resizeEvent(event)
        if event.size().width() != event.oldSize().width():
            others = self.horizontalHeader().length() - self.columnWidth(0)
            least = self.fontMetrics().averageCharWidth() * _LEAST_NAME_LETTERS
            self.setColumnWidth(0, max(least, self.viewport().width() - others))


class KernelPanel(TimingPanel):
    def __init__(self) -> None:
        super().__init__()
        self._model = _KernelModel()
        self.grouping = QComboBox()
        self.grouping.addItems(list(_GROUPINGS))
        self.filter = QLineEdit(placeholderText="Filter", clearButtonEnabled=True)
        self.table = table = _KernelTable(self._model, in_graph=True)
        table.setShowGrid(False)
        table.setFrameShape(RowTable.Shape.NoFrame)
        table.setIconSize(QSize(9, 9))
        header = table.horizontalHeader()
        for index, column in enumerate(self._model.columns):
            header.resizeSection(index, self.fontMetrics().horizontalAdvance(column.sample) + 18)
        header.setSortIndicator(_TIME_COLUMN, Qt.SortOrder.DescendingOrder)
        table.setSortingEnabled(True)
        self.bar.addWidget(self.filter)
        self.bar.addWidget(self.grouping)
        self.body.addWidget(table)
        self.grouping.currentIndexChanged.connect(self.redraw)
        self.filter.textChanged.connect(self.redraw)
        table.rows_chosen.connect(self._choose)
        self._model.modelReset.connect(lambda: self.show_selection(*self._selection))

    def show_timing(self, timing: Timing) -> None:
        groups = group_kernels(timing, _GROUPINGS[self.grouping.currentText()])
        self._model.total_ms = sum(group.time_ms for group in groups) or 1.0
        if wanted := self.filter.text().casefold():
            groups = [group for group in groups if wanted in f"{group.name} {group.kernels[0].op_type}".casefold()]
        count = counted(sum(len(group.kernels) for group in groups), "kernel or transfer", "kernels and transfers")
        self.set_headline(
            f"{count}, {format_ms(sum(group.time_ms for group in groups))}. Bytes and FLOP are from shapes."
        )
        self._model.set_rows(groups)
        header = self.table.horizontalHeader()
        self._model.sort(header.sortIndicatorSection(), header.sortIndicatorOrder())

    def show_selection(self, nodes: tuple[str, ...], kernel: str | None) -> None:
        groups, wanted = self._model.rows, set(nodes)
        rows = [row for row, group in enumerate(groups) if kernel and any(each.id == kernel for each in group.kernels)]
        if wanted and not rows:
            rows = [
                row
                for row, group in enumerate(groups)
                if any(not wanted.isdisjoint(each.nodes) for each in group.kernels)
            ]
        self.table.mark(rows[:_MOST_MARKED_ROWS])

    def _choose(self, groups: list[KernelGroup]) -> None:
        self.kernels_chosen.emit([kernel for group in groups for kernel in group.kernels])
