"""A field for a folder of samples."""

from pathlib import Path

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QLineEdit

from .dialogs import choose_folder
from .icons import set_icon

_TIP = "One sample a file (.npz, .npy or an image) or a sub-folder. Without it, the present inputs are used."


class SamplesField(QLineEdit):
    def __init__(self, placeholder: str) -> None:
        super().__init__(placeholderText=placeholder)
        self.beside = Path()
        """Where browsing begins while it is empty."""
        self.setToolTip(_TIP)
        self.setAccessibleName("Folder of samples")
        self.setAcceptDrops(False)  # It would take a dropped folder's URL as text.
        browse = QAction("Browse…", self)
        browse.triggered.connect(self.browse)
        set_icon(browse, "open", muted=True)
        self.addAction(browse, QLineEdit.ActionPosition.TrailingPosition)

    @property
    def folder(self) -> Path | None:
        return Path(text).expanduser().absolute() if (text := self.text().strip()) else None

    def set_folder(self, folder: Path | None) -> None:
        self.setText(str(folder or ""))

    def browse(self) -> None:
        choose_folder(self, "Folder of samples", self.folder or self.beside, self.set_folder)
