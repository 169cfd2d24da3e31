"""The pieces that a placement cuts a graph into, and what crosses between them."""

from collections.abc import Iterator

from ...model.cost import executions
from ...model.graph import Graph, Node
from ...model.shape_values import shape_values
from ..lineage.tracing import source_of
from ..results import Crossing, Device, Partition
from .estimates import total_flops
from .paths import Placement

_Edge = tuple[str, str]
_Level = tuple[Device, int]
"""A device, and a number of crossings."""


def running_edges(graph: Graph, placement: Placement) -> Iterator[tuple[Node, str, Node]]:
    """(maker, tensor, reader) between nodes that run, stepping over those that were removed."""
    nodes, stand_ins = placement.nodes, placement.stand_ins
    for reader in graph.nodes:
        if nodes[reader.id].device is None:
            continue
        for tensor in (source_of(name, stand_ins) for name in dict.fromkeys(reader.inputs)):
            maker = graph.producer.get(tensor)
            if maker and nodes[maker.id].device:
                yield maker, tensor, reader


def find_crossings(graph: Graph, placement: Placement, copied: set[str] | None) -> list[Crossing]:
    """`copied` holds the tensors that ORT inserted a copy for, or is None where the provider copies unseen.

    Kernels take and give shapes in CPU memory, so those cross only where ORT says that they do.
    """
    nodes = placement.nodes
    if len({node.device for node in nodes.values()} - {None}) < 2:
        return []
    uncopied = shape_values(graph) - copied if copied is not None else set()
    found: dict[tuple[str, Device], Crossing] = {}
    for maker, tensor, reader in running_edges(graph, placement):
        device = nodes[reader.id].device
        if device and device != nodes[maker.id].device and tensor not in uncopied:
            crossing = found.setdefault(
                (tensor, device), Crossing(tensor, maker.id, [], device, graph.tensors[tensor].nbytes)
            )
            crossing.targets.append(reader.id)
            crossing.times = max(crossing.times, executions(graph, maker))
    return list(found.values())


def find_partitions(graph: Graph, placement: Placement, crossings: list[Crossing]) -> list[Partition]:
    """Compiled partitions as they are; elsewhere, one device's nodes with equally many crossings behind them."""
    nodes = placement.nodes
    crossed = {(crossing.source, target) for crossing in crossings for target in crossing.targets}
    edges = [(maker.id, reader.id) for maker, _, reader in running_edges(graph, placement)]
    depth = _depths([node.id for node in graph.nodes], edges, crossed)
    level = _levels(placement, depth, crossings)
    leader = {node: node for node in nodes}

    def find(node: str) -> str:
        while leader[node] != node:
            leader[node] = leader[leader[node]]
            node = leader[node]
        return node

    sealed = {kernel.id for kernel in placement.kernels if kernel.op_type == "Partition"}
    for kernel in placement.kernels:
        for node in kernel.nodes[1:]:
            if nodes[node].kernel == kernel.id == nodes[kernel.nodes[0]].kernel:
                leader[find(node)] = find(kernel.nodes[0])
    first_at: dict[_Level, str] = {}
    for node in graph.nodes:
        placed = nodes[node.id]
        if placed.device and placed.kernel not in sealed:
            leader[find(node.id)] = find(first_at.setdefault(level[placed.device, depth[node.id]], node.id))
    pieces: dict[str, Partition] = {}
    for node in graph.nodes:
        if device := nodes[node.id].device:
            piece = pieces.setdefault(find(node.id), Partition(f"p{len(pieces)}", device, []))
            piece.nodes.append(node.id)
            piece.flops += total_flops(graph, node)
    return list(pieces.values())


def _depths(nodes: list[str], edges: list[_Edge], crossed: set[_Edge]) -> dict[str, int]:
    """The most crossings behind each node.

    Of two equal nodes ORT may keep the later, whose readers then come before it: each such edge may need a pass more.
    """
    depth, place = dict.fromkeys(nodes, 0), {node: index for index, node in enumerate(nodes)}
    for _ in range(1 + sum(place[maker] > place[reader] for maker, reader in edges)):
        before = dict(depth)
        for edge in edges:
            depth[edge[1]] = max(depth[edge[1]], depth[edge[0]] + (edge in crossed))
        if depth == before:
            break
    return depth


def _levels(placement: Placement, depth: dict[str, int], crossings: list[Crossing]) -> dict[_Level, _Level]:
    """The level that each belongs to. Work of the device that the CPU does not wait for goes with its next."""
    awaited = {(placement.nodes[crossing.source].device, depth[crossing.source]) for crossing in crossings}
    found: set[_Level] = {(node.device, depth[node.id]) for node in placement.nodes.values() if node.device}
    levels: dict[_Level, _Level] = {}
    following: dict[Device, _Level] = {}
    for level in sorted(found, reverse=True):
        device = level[0]
        if device == "cpu" or level in awaited or device not in following:
            following[device] = level
        levels[level] = following[device]
    return levels
