"""The sidebar: a document's versions, each with its results."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from PySide6.QtCore import QPoint, QRect, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontMetrics, QKeyEvent, QPainter
from PySide6.QtWidgets import (
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QMenu,
    QPushButton,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from ..diagram.palette import mix
from .layouts import hbox, vbox
from .parts import Command, add_to_menu, plain_label, plain_tip, tool_button
from .row_table import Index
from .theme import theme

_INDENT_PX = 14


@dataclass(frozen=True)
class Line:
    subject: object
    title: str
    detail: str
    tip: str = ""
    is_result: bool = False
    is_inside: bool = False
    is_shown: bool = False
    warning: str = ""
    """A word or two beside the title."""


class _Delegate(QStyledItemDelegate):
    def __init__(self, panel: "VersionsPanel") -> None:
        super().__init__(panel)
        self._panel = panel

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(100, 2 * option.fontMetrics.height() + 10)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        line, colours, area = self._panel.lines[index.row()], theme().palette, option.rect
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(area, QColor(mix(colours.panel, colours.accent, 0.18)))
        if not line.is_inside and index.row():
            painter.fillRect(area.left(), area.top(), area.width(), 1, QColor(colours.border))
        if line.is_shown:
            painter.fillRect(area.left(), area.top(), 3, area.height(), QColor(colours.accent))
        top = area.adjusted(12 + _INDENT_PX * line.is_inside, 5, -8, 0)
        top.setHeight(option.fontMetrics.height())
        small, title = QFont(option.font), QFont(option.font)
        small.setPointSizeF(small.pointSizeF() * 0.92)
        title.setWeight(QFont.Weight.Normal if line.is_inside else QFont.Weight.DemiBold)
        _write(painter, top.translated(0, top.height()), line.detail, small, colours.muted)
        if line.warning:
            width = QFontMetrics(small).horizontalAdvance(line.warning) + 2
            _write(painter, top.adjusted(top.width() - width, 0, 0, 0), line.warning, small, colours.level("warning"))
            top.setWidth(top.width() - width - 6)
        _write(painter, top, line.title, title, colours.text)
        painter.restore()

    def setModelData(self, editor: QWidget, model: object, index: Index) -> None:
        line = self._panel.lines[index.row()]
        if isinstance(editor, QLineEdit) and editor.text() != line.title:
            self._panel.renamed.emit(line.subject, editor.text().strip())


def _write(painter: QPainter, area: QRect, text: str, font: QFont, colour: str) -> None:
    painter.setFont(font)
    painter.setPen(QColor(colour))
    shown = QFontMetrics(font).elidedText(" ".join(text.split()), Qt.TextElideMode.ElideRight, area.width())
    painter.drawText(area, Qt.AlignmentFlag.AlignVCenter, shown)


class VersionsPanel(QWidget):
    chosen = Signal(object)
    renamed = Signal(object, str)
    removal_requested = Signal()
    selection_changed = Signal()

    def __init__(self, add: Command, commands: Callable[[], Iterator[Command]]) -> None:
        """`commands` fills the menu for what is selected."""
        super().__init__()
        self.lines: Sequence[Line] = ()
        self._commands = commands
        self.list = QListWidget()
        self.list.setAccessibleName("Versions and results")
        self.list.setItemDelegate(_Delegate(self))
        self.list.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.list.setEditTriggers(QListWidget.EditTrigger.EditKeyPressed)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.list.customContextMenuRequested.connect(lambda at: self._show_menu(self.list.viewport().mapToGlobal(at)))
        self.list.itemSelectionChanged.connect(self.selection_changed)
        self.list.itemClicked.connect(self._choose)
        self.list.itemActivated.connect(self._choose)
        self.compare = QPushButton("Compare", autoDefault=False)
        more = tool_button("Rename, save or remove", lambda: self._show_menu(self.cursor().pos()), "more", small=True)
        bar, label = QWidget(), plain_label("Versions", bold=True)
        bar.setProperty("bar", True)
        hbox(label, tool_button(add.text, add.run, "add", small=True), more, on=bar, grow=label, margins=(12, 7, 6, 8))
        vbox(bar, self.list, hbox(self.compare, margins=(8, 8, 8, 8)), on=self, grow=self.list, spacing=0)
        self.setMinimumWidth(170)

    def sizeHint(self) -> QSize:
        return QSize(220, 400)

    @property
    def selected(self) -> list[object]:
        return [self.lines[row].subject for row in sorted(map(self.list.row, self.list.selectedItems()))]

    def show_lines(self, lines: Sequence[Line]) -> None:
        """A selection of several stays, and so does a name that is being typed."""
        if lines == self.lines:
            return
        selected, was_shown = self.selected, [line.subject for line in self.lines if line.is_shown]
        shown = [line.subject for line in lines if line.is_shown]
        self.list.blockSignals(True)
        if [line.subject for line in lines] != [line.subject for line in self.lines]:
            self.list.clear()
            for _ in lines:
                item = QListWidgetItem(self.list)
                item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
        self.lines = lines
        if len(selected) < 2 and shown != was_shown and not any(each in shown for each in selected):
            selected = shown[:1]
        for row, line in enumerate(lines):
            item = self.list.item(row)
            item.setText(line.title)
            item.setToolTip(plain_tip("\n".join(filter(None, (line.title, line.detail, line.tip)))))
            item.setSelected(line.subject in selected)
        self.list.blockSignals(False)
        self.list.viewport().update()
        self.selection_changed.emit()

    def offer_comparison(self, text: str, names: Sequence[str]) -> None:
        self.compare.setText(text)
        self.compare.setEnabled(bool(names))
        self.compare.setToolTip(plain_tip(" against ".join(names[::-1]) or "Select two versions or results, with Ctrl"))

    def start_renaming(self) -> None:
        self.list.editItem(self.list.selectedItems()[0])

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Delete:
            self.removal_requested.emit()
        else:
            super().keyPressEvent(event)

    def _choose(self, item: QListWidgetItem) -> None:
        if self.list.selectedItems() == [item]:
            self.chosen.emit(self.lines[self.list.row(item)].subject)

    def _show_menu(self, at: QPoint) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for command in self._commands():
            add_to_menu(menu, command)
        menu.popup(at)
