"""The partitions as a graph of their own."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from ...model.cost import guessed_bytes
from ...model.graph import Graph, Node, Tensor
from ...model.units import counted, format_flops, listed
from ..passes.colouring import WORST_FIRST
from ..results import Crossing, Partition, PlacedNode
from .data_flow import CALLER, data_readers

_Link = tuple[str, str]
"""From one partition to another, or from or to the `CALLER`."""


@dataclass
class PartitionGraph:
    """Each node is a partition, under its id, and each tensor is all that goes from one partition to another."""

    graph: Graph
    nodes: list[PlacedNode]
    crossings: list[Crossing]


def partition_graph(
    graph: Graph,
    partitions: list[Partition],
    crossings: list[Crossing],
    placed: list[PlacedNode],
    in_islands: Collection[str] = (),
) -> PartitionGraph:
    """An island is seldom a whole partition, so each says how many of its nodes are `in_islands`."""
    by_id = {node.id: node for node in placed}
    home = {node: each.id for each in partitions for node in each.nodes}
    nodes, shown = {}, {}
    for each in partitions:
        title = f"{each.device.upper()}: {counted(len(each.nodes), 'node')}"
        stranded = sum(node in in_islands for node in each.nodes)
        note = f"{stranded:,} better on the CPU" if stranded else f"{each.id}, {format_flops(each.flops)}"
        nodes[each.id] = Node(each.id, note, title, [], [])
        worst = min((by_id[node] for node in each.nodes), key=lambda node: WORST_FIRST.index(node.path))
        shown[each.id] = PlacedNode(each.id, each.id, title, "main", each.device, worst.path)

    copied: dict[_Link, int] = {}
    for crossing in crossings:
        for target in {home[node] for node in crossing.targets if node in home} if crossing.source in home else ():
            key = (home[crossing.source], target)
            copied[key] = copied.get(key, 0) + guessed_bytes(graph.tensors[crossing.tensor]) * crossing.times
    tensors, copies, inputs, outputs = {}, [], [], []
    for (source, target), names in _links(graph, by_id, home, copied).items():
        link = f"{source} to {target}"
        tensors[link] = Tensor(link, listed(names, 3) if CALLER in (source, target) else link)
        (nodes[source].outputs if source != CALLER else inputs).append(link)
        (nodes[target].inputs if target != CALLER else outputs).append(link)
        if (size := copied.get((source, target))) is not None:
            copies.append(Crossing(link, source, [target], shown[target].device or "cpu", size))
    for link in inputs:
        tensors[link].role = "input"
    return PartitionGraph(Graph(list(nodes.values()), tensors, inputs, outputs), list(shown.values()), copies)


def _links(
    graph: Graph, placed: Mapping[str, PlacedNode], home: Mapping[str, str], copied: Collection[_Link]
) -> dict[_Link, list[str]]:
    """With the names of their tensors. A link that is no copy is left out where it would close a cycle."""
    links: dict[_Link, list[str]] = {link: [] for link in copied}
    later: dict[str, set[str]] = {}
    for source, target in copied:
        later.setdefault(source, set()).add(target)

    def add(tensor: str, readers: Collection[str]) -> None:
        maker = graph.producer.get(tensor)
        source = home.get(maker.id, CALLER) if maker else CALLER
        for target in sorted({home.get(node, CALLER) for node in readers} - {source}):
            if CALLER not in (source, target) and (source, target) not in links:
                if source in _reached(later, target):
                    continue
                later.setdefault(source, set()).add(target)
            links.setdefault((source, target), []).append(graph.tensors[tensor].name)

    for tensor, readers in data_readers(graph, placed).items() if home else ():
        add(tensor, readers)
    # Shape arithmetic passes no data, but a partition of it neither comes from nowhere nor leads nowhere.
    unread, unfed = (set(home.values()) - {link[end] for link in links} for end in (0, 1))
    for node in graph.nodes if unread or unfed else ():
        for tensor in node.inputs if node.id in home else ():
            maker = graph.producer.get(tensor)
            is_live = maker.id in home if maker else tensor in graph.inputs
            if is_live and (home[node.id] in unfed or (maker and home[maker.id] in unread)):
                add(tensor, [node.id])
    return links


def _reached(later: Mapping[str, set[str]], start: str) -> Iterator[str]:
    seen, waiting = {start}, [start]
    while waiting:
        yield (partition := waiting.pop())
        waiting += (new := later.get(partition, set()) - seen)
        seen |= new
