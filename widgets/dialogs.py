"""Asking the user before something is done, and for files. None of these runs a nested event loop."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QFormLayout,
    QLineEdit,
    QSplitter,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from ..model.units import format_bytes
from ..report.privacy import BundleOffer
from ..report.reduction import FaultKind
from ..resources.samples import SAMPLES_FOLDER
from ..runtime.home import home
from .copying import TableCopying
from .layouts import DIALOG_MARGINS, hbox, vbox
from .parts import Command, command_button, sentence_html, sentence_label
from .text_view import TextView

_FAULTS: dict[str, FaultKind | None] = {
    "The worst that the model shows": None,
    "A crash, hang or error": "failure",
    "A wrong answer": "wrong-answer",
    "The worst fallback": "fallback",
}
_ABOUT_REDUCING = (
    "Nodes are cut away for as long as the provider still shows the same fault. "
    "Cancelling saves the smallest model found so far."
)


class Question(QDialog):
    """Add fields, then call `ask`. The button is enabled once every needed field has a value."""

    def __init__(self, parent: QWidget, title: str, text: str, verb: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(520)
        self.lines: list[QLineEdit] = []
        self._needed: list[QLineEdit] = []
        self.form = QFormLayout()
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.agree = buttons.addButton(verb, QDialogButtonBox.ButtonRole.AcceptRole)
        self.agree.setProperty("primary", True)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.sentence = sentence_label(text)
        self.column = vbox(self.sentence, self.form, buttons, on=self, margins=DIALOG_MARGINS, spacing=12)

    def add_line(self, label: str, example: str, files: str = "", is_needed: bool = True) -> QLineEdit:
        """With `files`, a filter for a file dialog, the line gets a Browse button."""
        line = QLineEdit(placeholderText=example)
        line.setAccessibleName(label)
        line.textChanged.connect(self._check)
        self.form.addRow(label, field := hbox(line, grow=line))
        if files:
            field.addWidget(command_button(Command("Browse…", lambda: self._browse(line, files))))
        self.lines.append(line)
        self._needed += [line] * is_needed
        self._check()
        return line

    def add_choice(self, label: str, choices: Sequence[str]) -> QComboBox:
        box = QComboBox()
        box.addItems(choices)
        self.form.addRow(label, box)
        return box

    def ask(self, if_agreed: Callable[[], object]) -> None:
        self.accepted.connect(lambda: if_agreed())
        if self.lines:  # The buttons were made first, and would have the focus.
            self.lines[0].setFocus()
            self.agree.setDefault(True)
        self.open()

    def _check(self) -> None:
        self.agree.setEnabled(all(line.text().strip() for line in self._needed))

    def _browse(self, line: QLineEdit, files: str) -> None:
        dialog = QFileDialog(self, self.windowTitle(), "", files)
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
        dialog.setOption(QFileDialog.Option.DontResolveSymlinks)  # A virtual environment's Python is a link.
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.fileSelected.connect(line.setText)
        dialog.open()


class BundleDialog(Question):
    """A second offer is the bundle with the user's own values, which they must ask for."""

    def __init__(self, parent: QWidget, offers: list[BundleOffer]) -> None:
        super().__init__(parent, "Bundle for a bug report", offers[0].promise, "Save…")
        self._offers = offers
        self.files = QTreeWidget()
        TableCopying(self.files)
        self.files.setRootIsDecorated(False)
        self.files.setHeaderLabels(["File", "Size", "What it is"])
        self.preview = TextView("This file is not text.")
        halves = QSplitter(Qt.Orientation.Vertical)
        halves.addWidget(self.files)
        halves.addWidget(self.preview)
        self.column.insertWidget(1, halves, 1)
        self.share = QCheckBox(
            "Add my own values: those that the fault needs, and any that I kept in the report.", self
        )
        self.share.setVisible(len(offers) > 1)
        self.column.insertWidget(2, self.share)
        self.share.toggled.connect(self._show_offer)
        self.files.currentItemChanged.connect(self._show_current)
        self._show_offer()
        self.resize(820, 640)

    @property
    def offer(self) -> BundleOffer:
        return self._offers[self.share.isChecked()]

    def _show_offer(self) -> None:
        self.sentence.setText(sentence_html(self.offer.promise))
        self.files.clear()
        for item in self.offer.items:
            row = QTreeWidgetItem(self.files, [item.name, format_bytes(item.size), item.about])
            row.setTextAlignment(1, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        for column in (0, 1):
            self.files.resizeColumnToContents(column)
        self.files.setCurrentIndex(self.files.model().index(0, 0))

    def _show_current(self) -> None:
        self.preview.set_text(self.offer.items[self.files.currentIndex().row()].preview)


class ReduceDialog(Question):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, "Reduce the model", _ABOUT_REDUCING, "Reduce…")
        self._fault = self.add_choice("Fault to keep", list(_FAULTS))
        self._weights = QCheckBox("Replace weights and inputs by random ones, if the fault remains")
        self._names = QCheckBox("Take out names and metadata")
        for box in (self._weights, self._names):
            box.setChecked(True)
            self.form.addRow(box)

    def choices(self) -> dict[str, Any]:
        """As options of the reducing workflow."""
        keep_weights, keep_names = not self._weights.isChecked(), not self._names.isChecked()
        return {"fault": _FAULTS[self._fault.currentText()], "keep_weights": keep_weights, "keep_names": keep_names}


def _users_folder(folder: Path) -> str:
    """Nobody would look for their own files among the samples, or in onnxscope's store."""
    return str(Path.home() if folder == SAMPLES_FOLDER or folder.is_relative_to(home()) else folder)


def choose_files(
    parent: QWidget, title: str, kinds: Mapping[str, Sequence[str]], folder: Path, use: Callable[[list[Path]], object]
) -> QFileDialog:
    """`kinds` gives the suffixes of each entry in the dialog's filter."""
    filters = [f"{kind} ({' '.join(f'*{suffix}' for suffix in suffixes)})" for kind, suffixes in kinds.items()]
    dialog = QFileDialog(parent, title, _users_folder(folder), ";;".join([*filters, "All files (*)"]))
    dialog.setFileMode(QFileDialog.FileMode.ExistingFiles)
    dialog.filesSelected.connect(lambda names: use([Path(name) for name in names]))
    dialog.finished.connect(dialog.deleteLater)
    dialog.open()
    return dialog


def choose_folder(parent: QWidget, title: str, folder: Path, use: Callable[[Path], object]) -> QFileDialog:
    dialog = QFileDialog(parent, title, _users_folder(folder))
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    dialog.fileSelected.connect(lambda name: use(Path(name)))
    dialog.finished.connect(dialog.deleteLater)
    dialog.open()
    return dialog


def choose_new_folder(parent: QWidget, title: str, suggested: Path, use: Callable[[Path], object]) -> QFileDialog:
    """For a folder that is to be made. A dialog for folders would take only one that exists."""
    dialog = QFileDialog(parent, f"Save: {title}", _users_folder(suggested.parent))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setLabelText(QFileDialog.DialogLabel.FileName, "New folder:")
    dialog.selectFile(suggested.name)
    dialog.fileSelected.connect(lambda name: use(Path(name)))
    dialog.finished.connect(dialog.deleteLater)
    dialog.open()
    return dialog


def choose_destination(parent: QWidget, title: str, suggested: Path, use: Callable[[Path], object]) -> QFileDialog:
    """A name typed without a suffix gets that of `suggested`."""
    dialog = QFileDialog(parent, f"Save: {title}", _users_folder(suggested.parent), f"{title} (*{suggested.suffix})")
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix("trace.json" if suggested.name.endswith(".trace.json") else suggested.suffix[1:])
    dialog.selectFile(suggested.name)
    dialog.fileSelected.connect(lambda name: use(Path(name)))
    dialog.finished.connect(dialog.deleteLater)
    dialog.open()
    return dialog
