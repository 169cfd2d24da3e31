"""What quantizing made of a model, beside its graph in the colours of each layer's sensitivity."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import get_args

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QMenu, QSplitter, QTabWidget, QWidget

from ...compiler.quantization.results import Obstacle, Quantization
from ...model.graph import Graph
from ...report.sections import quantization
from ...runtime.results import NumberForm
from ..banner import Banner
from ..graph.view import GraphView
from ..layouts import hbox, vbox
from ..parts import Command, add_to_menu, clear_layout, command_button, plain_tip, sentence_html, sentence_label
from ..section_table import SectionTable
from ..theme import theme
from .cards import CardColumn, card, items_of, short_table, tables_of
from .controls import Controls
from .goal_view import ControlledView
from .sensitivity import PARTS, errors_of, heat_of
from .trade_off import trade_offs

_FORMS = {"fp16": "float16", "w8a8": "8-bit weights and activations", "w8a16": "8-bit weights, 16-bit activations"}
_SEARCH_TIP = "Promote the fewest layers that bring the error within what is allowed"
_RESULT, _LAYERS, _TRIES = range(3)


class QuantizeControls(Controls):
    def __init__(self) -> None:
        super().__init__()
        self.forms, self.search = QComboBox(), QCheckBox("Promote as needed")
        self.forms.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.forms.addItem("The provider's", None)
        for form in get_args(NumberForm):
            self.forms.addItem(form, form)
        self.search.setToolTip(plain_tip(_SEARCH_TIP))
        self.error.setMinimum(0.01)
        tip = "\n".join(f"{form}: {words}" for form, words in _FORMS.items())
        self._for_making = [self.add("Form", self.forms, tip), self.add("", self.search)]

    def show_default(self, form: NumberForm | None, is_measuring: bool) -> None:
        self.forms.setItemText(0, f"{form} (default)" if form else "The provider's")
        for each in self._for_making:
            each.setVisible(not is_measuring)


class QuantizeView(ControlledView[QuantizeControls]):
    nodes_selected = Signal(list)

    def __init__(
        self,
        layer_commands: Callable[[Sequence[str]], Sequence[Command]],
        obstacle_commands: Callable[[Obstacle], Sequence[Command]],
    ) -> None:
        super().__init__(body := QWidget(), QuantizeControls())
        self._layer_commands, self._obstacle_commands = layer_commands, obstacle_commands
        self._shown: tuple[Quantization, Graph, bool] | None = None
        self._ranked: list[str] = []
        self._selected: Sequence[str] = ()
        self.caution = Banner(is_tinted=True)
        self.summary, self.tries, self.graph = CardColumn(), CardColumn(), GraphView()
        self.layers, self.parts = SectionTable("Layers by sensitivity", 0, {"promoted": "good"}), QComboBox()
        self.parts.setAccessibleName("What is rounded")
        for part in PARTS:
            self.parts.addItem(part.capitalize() if part != "error" else "Weights and activations", part)
        self._about, self._buttons = sentence_label(muted=True), hbox(spacing=6)
        bar = hbox(self._about, self._buttons, grow=self._about, margins=(10, 6, 8, 6), spacing=10)
        vbox(bar, self.layers, on=(layers := QWidget()), grow=self.layers, spacing=0)
        self.tabs = QTabWidget(documentMode=True)
        for page, title in ((self.summary, "Result"), (layers, "Layers"), (self.tries, "Error against size")):
            self.tabs.addTab(page, title)
        hbox(self.parts, on=(corner := QWidget()), margins=(0, 1, 8, 0))
        self.tabs.setCornerWidget(corner)
        halves = QSplitter(childrenCollapsible=False)
        halves.addWidget(self.tabs)
        halves.addWidget(self.graph)
        halves.setSizes([1200, 1000])
        vbox(self.caution, halves, on=body, grow=halves, spacing=0)
        self.graph.nodes_selected.connect(self._choose_nodes)
        self.layers.rows_chosen.connect(self._choose_rows)
        self.layers.copying.menu_opening.connect(self._extend_menu)
        self.parts.currentIndexChanged.connect(self._show_layers)
        theme().changed.connect(self._rebuild)

    def show_outcome(self, outcome: Quantization, graph: Graph, editable: bool) -> None:
        if self._shown != (outcome, graph, editable):
            self._shown = outcome, graph, editable
            self._rebuild()
            if outcome.obstacles and not outcome.is_acceptable:
                self.tabs.setCurrentIndex(_RESULT)

    def set_selection(self, nodes: Sequence[str], reveal: bool = False) -> None:
        self._selected, chosen = nodes, set(nodes)
        self.graph.set_selection(nodes)
        self.layers.mark([place for place, node in enumerate(self._ranked) if node in chosen])
        self._show_buttons()
        if reveal and nodes:
            self.graph.fly_to(nodes)

    def _rebuild(self) -> None:
        if self._shown is None:
            return
        outcome, graph, _ = self._shown
        self.caution.show_message(outcome.caution, "bad")
        self.caution.setVisible(bool(outcome.caution))
        if self.graph.graph is not graph:
            self.graph.set_graph(graph)
        self._show_summary(outcome, graph)
        self._show_layers()
        self.tries.clear()
        if outcome.tried:
            self.tries.add("", [card(trade_offs(outcome))])
            self.tries.add_section(replace(quantization.tries(outcome), title=""))
        self.tabs.setTabVisible(_LAYERS, bool(outcome.sensitivity))
        self.tabs.setTabVisible(_TRIES, bool(outcome.tried))

    def _show_summary(self, outcome: Quantization, graph: Graph) -> None:
        column, in_the_way = self.summary, quantization.obstacles(outcome)
        column.clear()
        pairs = zip(items_of(in_the_way), outcome.obstacles, strict=True)
        column.add(in_the_way.title, [card([item], *self._obstacle_commands(each)) for item, each in pairs])
        # The caution has a banner of its own.
        column.add_section(quantization.result(replace(outcome, caution=""), graph))
        column.add_section(quantization.preparation(outcome))
        promotions = quantization.promotions(outcome, graph)
        for table in tables_of(promotions):
            view = short_table(promotions.title, table)
            view.rows_chosen.connect(lambda places: self._pick([outcome.promotions[each].node for each in places]))
            column.add(promotions.title, [card([view])])

    def _show_layers(self) -> None:
        if self._shown is None:
            return
        (outcome, graph, _), part = self._shown, self.parts.currentData()
        errors, promoted = errors_of(outcome, part), set(outcome.promoted)
        ranked = sorted(
            (each for each in outcome.sensitivity if each.node in errors), key=lambda each: -errors[each.node]
        )
        self._ranked = [each.node for each in ranked]
        table = quantization.sensitivity_table(ranked, graph)
        if promoted:
            rows = [(*row, "promoted" * (node in promoted)) for row, node in zip(table.rows, self._ranked, strict=True)]
            table = replace(table, rows=rows, columns=(*table.columns, ""))
        self.layers.show_table(table)
        self._about.setText(sentence_html(quantization.about_sensitivity(ranked)))
        self.graph.set_heat(heat_of(outcome, part) if errors else None)
        self.parts.setVisible(bool(outcome.sensitivity))
        self.set_selection(self._selected)

    def _show_buttons(self) -> None:
        clear_layout(self._buttons)
        for command in self._layer_commands(self._selected):
            self._buttons.addWidget(command_button(command))

    def _extend_menu(self, menu: QMenu) -> None:
        menu.addSeparator()
        for command in self._layer_commands(self._selected):
            add_to_menu(menu, command)

    def _choose_nodes(self, nodes: list[str]) -> None:
        if not set(nodes).isdisjoint(self._ranked):
            self.tabs.setCurrentIndex(_LAYERS)
        self.set_selection(nodes)
        self.nodes_selected.emit(nodes)

    def _pick(self, nodes: list[str]) -> None:
        self.set_selection(nodes, reveal=True)
        self.nodes_selected.emit(nodes)

    def _choose_rows(self, places: list[int]) -> None:
        nodes = self._selected = [self._ranked[place] for place in places]
        self.graph.set_selection(nodes)
        if nodes:
            self.graph.fly_to(nodes)
        self._show_buttons()
        self.nodes_selected.emit(nodes)
