"""The partitions as a graph, beside the islands that are not worth their copies."""

from collections.abc import Iterable, Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QSplitter, QWidget

from ...compiler.findings.partition_graph import partition_graph
from ...compiler.passes.results import Island
from ...model.graph import Graph, Node
from ...model.units import format_ms, tallied
from ...report.document import Run
from ...report.sections.passes import partition_counts, quality_text
from ..graph.view import GraphView
from ..layouts import hbox, vbox
from ..parts import Command, clear_layout, command_button, plain_label
from .lists import COLUMN_WIDTH, ChoiceList, Entry

_MOST_ISLANDS = 200


class PartitionsView(QSplitter):
    nodes_selected = Signal(list)
    """Nodes of the file."""

    def __init__(self) -> None:
        super().__init__(childrenCollapsible=False)
        self.view, self.islands = GraphView(), ChoiceList(("Island", "Nodes", "Copies", "Saves"))
        self._counts, self._quality = plain_label(wrap=True, bold=True), plain_label(wrap=True)
        self._basis, self._buttons = plain_label(wrap=True, muted=True), hbox(spacing=6)
        self._members: dict[str, list[str]] = {}
        self._shown: object = None
        words = vbox(self._counts, self._quality, self._basis, self._buttons, margins=(10, 8, 10, 8), spacing=6)
        vbox(words, self.islands, None, on=(column := QWidget()), grow=self.islands, spacing=0)
        self.addWidget(column)
        self.addWidget(self.view)
        self.setStretchFactor(1, 1)
        self.setSizes([COLUMN_WIDTH, COLUMN_WIDTH])
        self.view.nodes_selected.connect(self._select_partitions)
        self.islands.chosen.connect(self._select_island)

    def show_run(self, graph: Graph, run: Run, is_weighing: bool, commands: Sequence[Command]) -> None:
        quality = run.pass_analysis.partition_quality if run.pass_analysis else None
        islands = quality.islands if quality else []
        if (run.partitions, islands) != self._shown:
            self._shown, self._members = (run.partitions, islands), {each.id: each.nodes for each in run.partitions}
            stranded = {node for island in islands for node in island.nodes}
            overview = partition_graph(graph, run.partitions, run.crossings, run.nodes, stranded)
            self.view.set_graph(overview.graph if run.partitions else None)
            self.view.set_placement(overview.nodes, overview.crossings)
            self.view.set_marks({
                partition: "island" if stranded.issuperset(self._members[partition]) else "has an island"
                for partition in self._holding(stranded)
            })  # fmt: skip
            self._show_islands(graph, islands)
        self._counts.setText(partition_counts(run.partitions, run.crossings, run.device))
        self._quality.setText(quality_text(quality) if quality else "Weighing them…" * is_weighing)
        self._basis.setText(f"{quality.basis} {quality.measurement}" if quality else "")
        clear_layout(self._buttons)
        for command in commands:
            self._buttons.addWidget(command_button(command))
        self._buttons.addStretch()

    def set_selection(self, nodes: Sequence[str]) -> None:
        self.view.set_selection(self._holding(nodes))

    def _holding(self, nodes: Iterable[str]) -> list[str]:
        wanted = set(nodes)
        return [partition for partition, members in self._members.items() if not wanted.isdisjoint(members)]

    def _show_islands(self, graph: Graph, islands: Sequence[Island]) -> None:
        entries = [
            Entry(
                (
                    _title([graph.node[node] for node in island.nodes if node in graph.node]),
                    f"{len(island.nodes):,}",
                    format_ms(island.copies_ms),
                    format_ms(max(island.compute_saved_ms, 0)),
                ),
                island.nodes,
            )
            for island in islands[:_MOST_ISLANDS]
        ]
        text = "An island costs more in copies than it saves. The model's inputs and outputs are copied too."
        self.islands.show_entries(text, entries)
        self.islands.setVisible(bool(islands))

    def _select_partitions(self, partitions: list[str]) -> None:
        self.nodes_selected.emit([node for each in partitions for node in self._members.get(each, ())])

    def _select_island(self, nodes: list[str]) -> None:
        self.view.fly_to(self._holding(nodes))
        self.nodes_selected.emit(nodes)


def _title(nodes: list[Node]) -> str:
    return tallied((node.op_type for node in nodes), 3) + "".join(f"  {node.name}" for node in nodes[:1])
