"""The search for the fewest nodes that keep a fault."""

from collections.abc import Callable, Iterator

from ...model.graph import MAIN_GRAPH, Graph

Attempt = Callable[[list[str]], bool]
"""Whether these nodes alone show the fault. Each set offered is part of the last one that did."""

_WIDEST_NEIGHBOURHOOD = 3


def outermost(graph: Graph, node_id: str) -> str:
    """The If, Loop or Scan of the main graph around a node, or the node itself."""
    around = [owner for owner in graph.owners(graph.node[node_id]) if not owner.is_call]
    return around[-1].id if around else node_id


def units(graph: Graph, folded: set[str]) -> list[str]:
    """What can be taken out: the main graph's nodes, each with its subgraphs, and but for those that are constant."""
    return [
        node.id
        for node in graph.nodes
        if not node.is_call
        and node.id not in folded
        and node.op_type != "Constant"
        and (node.graph == MAIN_GRAPH or outermost(graph, node.id) == node.id)
    ]


def shrink(graph: Graph, nodes: list[str], suspect: str | None, attempt: Attempt) -> None:
    """Offer ever smaller parts of `nodes`, until no single node can go. The suspect is in them all."""
    if suspect and outermost(graph, suspect) != suspect:
        if attempt([suspect]):
            return
        suspect = outermost(graph, suspect)
    if suspect in nodes:
        near = (each for each in _neighbourhoods(graph, nodes, suspect) if len(each) < len(nodes))
        nodes = next(filter(attempt, near), nodes)
    _delta_debug(nodes, suspect, attempt)


def _neighbourhoods(graph: Graph, nodes: list[str], centre: str) -> Iterator[list[str]]:
    reached = {centre}
    for _ in range(_WIDEST_NEIGHBOURHOOD + 1):
        yield [node for node in nodes if node in reached]
        count = len(reached)
        for node in [graph.node[each] for each in reached]:
            reached.update(graph.producer[name].id for name in node.inputs if name in graph.producer)
            reached.update(reader.id for name in node.outputs for reader in graph.consumers.get(name, ()))
        if len(reached) == count:
            return


def _delta_debug(nodes: list[str], suspect: str | None, attempt: Attempt) -> None:
    """Drop runs of nodes, halving their length down to one. Later nodes go first: nothing needs their values."""
    length = len(nodes)
    while True:
        length, count = (length + 1) // 2, len(nodes)
        for start in reversed(range(0, len(nodes), length)):
            dropped = set(nodes[start : start + length]) - {suspect}
            rest = [node for node in nodes if node not in dropped]
            if dropped and rest and attempt(rest):
                nodes = rest
        if length == 1 and len(nodes) == count:
            return
        length = min(length, len(nodes))
