"""Gathering nodes under their root causes, and ranking those by what they cost."""

from collections.abc import Collection

from ...model.files import key_of
from ...model.graph import Graph
from ...model.units import listed
from ..placement.estimates import cpu_ms, crossing_bytes, crossing_ms, total_flops
from ..placement.partitions import running_edges
from ..placement.paths import Placement
from ..results import Cause, Crossing, Device, Partition, PlacementSummary
from .context import OPS, CauseContext, Reason
from .dynamic_shapes import free_dimensions, nodes_folded_by_pinning

SHAPE_ARITHMETIC = Reason(
    "shape-arithmetic",
    "Small shape arithmetic stays on the CPU, where it is cheapest. This is harmless.",
    "Pinning the dimensions folds it away.",
    path="host",
)
_UNKNOWN = Reason(
    "unknown",
    f"The provider left {OPS} to the CPU, and onnxscope could not find out why.",
    "`onnxscope reduce` cuts the model down to a case that can be reported.",
)
_OUT_OF_TIME = Reason(
    "unknown",
    f"The provider left {OPS} to the CPU, and the trials that might tell why ran out of time.",
    "`onnxscope reduce` cuts the model down, which leaves the trials more time for each node.",
)
_PATH_ORDER = {"fallback": 0, "slow": 1, "host": 2}
# Dispatching a node alone costs host time that a fused graph does not.
_DISPATCH_MS = 0.02


def find_reasons(context: CauseContext) -> dict[str, Reason]:
    """By file node, for those that fall back and can be explained."""
    nodes, reasons, untried = context.placement.nodes, {}, []
    for node in context.graph.nodes:
        waiting = [each for each in context.lineage.members[node.id] if nodes[each].path == "fallback"]
        if waiting and node.id not in context.lineage.bookkeeping:
            if reason := context.reason(node):
                for each in waiting:
                    reasons.setdefault(each, reason)
            elif context.prober and context.prober.ran_out_of_time(node):
                untried += waiting
    for kernel in context.placement.kernels:
        if kernel.device == "cpu" and (shared := next(filter(None, map(reasons.get, kernel.nodes)), None)):
            for each in kernel.nodes:
                if nodes[each].path == "fallback":
                    reasons.setdefault(each, shared.inherited())
    return dict.fromkeys(untried, _OUT_OF_TIME) | reasons


def rank_causes(
    graph: Graph,
    placement: Placement,
    crossings: list[Crossing],
    reasons: dict[str, Reason],
    fatal: Collection[str] = (),
    may_pin: bool = True,
) -> list[Cause]:
    """The causes, worst first: those of the `fatal` nodes lead. Each placed node gets its cause's id and path."""
    causes: dict[tuple[str, str, str], Cause] = {}
    cause_of: dict[str, Cause] = {}
    for node in graph.nodes:
        placed = placement.nodes[node.id]
        reason = reasons.get(node.id) or {"host": SHAPE_ARITHMETIC, "fallback": _UNKNOWN}.get(placed.path or "")
        if reason is None:
            continue
        cause = causes.get((reason.code, reason.text, reason.advice))
        if cause is None:
            cause = Cause("", reason.code, reason.text, reason.advice, reason.path, details=dict(reason.details))
            cause.key, causes[reason.code, reason.text, reason.advice] = reason.subject, cause
        (cause.downstream if reason.downstream else cause.nodes).append(node.id)
        cause.flops += total_flops(graph, node)
        cause.cost_ms += _DISPATCH_MS if reason.path == "slow" else cpu_ms(graph, node)
        placed.path, cause_of[node.id] = reason.path, cause
    sharers = _island_shares(graph, placement, cause_of)
    for crossing in crossings:
        on_cpu = crossing.targets if crossing.to_device == "cpu" else [crossing.source]
        blamed = [cause_of[node] for node in on_cpu if node in cause_of]
        if cause := min(blamed, key=lambda each: _PATH_ORDER[each.path], default=None):
            cause.crossing_bytes += crossing_bytes(graph, crossing)
            island = next((sharers[node] for node in on_cpu if node in sharers), [(cause, 1.0)])
            for each, share in island:
                each.cost_ms += share * crossing_ms(graph, crossing)

    leading = {id(cause_of[node]) for node in fatal if node in cause_of}
    ranked = sorted(causes.values(), key=lambda cause: (id(cause) not in leading, cause.path == "host", -cause.cost_ms))
    dimensions = free_dimensions(graph)
    foldable = nodes_folded_by_pinning(graph) if ranked and may_pin else set()
    for index, cause in enumerate(ranked):
        if cause.path == "fallback" and cause.nodes and foldable.issuperset(cause.nodes):
            cause.advice = "They depend on shapes alone, so pinning the dimensions folds them away."
            cause.details["dimensions"] = dimensions
        if cause.path == "host" and foldable.isdisjoint(cause.nodes):
            cause.advice = ""
        if not cause.nodes:
            cause.nodes, cause.downstream = cause.downstream[:1], cause.downstream[1:]
        op_types = list(dict.fromkeys(graph.node[node].op_type for node in cause.nodes))
        cause.id, cause.text = f"c{index}", cause.text.replace(OPS, listed(op_types))
        facts = dict(cause.details)
        cause.details.setdefault("op_types", op_types)
        cause.key = f"{cause.code}:{key_of(cause.key, cause.path, sorted(op_types), sorted(facts.items()))}"
        if any(other.key == cause.key for other in ranked[:index]):
            cause.key += f":{key_of(graph.label(cause.nodes[0]))}"
        for node in (*cause.nodes, *cause.downstream):
            placement.nodes[node].cause = cause.id
    return ranked


def _island_shares(
    graph: Graph, placement: Placement, cause_of: dict[str, Cause]
) -> dict[str, list[tuple[Cause, float]]]:
    """For each node that falls back, the causes in its island, with their shares of the island's work.

    Moving only the nodes at an island's edge to the device moves its copies and saves none, so all share their cost.
    """
    islands = {node: [node] for node, cause in cause_of.items() if cause.path == "fallback"}
    for source, _, target in running_edges(graph, placement) if islands else ():
        if source.id in islands and target.id in islands and islands[source.id] is not islands[target.id]:
            smaller, larger = sorted((islands[source.id], islands[target.id]), key=len)
            larger += smaller
            islands.update(dict.fromkeys(smaller, larger))
    shares: dict[str, list[tuple[Cause, float]]] = {}
    for first, island in islands.items():
        if first not in shares:
            work: dict[int, tuple[Cause, float]] = {}
            for node in island:
                cause, so_far = work.get(id(cause_of[node]), (cause_of[node], 0.0))
                work[id(cause)] = cause, so_far + cpu_ms(graph, graph.node[node])
            total = sum(time_ms for _, time_ms in work.values()) or 1.0
            parts = [(cause, time_ms / total) for cause, time_ms in work.values()]
            shares |= dict.fromkeys(island, parts)
    return shares


def summarise(
    graph: Graph,
    placement: Placement,
    device: Device,
    partitions: list[Partition],
    crossings: list[Crossing],
    causes: list[Cause],
) -> PlacementSummary:
    paths = [node.path for node in placement.nodes.values()]
    on_device = [partition for partition in partitions if partition.device == device]
    device_nodes = paths.count("fast") + paths.count("slow")
    accelerated = sum(partition.flops for partition in on_device)
    left, slow = (
        sum(total_flops(graph, node) for node in graph.nodes if placement.nodes[node.id].path == path)
        for path in ("fallback", "slow")
    )
    # Models that only move data have no operations to share out.
    if not accelerated + left:
        accelerated, left, slow = device_nodes, paths.count("fallback"), paths.count("slow")
    return PlacementSummary(
        accelerated_share=accelerated / (accelerated + left) if accelerated else 0.0,
        device_nodes=device_nodes,
        slow_nodes=paths.count("slow"),
        fallback_nodes=paths.count("fallback"),
        host_nodes=paths.count("host"),
        removed_nodes=paths.count("removed"),
        device_partitions=len(on_device),
        crossing_bytes=sum(crossing_bytes(graph, crossing) for crossing in crossings),
        fallback_cost_ms=sum(cause.cost_ms for cause in causes if cause.path != "host"),
        slow_share=slow / (accelerated + left) if slow else 0.0,
    )
