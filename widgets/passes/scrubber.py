"""The strip above the graph: the track, and what the chosen step did."""

from collections.abc import Sequence

from PySide6.QtCore import QEvent, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QAbstractSlider, QMenu, QSizePolicy, QToolButton, QToolTip, QWidget

from ...compiler.passes.results import PassStep
from ...diagram.palette import mix
from ...model.units import counted, format_bytes
from ...report.sections.passes import bytes_effect, caveat, step_summary
from ..layouts import hbox, vbox
from ..parts import ElidedLabel, plain_label, plain_tip
from ..theme import theme

_AWARE = "It depends on which device each node is on."
_AGNOSTIC = "It runs before partitioning, and does the same for every provider."
_WIDEST_STEP = 150
_BAR_HEIGHT = 20
_NARROWEST_LABELLED = 30


class Scrubber(QWidget):
    stage_chosen = Signal(int)
    """By the user."""
    switch_off_requested = Signal(str)

    def __init__(self, what_if: QMenu) -> None:
        super().__init__()
        self.track = StepTrack()
        self._step: PassStep | None = None
        self.title, self.kind = plain_label(bold=True), ElidedLabel(muted=True)
        # These never wrap, because the graph below must not move from step to step.
        self.figures, self.sentence = ElidedLabel(), ElidedLabel(muted=True)
        self.before = _button("Before", "Show the graph before this step, with what it takes away marked")
        self.before.setCheckable(True)
        self._switch_off = _button("Switch off", "See what the session is like without this pass")
        self._what_if = _button("What if…", "Try other settings, and copy them as Python")
        self._what_if.clicked.connect(
            lambda: what_if.popup(self._what_if.mapToGlobal(self._what_if.rect().bottomLeft()))
        )
        earlier, later = _button("‹", "Previous step (,)"), _button("›", "Next step (.)")

        top = hbox(earlier, self.track, later)
        buttons = (self.before, self._switch_off, self._what_if)
        middle = hbox(self.title, self.kind, *buttons, grow=self.kind)
        middle.insertSpacing(1, 6)
        vbox(top, middle, self.figures, self.sentence, on=self, margins=(10, 5, 6, 7), spacing=1)

        self.track.actionTriggered.connect(lambda: self.stage_chosen.emit(self.track.sliderPosition()))
        earlier.clicked.connect(lambda: self.track.triggerAction(QAbstractSlider.SliderAction.SliderSingleStepSub))
        later.clicked.connect(lambda: self.track.triggerAction(QAbstractSlider.SliderAction.SliderSingleStepAdd))
        self._switch_off.clicked.connect(lambda: self._step and self.switch_off_requested.emit(self._step.name))
        theme().changed.connect(self.update)

    def show_stage(self, file_nodes: int, steps: Sequence[PassStep], stage: int, is_growing: bool) -> None:
        self.track.set_steps(file_nodes, steps, is_growing)
        self.track.setValue(stage)
        step = self._step = steps[stage - 1] if stage else None
        self.before.setEnabled(step is not None)
        if step is None:
            moved = f"  ·  {format_bytes(steps[0].bytes_before)} moved, from shapes" if steps else ""
            waiting = "Replaying ONNX Runtime's passes…" if is_growing else "No pass could be replayed."
            sentence = "Each bar is the graph after one of ONNX Runtime's steps." if steps else waiting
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


class StepTrack(QAbstractSlider):
    """Its value is the stage: 0 for the file, n for the graph after step n."""

    def __init__(self) -> None:
        super().__init__()
        self._steps: Sequence[PassStep] = ()
        self._file_nodes = 0
        self._is_growing = False
        self.setOrientation(Qt.Orientation.Horizontal)
        self.setRange(0, 0)
        self.setPageStep(1)
        self.setAccessibleName("Pass scrubber")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        theme().changed.connect(self.update)

    def set_steps(self, file_nodes: int, steps: Sequence[PassStep], is_growing: bool) -> None:
        self._file_nodes, self._steps, self._is_growing = file_nodes, steps, is_growing
        self.setMaximum(len(steps))
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(200, _BAR_HEIGHT + 2 * self.fontMetrics().height() + 2)

    def cell(self, stage: int) -> QRectF:
        width = min(_WIDEST_STEP, self.width() / (len(self._steps) + 1 + self._is_growing))
        return QRectF(stage * width, 0, width, self.height())

    def _stage_at(self, x: float) -> int:
        return max(0, min(int(x / max(self.cell(0).width(), 1)), len(self._steps)))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.setSliderPosition(self._stage_at(event.position().x()))
        self.triggerAction(QAbstractSlider.SliderAction.SliderMove)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            stage = self._stage_at(event.pos().x())
            step = self._steps[stage - 1] if stage else None
            text = f"{step.name}: {step_summary(step)}\n{step.description}" if step else "The file as it was saved"
            QToolTip.showText(event.globalPos(), plain_tip(text), self)
            return True
        return super().event(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        stages = [("File", self._file_nodes, False), *((s.name, s.nodes_after, s.device_aware) for s in self._steps)]
        most = max(1, *(nodes for _, nodes, _ in stages))
        font = self.font()
        font.setPointSizeF(font.pointSizeF() * 0.85)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setFont(font)
            for stage, (name, nodes, is_aware) in enumerate(stages):
                self._paint_stage(painter, stage, name, f"{nodes:,}", nodes / most, is_aware)
            if self._is_growing:
                painter.setPen(QColor(theme().palette.muted))
                painter.drawText(self.cell(len(stages)), Qt.AlignmentFlag.AlignCenter, "…")

    def _paint_stage(self, painter: QPainter, stage: int, name: str, count: str, share: float, is_aware: bool) -> None:
        palette, cell, metrics = theme().palette, self.cell(stage), painter.fontMetrics()
        is_current = stage == self.value()
        if is_current:
            painter.setPen(QPen(QColor(palette.accent), 1) if self.hasFocus() else Qt.PenStyle.NoPen)
            painter.setBrush(QColor(mix(palette.panel, palette.accent, 0.16)))
            painter.drawRoundedRect(cell.adjusted(0.5, 0.5, -0.5, -0.5), 4, 4)
        height, floor = max(2.0, _BAR_HEIGHT * share), cell.bottom() - metrics.height() - 3
        bar = QRectF(cell.left() + 3, floor - height, max(1.0, cell.width() - 6), height)
        hue = palette.accent if is_aware else palette.muted
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(mix(palette.panel, hue, 0.95 if is_current else 0.45)))
        painter.drawRoundedRect(bar, 2, 2)
        if cell.width() >= _NARROWEST_LABELLED:
            painter.setPen(QColor(palette.text if is_current else palette.muted))
            above = QRectF(cell.left(), bar.top() - metrics.height(), cell.width(), metrics.height())
            painter.drawText(above, Qt.AlignmentFlag.AlignCenter, count)
            label = metrics.elidedText(name, Qt.TextElideMode.ElideRight, int(cell.width()) - 4)
            painter.drawText(
                QRectF(cell.left(), floor, cell.width(), cell.bottom() - floor), Qt.AlignmentFlag.AlignCenter, label
            )
