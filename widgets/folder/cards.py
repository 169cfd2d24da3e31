"""One part of a folder on its map: a button that says how the part fares."""

from collections.abc import Mapping

from PySide6.QtCore import QPoint, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontMetrics, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from ...diagram.palette import mix
from ...model.folders.results import Part, Phase
from ...model.units import counted, format_bytes
from ...report.sections.folder import ROLE_TITLES
from ..icons import icon
from ..parts import PaintedButton, in_window_terms, plain_tip
from ..share_bar import paint_share
from ..theme import theme
from .standing import Standing

_PAD, _ICON, _BAR = 9, 14, 4
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class PartCard(PaintedButton):
    """A small one tells of one phase. A large one has a row for each, and a click on a row chooses that phase."""

    chosen = Signal(str, object)
    """The part, and a phase or None."""

    def __init__(self, part: Part, is_large: bool, parent: QWidget) -> None:
        super().__init__(parent)
        self.part, self._is_large = part, is_large
        self.standings: Mapping[Phase | None, Standing] = {}
        self.is_current = False
        self._phase: Phase | None = None
        self._pressed_phase: Phase | None = None
        self.setAccessibleName(part.name)
        self.clicked.connect(self._choose)

    @property
    def _line(self) -> int:
        return self.fontMetrics().height()

    @property
    def _row(self) -> int:
        return self._line + _BAR + 11

    @property
    def _head(self) -> int:
        return 2 * self._line + 14

    @property
    def needed_height(self) -> int:
        if not self._is_large:
            return 2 * self._line + _BAR + 10
        return self._head + self._row * (1 if self.part.problem else len(self.part.phases) or 1) + 4

    def show_standings(self, standings: Mapping[Phase | None, Standing], phase: Phase | None, is_current: bool) -> None:
        """`phase` is the one on screen, which this part may lack."""
        self.standings, self.is_current = standings, is_current
        self._phase = phase if phase in standings else next(reversed([None, *standings]))
        accounts = [
            f"{name.capitalize() + ': ' if name else ''}{each.verdict or each.words} {each.known}"
            for name, each in standings.items()
        ]
        about = [self.part.file, *map(in_window_terms, (self.part.problem, *accounts))]
        self.setToolTip(plain_tip("\n".join(filter(None, about))))
        self.setAccessibleDescription(" ".join(about))
        self.update()

    def mousePressEvent(self, e: QMouseEvent) -> None:
        self._pressed_phase = self._phase_at(e.position().toPoint())
        super().mousePressEvent(e)

    def _phase_at(self, place: QPoint) -> Phase | None:
        row = (place.y() - self._head) // self._row
        return self.part.phases[row] if self._is_large and 0 <= row < len(self.part.phases) else None

    def _choose(self) -> None:
        phase, self._pressed_phase = self._pressed_phase, None
        self.chosen.emit(self.part.name, phase)

    def paintEvent(self, e: QPaintEvent) -> None:
        palette = theme().palette
        fill = mix(palette.raised, palette.accent, 0.1) if self.is_current else palette.raised
        outline = palette.bad if self.part.problem else palette.accent if self.is_current else palette.border
        pen = QPen(QColor(palette.text if self.hasFocus() else outline), 2 if self.is_current else 1)
        if self.part.problem:
            pen.setStyle(Qt.PenStyle.DashLine)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(pen)
            painter.setBrush(QColor(mix(fill, palette.text, 0.05) if self.underMouse() else fill))
            inset = pen.widthF() / 2
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(inset, inset, -inset, -inset), 6, 6)
            (self._paint_large if self._is_large else self._paint_small)(painter)

    def _standing(self, phase: Phase | None) -> Standing:
        return Standing("Not opened", "bad") if self.part.problem else self.standings.get(phase, Standing(""))

    def _paint_small(self, painter: QPainter) -> None:
        standing, palette = self._standing(self._phase), theme().palette
        self._paint_line(painter, 3, self.part.name, palette.text, standing.level, standing.note, is_bold=True)
        self._paint_line(painter, 2 + self._line, standing.words, palette.muted)
        self._paint_bar(painter, 2 * self._line + 4, standing)

    def _paint_large(self, painter: QPainter) -> None:
        part, palette = self.part, theme().palette
        role = ROLE_TITLES[part.role]
        is_new = role.lower() != part.name.replace("_", " ").lower()
        sizes = part.file if part.problem else f"{counted(part.nodes, 'node')} · {format_bytes(part.weight_bytes)}"
        self._paint_line(painter, 7, part.name, palette.text, right=role * is_new, is_bold=True)
        self._paint_line(painter, 8 + self._line, sizes, palette.muted)
        phases = [None] if part.problem else part.phases or [None]
        for row, phase in enumerate(phases):
            top, standing = self._head + row * self._row, self._standing(phase)
            painter.fillRect(QRectF(_PAD, top, self.width() - 2 * _PAD, 1), QColor(palette.border))
            is_plain = not phase or standing.words[:1].isdigit()
            words = standing.words if is_plain else standing.words[:1].lower() + standing.words[1:]
            text = f"{phase.capitalize()}: {words}" if phase else words
            self._paint_line(painter, top + 4, text, palette.text, standing.level, standing.note)
            self._paint_bar(painter, top + self._line + 6, standing)

    def _paint_line(
        self,
        painter: QPainter,
        top: int,
        text: str,
        colour: str,
        level: str = "",
        right: str = "",
        is_bold: bool = False,
    ) -> None:
        palette, font = theme().palette, self.font()
        place = QRectF(_PAD, top, self.width() - 2 * _PAD, self._line)
        if level in ("good", "warning", "bad"):
            icon(level, palette.level(level)).paint(painter, _PAD, top + (self._line - _ICON) // 2, _ICON, _ICON)
            place.setLeft(_PAD + _ICON + 5)
        painter.setFont(font)
        font.setWeight(QFont.Weight.DemiBold if is_bold else QFont.Weight.Normal)
        metrics, text = QFontMetrics(font), " ".join(text.split())
        beside = self.fontMetrics().horizontalAdvance(right) + 8
        # A name needs its room more, but a row must say how it is known.
        if right and (not is_bold or metrics.horizontalAdvance(text) + beside <= place.width()):
            painter.setPen(QColor(palette.muted))
            painter.drawText(place, _RIGHT, right)
            place.setRight(place.right() - beside)
        painter.setFont(font)
        painter.setPen(QColor(colour))
        painter.drawText(place, _LEFT, metrics.elidedText(text, Qt.TextElideMode.ElideRight, int(place.width())))

    def _paint_bar(self, painter: QPainter, top: int, standing: Standing) -> None:
        if standing.share:
            paint_share(painter, QRectF(_PAD, top, self.width() - 2 * _PAD, _BAR - 1 + self._is_large), standing.share)
