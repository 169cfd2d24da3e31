"""Finding our ids inside the names and messages that ONNX Runtime makes from them."""

import re
from collections.abc import Container

from ...model.graph import Graph, Node

PRECISION_CAST = "InsertedPrecisionFreeCast_"
"""Begins the names of the casts that ORT puts round float16 nodes on the CPU, and of their tensors."""
EXPANDED = "_inlfunc_"
"""Marks the names that ORT makes when it replaces an operator by its function body."""

_ID = re.compile(r"(?<![A-Za-z0-9])[nt]\d+(?![0-9a-z])")
# ORT joins ids to its own words with underscores, and in one message with nothing at all.
_WHOLE_ID = re.compile(r"(?<![^\W_])(?<![/\\.-])[nt]\d+(?:_token_\d+)?(?=for node|(?![^\W_]|-))")
_BRANCH = re.compile(r"_if_(?:then|else)_branch_")
_TOKEN = re.compile(r"_token_\d+$")


def ids_in(text: str) -> list[str]:
    return _ID.findall(text)


def without_token(name: str) -> str:
    """ORT appends `_token_N` when it replaces a node and the old name is still taken."""
    return _TOKEN.sub("", name)


def is_numbered_by_chance(name: str) -> bool:
    """ORT makes these kernels in the order of their tensors' addresses, so each session deals their names anew."""
    return without_token(name) == "ReorderOutput"


def nodes_named_in(text: str, graph: Graph) -> list[str]:
    """The nodes that `text` mentions, or whose outputs it does."""
    named = (graph.node.get(found) or graph.producer.get(found) for found in ids_in(text))
    return [node.id for node in named if node]


def in_file_names(text: str, graph: Graph) -> str:
    def restore(match: re.Match[str]) -> str:
        found = without_token(match[0])
        if found in graph.node:
            return graph.label(found)
        return graph.tensors[found].name if found in graph.tensors else match[0]

    return _WHOLE_ID.sub(restore, text)


def is_inlined(node: Node) -> bool:
    """Whether it was moved out of an If whose condition is constant."""
    return _BRANCH.match(node.id) is not None


def original_of(node: Node, before: Graph) -> Node | None:
    """For an inlined node, the one that it was before."""
    for name in filter(None, node.outputs):
        while name not in before.producer and _BRANCH.match(name):
            name = _BRANCH.sub("", name, count=1)
        name = name if name in before.producer else without_token(name)
        maker = before.producer.get(name)
        if maker and maker.op_type == "If" and (node.op_type != "If" or name in node.outputs):
            maker = branch_result(before, name, node)
        if maker:
            return maker
    return None


def branch_result(graph: Graph, tensor: str, kernel: Node, running: Container[str] = ()) -> Node | None:
    """The node inside an If that gives its output `tensor`, which `kernel` gives now. `running` are nodes that run."""
    owner = graph.producer[tensor]
    place, results = owner.outputs.index(tensor), []
    for body in (each for each in graph.bodies if each.owner == owner.id and place < len(each.outputs)):
        maker = graph.producer.get(body.outputs[place])
        if maker and maker.op_type == "If" and kernel.op_type != "If":
            maker = branch_result(graph, body.outputs[place], kernel, running)
        if maker and owner in graph.owners(maker):
            feeders = filter(None, map(graph.producer.get, maker.inputs))
            is_fed = any(each.graph == maker.graph and each.id in running for each in feeders)
            # A name tells only the outermost branch that was taken.
            results.append(((is_fed, maker.op_type == kernel.op_type, body.label in kernel.id), maker))
    evidence, maker = max(results, key=lambda result: result[0], default=((), None))
    return maker if any(evidence) else None
