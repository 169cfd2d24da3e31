"""The partitions as a graph, beside the islands that are not worth their copies."""

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QSplitter, QWidget

from ...compiler.findings.partition_graph import partition_graph
from ...compiler.passes.results import PartitionQuality
from ...model.graph import Graph, Node
from ...model.units import format_ms, tallied
from ...report.document import Run
from ...report.sections.passes import partition_counts, quality_text
from ..banner import Banner
from ..graph.view import GraphView
from ..layouts import vbox
from ..parts import Command
from .lists import ChoiceList, Entry

_MOST_ISLANDS = 200


class PartitionsView(QWidget):
    nodes_selected = Signal(list)
    """Nodes of the file."""

    def __init__(self) -> None:
        super().__init__()
        self.banner, self.view = Banner(), GraphView()
        self.islands = ChoiceList(("Island", "Copies", "Saves"))
        self._members: dict[str, list[str]] = {}
        self._shown: object = None
        splitter = QSplitter()
        splitter.addWidget(self.view)
        splitter.addWidget(self.islands)
        splitter.setSizes([600, 300])
        vbox(self.banner, splitter, on=self, grow=splitter, spacing=0)
        self.view.nodes_selected.connect(self._select_partitions)
        self.islands.chosen.connect(self._select_island)

    def show_run(self, graph: Graph, run: Run, is_weighing: bool, commands: Sequence[Command]) -> None:
        quality = run.pass_analysis.partition_quality if run.pass_analysis else None
        islands = quality.islands if quality else []
        if (run.partitions, islands) != self._shown:
            overview = partition_graph(graph, run.partitions, run.crossings, run.nodes, islands)
            self._shown, self._members = (run.partitions, islands), overview.members
            self.view.set_graph(overview.graph if run.partitions else None)
            self.view.set_placement(overview.nodes, overview.crossings)
        counts = partition_counts(run.partitions, run.crossings, run.device)
        self.islands.setVisible(bool(islands))
        if quality is None:
            self.view.set_marks(None)
            self.banner.show_message(counts, "note", "Weighing them…" if is_weighing else "", commands)
            return
        advice = f"{quality_text(quality)} {quality.basis} {quality.measurement}"
        self.banner.show_message(counts, "warning" if islands else "good", advice.strip(), commands)
        self._show_islands(graph, quality)

    def set_selection(self, nodes: Sequence[str]) -> None:
        self.view.set_selection(self._holding(nodes))

    def _holding(self, nodes: Sequence[str]) -> list[str]:
        wanted = set(nodes)
        return [partition for partition, members in self._members.items() if not wanted.isdisjoint(members)]

    def _show_islands(self, graph: Graph, quality: PartitionQuality) -> None:
        entries = [
            Entry(
                (
                    _title([graph.node[node] for node in island.nodes if node in graph.node]),
                    format_ms(island.copies_ms),
                    format_ms(max(island.compute_saved_ms, 0)),
                ),
                island.nodes,
            )
            for island in quality.islands[:_MOST_ISLANDS]
        ]
        text = "These cost more in copies than they save in compute. The model's inputs and outputs are copied too."
        self.islands.show_entries(text, entries)
        stranded = [node for island in quality.islands for node in island.nodes]
        self.view.set_marks(dict.fromkeys(self._holding(stranded), "island"))

    def _select_partitions(self, partitions: list[str]) -> None:
        self.nodes_selected.emit([node for each in partitions for node in self._members.get(each, ())])

    def _select_island(self, nodes: list[str]) -> None:
        self.view.fly_to(self._holding(nodes))
        self.nodes_selected.emit(nodes)


def _title(nodes: list[Node]) -> str:
    return tallied((node.op_type for node in nodes), 3) + "".join(f"  {node.name}" for node in nodes[:1])
