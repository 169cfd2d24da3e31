"""The cheapest way to share the nodes that the provider took between it and the CPU, as a minimum cut."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass

import networkx as nx

from ...model.compiled import CONTEXT
from ...model.cost import executions, guessed_bytes, guessed_flops
from ...model.graph import Graph, Node
from ...model.units import counted, format_ms, tallied
from ..passes.results import ISLAND, Island, PartitionQuality
from ..placement.estimates import TRANSFER_BYTES_PER_MS, TRANSFER_WAIT_MS, cpu_ms
from ..results import Finding, PlacedNode
from .data_flow import data_readers
from .slow_paths.execution import DEVICE_BYTES_PER_MS

DEVICE_FLOPS_PER_MS = 2e9
DEVICE_NODE_MS = 0.001

_CPU, _DEVICE = "cpu", "device"
_UNITS_PER_MS = 1e6
"""networkx's flows are exact only in whole numbers."""
_MOST_FREE_NODES = 3000


@dataclass
class Transfer:
    """A tensor is copied once if its maker and its readers are not all on one side."""

    ends: set[str]
    ms: float


def device_ms(graph: Graph, node: Node) -> float:
    written = sum(guessed_bytes(graph.tensors[name]) for name in node.outputs if name)
    once = max(guessed_flops(graph, node) / DEVICE_FLOPS_PER_MS, written / DEVICE_BYTES_PER_MS) + DEVICE_NODE_MS
    return once * executions(graph, node)


def weigh_partitions(
    graph: Graph, placed: Mapping[str, PlacedNode], measured_ms: Mapping[str, float] | None = None
) -> PartitionQuality | None:
    """`measured_ms` has times of nodes on the device that they ran on.

    None where nothing is on the device, and for a compiled model, whose parts cannot be weighed or moved.
    """
    running = [node for node in graph.nodes if placed[node.id].device]
    movable = {node.id for node in running if placed[node.id].device != "cpu"}
    if not movable or any(node.op_type == CONTEXT for node in running):
        return None
    measured = measured_ms or {}
    on_device = {node.id: measured.get(node.id, device_ms(graph, node)) for node in running if node.id in movable}
    on_cpu = {node.id: cpu_ms(graph, node) for node in running}
    on_cpu.update((node, ms) for node, ms in measured.items() if node in on_cpu and node not in movable)
    transfers = _transfers(graph, placed, movable)

    def copies_ms(among: Iterable[Transfer], kept: set[str]) -> float:
        return sum(each.ms for each in among if not (each.ends <= kept or each.ends.isdisjoint(kept)))

    def total_ms(kept: set[str]) -> float:
        return sum(on_device[node] if node in kept else ms for node, ms in on_cpu.items()) + copies_ms(transfers, kept)

    kept = cheapest_assignment(on_device, on_cpu, transfers)
    islands = []
    for nodes, touching in _connected(movable - kept, transfers):
        copies = copies_ms(touching, movable) - copies_ms(touching, movable - nodes)
        gain = sum(on_cpu[node] - on_device[node] for node in nodes)
        if copies > max(gain, 0):
            islands.append(Island([node.id for node in running if node.id in nodes], gain, copies))
    islands.sort(key=lambda island: island.compute_saved_ms - island.copies_ms)
    best = movable.difference(*(island.nodes for island in islands))
    return PartitionQuality(total_ms(movable), total_ms(best), islands, len(measured.keys() & on_cpu.keys()))


def _transfers(graph: Graph, placed: Mapping[str, PlacedNode], movable: set[str]) -> list[Transfer]:
    """The model's inputs and outputs are on the CPU."""
    transfers = []
    for name, readers in data_readers(graph, placed).items():
        sides = {reader if reader in movable else _CPU for reader in readers}
        maker = graph.producer.get(name)
        sides.add(maker.id if maker and maker.id in movable else _CPU)
        once = guessed_bytes(graph.tensors[name]) / TRANSFER_BYTES_PER_MS + TRANSFER_WAIT_MS
        if len(sides) > 1:
            transfers.append(Transfer(sides, once * (executions(graph, maker) if maker else 1)))
    return transfers


def cheapest_assignment(
    on_device: Mapping[str, float], on_cpu: Mapping[str, float], transfers: list[Transfer]
) -> set[str]:
    """The nodes to keep on the device."""
    # A large graph is cut between whole islands only, as a flow through every node would take minutes.
    unit = {node: node for node in (*on_device, _CPU)}
    if len(on_device) > _MOST_FREE_NODES:
        for nodes, _ in _connected(set(on_device), transfers):
            unit.update(dict.fromkeys(nodes, min(nodes)))
    network: nx.DiGraph[Hashable] = nx.DiGraph()
    network.add_nodes_from((_DEVICE, _CPU))

    def add(start: Hashable, end: Hashable, ms: float) -> None:
        earlier = network.get_edge_data(start, end, {"capacity": 0})["capacity"]
        network.add_edge(start, end, capacity=earlier + round(ms * _UNITS_PER_MS))

    for node, ms in on_device.items():
        gain = on_cpu[node] - ms
        add(_DEVICE, unit[node], gain) if gain > 0 else add(unit[node], _CPU, -gain)
    for index, transfer in enumerate(transfers):
        ends = sorted({unit[end] for end in transfer.ends})
        if len(ends) == 2:
            add(ends[0], ends[1], transfer.ms)
            add(ends[1], ends[0], transfer.ms)
        elif len(ends) > 2:  # An edge with no capacity is never cut, so all readers share the one that has.
            add((index, "in"), (index, "out"), transfer.ms)
            network.add_edges_from(edge for end in ends for edge in ((end, (index, "in")), ((index, "out"), end)))
    _, (kept, _) = nx.minimum_cut(network, _DEVICE, _CPU, flow_func=nx.flow.boykov_kolmogorov)
    return {node for node in on_device if unit[node] in kept}


def _connected(nodes: set[str], transfers: list[Transfer]) -> list[tuple[set[str], list[Transfer]]]:
    """The groups of `nodes` that tensors tie together, each with the transfers that touch it."""
    groups = nx.utils.UnionFind(nodes)
    for transfer in transfers:
        groups.union(*(transfer.ends & nodes))
    touching: dict[str, list[Transfer]] = {}
    for transfer in transfers:
        if inside := transfer.ends & nodes:
            touching.setdefault(groups[min(inside)], []).append(transfer)
    return [(set(group), touching.get(groups[min(group)], [])) for group in sorted(groups.to_sets(), key=min)]


def island_findings(graph: Graph, quality: PartitionQuality, device: str) -> list[Finding]:
    islands = quality.islands
    if not islands:
        return []
    nodes = [node for island in islands for node in island.nodes]
    copies, gain = sum(each.copies_ms for each in islands), sum(each.compute_saved_ms for each in islands)
    text = (
        f"{counted(len(islands), 'island')} on the {device.upper()} "
        f"({tallied((graph.node[node].op_type for node in nodes), 4)}) "
        f"{'costs' if len(islands) == 1 else 'cost'} {format_ms(copies)} in copies, and "
        f"{'saves' if len(islands) == 1 else 'save'} {format_ms(gain) if gain > 0 else 'no time'} in compute. "
        f"{quality.basis}"
    )
    advice = "Fix the fallbacks around them, or keep these nodes on the CPU too."
    if not quality.can_apply:
        advice = "Fix the fallbacks around them: this provider cannot be told to leave nodes on the CPU."
    text = f"{text} {quality.measurement}".rstrip()
    return [Finding("partitions-islands", ISLAND, text, advice, "note", nodes, copies - gain)]
