"""The empty window: a drop target, samples, recent files and this machine's chips."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen, QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QLabel, QScrollArea, QSizePolicy, QWidget

from ..diagram.palette import mix
from .icons import icon
from .layouts import hbox, vbox
from .parts import (
    Command,
    PaintedButton,
    clear_layout,
    command_button,
    plain_label,
    plain_tip,
    sentence_label,
    tool_button,
)
from .theme import theme

_WIDTH = 1080
_SAMPLE_COLUMNS = 4
_TALL = 700
"""In less height than this, the drop target makes room for the chips."""


@dataclass(frozen=True)
class Entry:
    command: Command
    note: str
    device: str = ""
    """Gives it a dot in this device's colour; `none` is an empty dot."""
    problem: str = ""
    """A sentence to stand below it."""
    remedy: Command | None = None


class _EntryButton(PaintedButton):
    def __init__(self, entry: Entry, tip: str) -> None:
        super().__init__()
        self.entry = entry
        self.setText(entry.command.text)
        self.setToolTip(plain_tip(tip))
        self.clicked.connect(lambda: entry.command.run())


class _SampleTile(_EntryButton):
    def __init__(self, entry: Entry) -> None:
        super().__init__(entry, entry.command.tip)
        title, note = plain_label(entry.command.text, bold=True), plain_label(entry.note, muted=True, wrap=True)
        title.setWordWrap(True)
        vbox(title, note, None, on=self, margins=(14, 11, 14, 12), spacing=3)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def paintEvent(self, e: QPaintEvent) -> None:
        palette, is_lit = theme().palette, self.underMouse() or self.hasFocus()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QColor(palette.accent if is_lit else palette.border))
            painter.setBrush(QColor(palette.panel))
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 7, 7)


class _Line(_EntryButton):
    """A name and a muted note on one line, both cut to fit."""

    def __init__(self, entry: Entry) -> None:
        super().__init__(entry, entry.command.tip or entry.note)
        self.setFixedHeight(self.fontMetrics().height() + 11)

    def paintEvent(self, e: QPaintEvent) -> None:
        palette, entry, metrics = theme().palette, self.entry, self.fontMetrics()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if self.underMouse() or self.hasFocus():
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(QColor(mix(palette.window, palette.text, 0.07)))
                painter.drawRoundedRect(self.rect(), 5, 5)
            room = self.rect().adjusted(22 if entry.device else 6, 0, -6, 0)
            if entry.device:
                hue = QColor(palette.devices.get(entry.device, palette.muted))
                painter.setPen(hue)
                painter.setBrush(hue if entry.device in palette.devices else Qt.BrushStyle.NoBrush)
                painter.drawEllipse(QRectF(6.5, self.height() / 2 - 4, 8, 8))
            share = max(0.6, 1 - (metrics.horizontalAdvance(entry.note) + 12) / max(1, room.width()))
            for text, colour, most in ((entry.command.text, palette.text, share), (entry.note, palette.muted, 1)):
                mode = Qt.TextElideMode.ElideRight if entry.device else Qt.TextElideMode.ElideMiddle
                fitted = metrics.elidedText(" ".join(text.split()), mode, round(room.width() * most))
                painter.setPen(QColor(colour))
                painter.drawText(room, Qt.AlignmentFlag.AlignVCenter, fitted)
                room.setLeft(room.left() + metrics.horizontalAdvance(fitted) + 10)


class _DropTarget(QWidget):
    def __init__(self, openers: Sequence[Command]) -> None:
        super().__init__()
        self.is_lit = False
        logo = self._logo = QLabel()
        logo.setPixmap(icon("app").pixmap(QSize(52, 52), self.devicePixelRatioF()))
        heading = plain_label("Drop an ONNX model or folder here", scale=1.7, bold=True)
        promise = plain_label("See where each node runs on your GPU or NPU, why, and what to change.", muted=True)
        self._layout = vbox(on=self, spacing=9)
        for widget in (logo, heading, promise):
            self._layout.addWidget(widget, alignment=Qt.AlignmentFlag.AlignHCenter)
        self._layout.addLayout(hbox(None, *(command_button(each, each is openers[0]) for each in openers), None))

    def set_tall(self, is_tall: bool) -> None:
        margin = 28 if is_tall else 14
        self._layout.setContentsMargins(24, margin, 24, margin)
        self._logo.setVisible(is_tall)

    def paintEvent(self, event: QPaintEvent) -> None:
        palette = theme().palette
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(palette.accent if self.is_lit else palette.edge), 1.5, Qt.PenStyle.DashLine))
            painter.setBrush(QColor(mix(palette.canvas, palette.accent, 0.12 if self.is_lit else 0)))
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(1, 1, -1, -1), 12, 12)


class Welcome(QScrollArea):
    def __init__(self, openers: Sequence[Command], samples: Sequence[Entry], about_machine: Sequence[Command]) -> None:
        super().__init__(widgetResizable=True)
        self._target = _DropTarget(openers)
        self._samples, self._recent, self._devices = vbox(spacing=10), vbox(spacing=0), vbox(spacing=0)
        for first in range(0, len(samples), _SAMPLE_COLUMNS):
            self._samples.addLayout(hbox(*map(_SampleTile, samples[first : first + _SAMPLE_COLUMNS]), spacing=10))
        lists = hbox(spacing=24)
        links = [tool_button(each.text, each.run) for each in about_machine]
        for link, command in zip(links, about_machine, strict=True):
            link.setToolTip(plain_tip(command.tip))
        for title, entries, extras in (("Recent files", self._recent, []), ("This machine", self._devices, links)):
            heading = self._last_heading = _heading(title)
            heading.setContentsMargins(0, 0, 0, 0)
            top = hbox(heading, None, *extras, margins=(0, 10, 0, 0), spacing=0)
            top.addStrut(self.fontMetrics().height() + 12)
            lists.addLayout(half := vbox(top, entries, spacing=0), 1)
            half.setAlignment(Qt.AlignmentFlag.AlignTop)
        content = QWidget()
        self._column = vbox(self._target, _heading("Or start with a sample"), self._samples, lists, on=content)
        self._column.insertStretch(0, 1)
        self._column.addStretch(2)
        self.setWidget(content)

    def resizeEvent(self, event: QResizeEvent) -> None:
        side = max(20, (self.width() - _WIDTH) // 2)
        self._column.setContentsMargins(side, 14, side, 14)
        self._target.set_tall(self.height() >= _TALL)
        super().resizeEvent(event)

    def shows_first_device(self) -> bool:
        """On a small screen it takes scrolling."""
        bottom = (
            self._last_heading.geometry().bottom() + 3 * self.fontMetrics().height() - self.verticalScrollBar().value()
        )
        return self.isVisible() and bottom <= self.viewport().height()

    def set_dragging(self, is_dragging: bool) -> None:
        self._target.is_lit = is_dragging
        self._target.update()

    def show_recent_files(self, entries: Sequence[Entry]) -> None:
        _fill(self._recent, entries, "Files that you open appear here.")

    def show_devices(self, entries: Sequence[Entry], has_other_machines: bool) -> None:
        self._last_heading.setText("This machine" + " and others" * has_other_machines)
        _fill(self._devices, entries, "Looking for devices…")


def _heading(text: str) -> QLabel:
    label = plain_label(text, bold=True)
    label.setContentsMargins(0, 16, 0, 2)
    label.setIndent(6)
    label.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
    return label


def _fill(layout: QBoxLayout, entries: Sequence[Entry], placeholder: str) -> None:
    clear_layout(layout)
    for entry in entries:
        if not entry.problem:
            layout.addWidget(_Line(entry))
            continue
        problem = sentence_label(entry.problem, muted=True)
        problem.setContentsMargins(22, 0, 0, 5)
        words = vbox(_Line(entry), problem, spacing=0)
        layout.addLayout(row := hbox(words, grow=words, spacing=8))
        if entry.remedy:
            row.addWidget(command_button(entry.remedy, primary=True))
    if not entries:
        label = plain_label(placeholder, muted=True)
        label.setContentsMargins(6, 4, 0, 0)
        layout.addWidget(label)
