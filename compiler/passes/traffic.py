"""Bytes that the nodes of a graph read and write in one run, estimated from shapes."""

from dataclasses import replace

from ...model.cost import executions, guessed_bytes, node_bytes
from ...model.graph import Graph, Tensor, element_bits


def has_unknown_sizes(graph: Graph) -> bool:
    return any(graph.tensors[name].run_shape is None for name in graph.consumers)


def bytes_by_node(graph: Graph) -> dict[str, int]:
    """Sizes that data decides are nominal."""
    settled = replace(graph, tensors={name: _settled(tensor) for name, tensor in graph.tensors.items()})
    return {node.id: (node_bytes(settled, node) or 0) * executions(graph, node) for node in graph.nodes}


def _settled(tensor: Tensor) -> Tensor:
    if tensor.run_shape is not None:
        return tensor
    dtype = tensor.dtype or "float32"
    return replace(tensor, dtype=dtype, run_shape=[guessed_bytes(tensor) * 8 // element_bits(dtype)])
