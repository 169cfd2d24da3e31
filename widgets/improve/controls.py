"""The row of choices above a goal's result."""

from PySide6.QtCore import Signal
from PySide6.QtGui import QRegularExpressionValidator
from PySide6.QtWidgets import QDoubleSpinBox, QFormLayout, QLineEdit, QSizePolicy, QWidget

from ...model.inputs.recipe import ImageRecipe
from ..layouts import hbox, vbox
from ..parts import Command, command_button, plain_label, plain_tip
from ..popovers import Popover
from ..samples_field import SamplesField

_NUMBERS = r"(-?\d+(\.\d+)?( *, *-?\d+(\.\d+)?)*)?"
_SIDES = r"(\d+( *, *\d+)?)?"
_ABOUT_IMAGES = (
    "Pixels run from 0 to 1 before the mean is taken from them. "
    "What you leave empty comes from a preprocessor_config.json beside the model, if there is one."
)


class Controls(QWidget):
    """Every goal that has controls takes an error and samples. It may `add` others before them."""

    started = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.images = ImageRecipe()
        self.error = QDoubleSpinBox(suffix="%", decimals=2, maximum=100, singleStep=0.5)
        self.samples = SamplesField("Drop a folder of real inputs")
        self.start_button = command_button(Command("", self.started.emit))
        self._images_button = command_button(Command("Images…", self._edit_images, "Mean, deviation and size"))
        self._own = hbox(spacing=14)
        error = _labelled("Error allowed", self.error, "As a share of the original's outputs")
        samples = self._samples_field = _labelled("Samples", self.samples)
        samples.setMaximumWidth(560)
        row = hbox(self._own, error, samples, self._images_button, margins=(12, 6, 10, 6), spacing=14)
        row.setStretchFactor(samples, 100)
        row.addStretch(1)
        row.addWidget(self.start_button)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        rule = QWidget()
        rule.setProperty("rule", True)
        rule.setFixedHeight(1)
        vbox(row, rule, on=self, spacing=0)
        self.samples.returnPressed.connect(self.started)

    @property
    def max_error(self) -> float:
        return self.error.value() / 100

    def offer_samples(self, is_offered: bool) -> None:
        """Samples are for one model, and not for a folder of them."""
        for widget in (self._samples_field, self._images_button):
            widget.setVisible(is_offered)

    def add(self, title: str, field: QWidget, tip: str = "") -> QWidget:
        self._own.addWidget(pair := _labelled(title, field, tip))
        return pair

    def _edit_images(self) -> None:
        editor = ImageEditor(self, self.images)
        editor.accepted.connect(lambda: setattr(self, "images", editor.recipe))
        editor.show_below(self._images_button)


def _labelled(title: str, field: QWidget, tip: str = "") -> QWidget:
    field.setAccessibleName(field.accessibleName() or title)
    hbox(*[plain_label(title, muted=True)] * bool(title), field, on=(pair := QWidget()), grow=field, spacing=6)
    pair.setToolTip(plain_tip(tip))
    return pair


class ImageEditor(Popover):
    def __init__(self, parent: QWidget, recipe: ImageRecipe) -> None:
        super().__init__(parent, "How images are prepared")
        self._rows = QFormLayout()
        self.mean = self._add("Mean", recipe.mean, _NUMBERS, "such as 0.485, 0.456, 0.406")
        self.deviation = self._add("Deviation", recipe.deviation, _NUMBERS, "such as 0.229, 0.224, 0.225")
        self.size_line = self._add("Resize to", recipe.resize, _SIDES, "the shorter side, or height, width")
        self.form.addLayout(self._rows)
        self.form.addWidget(plain_label(_ABOUT_IMAGES, muted=True, wrap=True))

    @property
    def recipe(self) -> ImageRecipe:
        mean, deviation, sides = (filter(None, each.text().split(",")) for each in self._lines)
        return ImageRecipe(tuple(map(float, mean)), tuple(map(float, deviation)), tuple(map(int, sides)))

    @property
    def _lines(self) -> tuple[QLineEdit, ...]:
        return self.mean, self.deviation, self.size_line

    def _add(self, title: str, values: tuple[float, ...], pattern: str, example: str) -> QLineEdit:
        line = QLineEdit(", ".join(f"{each:g}" for each in values), placeholderText=example)
        line.setValidator(QRegularExpressionValidator(pattern, line))
        line.textChanged.connect(self._check)
        self._rows.addRow(title, line)
        return line

    def _check(self) -> None:
        self.apply_button.setEnabled(all(line.hasAcceptableInput() for line in self._lines))
