"""The heading above a step's graph: what the step did, and what can be done about it."""

from collections.abc import Mapping, Sequence

from PySide6.QtCore import Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QToolButton, QWidget

from ...compiler.passes.results import PassStep
from ...model.units import counted, format_bytes
from ...report.sections.passes import bytes_effect, caveat, step_summary
from ..layouts import hbox, vbox
from ..parts import ElidedLabel, plain_label, plain_tip
from ..theme import theme
from .track import StepTrack

_AWARE = "It depends on which device each node is on."
_AGNOSTIC = "It runs before partitioning, and does the same for every provider."


class Scrubber(QWidget):
    stage_chosen = Signal(int)
    """By the user."""
    switch_requested = Signal(str)
    """Carries a pass to switch off, or on again."""

    def __init__(self) -> None:
        super().__init__()
        self.track = StepTrack()
        """The page places it."""
        self._step: PassStep | None = None
        self.title, self.kind = plain_label(bold=True), ElidedLabel(muted=True)
        # These never wrap, because the graph below must not move from step to step.
        self.figures, self.sentence = ElidedLabel(), ElidedLabel(muted=True)
        self.before = _button("Before", "Show the graph before this step, with what it takes away marked")
        self.before.setCheckable(True)
        self._switch_off = _button("Switch off", "See what the session is like without this pass")

        top = hbox(self.title, self.kind, self.before, self._switch_off, grow=self.kind, spacing=4)
        top.insertSpacing(1, 6)
        vbox(top, self.figures, self.sentence, on=self, margins=(10, 4, 6, 7), spacing=1)

        self.track.switch_on_requested.connect(self.switch_requested)
        self.track.actionTriggered.connect(lambda: self.stage_chosen.emit(self.track.sliderPosition()))
        self._switch_off.clicked.connect(lambda: self._step and self.switch_requested.emit(self._step.name))
        theme().changed.connect(self.update)

    def show_stage(
        self, file_nodes: int, steps: Sequence[PassStep], off: Mapping[str, str], stage: int, is_growing: bool
    ) -> None:
        self.track.set_steps(file_nodes, steps, off, is_growing)
        self.track.setValue(stage)
        step = self._step = steps[stage - 1] if stage else None
        self.before.setEnabled(step is not None)
        if step is None:
            moved = f"  ·  {format_bytes(steps[0].bytes_before)} moved, from shapes" if steps else ""
            waiting = "Replaying ONNX Runtime's passes…" if is_growing else "No pass could be replayed."
            sentence = "Choose a step to see the graph after it." if steps else waiting
            self._say("The file as saved", "", counted(file_nodes, "node") + moved, sentence)
            return
        figures = (
            f"{step.nodes_before:,} → {counted(step.nodes_after, 'node')}: {step_summary(step)}  ·  "
            f"{bytes_effect(step)} moved, from shapes"
        )
        kind = "device-aware" if step.device_aware else "device-agnostic"
        said = (step.description, caveat(step))
        self._say(step.name, kind, figures, " ".join(reversed(said) if step.merged_with else said))
        self.kind.setToolTip(_AWARE if step.device_aware else _AGNOSTIC)

    def set_abilities(self, can_change: bool) -> None:
        self.track.can_switch = can_change
        self._switch_off.setEnabled(can_change and self._step is not None and self._step.can_disable)

    def _say(self, *texts: str) -> None:
        for label, text in zip((self.title, self.kind, self.figures, self.sentence), texts, strict=True):
            label.setText(text)
            label.setToolTip(plain_tip(text))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme().palette.panel))
            painter.fillRect(0, self.height() - 1, self.width(), 1, QColor(theme().palette.border))


def _button(text: str, tip: str) -> QToolButton:
    button = QToolButton()
    button.setToolTip(tip)
    button.setAccessibleDescription(tip)
    button.setText(text)
    return button
