"""The choices for reducing a model."""

from PySide6.QtWidgets import QCheckBox, QComboBox, QDialog, QDialogButtonBox, QFormLayout, QWidget

from .parts import plain_label

_FAULTS = {
    "The worst that the model shows": None,
    "A crash, hang or error": "failure",
    "A wrong answer": "wrong-answer",
    "The worst fallback": "fallback",
}
_ABOUT = (
    "Nodes are cut away for as long as the provider still shows the same fault. "
    "Cancelling saves the smallest model found so far."
)


class ReduceDialog(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Reduce the model")
        self._fault = QComboBox()
        self._fault.addItems(list(_FAULTS))
        self._weights = QCheckBox("Replace weights and inputs by random ones, if the fault remains")
        self._names = QCheckBox("Take out names and metadata")
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        buttons.addButton("Reduce…", QDialogButtonBox.ButtonRole.AcceptRole).setProperty("primary", True)

        layout = QFormLayout(self)
        layout.addRow(plain_label(_ABOUT, wrap=True, muted=True))
        layout.addRow("Fault to keep", self._fault)
        for box in (self._weights, self._names):
            box.setChecked(True)
            layout.addRow(box)
        layout.addRow(buttons)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.finished.connect(self.deleteLater)

    def choices(self) -> dict[str, object]:
        """As the reduce workflow's arguments."""
        return {
            "fault": _FAULTS[self._fault.currentText()],
            "keep_weights": not self._weights.isChecked(),
            "keep_names": not self._names.isChecked(),
        }
