"""What to ask before models are held against each other."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtWidgets import QDoubleSpinBox, QFileDialog, QLineEdit, QWidget

from ..dialogs import Question
from ..layouts import hbox
from ..parts import Command, command_button

_ABOUT = "The models get the same inputs, and the outputs of each are held against those of the reference."
_SAMPLES = "One sample a file (.npz, .npy or an image) or a sub-folder. Without it, the present inputs are used."


class ComparisonQuestion(Question):
    def __init__(self, parent: QWidget, paths: Sequence[Path], data: Path | None, max_error: float) -> None:
        super().__init__(parent, "Compare models", _ABOUT, "Compare")
        self._paths = list(paths)
        is_alike = len({path.name for path in paths}) < len(paths)
        self.reference = self.add_choice("Reference", [str(path) if is_alike else path.name for path in paths])
        self.folder = QLineEdit(str(data or ""), placeholderText="Optional: a folder of real inputs")
        self.folder.setToolTip(_SAMPLES)
        self.folder.setAccessibleName("Folder of samples")
        self.form.addRow("Samples", hbox(self.folder, command_button(Command("Browse…", self._browse_folders))))
        self.limit = QDoubleSpinBox(suffix="%", decimals=2, maximum=100)
        self.limit.setValue(100 * max_error)
        self.form.addRow("Error limit", hbox(self.limit, None))

    @property
    def paths(self) -> list[Path]:
        """The reference first."""
        index = self.reference.currentIndex()
        return [self._paths[index], *self._paths[:index], *self._paths[index + 1 :]]

    @property
    def data_folder(self) -> Path | None:
        return Path(text).expanduser() if (text := self.folder.text().strip()) else None

    @property
    def max_error(self) -> float:
        return self.limit.value() / 100

    def _browse_folders(self) -> None:
        dialog = QFileDialog(self, "Folder of samples", str(self.data_folder or self._paths[0].parent))
        dialog.setFileMode(QFileDialog.FileMode.Directory)
        dialog.fileSelected.connect(self.folder.setText)
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()
