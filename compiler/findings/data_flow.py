"""Which running nodes read each tensor that may have to be copied."""

from collections.abc import Mapping

from ...model.graph import Graph
from ...model.operators import TENSOR_SHAPE_READERS
from ...model.shape_values import shape_values
from ..results import PlacedNode

CALLER = ""
"""Stands for whoever reads the model's outputs."""


def data_readers(graph: Graph, placed: Mapping[str, PlacedNode]) -> dict[str, set[str]]:
    """By tensor, stepping over nodes that were removed. Constants are copied once, at loading, and shapes never."""
    free = shape_values(graph)
    readers: dict[str, set[str]] = {}
    source = {name: name for name in graph.inputs}
    for node in graph.nodes:
        if placed[node.id].device:
            source.update((name, name) for name in node.outputs if name and name not in free)
            for name in node.inputs if node.op_type not in TENSOR_SHAPE_READERS else ():
                if name in source:
                    readers.setdefault(source[name], set()).add(node.id)
        elif node.inputs and node.outputs and node.inputs[0] in source and node.outputs[0] not in free:
            source.setdefault(node.outputs[0], source[node.inputs[0]])
    for name in graph.outputs:
        if name in source:
            readers.setdefault(source[name], set()).add(CALLER)
    return readers
