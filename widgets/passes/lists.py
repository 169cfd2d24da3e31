"""A titled table whose rows each stand for something that can be chosen."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem, QWidget

from ..copying import TableCopying
from ..layouts import vbox
from ..parts import plain_label, plain_tip

COLUMN_WIDTH = 340
"""Of the lists beside a graph."""


@dataclass
class Entry:
    cells: Sequence[str]
    value: object
    children: Sequence["Entry"] = ()


class ChoiceList(QWidget):
    """The first column takes the room; the others hold figures."""

    chosen = Signal(object)

    def __init__(self, columns: Sequence[str]) -> None:
        super().__init__()
        self.summary = plain_label(wrap=True, muted=True)
        self.summary.setContentsMargins(10, 6, 10, 6)
        self.tree = QTreeWidget()
        TableCopying(self.tree, in_graph=True)
        self.tree.setUniformRowHeights(True)
        self.tree.setStyleSheet("QTreeView::item { padding: 2px 4px; }")
        self.tree.setHeaderLabels(list(columns))
        header = self.tree.header()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self._values: list[object] = []
        vbox(self.summary, self.tree, on=self, grow=self.tree, spacing=0)
        self.tree.itemSelectionChanged.connect(self._announce)

    def show_entries(self, summary: str, entries: Sequence[Entry]) -> None:
        self.summary.setText(summary)
        self.summary.setVisible(bool(summary))
        self.tree.clear()
        self._values = []
        self.tree.setRootIsDecorated(any(entry.children for entry in entries))
        self.tree.addTopLevelItems([self._item(entry) for entry in entries])

    def _item(self, entry: Entry) -> QTreeWidgetItem:
        item = QTreeWidgetItem(list(entry.cells))
        item.setData(0, Qt.ItemDataRole.UserRole, len(self._values))
        self._values.append(entry.value)
        item.setToolTip(0, plain_tip(entry.cells[0]))
        for place in range(1, len(entry.cells)):
            item.setTextAlignment(place, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        item.addChildren([self._item(child) for child in entry.children])
        return item

    def _announce(self) -> None:
        for item in self.tree.selectedItems()[-1:]:
            self.chosen.emit(self._values[item.data(0, Qt.ItemDataRole.UserRole)])
