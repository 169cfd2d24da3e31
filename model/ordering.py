"""Putting nodes in an order in which they can run."""

import heapq

from onnx import GraphProto, NodeProto

from .graph import Graph
from .protos import all_graphs, subgraphs


def is_ordered(graph: Graph) -> bool:
    """Whether every tensor is written before it is read."""
    pending = {output for node in graph.nodes if not node.is_call for output in node.outputs if output}
    for node in graph.nodes:
        if not pending.isdisjoint(node.inputs):
            return False
        if not node.is_call:
            pending.difference_update(node.outputs)
    return True


def tensors_read(node: NodeProto) -> list[str]:
    """A node's inputs, and what its subgraphs take from outside themselves."""
    read = node.input[:]
    for graph in subgraphs(node):
        own = {value.name for value in (*graph.input, *graph.initializer)}
        own.update(sparse.values.name for sparse in graph.sparse_initializer)
        own.update(name for inner in graph.node for name in inner.output)
        used = [name for inner in graph.node for name in tensors_read(inner)] + [each.name for each in graph.output]
        read += (name for name in used if name not in own)
    return [name for name in dict.fromkeys(read) if name]


def sort_nodes(graph: GraphProto) -> list[str]:
    """Sorts `graph` and its subgraphs, moving little. Returns the names of the nodes of a cycle, if there is one."""
    cycles = [_sort(each) for each in reversed(list(all_graphs(graph)))]
    return next(filter(None, cycles), [])


def _sort(graph: GraphProto) -> list[str]:
    nodes = list(graph.node)
    writer = {name: index for index, node in enumerate(nodes) for name in node.output}
    waits_for = [{writer[name] for name in tensors_read(node) if name in writer} for node in nodes]
    readers: list[list[int]] = [[] for _ in nodes]
    for index, sources in enumerate(waits_for):
        for source in sources:
            readers[source].append(index)
    ready, order = [index for index, sources in enumerate(waits_for) if not sources], []
    while ready:
        order.append(index := heapq.heappop(ready))
        for reader in readers[index]:
            waits_for[reader].remove(index)
            if not waits_for[reader]:
                heapq.heappush(ready, reader)
    if len(order) == len(nodes):
        del graph.node[:]
        graph.node.extend(nodes[index] for index in order)
        return []
    index = next(index for index, sources in enumerate(waits_for) if sources)
    trail: dict[int, int] = {}
    while index not in trail:
        trail[index] = len(trail)
        index = min(waits_for[index])
    return [nodes[each].name for each in sorted(list(trail)[trail[index] :])]
