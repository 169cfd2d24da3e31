"""The user's nodes, and those that stand for them once the model has been prepared."""

from collections.abc import Iterable, Mapping

from ...model.errors import InputError
from ...model.graph import Graph
from ...profiler.comparison.alignment import match_nodes


class NodeMap:
    """A node without a twin, such as one inside a fused norm, stands with the nearest that follows from it."""

    def __init__(self, original: Graph, prepared: Graph) -> None:
        self._original, self._prepared = original, prepared
        by_result = {original.tensors[name].name: node.id for name, node in original.producer.items()}
        results = ((node.id, prepared.tensors[name].name) for name, node in prepared.producer.items())
        self._back = {node: by_result[name] for node, name in results if name in by_result}
        for twin, node in match_nodes(original, prepared).items():
            if twin not in self._back or original.node[node].name == prepared.node[twin].name:
                self._back[twin] = node
        self._forth = {node: twin for twin, node in self._back.items()}

    def in_original(self, node: str) -> str:
        return _nearest(self._prepared, node, self._back) or self._original.nodes[-1].id

    def in_prepared(self, node: str) -> str | None:
        return _nearest(self._original, node, self._forth)


def _nearest(graph: Graph, start: str, twins: Mapping[str, str]) -> str | None:
    reached, seen = [start], {start}
    for node in reached:
        if node in twins:
            return twins[node]
        readers = [each.id for name in graph.node[node].outputs for each in graph.consumers.get(name, ())]
        reached += (each for each in readers if each not in seen)
        seen.update(readers)
    return None


def nodes_named(graph: Graph, names: Iterable[str], flag: str) -> list[str]:
    """Their ids. A name is looked for first, then an id."""
    found: list[str] = []
    for name in names:
        nodes = [node.id for node in graph.nodes if graph.label(node.id) == name] or [name] * (name in graph.node)
        if not nodes:
            raise InputError(f"{flag} takes the name or the id of a node, and the model has none called {name}.")
        found += nodes
    return list(dict.fromkeys(found))
