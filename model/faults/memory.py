"""Tensors that cannot be allocated at the sizes of the run."""

import math
from typing import NamedTuple

import psutil

from ..graph import Graph, ModelFault, Node, Tensor, element_bits
from ..inference.facts import UNKNOWN
from ..operators import ELEMENTWISE_OPS, VIEW_OPS
from ..units import format_bytes, format_shape, listed
from . import TOO_LARGE
from .probing import Prober, named, scaled

_MOST_DIMENSIONS = 8
_MOST_OPERANDS = 4
_MOST_COUNTED_BYTES = 10**300
_POWERS = {1: "in step with", 2: "with the square of", 3: "with the cube of"}


class Memory(NamedTuple):
    total_bytes: int
    runtime: str = ""
    """Empty for this machine's."""


def memory_here() -> Memory:
    return Memory(psutil.virtual_memory().total)


def too_large(prober: Prober, memory: Memory) -> list[ModelFault]:
    graph, room = prober.graph, memory.total_bytes
    # No element is wider than 16 bytes.
    least = room // (16 * _MOST_OPERANDS)
    large = {name for name, each in graph.tensors.items() if _elements(each) > least}
    suspects = [node for node in prober.certain_nodes if not large.isdisjoint(node.outputs)] if large else []
    if not (nodes := [node for node in suspects if _needed_bytes(graph, node) > room]):
        return []
    made = ((node, graph.tensors[name]) for node in nodes for name in node.outputs if name)
    node, tensor = max(made, key=lambda each: _bytes(each[1]))
    size = f"{format_shape(tensor.run_shape or tensor.partial_run_shape)}, which takes {format_bytes(_bytes(tensor))}"
    if _bytes(tensor) <= room:
        size += f", and {format_bytes(max(_needed_bytes(graph, each) for each in nodes))} with those in use beside it"
    machine = f"The machine '{memory.runtime}'" if memory.runtime else "This machine"
    text = f"{named(graph, node)} makes a tensor of {size}. {machine} has {format_bytes(room)} of memory."
    advice = "Export the model with smaller sizes, or have it work on a piece at a time."
    if powers := _growth(prober, tensor):
        ways = [f"{_POWERS.get(power, f'with power {power} of')} `{name}`" for name, power in powers.items()]
        text += f" The tensor grows {listed(ways)}."
        steepest = max(powers, key=lambda name: (powers[name], prober.sizes[name]))
        advice = f"Choose a smaller `{steepest}`, and feed the input a piece at a time."
    return [ModelFault(TOO_LARGE, text, [each.id for each in nodes], advice, breaks_run=True)]


def _elements(tensor: Tensor) -> int:
    """0 where the data decides a size. A shape too large for any real tensor is among the partial ones."""
    if tensor.run_shape is not None:
        return math.prod(tensor.run_shape)
    return math.prod(size or 0 for size in tensor.partial_run_shape or [0]) if tensor.container == "tensor" else 0


def _bytes(tensor: Tensor) -> int:
    return min(_elements(tensor) * element_bits(tensor.dtype) // 8, _MOST_COUNTED_BYTES)


def _needed_bytes(graph: Graph, node: Node) -> int:
    """The least that must be held while the node runs. Some kernels write over their operand."""
    names = node.outputs if node.op_type in ELEMENTWISE_OPS | VIEW_OPS else {*node.inputs, *node.outputs}
    return sum(_bytes(graph.tensors[name]) for name in names if name and graph.tensors[name].role != "constant")


def _growth(prober: Prober, tensor: Tensor) -> dict[str, int]:
    """By dimension, the power of it that the tensor's size follows."""
    powers = {}
    for name in list(prober.sizes)[:_MOST_DIMENSIONS]:
        doubled = prober.at(scaled(prober.sizes, [name], 2)).facts.get(tensor.id, UNKNOWN).elements
        power = round(math.log2(doubled / _elements(tensor))) if doubled else 0
        # Where doubling one dimension alone breaks the model, the shape's names still tell.
        if (power := power or (tensor.shape or []).count(name)) > 0:
            powers[name] = power
    return powers
