"""The parts of a folder from left to right, and what flows between them."""

from collections.abc import Mapping
from dataclasses import dataclass

from PySide6.QtCore import QEvent, QPointF, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QHelpEvent, QPainter, QPainterPath, QPaintEvent, QPen, QPolygonF, QResizeEvent
from PySide6.QtWidgets import QScrollArea, QToolTip, QWidget

from ...model.folders.results import Flow, Folder, Phase, StageName
from ...model.units import counted
from ...report.sections.folder import flow_text
from ..parts import plain_tip
from ..theme import theme
from .cards import PartCard
from .standing import Standing

_MOST_PARTS = 64


@dataclass(frozen=True)
class _Measures:
    """Widths are in characters, and the rest in pixels."""

    card: tuple[int, int]
    gap: tuple[int, int]
    margin: int
    lane: int


_SMALL, _LARGE = _Measures((17, 27), (3, 5), 6, 8), _Measures((28, 44), (4, 24), 18, 22)


@dataclass
class _Arrow:
    flows: list[Flow]
    path: QPainterPath
    label: QRectF
    """Empty where there is no room for one."""
    direction: QPointF


def columns_of(folder: Folder) -> dict[str, int]:
    """Each part stands just before the first that it feeds. One that nothing flows from or to keeps its turn."""
    names = [part.name for part in folder.parts]
    forward = [(x.source, x.target) for x in folder.flows if names.index(x.source) < names.index(x.target)]
    linked = {name for pair in forward for name in pair}
    columns: dict[str, int] = {}
    after_loose = 0
    for name in names:
        if name in linked:
            columns[name] = max([after_loose, *(columns[source] + 1 for source, target in forward if target == name)])
        else:
            columns[name] = max(columns.values(), default=-1) + 1
            after_loose = columns[name] + 1
    for name in names[::-1]:
        columns[name] = min(
            (columns[target] - 1 for source, target in forward if source == name), default=columns[name]
        )
    used = sorted(set(columns.values()))
    return {name: used.index(column) for name, column in columns.items()}


def _label(flows: list[Flow], is_large: bool) -> list[str]:
    def short(flow: Flow) -> str:
        if flow.kind == "cache":
            return "cache" + f", {counted(len(flow.tensors), 'tensor')}" * is_large
        if flow.source == flow.target:
            return "each step"
        return flow.tensors[0][0] if len(flow.tensors) == 1 else counted(len(flow.tensors), "tensor")

    return [" ".join(short(flow).split()) for flow in flows]


class _Canvas(QWidget):
    def __init__(self, is_large: bool) -> None:
        super().__init__()
        self.cards: dict[str, PartCard] = {}
        self.arrows: list[_Arrow] = []
        self.widest = 0
        self._is_large, self._measures = is_large, _LARGE if is_large else _SMALL
        self._columns: dict[str, int] = {}
        self._pairs: dict[tuple[str, str], list[Flow]] = {}

    def set_folder(self, folder: Folder) -> None:
        for card in self.cards.values():
            card.hide()
            card.deleteLater()
        self.cards = {part.name: PartCard(part, self._is_large, self) for part in folder.parts[:_MOST_PARTS]}
        flows = [flow for flow in folder.flows if flow.source in self.cards and flow.target in self.cards]
        shown = Folder(folder.name, folder.kind, [card.part for card in self.cards.values()], flows)
        self._columns = columns_of(shown) if self._is_large else {name: at for at, name in enumerate(self.cards)}
        self._pairs = {}
        for flow in flows:
            self._pairs.setdefault((flow.source, flow.target), []).append(flow)
        for card in self.cards.values():
            card.show()

    def arrange(self, room: int) -> None:
        """As wide as `room` if it can be, and as tall as it must be."""
        measures, unit = self._measures, self.fontMetrics().horizontalAdvance("n") - 0.5
        count = max(self._columns.values(), default=0) + 1
        side = 2 * measures.margin
        least, most = (unit * (count * measures.card[end] + (count - 1) * measures.gap[end]) for end in (0, 1))
        self.widest = int(most) + 2 * side
        ease = min(1, max(0, (room - 2 * side - least) / (most - least)))
        width, gap = (int(unit * (low + (high - low) * ease)) for low, high in (measures.card, measures.gap))
        stacks = [[card for name, card in self.cards.items() if self._columns[name] == at] for at in range(count)]
        heights = [sum(card.needed_height + 14 for card in stack) - 14 for stack in stacks]
        used = count * (width + gap) - gap
        left = max(side, (room - used) // 2) if self._is_large else side
        for at, (stack, height) in enumerate(zip(stacks, heights, strict=True)):
            top = measures.margin + (max(heights) - height) // 2
            for card in stack:
                card.setGeometry(QRect(left + at * (width + gap), top, width, card.needed_height))
                top += card.needed_height + 14
        self.arrows, lanes = [], list[list[int]]()
        bottom = measures.margin + max(heights)
        for (source, target), flows in sorted(self._pairs.items(), key=lambda item: self._span(*item[0])):
            self.arrows.append(self._route(source, target, flows, bottom, lanes))
        lowest = max([bottom, *(each.path.boundingRect().bottom() for each in self.arrows)])
        self.setFixedSize(max(room, used + 2 * side), int(lowest) + measures.margin + (not self._is_large))
        self.update()

    def _span(self, source: str, target: str) -> int:
        return abs(self._columns[target] - self._columns[source])

    def _route(self, source: str, target: str, flows: list[Flow], bottom: int, lanes: list[list[int]]) -> _Arrow:
        """Straight across to the next column, and otherwise in a lane below the cards."""
        first, last = QRectF(self.cards[source].geometry()), QRectF(self.cards[target].geometry())
        line = self.fontMetrics().height()
        if self._columns[target] == self._columns[source] + 1:
            lean = max(-12, min(12, (first.center().y() - last.center().y()) / 3))
            start, end = QPointF(first.right(), first.center().y()), QPointF(last.left() - 1, last.center().y() + lean)
            path, middle = QPainterPath(start), (start.x() + end.x()) / 2
            bend = max(middle, end.x() - 50) if self._is_large else middle
            path.lineTo(2 * bend - end.x(), start.y())
            path.cubicTo(bend, start.y(), bend, end.y(), end.x() - 6, end.y())
            path.lineTo(end)
            height = line * len(flows)
            top = start.y() + 3 if lean > 0 else start.y() - height - 3
            label = QRectF(start.x() + 6, top, end.x() - start.x() - 14, height)
            return _Arrow(flows, path, label if label.width() > 5 * line else QRectF(), QPointF(1, 0))
        low, high = sorted((self._columns[source], self._columns[target]))
        taken = range(low, high + 1)
        lane = max((at + 1 for at, columns in enumerate(lanes) if set(columns) & set(taken)), default=0)
        lanes += [[]] * (lane == len(lanes))
        lanes[lane] = [*lanes[lane], *taken]
        floor = first.bottom() if source == target and not lane else bottom
        level = floor + self._measures.lane * (lane + 1) + 3.5
        if source == target:
            start_x, end_x = first.right() - first.width() * 0.16, first.left() + first.width() * 0.16
        else:
            start_x, end_x = first.right() - max(6, 18 - 6 * lane), last.left() + max(6, 18 - 6 * lane)
        turn, path = 5 if end_x > start_x else -5, QPainterPath(QPointF(start_x, first.bottom()))
        path.lineTo(start_x, level - 5)
        path.quadTo(start_x, level, start_x + turn, level)
        path.lineTo(end_x - turn, level)
        path.quadTo(end_x, level, end_x, level - 5)
        path.lineTo(end_x, last.bottom() + 1)
        label = QRectF(min(start_x, end_x) + 8, level - line / 2, abs(end_x - start_x) - 16, line)
        return _Arrow(flows, path, label if self._is_large or source == target else QRectF(), QPointF(0, -1))

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            near = (
                x
                for x in self.arrows
                if x.path.boundingRect().adjusted(-4, -6, 4, 6).united(x.label).contains(event.pos())
            )
            flows = [flow for arrow in near for flow in arrow.flows]
            text = "\n".join(f"{flow.source} hands {flow_text(flow)}." for flow in flows)
            QToolTip.showText(event.globalPos(), plain_tip(text), self)
            return True
        return super().event(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        palette = theme().palette
        ground = QColor(palette.canvas if self._is_large else palette.window)
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), ground)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for arrow in self.arrows:
                is_apps = all(flow.kind == "steps" for flow in arrow.flows)
                style = Qt.PenStyle.DashLine if is_apps else Qt.PenStyle.SolidLine
                painter.strokePath(arrow.path, QPen(QColor(palette.edge), 1.4, style))
                tip, along = arrow.path.currentPosition(), arrow.direction * 6.5
                across = QPointF(along.y(), along.x()) * 0.55
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(QColor(palette.edge))
                painter.drawPolygon(QPolygonF([tip, tip - along + across, tip - along - across]))
            for arrow in (each for each in self.arrows if not each.label.isEmpty()):
                self._paint_label(painter, arrow, ground)

    def _paint_label(self, painter: QPainter, arrow: _Arrow, ground: QColor) -> None:
        metrics, is_in_lane = self.fontMetrics(), arrow.direction.y() != 0
        lines = _label(arrow.flows, self._is_large)
        lines = [", ".join(lines)] if is_in_lane else lines
        text = "\n".join(metrics.elidedText(x, Qt.TextElideMode.ElideMiddle, int(arrow.label.width())) for x in lines)
        flags = Qt.AlignmentFlag.AlignCenter if is_in_lane else Qt.AlignmentFlag.AlignLeft
        painter.setPen(QColor(theme().palette.muted))
        if is_in_lane:
            painter.fillRect(painter.boundingRect(arrow.label, flags, text).adjusted(-4, 0, 4, 0), ground)
        painter.drawText(arrow.label, flags, text)


class PartMap(QScrollArea):
    """The small one is a single row. Either scrolls sideways if the parts do not fit."""

    chosen = Signal(str, object)
    """A part, and a phase or None."""

    def __init__(self, is_large: bool) -> None:
        super().__init__()
        self.canvas = _Canvas(is_large)
        self._is_large = is_large
        self._shape: object = None
        self.setWidget(self.canvas)
        self.setAccessibleName("Parts of the folder")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        theme().changed.connect(self.canvas.update)

    @property
    def cards(self) -> dict[str, PartCard]:
        return self.canvas.cards

    def show_folder(self, folder: Folder, standings: Mapping[StageName, Standing], current: StageName) -> None:
        """The part of `current` is marked."""
        if self._shape != (shape := (folder.parts, folder.flows)):
            self._shape = shape
            self.canvas.set_folder(folder)
            for card in self.cards.values():
                card.chosen.connect(self.chosen)
            self._arrange()
        for name, card in self.cards.items():
            if name == current[0] and not card.is_current:
                self.ensureWidgetVisible(card)
            own: dict[Phase | None, Standing] = {
                phase: each for (part, phase), each in standings.items() if part == name
            }
            card.show_standings(own, current[1], name == current[0])

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._arrange()

    def _arrange(self) -> None:
        if self.cards:
            self.canvas.arrange(self.width())
            if not self._is_large:
                self.setMaximumWidth(self.canvas.widest)
            scrolls = self.canvas.width() > self.width()
            self.setFixedHeight(self.canvas.height() + scrolls * self.horizontalScrollBar().sizeHint().height())
