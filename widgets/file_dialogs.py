"""Asking for files without a nested event loop."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget


def choose_files(
    parent: QWidget, title: str, kinds: Mapping[str, Sequence[str]], folder: Path, use: Callable[[list[Path]], object]
) -> QFileDialog:
    """`kinds` gives the suffixes of each entry in the dialog's filter."""
    filters = [f"{kind} ({' '.join(f'*{suffix}' for suffix in suffixes)})" for kind, suffixes in kinds.items()]
    dialog = QFileDialog(parent, title, str(folder), ";;".join([*filters, "All files (*)"]))
    dialog.setFileMode(QFileDialog.FileMode.ExistingFiles)
    dialog.filesSelected.connect(lambda names: use([Path(name) for name in names]))
    dialog.finished.connect(dialog.deleteLater)
    dialog.open()
    return dialog
