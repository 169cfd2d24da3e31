"""Taking out of a saved graph the work of later passes that ONNX Runtime cannot be told to skip."""

import re
from collections.abc import Callable
from dataclasses import replace

from ...model.graph import MAIN_GRAPH, Graph, Node, Tensor
from .results import Change

PRECISION_CAST = "InsertedPrecisionFreeCast_"
COPY_OPS = ("MemcpyFromHost", "MemcpyToHost")

_DEVICE_SIDE = re.compile(r"_[A-Za-z]+ExecutionProvider(_token_\d+|_\d+)?$")
_DML_PAIR = re.compile(r"fused op \(#\d+ '(.*)'\) \+ \(#\d+ '(.*)'\)")


def as_loaded(graph: Graph) -> tuple[Graph, list[Change]]:
    """The file's graph as the first pass finds it: with no Constant nodes and no calls."""
    calls = [node.id for node in graph.nodes if node.is_call]
    constants = [node.id for node in graph.nodes if node.op_type == "Constant" and not node.domain]

    def hosted(node: Node) -> Node:
        host = node.graph
        while host != MAIN_GRAPH and (owner := graph.node[graph.body[host].owner]).is_call:
            host = owner.graph
        return node if host == node.graph else replace(node, graph=host)

    gone = {*calls, *constants}
    nodes = [hosted(node) for node in graph.nodes if node.id not in gone]
    loaded = replace(graph, nodes=nodes, bodies=[body for body in graph.bodies if body.owner not in gone])
    return loaded, [change for change in (Change("folded", constants), Change("removed", calls)) if change.before]


def plain_name(tensor: str) -> str:
    """Without what the cast and copy passes add to it."""
    return _DEVICE_SIDE.sub("", tensor).removeprefix(PRECISION_CAST)


def _without(graph: Graph, is_dropped: Callable[[Node], bool], rename: Callable[[str], str]) -> Graph:
    nodes = [
        replace(node, inputs=list(map(rename, node.inputs)), outputs=list(map(rename, node.outputs)))
        for node in graph.nodes
        if not is_dropped(node)
    ]
    tensors = {rename(name): replace(tensor, id=rename(name)) for name, tensor in graph.tensors.items()}
    tensors.update((name, tensor) for name, tensor in graph.tensors.items() if name in tensors)
    return replace(graph, nodes=nodes, tensors=tensors)


def without_copies(graph: Graph) -> Graph:
    if not any(node.op_type in COPY_OPS for node in graph.nodes):
        return graph
    return _without(graph, lambda node: node.op_type in COPY_OPS, lambda name: _DEVICE_SIDE.sub("", name))


def without_precision_casts(graph: Graph, earlier: Graph, restore_no_ops: bool) -> Graph:
    """Casts of the file that cancelled against the inserted ones come back from `earlier`."""
    graph = _without(
        graph, lambda node: node.name.startswith(PRECISION_CAST), lambda name: name.removeprefix(PRECISION_CAST)
    )
    nodes: list[Node] = []
    made = set(graph.producer) | {name for name, tensor in graph.tensors.items() if tensor.role != "value"}

    def restore(name: str) -> bool:
        """Whether the tensor exists, once the casts that made it are back."""
        if name in made:
            return True
        cast = earlier.producer.get(name)
        if cast is None or cast.op_type != "Cast" or cast.id in graph.node:
            return False
        is_no_op = earlier.tensors[cast.inputs[0]].dtype == earlier.tensors[name].dtype is not None
        if (is_no_op and not restore_no_ops) or not restore(cast.inputs[0]):
            return False
        nodes.append(cast)
        made.add(name)
        return True

    for node in graph.nodes:
        old = earlier.node.get(node.id)
        for slot, name in enumerate(old.inputs if old and len(old.inputs) == len(node.inputs) else ()):
            cast, now = earlier.producer.get(name), graph.producer.get(node.inputs[slot])
            is_bypassed = cast and cast.op_type == "Cast" and not (now and now.op_type == "Cast")
            if is_bypassed and restore(name):
                node.inputs[slot] = name
        for name in node.inputs:
            restore(name)
        nodes.append(node)
    return _with_nodes(graph, nodes, earlier)


def is_expansion(node: Node) -> bool:
    """Part of an operator that no provider took, so that its definition in simpler ones was used. Ours are named."""
    return not node.name or node.name.startswith("_inlfunc_")


def without_expansions(graph: Graph, earlier: Graph) -> Graph:
    dropped: set[str] = set()
    originals: dict[str, Node] = {}
    for node in filter(is_expansion, graph.nodes):
        old = next(filter(None, map(earlier.producer.get, node.outputs)), None)
        if old is None or old.id in graph.node:
            continue
        parts, outside = [node], []
        for part in parts:
            for name in filter(None, part.inputs):
                maker = graph.producer.get(name)
                if name in earlier.tensors or (maker and not is_expansion(maker)):
                    outside.append(name)
                elif maker and maker not in parts:
                    parts.append(maker)
        dropped.update(part.id for part in parts)
        fresh = iter(dict.fromkeys(name for name in outside if name not in old.inputs))
        if all(each.id != old.id for each in originals.values()):
            inputs = [name if name in outside or not name else next(fresh, name) for name in old.inputs]
            originals[node.id] = replace(old, inputs=inputs)
    if not dropped:
        return graph
    nodes = [originals.get(node.id, node) for node in graph.nodes if node.id in originals or node.id not in dropped]
    # Parts whose results the operator does not hand out.
    return _with_nodes(graph, [node for node in nodes if node.id in earlier.node or not is_expansion(node)], earlier)


def without_operator_fusion(graph: Graph, earlier: Graph) -> Graph:
    """DirectML names an operator with its activation after both."""
    nodes = []
    for node in graph.nodes:
        pair = _DML_PAIR.match(node.name)
        if pair and pair[1] in earlier.node and pair[2] in earlier.node:
            first, second = earlier.node[pair[1]], earlier.node[pair[2]]
            nodes += [replace(first, inputs=node.inputs), replace(second, outputs=node.outputs)]
        else:
            nodes.append(node)
    return graph if len(nodes) == len(graph.nodes) else _with_nodes(graph, nodes, earlier)


def _with_nodes(graph: Graph, nodes: list[Node], earlier: Graph) -> Graph:
    names = (name for node in nodes for name in (*node.inputs, *node.outputs) if name and name not in graph.tensors)
    missing = {name: earlier.tensors.get(name) or Tensor(name, name) for name in names}
    return replace(graph, nodes=nodes, tensors=graph.tensors | missing)
