"""Whether outputs are right and where they go wrong: the verdict, the outputs, and the layers beside their graph."""

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QSplitter, QTabWidget, QWidget

from ...diagram.painting.colouring import error_heat
from ...report.sections.accuracy import TONES, Account
from ...report.sections.blocks import Table
from ..graph.view import GraphView
from ..layouts import hbox, vbox
from ..parts import Command, clear_layout, command_button, sentence_html, sentence_label, shortened
from ..row_table import Index
from ..section_table import SectionTable
from ..theme import theme

_MOST_VISIBLE_OUTPUTS = 4
_TONES = TONES | {"lost": "bad"}


class AccountView(QWidget):
    """Node ids, in and out, are those of the account's graph."""

    nodes_selected = Signal(list)
    output_activated = Signal(str)
    node_activated = Signal(str)
    graph_requested = Signal(list)
    """The user asked to see these nodes in the Graph view."""
    output_requested = Signal(str)
    """The same for an output, by the id that `output_activated` gives."""

    def __init__(self) -> None:
        super().__init__()
        self.account: Account | None = None
        self.subjects = QComboBox()
        """Which of several accounts is shown. The owner fills it."""
        self.subjects.setAccessibleName("The run to show")
        self.subjects.hide()
        self.headline, self.findings, self.basis = sentence_label(), sentence_label(), sentence_label(muted=True)
        self.outputs, self.layers, self.graph = (
            SectionTable("Outputs", -1, _TONES),
            SectionTable("Layers", 0, _TONES),
            GraphView(),
        )
        self.tabs = QTabWidget(documentMode=True)
        self.tabs.addTab(self.layers, "Layers")
        self._nodes: list[str] = []
        self._buttons = hbox(spacing=6)
        self._below = QSplitter(childrenCollapsible=False)
        self._below.addWidget(self.tabs)
        self._below.addWidget(self.graph)
        self._below.setSizes([1000, 1100])
        words = vbox(self.headline, self.findings, self.basis, spacing=3)
        controls = hbox(self.subjects, self._buttons, None, spacing=6)
        top = vbox(words, controls, margins=(12, 10, 12, 10), spacing=8)
        # The empty room keeps the verdict at the top while there are no layers.
        vbox(top, self.outputs, self._below, None, on=self, grow=self._below, spacing=0)
        self.graph.nodes_selected.connect(self._select)
        self.layers.rows_chosen.connect(self._choose_layers)
        self.layers.activated.connect(lambda index: self.node_activated.emit(self._nodes[index.row()]))
        self.outputs.activated.connect(self._activate_output)
        self.layers.copying.show_in_graph = lambda: self.graph_requested.emit(list(self.graph.selected_nodes))
        self.outputs.copying.show_in_graph = self._request_output
        theme().changed.connect(self._show_words)

    def show_account(self, account: Account) -> None:
        self.account, self._nodes = account, account.layers
        self._show_words()
        self.outputs.show_table(account.outputs)
        self.outputs.setVisible(bool(account.outputs.rows))
        self.outputs.fit_height(_MOST_VISIBLE_OUTPUTS)
        self.layers.show_table(account.layer_table(self._nodes, short=True))
        self._show_channels(account.channels)
        self._below.setVisible(bool(self._nodes or account.channels))
        if self.graph.graph is not account.graph:
            self.graph.set_graph(account.graph)
        title = f"error against {shortened(account.against, 24)}"
        self.graph.set_heat(error_heat(account.heat, title))
        self._show_culprit()

    def set_commands(self, commands: Sequence[Command]) -> None:
        clear_layout(self._buttons)
        back = [Command("Show the node", self._show_culprit)] if self.account and self.account.culprit else []
        for command in (*back, *commands):
            self._buttons.addWidget(command_button(command))

    def set_selection(self, nodes: Sequence[str], reveal: bool = False) -> None:
        chosen = set(nodes)
        self.graph.set_selection(nodes)
        self.layers.mark([place for place, node in enumerate(self._nodes) if node in chosen])
        if reveal and nodes:
            self.graph.fly_to(nodes)

    def _show_culprit(self) -> None:
        self.set_selection([self.account.culprit] if self.account and self.account.culprit else [], reveal=True)

    def _show_words(self) -> None:
        if account := self.account:
            colour = theme().palette.level(account.headline.tone)
            self.headline.setText(f'<span style="color:{colour}">{sentence_html(account.headline.text)}</span>')
            for label, tone in ((self.findings, "plain"), (self.basis, "note")):
                text = " ".join(each.text for each in account.notes if each.tone == tone)
                label.setText(sentence_html(text))
                label.setVisible(bool(text))

    def _show_channels(self, tables: Sequence[Table]) -> None:
        while self.tabs.count() > 1 and (page := self.tabs.widget(1)):
            self.tabs.removeTab(1)
            page.deleteLater()
        for number, table in enumerate(tables, 1):
            view = SectionTable("Channels", 0, _TONES)
            view.show_table(table)
            self.tabs.addTab(view, "Channels" + f" {number}" * (len(tables) > 1))
        self.tabs.setTabVisible(0, bool(self._nodes))
        self.tabs.setCurrentIndex(0 if self._nodes else 1)

    def _select(self, nodes: list[str]) -> None:
        self.set_selection(nodes)
        self.nodes_selected.emit(nodes)

    def _choose_layers(self, places: list[int]) -> None:
        nodes = [self._nodes[place] for place in places]
        self.graph.set_selection(nodes)
        if nodes:
            self.graph.fly_to(nodes)
        self.nodes_selected.emit(nodes)

    def _request_output(self) -> None:
        tensor = self.outputs.rows.table.tensors[self.outputs.currentIndex().row()]
        self.output_requested.emit(tensor)

    def _activate_output(self, index: Index) -> None:
        self.output_activated.emit(self.outputs.rows.table.tensors[index.row()])
