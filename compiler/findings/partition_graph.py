"""The partitions as a graph of their own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...model.cost import guessed_bytes
from ...model.graph import Graph, Node, Tensor
from ...model.units import counted, format_flops, listed
from ..passes.colouring import WORST_FIRST
from ..passes.results import Island
from ..placement.estimates import total_flops
from ..results import Crossing, Partition, PlacedNode
from .data_flow import CALLER, data_readers


@dataclass
class PartitionGraph:
    """Each node is a partition or a part of one, and each tensor is all that goes from one of them to another."""

    graph: Graph
    nodes: list[PlacedNode]
    crossings: list[Crossing]
    members: dict[str, list[str]]
    """The file's nodes in each of `nodes`."""


def partition_graph(
    graph: Graph,
    partitions: list[Partition],
    crossings: list[Crossing],
    placed: list[PlacedNode],
    islands: Sequence[Island] = (),
) -> PartitionGraph:
    """An island has a box of its own. It pays for the model's inputs and outputs too, so those are drawn."""
    by_id = {node.id: node for node in placed}
    readers = data_readers(graph, by_id) if partitions else {}
    members = _boxes(graph, partitions, islands, readers)
    home = {node: box for box, nodes in members.items() for node in nodes}
    nodes, shown = {}, {}
    for box, ids in members.items():
        worst = min((by_id[node] for node in ids), key=lambda node: WORST_FIRST.index(node.path))
        title = f"{str(worst.device).upper()}: {counted(len(ids), 'node')}"
        flops = sum(total_flops(graph, graph.node[node]) for node in ids)
        whole, _, part = box.partition(".")
        nodes[box] = Node(box, f"{'part of ' * bool(part)}{whole}, {format_flops(flops)}", title, [], [])
        shown[box] = PlacedNode(box, box, title, "main", worst.device, worst.path)

    copied: dict[tuple[str, str], int] = {}
    for crossing in crossings:
        for target in {home[node] for node in crossing.targets if node in home} if crossing.source in home else ():
            key = (home[crossing.source], target)
            copied[key] = copied.get(key, 0) + guessed_bytes(graph.tensors[crossing.tensor]) * crossing.times
    links: dict[tuple[str, str], list[str]] = {key: [] for key in copied}
    for tensor, reading in readers.items():
        maker = graph.producer.get(tensor)
        source = home.get(maker.id, CALLER) if maker else CALLER
        for target in sorted({home.get(node, CALLER) for node in reading} - {source}):
            links.setdefault((source, target), []).append(graph.tensors[tensor].name)

    tensors, copies, inputs, outputs = {}, [], [], []
    for (source, target), names in links.items():
        link = f"{source} to {target}"
        tensors[link] = Tensor(link, listed(names, 3) if CALLER in (source, target) else link)
        (nodes[source].outputs if source != CALLER else inputs).append(link)
        (nodes[target].inputs if target != CALLER else outputs).append(link)
        if size := copied.get((source, target)):
            copies.append(Crossing(link, source, [target], shown[target].device or "cpu", size))
    for link in inputs:
        tensors[link].role = "input"
    return PartitionGraph(Graph(list(nodes.values()), tensors, inputs, outputs), list(shown.values()), copies, members)


def _boxes(
    graph: Graph, partitions: list[Partition], islands: Sequence[Island], readers: Mapping[str, set[str]]
) -> dict[str, list[str]]:
    """The partitions, cut round their islands. What feeds an island stands apart too, or the two would form a cycle."""
    island_of = {node: number for number, island in enumerate(islands) for node in island.nodes}
    later: dict[str, set[str]] = {}
    for tensor, reading in readers.items():
        if maker := graph.producer.get(tensor):
            later.setdefault(maker.id, set()).update(reading)
    boxes = {}
    for partition in partitions:
        feeds: dict[str, frozenset[int]] = {}
        for node in reversed(partition.nodes):
            own = [island_of[node]] if node in island_of else []
            feeds[node] = frozenset(own).union(*(feeds[each] for each in later.get(node, ()) if each in feeds))
        parts: dict[int | frozenset[int], list[str]] = {}
        for node in partition.nodes:
            parts.setdefault(island_of.get(node, feeds[node]), []).append(node)
        for number, part in enumerate(parts.values(), 1):
            boxes[partition.id if len(parts) == 1 else f"{partition.id}.{number}"] = part
    return boxes
