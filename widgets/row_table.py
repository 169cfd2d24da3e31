"""A table that may have very many rows, of which whole rows are selected."""

from collections.abc import Sequence
from typing import Any, Generic, TypeVar

from PySide6.QtCore import QAbstractTableModel, QItemSelection, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtWidgets import QTableView

from .copying import TableCopying

T = TypeVar("T")
Index = QModelIndex | QPersistentModelIndex


class RowModel(QAbstractTableModel, Generic[T]):
    """Subclasses implement `data`."""

    def __init__(self, titles: Sequence[str] = (), rows: Sequence[T] = ()) -> None:
        super().__init__()
        self.titles, self.rows = titles, rows

    def set_rows(self, rows: Sequence[T], titles: Sequence[str] = ()) -> None:
        self.beginResetModel()
        self.titles, self.rows = titles or self.titles, rows
        self.endResetModel()

    def rowCount(self, parent: Index | None = None) -> int:
        return 0 if parent is not None and parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index | None = None) -> int:
        return len(self.titles)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> object:
        is_title = orientation == Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole
        return self.titles[section] if is_title else None


class RowTable(QTableView):
    """Unlike a list view, a table with rows of one height asks only about the rows on screen."""

    rows_chosen = Signal(object)
    """The model's rows that the user selected."""

    def __init__(self, model: RowModel[Any], in_graph: bool = False) -> None:
        """`in_graph` offers “Show in the graph”, for rows that become the window's selection when they are chosen."""
        super().__init__(wordWrap=False)
        self.setTabKeyNavigation(False)
        self._model, self._is_marking = model, False
        self.setModel(model)
        self.copying = TableCopying(self, in_graph)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(self.fontMetrics().height())
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.horizontalHeader().setHighlightSections(False)
        self.selectionModel().selectionChanged.connect(self.announce)
        self._rows_height: int | None = None
        self.horizontalScrollBar().rangeChanged.connect(self._fit_height)

    def fit_rows(self, height: int) -> None:
        """Be as tall as this, with the titles and, while there is one, the scroll bar."""
        self._rows_height = height
        self._fit_height()

    def _fit_height(self) -> None:
        if self._rows_height is not None:
            bar, titles = self.horizontalScrollBar(), self.horizontalHeader().sizeHint().height()
            self.setFixedHeight(titles + self._rows_height + bar.sizeHint().height() * bool(bar.maximum()))

    def mark(self, places: Sequence[int]) -> None:
        """Select these rows, given in rising order, without announcing it."""
        model, selection, marked = self._model, QItemSelection(), set(places)
        firsts, lasts = ([place for place in places if place + step not in marked] for step in (-1, 1))
        for first, last in zip(firsts, lasts, strict=True):
            selection.select(model.index(first, 0), model.index(last, model.columnCount() - 1))
        self._is_marking = True
        self.selectionModel().select(selection, self.selectionModel().SelectionFlag.ClearAndSelect)
        self._is_marking = False
        if places:
            self.scrollTo(model.index(places[0], 0))

    def announce(self) -> None:
        if not self._is_marking:
            selection = self.selectionModel().selection()
            spans = map(selection.at, range(selection.count()))
            self.rows_chosen.emit([row for span in spans for row in self._model.rows[span.top() : span.bottom() + 1]])
