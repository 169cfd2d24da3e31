"""Copying from any table or tree: as tab-separated text for a spreadsheet, or as Markdown."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice

from PySide6.QtCore import QEvent, QModelIndex, QObject, QPoint, Qt, Signal
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QApplication, QMenu, QTableView, QToolTip, QTreeView, QWidget

from ..model.units import spreadsheet_text

SHOW_IN_GRAPH = "show_in_graph"
"""The name of the window's action that takes the user to the selection in the graph."""
_NUMBER = re.compile(r"[+-]?[\d.,]+(e[+-]?\d+)?%?")

Rows = Sequence[Sequence[str]]
"""The first row holds the titles."""


def as_tab_separated(rows: Rows) -> str:
    text = io.StringIO()
    cells = ([cell if _NUMBER.fullmatch(cell) else spreadsheet_text(cell) for cell in row] for row in rows)
    csv.writer(text, "excel-tab", lineterminator="\n").writerows(cells)
    return text.getvalue()


def as_markdown(rows: Rows) -> str:
    from ..report.exports.markdown import table

    return table(rows[0], rows[1:]) + "\n"


def copy_menu(
    owner: QWidget, copy: Callable[[], object], copy_all: Callable[[], object], copy_markdown: Callable[[], object]
) -> QMenu:
    menu = QMenu(owner)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    menu.addAction("Copy", copy).setShortcut(QKeySequence.StandardKey.Copy)
    menu.addAction("Copy all", copy_all)
    menu.addAction("Copy as Markdown", copy_markdown)
    return menu


class TableCopying(QObject):
    """Gives `view` a selection of several rows, Ctrl+C and a context menu. It lives as long as the view."""

    menu_opening = Signal(QMenu)
    """Actions may be added to it."""
    most_cells = 50_000
    """In one copy, for which the window waits."""

    def __init__(self, view: QTableView | QTreeView, in_graph: bool = False) -> None:
        """`in_graph` is for a table whose rows, when they are chosen, become the window's selection."""
        super().__init__(view)
        self._view, self._in_graph = view, in_graph
        self.show_in_graph: Callable[[], object] | None = None
        """For a table whose rows lead to the graph in a way of their own."""
        view.setSelectionMode(view.SelectionMode.ExtendedSelection)
        view.setSelectionBehavior(view.SelectionBehavior.SelectRows)
        view.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        view.customContextMenuRequested.connect(self._show_menu)
        view.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        is_copy = isinstance(event, QKeyEvent) and event.matches(QKeySequence.StandardKey.Copy)
        if is_copy and event.type() == QEvent.Type.KeyPress:
            self.copy()
            return True
        return False

    def copy(self, form: Callable[[Rows], str] = as_tab_separated, everything: bool = False) -> None:
        """The selection or, where there is none, everything."""
        view, model = self._view, self._view.model()
        is_selection = not everything and view.selectionModel().hasSelection()
        every_column = range(model.columnCount())
        columns = self._selected(lambda span: (span.left(), span.right())) if is_selection else every_column
        columns = [column for column in islice(columns, self.most_cells) if not view.isColumnHidden(column)]
        is_labelled = isinstance(view, QTableView) and not view.verticalHeader().isHidden()
        titles = [_text(model.headerData(column, Qt.Orientation.Horizontal)) for column in columns]
        rows, places = [[""] * is_labelled + titles], self._places(is_selection)
        for place in islice(places, self.most_cells // max(1, len(columns))):
            label = [_text(model.headerData(place.row(), Qt.Orientation.Vertical))] if is_labelled else []
            cells = (place.siblingAtColumn(column) for column in columns)
            rows.append(label + [_text(cell.data()) for cell in cells])
        QApplication.clipboard().setText(form(rows))
        if next(places, None) is not None:
            QToolTip.showText(view.mapToGlobal(view.rect().center()), f"Copied the first {len(rows) - 1:,} rows.", view)

    def _selected(self, ends: Callable[..., tuple[int, int]]) -> Iterable[int]:
        """Rows or columns in rising order, without listing every cell of a vast selection."""
        selection, reached = self._view.selectionModel().selection(), 0
        for first, last in sorted(ends(selection.at(place)) for place in range(selection.count())):
            yield from range(max(first, reached), last + 1)
            reached = max(reached, last + 1)

    def _places(self, is_selection: bool) -> Iterator[QModelIndex]:
        view, model = self._view, self._view.model()
        if isinstance(view, QTreeView):
            every = self._below(QModelIndex())
            return filter(view.selectionModel().isSelected, every) if is_selection else every
        rows = self._selected(lambda span: (span.top(), span.bottom())) if is_selection else range(model.rowCount())
        return (model.index(row, 0) for row in rows if not view.isRowHidden(row))

    def _below(self, parent: QModelIndex) -> Iterator[QModelIndex]:
        model = self._view.model()
        children = (model.index(row, 0, parent) for row in range(model.rowCount(parent)))
        return chain.from_iterable((child, *self._below(child)) for child in children)

    def _show_menu(self, point: QPoint) -> None:
        view = self._view
        menu = copy_menu(view, self.copy, lambda: self.copy(everything=True), lambda: self.copy(as_markdown))
        action = view.window().findChild(QAction, SHOW_IN_GRAPH) if self._in_graph else None
        if show := action.trigger if action else self.show_in_graph:
            menu.addSeparator()
            is_possible = view.selectionModel().hasSelection() and (action is None or action.isEnabled())
            menu.addAction("Show in the graph", show).setEnabled(is_possible)
        self.menu_opening.emit(menu)
        menu.popup(view.viewport().mapToGlobal(point))


def _text(value: object) -> str:
    return "" if value is None else " ".join(str(value).replace("\u200b", "").split())
