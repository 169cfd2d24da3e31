"""The list of steps, each with a bar for the nodes that are left after it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from PySide6.QtCore import QEvent, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QHelpEvent, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QWheelEvent
from PySide6.QtWidgets import QAbstractSlider, QToolTip

from ...compiler.passes.results import PassStep
from ...diagram.palette import mix
from ...report.sections.passes import step_summary
from ..parts import plain_tip
from ..theme import theme

_MARGIN = 4
_BAR_WIDTH = 40
_KEYS: dict[int, int] = {Qt.Key.Key_Up: -1, Qt.Key.Key_Left: -1, Qt.Key.Key_Down: 1, Qt.Key.Key_Right: 1}


class TrackRow(NamedTuple):
    name: str
    tip: str
    stage: int | None = None
    """None for a pass that is switched off."""
    nodes: int = 0
    is_aware: bool = False


class StepTrack(QAbstractSlider):
    """Its value is the stage: 0 for the file, n for the graph after step n."""

    switch_on_requested = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[TrackRow] = []
        self.can_switch = False
        self._is_growing = False
        self.setRange(0, 0)
        self.setPageStep(1)
        self.setInvertedControls(True)
        self.setAccessibleName("Steps")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        theme().changed.connect(self.update)

    def set_steps(self, file_nodes: int, steps: Sequence[PassStep], off: Mapping[str, str], is_growing: bool) -> None:
        """`off` has the passes that are switched off, each with the row that it follows, or else it goes last."""
        self.rows = [TrackRow("The file", "The file as it was saved", 0, file_nodes)]
        for stage, step in enumerate(steps, 1):
            tip = f"{step.name}: {step_summary(step)}\n{step.description}"
            self.rows.append(TrackRow(step.name, tip, stage, step.nodes_after, step.device_aware))
        for name, after in off.items():
            place = next((index + 1 for index, row in enumerate(self.rows) if row.name == after), len(self.rows))
            self.rows.insert(place, TrackRow(name, f"{name} is switched off."))
        self._is_growing = is_growing
        self.setMaximum(len(steps))
        self.setMinimumHeight(round(self.cell(len(self.rows) + is_growing).top()) + _MARGIN)
        self.update()

    @property
    def current_row(self) -> int:
        return next((index for index, row in enumerate(self.rows) if row.stage == self.value()), 0)

    def cell(self, row: int) -> QRectF:
        height = self.fontMetrics().height() + 8
        return QRectF(_MARGIN, _MARGIN + row * height, self.width() - 2 * _MARGIN, height)

    def _row_at(self, y: float) -> TrackRow | None:
        index = int((y - _MARGIN) // self.cell(0).height())
        return self.rows[index] if 0 <= index < len(self.rows) else None

    def _move_to(self, stage: int) -> None:
        self.setSliderPosition(stage)
        self.triggerAction(QAbstractSlider.SliderAction.SliderMove)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        row = self._row_at(event.position().y())
        if row and row.stage is None and self.can_switch and event.button() == Qt.MouseButton.LeftButton:
            self.switch_on_requested.emit(row.name)
        else:
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if (row := self._row_at(event.position().y())) and row.stage is not None:
            self._move_to(row.stage)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in _KEYS:
            self._move_to(self.value() + _KEYS[event.key()])
        else:
            super().keyPressEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        """The wheel scrolls the list."""
        event.ignore()

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            row = self._row_at(event.pos().y())
            QToolTip.showText(event.globalPos(), plain_tip(row.tip if row else ""), self)
            return True
        return super().event(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        palette = theme().palette
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(palette.panel))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for index, row in enumerate(self.rows):
                self._paint_row(painter, row, self.cell(index))
            if self._is_growing:
                painter.setPen(QColor(palette.muted))
                painter.drawText(self.cell(len(self.rows)).adjusted(6, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, "…")

    def _paint_row(self, painter: QPainter, row: TrackRow, cell: QRectF) -> None:
        palette, metrics, font = theme().palette, self.fontMetrics(), self.font()
        inside, is_off, is_current = cell.adjusted(6, 0, -6, 0), row.stage is None, row.stage == self.value()
        right = Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight
        painter.setFont(font)
        if is_current:
            painter.setPen(QPen(QColor(palette.accent), 1) if self.hasFocus() else Qt.PenStyle.NoPen)
            painter.setBrush(QColor(mix(palette.panel, palette.accent, 0.16)))
            painter.drawRoundedRect(cell.adjusted(0.5, 0.5, -0.5, -0.5), 4, 4)
        if is_off:
            note = "Switch on" if self.can_switch else "off"
            painter.setPen(QColor(palette.accent if self.can_switch else palette.muted))
            painter.drawText(inside, right, note)
            taken = metrics.horizontalAdvance(note)
        else:
            most = max(1, *(each.nodes for each in self.rows))
            width = max(2.0, _BAR_WIDTH * row.nodes / most)
            painter.setPen(Qt.PenStyle.NoPen)
            hue = palette.accent if row.is_aware else palette.muted
            painter.setBrush(QColor(mix(palette.panel, hue, 0.95 if is_current else 0.5)))
            painter.drawRoundedRect(QRectF(inside.right() - _BAR_WIDTH, cell.center().y() - 4, width, 8), 2, 2)
            painter.setPen(QColor(palette.muted))
            painter.drawText(inside.adjusted(0, 0, -_BAR_WIDTH - 6, 0), right, f"{row.nodes:,}")
            taken = _BAR_WIDTH + 6 + metrics.horizontalAdvance(f"{most:,}")
        font.setStrikeOut(is_off)
        painter.setFont(font)
        painter.setPen(QColor(palette.muted if is_off else palette.text))
        name = metrics.elidedText(row.name, Qt.TextElideMode.ElideMiddle, int(inside.width()) - taken - 6)
        painter.drawText(inside, Qt.AlignmentFlag.AlignVCenter, name)
