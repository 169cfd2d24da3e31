"""Sizes for a model's free dimensions, and whether the provider is told them."""

from collections.abc import Sequence

from PySide6.QtWidgets import QCheckBox, QGridLayout, QPushButton, QSpinBox, QWidget

from ..model.graph import FreeDimension
from .parts import plain_label, plain_tip, shortened
from .popover import Popover

_LARGEST = 2**31 - 1
_EXPLANATION = (
    "Each size is used for the run. A pinned one is also given to the provider when it compiles the model, "
    "which NPUs and DirectML's graph fusion need."
)


class DimensionEditor(Popover):
    def __init__(self, parent: QWidget, dimensions: Sequence[FreeDimension]) -> None:
        super().__init__(parent, "Dimensions")
        self.sizes: dict[str, QSpinBox] = {}
        self.pins: dict[str, QCheckBox] = {}
        self.form.addWidget(plain_label(_EXPLANATION, muted=True, wrap=True))
        grid = QGridLayout()
        grid.setColumnStretch(0, 1)
        grid.setHorizontalSpacing(12)
        for row, dimension in enumerate(dimensions):
            name = plain_label(" ".join(shortened(dimension.name, 32).split()))
            name.setToolTip(plain_tip("\n".join([dimension.name, *dimension.uses])))
            size = self.sizes[dimension.name] = QSpinBox(minimum=min(1, dimension.value), maximum=_LARGEST)
            size.setValue(min(dimension.value, _LARGEST))
            size.setAccessibleName(dimension.name)
            pin = self.pins[dimension.name] = QCheckBox("Pinned")
            pin.setChecked(dimension.pinned)
            for column, widget in enumerate((name, size, pin)):
                grid.addWidget(widget, row, column)
        self.form.addLayout(grid)
        for position, (text, is_pinned) in enumerate((("Pin all", True), ("Free all", False))):
            button = QPushButton(text, autoDefault=False)
            button.clicked.connect(lambda _checked=False, is_pinned=is_pinned: self._pin_all(is_pinned))
            self.buttons.insertWidget(position, button)
        if self.sizes:
            first = next(iter(self.sizes.values()))
            first.setFocus()
            first.selectAll()

    def chosen(self, pinned: bool) -> dict[str, int]:
        return {name: size.value() for name, size in self.sizes.items() if self.pins[name].isChecked() == pinned}

    def _pin_all(self, is_pinned: bool) -> None:
        for pin in self.pins.values():
            pin.setChecked(is_pinned)
        self.accept()
