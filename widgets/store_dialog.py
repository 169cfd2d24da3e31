"""What the store holds, its limit, and clearing it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QDialog, QDoubleSpinBox, QHeaderView, QProgressBar, QWidget

from ..model.units import format_bytes
from .layouts import DIALOG_MARGINS, hbox, vbox
from .parts import Command, command_button, plain_label, plain_tip
from .row_table import Index, RowModel, RowTable

_ABOUT = (
    "onnxscope keeps each model's results, and a copy of each version so that it can be run after you export again. "
    "At the limit, the closed models that were used longest ago are cleared, except those with unsaved work."
)


@dataclass(frozen=True)
class Stored:
    folder: Path
    name: str
    path: str
    contents: str
    used: str
    size: int
    status: str
    has_unsaved_work: bool = False


class _Model(RowModel[Stored]):
    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> object:
        row = self.rows[index.row()]
        if role == Qt.ItemDataRole.ToolTipRole:
            return plain_tip(row.path or str(row.folder))
        if role == Qt.ItemDataRole.DisplayRole:
            return (row.name, row.contents, row.used, format_bytes(row.size), row.status)[index.column()]
        return None


class StoreDialog(QDialog):
    limit_chosen = Signal(int)
    """In megabytes."""
    clearing_requested = Signal(object)

    def __init__(self, parent: QWidget, folder: Path, limit_mb: int) -> None:
        super().__init__(parent)
        self.setWindowTitle("Stored work")
        self.model = _Model(("Model", "Holds", "Last used", "Size", "State"))
        self.table = RowTable(self.model)
        header = self.table.horizontalHeader()
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.limit = QDoubleSpinBox(suffix=" GB", decimals=1, minimum=0.1, maximum=10_000)
        self.limit.setKeyboardTracking(False)
        self.limit.setAccessibleName("Limit")
        self.limit.setValue(limit_mb / 1000)
        self.limit.valueChanged.connect(lambda gigabytes: self.limit_chosen.emit(round(gigabytes * 1000)))
        self.total, self.message = plain_label("Measuring…"), plain_label(wrap=True)
        self._bar = QProgressBar(textVisible=False, maximum=1000)
        self._bar.setFixedHeight(6)
        self._chosen: list[Stored] = []
        self._clear = command_button(Command("Clear", lambda: self.clearing_requested.emit(self._chosen)))
        self._clear_all = command_button(Command("Clear all", lambda: self.clearing_requested.emit(self.model.rows)))
        self.table.rows_chosen.connect(self._choose)
        where = plain_label(f"In {folder}", muted=True, wrap=True)
        where.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        usage = hbox(self.total, self._bar, plain_label("Limit"), self.limit, grow=self._bar, spacing=10)
        buttons = hbox(self._clear, self._clear_all, self.message, grow=self.message, spacing=8)
        buttons.addWidget(command_button(Command("Close", self.accept)))
        rows = (plain_label(_ABOUT, wrap=True), usage, self.table, where, buttons)
        vbox(*rows, on=self, grow=self.table, margins=DIALOG_MARGINS, spacing=10)
        self.resize(780, 460)

    def show_contents(self, rows: Sequence[Stored], limit: int) -> None:
        total = sum(row.size for row in rows)
        self.model.set_rows(rows)
        self.total.setText(f"{format_bytes(total)} of {format_bytes(limit)} used")
        self._bar.setValue(min(1000, 1000 * total // max(limit, 1)))
        self._clear_all.setEnabled(bool(rows))
        self._choose([])

    def _choose(self, rows: list[Stored]) -> None:
        self._chosen = rows
        self._clear.setEnabled(bool(rows))
