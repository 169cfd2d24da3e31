"""Quantization scales so coarse that nothing is left of a tensor, or of one part of it."""

import math
from collections.abc import Iterator

from ..graph import Graph, ModelFault, Node, element_bits
from ..operators import QUANTIZE_STEPS, SELECTING_OPS
from ..units import counted
from . import ERASING_SCALE
from .probing import named

_CHECKED = QUANTIZE_STEPS | {"QLinearConcat"}
_BOUNDED = {"Sigmoid": 1.0, "HardSigmoid": 1.0, "Softmax": 1.0, "Tanh": 1.0, "Softsign": 1.0}
_NO_WIDER = SELECTING_OPS | {"AveragePool", "GlobalAveragePool", "MaxPool", "Relu", "Resize"}
# Values that stay below this many steps round to 0 or to one step.
_FEWEST_STEPS = 1.5
_MOST_FOLLOWED = 64
_MOST_FACTORS = 3
_NOT_REAL = ("string", "complex64", "complex128")


def erasing_scales(graph: Graph) -> list[ModelFault]:
    found = [(node, text) for node in graph.nodes if node.op_type in _CHECKED and (text := _loss(graph, node))]
    if not found:
        return []
    nodes = [node.id for node, _ in found]
    more = f" The same goes for {counted(len(nodes) - 1, 'more node')}." if nodes[1:] else ""
    advice = "Quantize the float model again with `onnxscope quantize`, which gives such a tensor more bits."
    return [ModelFault(ERASING_SCALE, found[0][1] + more, nodes, advice)]


def _loss(graph: Graph, node: Node) -> str:
    is_joining = node.op_type == "QLinearConcat"
    scale = _number(graph, node, 0 if is_joining else 1)
    if scale is None or not node.inputs[0] or (not is_joining and graph.tensors[node.inputs[0]].role == "constant"):
        return ""
    if scale == 0 or not math.isfinite(scale):
        return f"{named(graph, node)} has a scale of {scale:g}, which leaves nothing of its input."
    # Floats of 8 bits have finer steps near 0.
    if not any("int" in (graph.tensors[name].dtype or "") for name in node.outputs if name):
        return ""
    if is_joining:
        parts = [(node.inputs[at], _reach_of_integers(graph, node, at)) for at in range(2, len(node.inputs), 3)]
    else:
        parts = list(_parts(graph, node.inputs[0]))
    for name, reach in parts:
        if name and reach and reach < _FEWEST_STEPS * abs(scale):
            outcome = "becomes 0" if reach <= abs(scale) / 2 else f"becomes 0 or {abs(scale):.3g} in size"
            sharing = f" It shares the scale with {counted(len(parts) - 1, 'other tensor')}." if parts[1:] else ""
            return (
                f"{named(graph, node)} rounds to steps of {abs(scale):.3g}, but `{graph.tensors[name].name}` never "
                f"goes beyond {reach:.3g}, so every value of it {outcome}.{sharing}"
            )
    return ""


def _number(graph: Graph, node: Node, place: int) -> float | None:
    """The value of an input that is a constant with one element."""
    name = node.inputs[place] if place < len(node.inputs) else ""
    values = graph.tensors[name].values if name else None
    return float(values[0]) if values and len(values) == 1 and graph.tensors[name].dtype not in _NOT_REAL else None


def _parts(graph: Graph, name: str) -> Iterator[tuple[str, float | None]]:
    """The tensors that were joined to make this one, each with the largest size that its values can have."""
    reached = [(name, name)]
    for part, source in reached:
        node = graph.producer.get(source)
        if node is None or not any(node.inputs[:1]) or len(reached) > _MOST_FOLLOWED:
            yield part, None
        elif node.op_type == "Concat":
            reached += [(each, each) for each in node.inputs if each]
        elif node.op_type in _NO_WIDER:
            reached.append((part, node.inputs[0]))
        else:
            yield part, _reach(graph, source, _MOST_FACTORS)


def _reach(graph: Graph, name: str, depth: int) -> float | None:
    """The largest size that the values of a tensor can have, where its node tells."""
    node = graph.producer.get(name)
    if node is None or not depth or not any(node.inputs[:1]):
        return None
    if node.op_type == "DequantizeLinear" and graph.tensors[node.inputs[0]].role != "constant":
        return _reach_of_integers(graph, node, 0)
    if node.op_type == "Clip":
        low, high = _number(graph, node, 1), _number(graph, node, 2)
        return None if low is None or high is None else max(abs(low), abs(high))
    if node.op_type == "Mul":
        factors = [_number(graph, node, at) or _reach(graph, each, depth - 1) for at, each in enumerate(node.inputs)]
        return math.prod(abs(each or 0) for each in factors) or None
    return _BOUNDED.get(node.op_type)


def _reach_of_integers(graph: Graph, node: Node, place: int) -> float | None:
    """For the input at `place`, which its scale and zero point follow."""
    scale, dtype = _number(graph, node, place + 1), node.inputs[place] and graph.tensors[node.inputs[place]].dtype
    if scale is None or not dtype or "int" not in dtype:
        return None
    levels, zero = 2 ** element_bits(dtype), _number(graph, node, place + 2)
    if zero is None and any(node.inputs[place + 2 : place + 3]):
        return None
    lowest = (0 if dtype.startswith("u") else -levels // 2) - (zero or 0)
    return abs(scale) * max(abs(lowest), abs(lowest + levels - 1))
