"""Operations and bytes of a node, worked out from shapes. Each figure is for one execution of the node."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from .arithmetic import FORMULAS, Operands, ShapeOf
from .graph import MAIN_GRAPH, Graph, Node, Tensor, element_bits
from .limits import MAX_ELEMENTS
from .operators import CONTROL_FLOW, NO_OPS, TENSOR_SHAPE_READERS, VIEW_OPS

_log = logging.getLogger(__name__)

NOMINAL_SIZE = 128
"""Stands in for a size that data decides."""

_COUNTED_DOMAINS = frozenset(
    ("", "ai.onnx.ml", "com.microsoft", "com.microsoft.dml", "com.microsoft.nchwc", "com.ms.internal.nhwc")
)
# These hand on a buffer, or leave all the work to their bodies.
_MOVE_NOTHING = VIEW_OPS | NO_OPS | CONTROL_FLOW | {"Constant", "Optional", "OptionalGetElement"}
_READ_NO_VALUES = TENSOR_SHAPE_READERS | {"EyeLike", "RandomNormalLike", "RandomUniformLike"}
# By operator, the inputs of which only as many elements are read as the result has.
_READ_IN_PART = {
    **dict.fromkeys(("Compress", "Gather", "GatherElements", "GatherND", "Slice"), (0,)),
    **dict.fromkeys(("EmbedLayerNormalization", "QEmbedLayerNormalization"), (2, 3, 4)),
    "GatherBlockQuantized": (0, 2, 3),
    "GroupQueryAttention": (7, 8),
    "RotaryEmbedding": (2, 3),
}


def _run_shape(tensor: Tensor) -> Sequence[int] | None:
    return tensor.run_shape


def _guessed_shape(tensor: Tensor) -> Sequence[int]:
    if tensor.run_shape is not None:
        return tensor.run_shape
    shape = tensor.partial_run_shape or tensor.shape
    if not shape:
        return [NOMINAL_SIZE]
    # Only the innermost unknown size is taken to be long: the others are mostly a batch that inference lost track of.
    unknown = [axis for axis, size in enumerate(shape) if not isinstance(size, int)]
    sizes = [
        size if isinstance(size, int) else NOMINAL_SIZE if axis == unknown[-1] else 1 for axis, size in enumerate(shape)
    ]
    return sizes if math.prod(sizes) <= MAX_ELEMENTS else [MAX_ELEMENTS]


def _flops(graph: Graph, node: Node, shape_of: ShapeOf) -> int | None:
    if node.is_call:
        return 0
    if node.op_type not in FORMULAS or node.domain not in _COUNTED_DOMAINS:
        return None
    try:
        return max(0, min(int(FORMULAS[node.op_type](Operands(graph, node, shape_of))), 2**127))
    except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError) as error:
        _log.debug("The operations of %s (%s) are not counted: %r", node.id, node.op_type, error)
        return None


def node_flops(graph: Graph, node: Node) -> int | None:
    """None without a formula or the shapes for it. Calls and control flow are 0: their bodies do the work."""
    return _flops(graph, node, _run_shape)


def guessed_flops(graph: Graph, node: Node) -> int:
    """For ranking only: unknown sizes are nominal, and an unknown operator does one operation a result."""
    flops = _flops(graph, node, _guessed_shape)
    if flops is None:
        return sum(math.prod(_guessed_shape(graph.tensors[name])) for name in node.outputs if name in graph.tensors)
    return flops


def guessed_bytes(tensor: Tensor) -> int:
    """For ranking only: unknown sizes are nominal."""
    return (math.prod(_guessed_shape(tensor)) * element_bits(tensor.dtype or "float32") + 7) // 8


def node_bytes(graph: Graph, node: Node) -> int | None:
    """The least that the node must read and write, as if each element passed once. None where a size is unknown."""
    if node.is_call or node.op_type in _MOVE_NOTHING:
        return 0
    written = [graph.tensors[name] for name in node.outputs if name]
    sizes = [tensor.nbytes for tensor in written]
    if node.op_type not in _READ_NO_VALUES:
        taken = written[0].elements if written else None
        for name in filter(None, dict.fromkeys(node.inputs)):
            tensor = graph.tensors[name]
            if node.inputs.index(name) in _READ_IN_PART.get(node.op_type, ()) and taken is not None:
                sizes.append((_elements_taken(graph, node, tensor, taken) * element_bits(tensor.dtype) + 7) // 8)
            else:
                sizes.append(tensor.nbytes)
    known = [size for size in sizes if size is not None]
    return sum(known) if len(known) == len(sizes) else None


def _elements_taken(graph: Graph, node: Node, table: Tensor, results: int) -> int:
    if node.op_type == "GatherBlockQuantized" and table.run_shape and len(node.inputs) > 1 and node.inputs[1]:
        results = (graph.tensors[node.inputs[1]].elements or 0) * math.prod(table.run_shape[1:])
    return results if table.elements is None or node.op_type == "Gather" else min(results, table.elements)


def _trips(graph: Graph, owner: Node) -> int:
    if owner.is_call or not owner.inputs:
        return 1
    if owner.op_type == "Loop" and owner.inputs[0]:
        limit = graph.tensors[owner.inputs[0]].values
        # Exporters write a `while` loop as a `for` loop to the largest integer.
        return max(0, limit[0]) if limit and isinstance(limit[0], int) and limit[0] < MAX_ELEMENTS else 1
    if owner.op_type == "Scan" and owner.inputs[-1] and (shape := graph.tensors[owner.inputs[-1]].run_shape):
        axes = owner.attributes.get("scan_input_axes")
        axis = axes[-1] if isinstance(axes, list) and axes else int(owner.version == 8)
        return shape[axis] if isinstance(axis, int) and -len(shape) <= axis < len(shape) else 1
    return 1


def executions(graph: Graph, node: Node) -> int:
    """How often the node runs in one run of the model. A loop whose trip count is not constant counts once."""
    owners = graph.owners(node)
    if any(graph.body[each.graph].is_skipped for each in (node, *owners)[:-1]):
        return 0
    return math.prod(_trips(graph, owner) for owner in owners)


def total_flops(graph: Graph) -> tuple[int, list[str]]:
    """For one run, with the dearer branch of each If; and the operators that are left out, commonest first."""
    totals: Counter[str] = Counter()
    uncounted: Counter[str] = Counter()
    bodies: dict[str, list[str]] = {}
    for body in (each for each in graph.bodies if not each.is_skipped):
        bodies.setdefault(body.owner, []).append(body.id)
    # Backwards, because a body's nodes follow their owner.
    for node in reversed(graph.nodes):
        if node.id in bodies:
            totals[node.graph] += _trips(graph, node) * max(totals[body] for body in bodies[node.id])
        if (flops := node_flops(graph, node)) is None:
            uncounted[node.op_type] += 1
        else:
            totals[node.graph] += flops
    return totals[MAIN_GRAPH], sorted(uncounted, key=lambda op_type: (-uncounted[op_type], op_type))


def bytes_by_node(graph: Graph) -> dict[str, int]:
    """Read and written in one run. Sizes that data decides are nominal."""
    settled = replace(graph, tensors={name: _settled(tensor) for name, tensor in graph.tensors.items()})
    return {node.id: (node_bytes(settled, node) or 0) * executions(graph, node) for node in graph.nodes}


def _settled(tensor: Tensor) -> Tensor:
    if tensor.run_shape is not None:
        return tensor
    dtype = tensor.dtype or "float32"
    return replace(tensor, dtype=dtype, run_shape=[guessed_bytes(tensor) * 8 // element_bits(dtype)])
