"""The bar above a folder's views: its parts, the phase, and the numbers of tokens."""

from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QIcon, QResizeEvent
from PySide6.QtWidgets import QFormLayout, QSpinBox, QToolButton, QWidget

from ...model.folders.results import Folder, Phase, StageName
from ..icons import icon, set_icon
from ..layouts import hbox
from ..parts import Command, command_button, plain_label, plain_tip, tool_button
from ..popovers import Popover
from ..theme import theme
from .part_map import PartMap
from .standing import Standing

PHASE_TIPS: dict[Phase, str] = {
    "prefill": "The whole prompt in one run, which gives the first token",
    "decode": "One more token, with the cache of all before it",
}
_LEVELS = ("bad", "warning", "good")
_MOST_TOKENS = 10_000_000
_WIDE = 900


def lengths_text(folder: Folder) -> str:
    if folder.prompt_tokens and folder.new_tokens:
        return f"{folder.prompt_tokens:,} + {folder.new_tokens:,} tokens"
    return "Tokens"


def lengths_button() -> QToolButton:
    button = QToolButton()
    button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    button.setToolTip("Set the length of the prompt, the new tokens and the max length")
    set_icon(button, "tokens")
    return button


class StageBar(QWidget):
    phase_chosen = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self.setProperty("bar", True)
        self.map, self.lengths = PartMap(is_large=False), lengths_button()
        self.phases = {
            each: tool_button(each.capitalize(), partial(self.phase_chosen.emit, each)) for each in PHASE_TIPS
        }
        self._levels: dict[Phase, str] = {}
        for side, (phase, button) in zip(("left", "right"), self.phases.items(), strict=True):
            button.setCheckable(True)
            button.setAutoExclusive(False)
            button.setProperty("segment", side)
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
            button.setToolTip(plain_tip(PHASE_TIPS[phase]))
        switch = hbox(*self.phases.values(), spacing=0)
        hbox(self.map, switch, None, self.lengths, on=self, grow=self.map, margins=(0, 0, 8, 1), spacing=10)
        theme().changed.connect(self._recolour)

    def show_folder(self, folder: Folder, standings: Mapping[StageName, Standing], current: StageName) -> None:
        self.map.show_folder(folder, standings, current)
        self.lengths.setText(lengths_text(folder))
        self.lengths.setVisible(folder.generates_text)
        has_both = {phase for _, phase in standings} >= set(self.phases)
        for phase, button in self.phases.items():
            levels = {each.level for stage, each in standings.items() if stage[1] == phase}
            self._levels[phase] = "" if levels == {"good", ""} else next((x for x in _LEVELS if x in levels), "")
            button.setVisible(has_both)
            button.setChecked(phase == current[1])
        self._recolour()

    def resizeEvent(self, event: QResizeEvent) -> None:
        styles = Qt.ToolButtonStyle
        is_wide = self.width() >= _WIDE or len(self.map.cards) < 3
        self.lengths.setToolButtonStyle(styles.ToolButtonTextBesideIcon if is_wide else styles.ToolButtonIconOnly)

    def _recolour(self) -> None:
        for phase, level in self._levels.items():
            self.phases[phase].setIcon(icon(level, theme().palette.level(level)) if level else QIcon())


class LengthsEditor(Popover):
    def __init__(self, parent: QWidget, folder: Folder, chosen: Mapping[str, int | None]) -> None:
        """`chosen` has the request's `prompt_tokens`, `new_tokens` and `max_length`."""
        super().__init__(parent, "Tokens")
        self.fields: dict[str, QSpinBox] = {}
        self._chosen = chosen
        rows = {
            "prompt_tokens": ("Prompt tokens", folder.prompt_tokens),
            "new_tokens": ("New tokens", folder.new_tokens),
            "max_length": ("Max length", folder.max_length or folder.context_length),
        }
        form = QFormLayout()
        for name, (label, usual) in rows.items():
            field = self.fields[name] = QSpinBox(minimum=0, maximum=_MOST_TOKENS)
            field.setSpecialValueText("usual")
            field.setValue(min(chosen[name] or usual or 0, _MOST_TOKENS))
            field.setAccessibleName(label)
            form.addRow(label, field)
        self._before = {name: field.value() for name, field in self.fields.items()}
        limit = f" This model takes {folder.context_length:,} at most." if folder.context_length else ""
        about = f"Prefill runs the prompt, and decode makes the new tokens. A cache is made for the max length.{limit}"
        self.form.addWidget(plain_label(about, muted=True, wrap=True))
        self.form.addLayout(form)
        self.buttons.insertWidget(0, command_button(Command("Use the usual", self._reset)))
        self.fields["prompt_tokens"].setFocus()
        self.fields["prompt_tokens"].selectAll()

    def chosen(self) -> dict[str, int | None]:
        """One that the user left alone goes on following the others."""
        values = {name: field.value() for name, field in self.fields.items()}
        return {name: self._chosen[name] if x and x == self._before[name] else x or None for name, x in values.items()}

    def _reset(self) -> None:
        for field in self.fields.values():
            field.setValue(0)
        self.accept()
