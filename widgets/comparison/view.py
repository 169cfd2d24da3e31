"""The Compare page: the outcome, a summary, and the runs side by side as graphs, nodes and timelines."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QTabWidget, QWidget

from ...profiler.comparison.results import Comparison, Entry, Row
from ...report.document import Report, Run
from ...report.sections.against_first import accounts
from ..layouts import hbox, vbox
from ..parts import Command, clear_layout, command_button, sentence_html, sentence_label
from .graphs import GraphRow
from .node_table import NodeTable
from .summary import SummaryTable
from .timelines import Timelines

_MOST_VERDICTS = 4


class ComparisonView(QWidget):
    nodes_selected = Signal(list)
    edge_selected = Signal(str)
    run_chosen = Signal(object)
    explanation_requested = Signal(object)
    """Carries an entry that was held against the first."""

    def __init__(self) -> None:
        super().__init__()
        self.outcome, self.notes = sentence_label(), sentence_label(muted=True)
        self.summary, self.graphs, self.nodes, self.timelines = SummaryTable(), GraphRow(), NodeTable(), Timelines()
        self.tabs = QTabWidget(documentMode=True)
        for widget, title in ((self.graphs, "Graphs"), (self.nodes, "Nodes"), (self.timelines, "Timelines")):
            self.tabs.addTab(widget, title)
        self._comparison: Comparison | None = None
        self._runs: list[Run | None] = []
        self._graph: object = None
        self._is_table_selecting = False

        self._verdicts = vbox(spacing=4)
        self.notes.setContentsMargins(10, 4, 10, 4)
        # The empty room keeps the outcome at the top while there are no tabs.
        top = vbox(self._verdicts, self.outcome, margins=(10, 8, 10, 8), spacing=4)
        vbox(top, self.summary, self.notes, self.tabs, None, on=self, grow=self.tabs, spacing=0)
        self.summary.cellClicked.connect(self._choose)
        self.summary.cellActivated.connect(self._choose)
        self.graphs.nodes_selected.connect(self.nodes_selected)
        self.graphs.edge_selected.connect(self.edge_selected)
        self.timelines.nodes_selected.connect(self.nodes_selected)
        self.nodes.table.rows_chosen.connect(self._select_rows)
        self.nodes.row_activated.connect(self._show_in_graphs)

    def show_report(self, report: Report | None, current: Run | None, is_measuring: bool) -> None:
        comparison = report.comparison if report else None
        waiting = "Measuring one at a time…" if is_measuring else "Nothing has been compared yet."
        self.outcome.setText(sentence_html(comparison.text if comparison and not is_measuring else waiting))
        entries = comparison.entries if comparison else []
        runs = [_run_of(report, index, entry) for index, entry in enumerate(entries)] if report else []
        failures = [f"`{entry.label}`: {entry.failure}" for entry in entries if entry.failure]
        notes = [*failures, *(comparison.notes if comparison else [])]
        self.notes.setText(sentence_html("\n".join(notes)))
        self.notes.setVisible(bool(notes))
        self.summary.setVisible(bool(entries))
        self.tabs.setVisible(bool(entries))
        chosen = next((index for index, run in enumerate(runs) if run is current), None)
        self.summary.show_comparison(comparison or Comparison(), chosen)
        is_new = comparison is not self._comparison or (report and report.graph is not self._graph)
        self._comparison, self._runs, self._graph = comparison, runs, report and report.graph
        if is_new:
            self._show_verdicts(report)
            self.graphs.show_comparison(comparison or Comparison(), report.graph if report else None, runs)
            self.nodes.show_comparison(comparison or Comparison())
            self.timelines.show_runs(entries, runs)

    def set_selection(self, nodes: Sequence[str], tensor: str | None) -> None:
        self.graphs.set_selection(nodes, tensor)
        self.timelines.set_selection(nodes)
        if not self._is_table_selecting:
            self.nodes.set_selection(nodes)

    def _show_verdicts(self, report: Report | None) -> None:
        clear_layout(self._verdicts)
        for entry, account in accounts(report)[:_MOST_VERDICTS] if report else ():
            label = sentence_label(account.headline.text)
            row = hbox(label, grow=label, spacing=12)
            if account.outputs.rows:
                text = "Show where" if account.culprit else "Show the errors"
                explain = Command(text, partial(self.explanation_requested.emit, entry))
                row.addWidget(command_button(explain, primary=account.headline.tone == "bad"))
            self._verdicts.addLayout(row)

    def _choose(self, index: int) -> None:
        if run := self._runs[index]:
            self.run_chosen.emit(run)

    def _select_rows(self, rows: list[Row]) -> None:
        self._is_table_selecting = True
        self.nodes_selected.emit([row.cells[0].node for row in rows if row.cells[0]])
        self._is_table_selecting = False

    def _show_in_graphs(self, row: Row) -> None:
        if row.cells[0]:
            self.tabs.setCurrentWidget(self.graphs)
            self.graphs.fly_to([row.cells[0].node])


def _run_of(report: Report, index: int, entry: Entry) -> Run | None:
    """Entries are in the order of the runs, unless later work in the window has added or merged some."""
    candidates = [*report.runs[index : index + 1], *report.runs]
    return next((run for run in candidates if run.provider == entry.provider), None)
