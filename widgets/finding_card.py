"""The card of one finding or cause, with its lists of nodes."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import (
    QAction,
    QColor,
    QContextMenuEvent,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
)
from PySide6.QtWidgets import QApplication, QHeaderView, QSizePolicy, QTableView, QWidget

from ..diagram.palette import mix
from ..model.graph import Graph
from ..model.units import counted
from .copying import SHOW_IN_GRAPH, copy_menu
from .finding_content import CardContent
from .icons import set_icon
from .layouts import hbox, vbox
from .parts import (
    command_button,
    plain_label,
    plain_tip,
    sentence_label,
    shortened,
    tool_button,
)
from .row_table import Index, RowModel, RowTable
from .theme import theme

_MOST_ROWS = 8
_MOST_CHARACTERS = 900
_COPY_MARKDOWN = QKeySequence("Ctrl+Shift+C")


class _NodeList(RowModel[str]):
    def __init__(self, graph: Graph, nodes: Sequence[str]) -> None:
        super().__init__(["Node"], nodes)
        self._graph = graph

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole):
            return None
        node = self._graph.node.get(self.rows[index.row()])
        if node is None:
            return None
        label = self._graph.label(node.id)
        text = label if node.op_type in label else f"{label} ({node.op_type})"
        return plain_tip(text) if role == Qt.ItemDataRole.ToolTipRole else text.replace("\n", " ")


class NodeFold(QWidget):
    """A heading that opens into a list of nodes."""

    nodes_chosen = Signal(list)

    def __init__(self, title: str, graph: Graph, nodes: Sequence[str]) -> None:
        super().__init__()
        self._graph, self._nodes = graph, nodes
        self.table: QTableView | None = None
        self.heading = tool_button(title, self._toggle, "expand")
        self.heading.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.heading.setToolTip("")
        self.heading.setStyleSheet("padding: 1px 4px 1px 0")
        self._layout = vbox(self.heading, on=self, spacing=0)

    def _toggle(self) -> None:
        is_opening = self.table is None or self.table.isHidden()
        self.table = self.table or self._make_table()
        self.table.setVisible(is_opening)
        set_icon(self.heading, "collapse" if is_opening else "expand", muted=True)

    def _make_table(self) -> QTableView:
        table = RowTable(_NodeList(self._graph, self._nodes), in_graph=True)
        table.setShowGrid(False)
        table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        table.horizontalHeader().hide()
        table.setTextElideMode(Qt.TextElideMode.ElideLeft)
        table.setFixedHeight(table.verticalHeader().defaultSectionSize() * min(len(self._nodes), _MOST_ROWS))
        table.rows_chosen.connect(self._choose)
        table.clicked.connect(table.announce)
        self._layout.addWidget(table)
        return table

    def _choose(self, nodes: list[str]) -> None:
        if nodes:
            self.nodes_chosen.emit(nodes)


class FindingCard(QWidget):
    nodes_chosen = Signal(list)
    copy_all_requested = Signal()

    def __init__(self, content: CardContent, graph: Graph) -> None:
        super().__init__()
        self.content, self._graph = content, graph
        self._is_current = False
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName(f"{content.title}. {content.text}")
        if content.nodes:
            self.setCursor(Qt.CursorShape.PointingHandCursor)
        title = plain_label(shortened(content.title, 120), bold=True, wrap=True)
        layout = vbox(title, on=self, margins=(13, 8, 8, 8), spacing=4)
        layout.addWidget(sentence_label(shortened(content.text, _MOST_CHARACTERS)))
        for words in filter(None, (content.advice, content.figures)):
            layout.addWidget(sentence_label(shortened(words, _MOST_CHARACTERS), muted=True))
        for nodes, heading in (
            (content.nodes, counted(len(content.nodes), "node")),
            (content.downstream, f"{len(content.downstream):,} more downstream"),
        ):
            if nodes:
                layout.addWidget(fold := NodeFold(heading, graph, nodes))
                fold.nodes_chosen.connect(self.nodes_chosen)
        if content.commands:
            layout.addLayout(hbox(*map(command_button, content.commands), None))
        policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)

    def set_current(self, is_current: bool) -> None:
        if is_current != self._is_current:
            self._is_current = is_current
            self.update()

    def _choose_all(self) -> None:
        if self.content.nodes:
            self.nodes_chosen.emit(list(self.content.nodes))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._choose_all()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space):
            self._choose_all()
        elif event.matches(QKeySequence.StandardKey.Copy):
            self._copy()
        elif QKeySequence(event.keyCombination()) == _COPY_MARKDOWN:
            self._copy_markdown()
        else:
            super().keyPressEvent(event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        menu = copy_menu(self, self._copy, self.copy_all_requested.emit, self._copy_markdown)
        menu.actions()[-1].setShortcut(_COPY_MARKDOWN)
        if self.content.nodes:
            menu.addSeparator()
            menu.addAction("Show in the graph", self._show_in_graph)
        menu.popup(event.globalPos())

    def _copy(self) -> None:
        QApplication.clipboard().setText(self.content.as_text(self._graph))

    def _copy_markdown(self) -> None:
        QApplication.clipboard().setText(self.content.as_markdown(self._graph))

    def _show_in_graph(self) -> None:
        self._choose_all()
        if action := self.window().findChild(QAction, SHOW_IN_GRAPH):
            action.trigger()

    def paintEvent(self, event: QPaintEvent) -> None:
        palette = theme().palette
        outline = palette.selection if self._is_current else palette.accent if self.hasFocus() else palette.border
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(outline), 1))
            painter.setBrush(QColor(mix(palette.panel, palette.selection, 0.06 if self._is_current else 0)))
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 6, 6)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(palette.level(self.content.level)))
            painter.drawRoundedRect(QRectF(4, 9, 3, self.height() - 18), 1.5, 1.5)
