"""The controls that say which part of a tensor is on screen."""

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QComboBox, QSpinBox, QWidget

from ...profiler.tensors.planes import Plane
from ..layouts import hbox
from ..parts import clear_layout, plain_label
from .table import PAGE

_LARGEST = 2**31 - 1


class Slicer(QWidget):
    """It reads like NumPy's indexing, as in [0, 5, :, :]."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.layout_box = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.layout_box.setAccessibleName("Layout")
        self.axes: dict[int, QSpinBox] = {}
        self._pages: dict[int, QSpinBox] = {}
        self._layouts: dict[str, Plane] = {}
        self._is_paged = False
        self._row = hbox(spacing=3)
        hbox(self.layout_box, self._row, on=self, spacing=8)
        self.layout_box.activated.connect(self._choose_layout)

    @property
    def plane(self) -> Plane:
        plane = self._layouts[self.layout_box.currentText()]
        return plane.through([self.axes[axis].value() if axis in self.axes else 0 for axis in range(len(plane.shape))])

    @property
    def origin(self) -> tuple[int, int]:
        """The first row and column of a table."""
        top, left = (self._pages[side].value() if side in self._pages else 0 for side in range(2))
        return top, left

    def offer(self, layouts: dict[str, Plane], is_paged: bool, keep: bool) -> None:
        """With `keep` it is the same tensor as before, so the layout and the slice stay where they can."""
        title, at = (self.layout_box.currentText(), self.plane.at) if keep else ("", None)
        self._layouts, self._is_paged = layouts, is_paged
        self.layout_box.clear()
        self.layout_box.addItems(list(layouts))
        self.layout_box.setCurrentText(title)
        self.layout_box.setVisible(len(layouts) > 1)
        self._rebuild(at)

    def go_to(self, index: tuple[int, ...]) -> None:
        """Without announcing it."""
        cell = self.plane.cell_of(index)
        wanted = [(box, index[axis]) for axis, box in self.axes.items()]
        wanted += [(box, cell[side] // PAGE[side] * PAGE[side]) for side, box in self._pages.items()]
        for box, value in wanted:
            with QSignalBlocker(box):
                box.setValue(value)

    def _choose_layout(self) -> None:
        self._rebuild(self.plane.at)
        self.changed.emit()

    def _rebuild(self, at: tuple[int, ...] | None) -> None:
        clear_layout(self._row)
        plane = self._layouts[self.layout_box.currentText()]
        sliced = [axis for axis in plane.held_axes if plane.shape[axis] > 1]
        self.axes, self._pages, text = {}, {}, "["
        for axis, size in enumerate(plane.shape if sliced else ()):
            text += ", " * bool(axis)
            if axis in sliced:
                self.axes[axis] = self._add_box(text, f"Axis {axis}", size, 1, at[axis] if at else 0)
                text = ""
            else:
                text += "0" if axis in plane.held_axes else ":"
        if sliced:
            self._row.addWidget(plain_label(f"{text}]"))
        for side, (name, size) in enumerate((("Rows from", plane.rows), ("Columns from", plane.columns))):
            if self._is_paged and size > PAGE[side]:
                self._pages[side] = self._add_box(f" {name}", name, size, PAGE[side], 0)

    def _add_box(self, before: str, name: str, size: int, step: int, value: int) -> QSpinBox:
        box = QSpinBox(maximum=min(size - 1, _LARGEST), singleStep=step)
        box.setKeyboardTracking(False)
        box.setValue(value)
        box.setAccessibleName(name)
        box.setToolTip(f"{name}: 0 to {size - 1:,}")
        box.valueChanged.connect(lambda _: self.changed.emit())
        self._row.addWidget(plain_label(before))
        self._row.addWidget(box)
        return box
