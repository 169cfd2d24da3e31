"""Small forms that drop down from toolbar buttons: a provider's options and what to compare."""

from collections.abc import Mapping, Sequence

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QFormLayout,
    QFrame,
    QLineEdit,
    QPlainTextEdit,
    QPushButton,
    QScrollArea,
    QSpinBox,
    QWidget,
)

from ..runtime.results import Option
from .layouts import hbox, vbox
from .parts import menu_text, plain_label, plain_tip

_WIDTH = 400
_LONGEST_TIMEOUT_S = 24 * 3600


class Popover(QDialog):
    """Enter applies it; Escape or a click elsewhere drops it."""

    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent, Qt.WindowType.Popup)
        self.setAccessibleName(title)
        self.finished.connect(self.deleteLater)
        self._content = QWidget()
        self.form = vbox(on=self._content, spacing=8)
        self._scroller = QScrollArea(widgetResizable=True)
        self._scroller.setWidget(self._content)
        self._content.setAutoFillBackground(False)
        self._scroller.viewport().setAutoFillBackground(False)
        self.apply_button = QPushButton("Apply", default=True)
        self.apply_button.setProperty("primary", True)
        self.apply_button.clicked.connect(self.accept)
        self.buttons = hbox(None, self.apply_button)
        frame = QFrame()
        frame.setProperty("card", True)
        vbox(self._scroller, self.buttons, on=frame, margins=(14, 12, 14, 12))
        vbox(frame, on=self)

    def show_below(self, anchor: QWidget) -> None:
        screen = anchor.screen().availableGeometry()
        width = max(_WIDTH, self._content.minimumSizeHint().width())
        content = self._content
        height = content.heightForWidth(width) if content.hasHeightForWidth() else content.sizeHint().height()
        self._scroller.setFixedSize(width, min(height, screen.height() * 2 // 3))
        self.adjustSize()
        corner = anchor.mapToGlobal(QPoint(0, anchor.height() + 2))
        self.move(max(screen.left(), min(corner.x(), screen.right() - self.width())), corner.y())
        self.show()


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


class ComparisonChooser(Popover):
    files_requested = Signal()

    def __init__(self, parent: QWidget, offered: Sequence[tuple[str, str, str]], chosen: Sequence[str]) -> None:
        """`offered` has the spec, title and tooltip of each provider."""
        super().__init__(parent, "Compare")
        self.form.addWidget(plain_label("Run the same inputs on", bold=True))
        self._boxes: dict[str, QCheckBox] = {}
        for spec, title, tip in offered:
            box = self._boxes[spec] = QCheckBox(menu_text(title))
            box.setToolTip(plain_tip(tip))
            box.setChecked(spec in chosen)
            box.toggled.connect(self._check)
            self.form.addWidget(box)
        self.variants = QLineEdit(" ".join(spec for spec in chosen if spec not in self._boxes))
        self.variants.setPlaceholderText("qnn,chip=8-elite  dml:1  cpu@runtime")
        self.variants.setAccessibleName("Further runs")
        self.variants.textChanged.connect(self._check)
        self.form.addWidget(plain_label("And on other devices, runtimes or options, with spaces between", muted=True))
        self.form.addWidget(self.variants)
        saved = QPushButton("With another model or a report…", autoDefault=False)
        saved.clicked.connect(self.reject)
        saved.clicked.connect(self.files_requested)
        self.buttons.insertWidget(0, saved)
        self.apply_button.setText("Compare")
        self._check()

    def chosen(self) -> list[str]:
        ticked = [spec for spec, box in self._boxes.items() if box.isChecked()]
        return list(dict.fromkeys([*ticked, *self.variants.text().split()]))

    def _check(self) -> None:
        self.apply_button.setEnabled(len(self.chosen()) > 1)
