"""One line of figures for each run."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QResizeEvent
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTableWidget, QTableWidgetItem

from ...diagram.palette import mix
from ...profiler.comparison.results import Comparison, Entry
from ...report.sections.accuracy import TONES
from ...report.sections.comparison import AGAINST_CPU, AGAINST_FIRST, SUMMARY_NOTE, summary_table
from ..copying import TableCopying
from ..parts import plain_tip, shortened
from ..theme import theme

_MOST_VISIBLE_ROWS = 6
_MOST_SPACING_PX = 32


class SummaryTable(QTableWidget):
    def __init__(self) -> None:
        super().__init__()
        self._comparison = Comparison()
        self.setAccessibleName("Summary of the comparison")
        self.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignBottom)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.horizontalHeader().setStretchLastSection(True)
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setStyleSheet("QHeaderView::section { padding: 3px 0 3px 3px }")
        self.horizontalHeader().setToolTip(plain_tip(SUMMARY_NOTE))
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        TableCopying(self)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setTabKeyNavigation(False)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.horizontalScrollBar().rangeChanged.connect(self._fit_height)
        theme().changed.connect(self._fill)
        self._current: int | None = None

    def show_comparison(self, comparison: Comparison, current: int | None) -> None:
        """`current` is the entry whose run the rest of the window shows."""
        self._comparison, self._current = comparison, current
        self._fill()

    def _fill(self) -> None:
        palette, entries = theme().palette, self._comparison.entries
        self.setRowCount(len(entries))
        figures = summary_table(self._comparison).rows  # The report has a column for each run.
        titles = ["Run", *(str(title) for title, *_ in figures)]
        self.setColumnCount(len(titles))
        self.setHorizontalHeaderLabels(list(map(_on_two_lines, titles)))
        for row, entry in enumerate(entries):
            is_winner = row == self._comparison.winner
            texts = [shortened(entry.label, 36), *(str(figure[row + 1]) for figure in figures)]
            items = [QTableWidgetItem(text) for text in texts]
            for column, item in enumerate(items):
                item.setToolTip(plain_tip(_tip(entry)))
                if row == self._current:
                    item.setBackground(QColor(mix(palette.panel, palette.accent, 0.12)))
                self.setItem(row, column, item)
            bold = self.font()
            bold.setWeight(QFont.Weight.DemiBold)
            items[0].setFont(bold)
            if is_winner:
                items[0].setForeground(QColor(palette.good))
            verdicts = {
                AGAINST_CPU: "differs" if entry.failure else entry.accuracy,
                AGAINST_FIRST: entry.against_first.verdict if entry.against_first else None,
            }
            if verdicts[AGAINST_FIRST] == "differs" and entry.accuracy == "match" and not entry.failure:
                del verdicts[AGAINST_CPU]  # Green would say that all is well.
            for title in verdicts.keys() & titles:
                items[titles.index(title)].setForeground(
                    QColor(palette.level(TONES.get(verdicts[title] or "", "note")))
                )
        self._fit_columns()
        self._fit_height()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_columns()

    def _fit_columns(self) -> None:
        header, columns = self.horizontalHeader(), range(self.columnCount())
        widths = [max(self.sizeHintForColumn(column), header.sectionSizeHint(column)) for column in columns]
        spare = min(max(0, self.viewport().width() - sum(widths)) // max(len(widths), 1), _MOST_SPACING_PX)
        for column, width in enumerate(widths):
            self.setColumnWidth(column, width + spare)

    def _fit_height(self) -> None:
        rows = min(self.rowCount(), _MOST_VISIBLE_ROWS) * self.verticalHeader().defaultSectionSize()
        bar = self.horizontalScrollBar()
        header = self.horizontalHeader().sizeHint().height()
        self.setFixedHeight(header + rows + 2 + (bar.sizeHint().height() if bar.maximum() else 0))


def _on_two_lines(title: str) -> str:
    words = title.split()
    half = max(len(words) // 2, 1)
    return f"{' '.join(words[:half])}\n{' '.join(words[half:])}".strip()


def _tip(entry: Entry) -> str:
    return "\n".join(filter(None, (f"{entry.label} ({entry.provider})", entry.adapter, entry.failure)))
