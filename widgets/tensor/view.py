"""The tensor viewer: a tensor's arrays side by side, as tables, heat maps or images that move together."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QMenu, QSizePolicy, QStackedWidget, QTabBar, QWidget

from ...model.units import counted, format_shape
from ...profiler.tensors.files import mapped
from ...profiler.tensors.planes import flat_layouts, image_layouts
from ...profiler.tensors.results import Layer, Part, Statistics, TensorValues
from ...profiler.tensors.statistics import CHUNK, as_real, statistics_of
from ..layouts import hbox, vbox
from ..parts import (
    Command,
    ElidedLabel,
    add_to_menu,
    clear_layout,
    command_button,
    plain_tip,
    sentence_html,
    sentence_label,
)
from ..theme import theme
from .colours import Scale
from .figures import Histogram, StatisticsTable, figure
from .picture import Picture
from .slicing import Slicer
from .table import ValueTable, value_text

VALUES, HEAT_MAP, IMAGE = range(3)
_MOST_PANES = 3
_FEW_VALUES = 64
_SAMPLES = {"f": "-0.00012345678", "c": "(-0.12345678-0.12345678j)", "b": "False", "U": "n" * 30}


class Pane(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.title, self.table, self.picture, self.histogram = ElidedLabel(), ValueTable(), Picture(), Histogram()
        self.title.setContentsMargins(4, 4, 4, 4)
        self.stack = QStackedWidget()
        self.stack.addWidget(self.table)
        self.stack.addWidget(self.picture)
        vbox(self.title, self.stack, self.histogram, on=self, grow=self.stack, spacing=0)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)


class TensorView(QWidget):
    save_requested = Signal(Layer)

    def __init__(self) -> None:
        super().__init__()
        self.values: TensorValues | None = None
        self.part: Part | None = None
        self.index: tuple[int, ...] | None = None
        """The chosen element."""
        self._name, self._about, self.readout = ElidedLabel(), ElidedLabel(muted=True), ElidedLabel()
        self._name.setStyleSheet("font-weight: 600")
        self.sentence = sentence_label(muted=True)
        self.sentence.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.modes, self.part_box, self.slicer = (
            QTabBar(expanding=False, usesScrollButtons=False),
            QComboBox(),
            Slicer(),
        )
        for title in ("Values", "Heat map", "Image"):
            self.modes.addTab(title)
        self.part_box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.contrast = QCheckBox("More contrast")
        self.contrast.setToolTip("Fit the colours to this slice, and end them at three deviations from its mean")
        self._fit = command_button(
            Command("Fit", self._fit_pictures, "Scroll over the picture to zoom, and drag to pan")
        )
        self._worst = command_button(Command("", self.go_to_worst))
        self._save = command_button(Command("Save as .npy…", self._choose_array))
        self._commands = hbox()
        self.panes = [Pane() for _ in range(_MOST_PANES)]
        self.statistics = StatisticsTable()
        self._lay_out()
        self._connect()

    def _lay_out(self) -> None:
        names = vbox(self._name, self._about, spacing=0)
        heading = hbox(names, self._commands, self._save, grow=names, spacing=6)
        bar = hbox(
            self.modes, self.part_box, self.slicer, None, self.contrast, self._fit, margins=(0, 0, 0, 2), spacing=8
        )
        panes = hbox(spacing=6)
        for pane in self.panes:
            panes.addWidget(pane, 1)
        foot = hbox(self.readout, self._worst, grow=self.readout, margins=(4, 4, 0, 4))
        self._body = QWidget()
        self._body.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        vbox(bar, panes, foot, self.statistics, on=self._body, grow=panes, margins=(6, 0, 6, 6), spacing=0)
        top = vbox(heading, self.sentence, margins=(10, 8, 6, 4), spacing=4)
        vbox(top, self._body, None, on=self, grow=self._body, spacing=0)

    def _connect(self) -> None:
        self.modes.currentChanged.connect(self._change_mode)
        self.part_box.activated.connect(self._show_part)
        self.slicer.changed.connect(self._change_slice)
        self.contrast.toggled.connect(self._show_plane)
        self.statistics.place_chosen.connect(self._go_to_place)
        theme().changed.connect(self._show_plane)
        for pane in self.panes:
            pane.table.chosen.connect(self._choose)
            pane.picture.chosen.connect(self._choose)
            pane.picture.hovered.connect(self._read_out)
            pane.picture.opened.connect(lambda: self.modes.setCurrentIndex(VALUES))
            for other in (each for each in self.panes if each is not pane):
                pane.picture.steered.connect(other.picture.look_at)
                pane.table.verticalScrollBar().valueChanged.connect(other.table.verticalScrollBar().setValue)
                pane.table.horizontalScrollBar().valueChanged.connect(other.table.horizontalScrollBar().setValue)

    @property
    def is_busy(self) -> bool:
        return any(pane.picture.is_busy for pane in self.panes)

    def show_sentence(self, name: str, text: str) -> None:
        """In place of any values, whose files are not touched again."""
        self.values = self.part = self.index = None
        self._set_name(name, "")
        self.sentence.setText(sentence_html(text))
        self._body.hide()
        self._save.hide()
        self._clear_panes()

    def show_values(self, values: TensorValues) -> None:
        self.values = values
        self._set_name(values.name, values.kind)
        self.sentence.setText(sentence_html(" ".join(values.notes)))
        self.part_box.clear()
        self.part_box.addItems([f"{part.title} ({format_shape(part.shape)})" for part in values.parts])
        self.part_box.setVisible(any(part.title for part in values.parts))
        if values.parts:
            self._show_part(0)

    def set_commands(self, commands: Sequence[Command]) -> None:
        clear_layout(self._commands)
        for command in commands:
            self._commands.addWidget(command_button(command))

    def go_to_worst(self) -> None:
        if self.part and (place := self.part.layers[-1].statistics.worst_at) is not None:
            self._go_to_place(place)

    def _set_name(self, name: str, about: str) -> None:
        self._name.setText(" ".join(name.split()))
        self._name.setToolTip(plain_tip(name))
        self._about.setText(about)

    def _clear_panes(self) -> None:
        for pane in self.panes:
            pane.table.clear()
            pane.picture.clear()

    def _show_part(self, place: int) -> None:
        assert self.values
        self.part, self.index = None, None
        self._clear_panes()
        part = self.values.parts[place]
        count, kind = math.prod(part.shape), mapped(part.layers[0].file).dtype.kind
        is_drawable, is_image = count > 0 and kind != "U", bool(image_layouts(part.shape))
        self.modes.setTabVisible(HEAT_MAP, is_drawable)
        self.modes.setTabVisible(IMAGE, is_drawable and is_image)
        self.modes.setCurrentIndex(VALUES if count <= _FEW_VALUES or not is_drawable else HEAT_MAP)
        self.part = part
        self._set_name(self.values.name, f"{self.values.kind} · {format_shape(part.shape)}")
        size = "" if count else "It is empty, since one of its sizes is 0."
        self.sentence.setText(sentence_html(" ".join(filter(None, (size, part.summary, *self.values.notes)))))
        for place, pane in enumerate(self.panes):
            pane.setVisible(place < len(part.layers) and count > 0)
            pane.histogram.setVisible(is_drawable and count > 1)
        self.statistics.show_layers(part.layers)
        self.statistics.setVisible(is_drawable and count > 1)
        self._worst.setText("Go to the worst" if part.is_comparison else "Go to the largest")
        self._worst.setToolTip("The first NaN or infinity, or else the one furthest from 0")
        self._worst.setVisible(count > 1 and part.layers[-1].statistics.worst_at is not None)
        self._body.setVisible(count > 0 or len(self.values.parts) > 1)
        self._save.show()
        self._offer_layouts(keep=False)

    def _change_mode(self) -> None:
        if self.part:
            self._offer_layouts(keep=True)

    def _offer_layouts(self, keep: bool) -> None:
        assert self.part
        mode = self.modes.currentIndex()
        self.slicer.offer((image_layouts if mode == IMAGE else flat_layouts)(self.part.shape), mode == VALUES, keep)
        self.contrast.setVisible(mode != VALUES)
        self._fit.setVisible(mode != VALUES)
        if self.index is not None:
            self.slicer.go_to(self.index)
        self._show_plane()
        self._mark(close_up=mode == VALUES)

    def _change_slice(self) -> None:
        if self.index is not None:
            plane = self.slicer.plane
            self.index = plane.index_of(*plane.cell_of(self.index))
        self._show_plane()

    def _shown(self) -> list[tuple[Pane, Layer]]:
        return list(zip(self.panes, self.part.layers, strict=False)) if self.part and all(self.part.shape) else []

    def _show_plane(self) -> None:
        shown, is_table = self._shown(), self.modes.currentIndex() == VALUES
        ranges = [self._range_of(layer) for _, layer in shown]
        # Columns are equally wide in all tables, so that they scroll as one.
        sample = max((_widest_text(layer) for _, layer in shown), key=len, default="")
        for (pane, layer), own in zip(shown, ranges, strict=True):
            is_paired = layer.role in ("expected", "actual")
            scale = Scale.over(ranges[:2] if is_paired else [own], self.contrast.isChecked())
            pane.title.setText(layer.title)
            pane.title.setToolTip(plain_tip(layer.title))
            pane.histogram.show_statistics(layer.statistics, scale if self._is_heat(layer) else None)
            pane.stack.setCurrentWidget(pane.table if is_table else pane.picture)
            if is_table:
                pane.table.show_plane(layer, self.slicer.plane, self.slicer.origin, sample)
            else:
                pane.picture.show_plane(layer, self.slicer.plane, scale)
        self._mark()

    def _is_heat(self, layer: Layer) -> bool:
        mode = self.modes.currentIndex()
        return mode == HEAT_MAP or (mode == IMAGE and layer.role == "difference")

    def _range_of(self, layer: Layer) -> Statistics:
        """For more contrast it is that of the slice on screen, if that is quick to work out."""
        plane = self.slicer.plane
        if self.contrast.isChecked() and self.modes.currentIndex() == HEAT_MAP and plane.rows * plane.columns <= CHUNK:
            return statistics_of(plane.of(mapped(layer.file)))
        return layer.statistics

    def _go_to_place(self, place: int) -> None:
        assert self.part
        self.index = tuple(map(int, np.unravel_index(place, self.part.shape)))
        self.slicer.go_to(self.index)
        self._show_plane()
        self._mark(close_up=True)

    def _choose(self, index: tuple[int, ...]) -> None:
        self.index = tuple(index)
        self._mark()

    def _mark(self, close_up: bool = False) -> None:
        for pane, _ in self._shown():
            (pane.table if self.modes.currentIndex() == VALUES else pane.picture).show_index(self.index, close_up)
        self._read_out(None)

    def _read_out(self, hovered: tuple[int, ...] | None) -> None:
        index = self.index if hovered is None else tuple(hovered)
        if index is None or not self._shown():
            self.readout.setText(counted(math.prod(self.part.shape), "value") if self.part else "")
            return
        colour = self.slicer.plane.colour
        chosen = tuple(slice(None) if axis == colour else at for axis, at in enumerate(index))
        texts = [f"[{', '.join(':' if axis == colour else str(at) for axis, at in enumerate(index))}]"]
        for _, layer in self._shown():
            name = layer.title.partition(",")[0] if layer.role == "values" else layer.role.capitalize()
            value = mapped(layer.file)[chosen]
            text = value_text(value) if colour is None else ", ".join(figure(float(each)) for each in as_real(value))
            texts.append(f"{name} {text}")
        self.readout.setText("    ".join(texts))

    def _fit_pictures(self) -> None:
        for pane in self.panes:
            pane.picture.fit()

    def _choose_array(self) -> None:
        layers = self.part.layers if self.part else []
        if len(layers) == 1:
            self.save_requested.emit(layers[0])
            return
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for layer in layers:
            add_to_menu(menu, Command(layer.title, partial(self.save_requested.emit, layer)))
        menu.popup(self._save.mapToGlobal(self._save.rect().bottomLeft()))


def _widest_text(layer: Layer) -> str:
    ends = (layer.statistics.minimum or 0, layer.statistics.maximum or 0)
    return _SAMPLES.get(mapped(layer.file).dtype.kind) or max((f"{end:.0f}" for end in ends), key=len)
