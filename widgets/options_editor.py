"""A provider's options: the well-known ones as choices, and any other by name."""

from collections.abc import Mapping, Sequence

from PySide6.QtWidgets import QComboBox, QFormLayout, QLineEdit, QPlainTextEdit, QSpinBox, QWidget

from ..runtime.results import Option
from .parts import plain_label, plain_tip
from .popover import Popover

_LONGEST_TIMEOUT_S = 24 * 3600


class OptionsEditor(Popover):
    def __init__(self, parent: QWidget, offered: Sequence[Option], chosen: Mapping[str, str], timeout: float) -> None:
        super().__init__(parent, "Provider options")
        self.fields: dict[str, QComboBox | QLineEdit] = {}
        self._explicit = set(chosen)
        form = QFormLayout()
        for option in offered:
            field = self.fields[option.key] = _field(option, chosen.get(option.key))
            field.setToolTip(plain_tip(option.key))
            form.addRow(plain_label(option.label), field)
        self.timeout = QSpinBox(minimum=1, maximum=_LONGEST_TIMEOUT_S, suffix=" s")
        self.timeout.setValue(round(min(timeout, _LONGEST_TIMEOUT_S)))
        form.addRow("Give up on a step after", self.timeout)
        others = "\n".join(f"{key}={value}" for key, value in chosen.items() if key not in self.fields)
        self.others = QPlainTextEdit(others, placeholderText="KEY=VALUE, one to a line", tabChangesFocus=True)
        self.others.setFixedHeight(4 * self.fontMetrics().lineSpacing() + 12)
        self.others.setStyleSheet("QPlainTextEdit { border: 1px solid palette(mid); border-radius: 4px }")
        self.others.textChanged.connect(self._check)
        self._hint = plain_label("Other provider options and session config entries", muted=True)
        self.form.addLayout(form)
        self.form.addWidget(self._hint)
        self.form.addWidget(self.others)

    def chosen(self) -> dict[str, str]:
        """A choice left at its default is not passed on, so that the provider's own default holds."""
        options = {}
        for key, field in self.fields.items():
            if isinstance(field, QLineEdit):
                options |= {key: field.text()} if field.text() else {}
            elif field.currentIndex() or key in self._explicit:
                options[key] = field.currentData()
        return options | {key.strip(): value.strip() for key, _, value in self._lines()}

    def _lines(self) -> list[tuple[str, str, str]]:
        return [line.strip().partition("=") for line in self.others.toPlainText().splitlines() if line.strip()]

    def _check(self) -> None:
        is_valid = all(key and equals for key, equals, _ in self._lines())
        self.apply_button.setEnabled(is_valid)
        self.apply_button.setText("Apply" if is_valid else "Write each as KEY=VALUE")


def _field(option: Option, value: str | None) -> QComboBox | QLineEdit:
    if not option.choices:
        return QLineEdit(value or "")
    box = QComboBox()
    for choice, label in option.choices:
        box.addItem(label, choice)
    if value is not None:
        if box.findData(value) < 0:
            box.addItem(value, value)
        box.setCurrentIndex(box.findData(value))
    return box
