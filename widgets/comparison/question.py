"""What to ask before models are held against each other."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtWidgets import QDoubleSpinBox, QWidget

from ..dialogs import Question
from ..layouts import hbox
from ..samples_field import SamplesField

_ABOUT = "The models get the same inputs, and the outputs of each are held against those of the reference."


class ComparisonQuestion(Question):
    def __init__(self, parent: QWidget, paths: Sequence[Path], data: Path | None, max_error: float) -> None:
        super().__init__(parent, "Compare models", _ABOUT, "Compare")
        self._paths = list(paths)
        is_alike = len({path.name for path in paths}) < len(paths)
        self.reference = self.add_choice("Reference", [str(path) if is_alike else path.name for path in paths])
        self.folder = SamplesField("Optional: a folder of real inputs")
        self.folder.beside = paths[0].parent
        self.folder.set_folder(data)
        self.form.addRow("Samples", self.folder)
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
        return self.folder.folder

    @property
    def max_error(self) -> float:
        return self.limit.value() / 100
