"""What changed between two versions, a node on each line."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from ..profiler.comparison.changes import Difference
from .layouts import hbox, vbox
from .parts import Command, command_button, plain_tip, sentence_html, sentence_label
from .row_table import Index, RowModel, RowTable


class _Model(RowModel[Difference]):
    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> object:
        row = self.rows[index.row()]
        text = (row.kind.capitalize(), row.name, row.op_type, row.text)[index.column()]
        if role == Qt.ItemDataRole.ToolTipRole:
            return plain_tip(text)
        return text if role == Qt.ItemDataRole.DisplayRole else None


class ChangesView(QWidget):
    def __init__(self, commands: Sequence[Command]) -> None:
        super().__init__()
        self.model = _Model(("Change", "Node", "Operator", "How"))
        self.table = RowTable(self.model)
        self.table.horizontalHeader().setStretchLastSection(True)
        self.table.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        for column, width in enumerate((90, 420, 180)):
            self.table.setColumnWidth(column, width)
        self.sentence = sentence_label()
        top = hbox(self.sentence, *map(command_button, commands), grow=self.sentence, margins=(12, 8, 10, 8), spacing=8)
        vbox(top, self.table, on=self, grow=self.table, spacing=0)

    def show_differences(self, sentence: str, differences: Sequence[Difference]) -> None:
        self.sentence.setText(sentence_html(sentence))
        self.model.set_rows(differences)
