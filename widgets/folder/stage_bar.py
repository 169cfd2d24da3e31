"""The bar above a folder's views: its parts, the phase, and the numbers of tokens."""

from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QIcon, QResizeEvent
from PySide6.QtWidgets import QToolButton, QWidget

from ...model.folders.results import Folder, Phase, StageName
from ..icons import icon
from ..layouts import hbox
from ..parts import plain_tip, tool_button
from ..theme import theme
from .lengths import LengthsButton
from .part_map import PartMap
from .standing import Standing

PHASE_TIPS: dict[Phase, str] = {
    "prefill": "The whole prompt in one run, which gives the first token",
    "decode": "One more token, with the cache of all before it",
}
_LEVELS = ("bad", "warning", "good")
_WIDE = 900


class StageBar(QWidget):
    phase_chosen = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self.setProperty("bar", True)
        self.map, self.lengths = PartMap(is_large=False), LengthsButton()
        self.phases: dict[Phase, QToolButton] = {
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
