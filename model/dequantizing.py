"""The real numbers that a quantized weight stands for, by the scales of the node that reads it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .graph import Graph, Node
from .operators import SELECTING_OPS
from .reader import Model
from .weights import load_tensor

_CHUNK = 2**20
# By operator and the weight's place among its inputs: the places of the scale and the zero point, and their axis.
_PLACES = {
    ("DequantizeLinear", 0): (1, 2, 1),
    ("DynamicQuantizeMatMul", 1): (2, 3, -1),
    ("GatherBlockQuantized", 0): (2, 3, 1),
    ("MatMulIntegerToFloat", 1): (3, 5, -1),
    ("MatMulNBits", 1): (2, 3, 1),
    ("QAttention", 1): (4, 7, -1),
    ("QGemm", 3): (4, 5, -1),
    ("QLinearConv", 3): (4, 5, 0),
    ("QLinearMatMul", 3): (4, 5, -1),
}
_UNSCALED_AXES = {"ConvInteger": 0, "MatMulInteger": -1}


@dataclass
class WeightScales:
    reader: Node
    shape: tuple[int, ...]
    """Of the weight, once it is unpacked."""
    scale: np.ndarray
    """It has the weight's rank, as has `zero_point`."""
    zero_point: np.ndarray
    axis: int
    block: int
    """How many values along `axis` share a scale; 0 where the scale is simply broadcast."""
    packed_bits: int
    """Of each value, where the weight is bytes that hold several; otherwise 0."""

    def levels(self, stored: np.ndarray) -> Iterator[np.ndarray]:
        """The stored numbers, unpacked, some rows at a time."""
        if not self.shape:
            yield stored
            return
        step = max(1, _CHUNK // max(1, math.prod(self.shape[1:])))
        for start in range(0, self.shape[0], step):
            rows = stored[start : start + step]
            if self.packed_bits:
                rows = rows.reshape(len(rows), *self.shape[1:-1], -1)
                rows = _unpacked(rows, self.packed_bits, self.shape[-1])
            yield rows

    def values(self, stored: np.ndarray) -> Iterator[np.ndarray]:
        start = 0
        for rows in self.levels(stored):
            scale, zero_point = (self._for_rows(each, start, rows.shape) for each in (self.scale, self.zero_point))
            with np.errstate(all="ignore"):
                yield (rows.astype(np.float32) - zero_point) * scale
            start += len(rows) if rows.ndim else 0

    def _for_rows(self, parameter: np.ndarray, start: int, shape: tuple[int, ...]) -> np.ndarray:
        for axis, size in enumerate(shape):
            if parameter.shape[axis] > 1 and axis in (0, self.axis):
                places = np.arange(size) + (0 if axis else start)
                parameter = parameter.take(places // (self.block or 1) if axis == self.axis else places, axis)
        return np.broadcast_to(parameter, shape)


def _unpacked(packed: np.ndarray, bits: int, length: int) -> np.ndarray:
    """Along the last axis, the lowest bits first."""
    values = (packed[..., None] >> np.arange(0, 8, bits, dtype=np.uint8)) & np.uint8(2**bits - 1)
    return values.reshape(*packed.shape[:-1], -1)[..., :length]


def find_scales(model: Model, tensor_id: str) -> WeightScales | None:
    """None for a weight that is not quantized, or whose scales are not constants.

    It and the methods of its result raise ValueError or IndexError where the scales do not fit the weight.
    """
    graph = model.graph
    for node, place, is_direct in _readers(graph, tensor_id):
        if (node.op_type, place) in _PLACES:
            scale_place, zero_place, axis = _PLACES[node.op_type, place]
            scale = _input(node, scale_place)
        elif node.op_type in _UNSCALED_AXES and place == 1:
            scale, zero_place, axis = _scale_after(graph, node), 3, _UNSCALED_AXES[node.op_type]
        else:
            continue
        zero_point = _input(node, zero_place)
        is_known = scale and all(graph.tensors[name].role == "constant" for name in (scale, zero_point) if name)
        is_regrouped = node.op_type == "MatMulNBits" and _input(node, 4)
        if is_known and not is_regrouped and (is_direct or graph.tensors[scale].elements == 1):
            zeros = load_tensor(model, zero_point) if zero_point else None
            return _weight_scales(graph, tensor_id, node, load_tensor(model, scale), zeros, axis)
    return None


def _input(node: Node, place: int) -> str:
    return node.inputs[place] if place < len(node.inputs) else ""


def _readers(graph: Graph, tensor: str) -> Iterator[tuple[Node, int, bool]]:
    """Also those one step further, since a table of embeddings is looked up first and dequantized then."""
    for node in graph.consumers.get(tensor, ()):
        yield node, node.inputs.index(tensor), True
        if node.op_type in SELECTING_OPS and node.inputs[0] == tensor and node.outputs:
            for later in graph.consumers.get(node.outputs[0], ()):
                yield later, later.inputs.index(node.outputs[0]), False


def _scale_after(graph: Graph, product: Node) -> str:
    """Dynamic quantization casts the product, and multiplies it by the input's scale times the weight's."""

    def after(nodes: list[Node], op_type: str) -> list[Node]:
        readers = (each for node in nodes for name in node.outputs for each in graph.consumers.get(name, ()))
        return [each for each in readers if each.op_type == op_type]

    factors = (graph.producer.get(name) for node in after(after([product], "Cast"), "Mul") for name in node.inputs)
    scales = (name for node in factors if node and node.op_type == "Mul" for name in node.inputs)
    return next((name for name in scales if name and graph.tensors[name].role == "constant"), "")


def _weight_scales(
    graph: Graph, tensor_id: str, node: Node, scale: np.ndarray, zeros: np.ndarray | None, axis: int
) -> WeightScales:
    def number(name: str, default: int) -> int:
        value = node.attributes.get(name, default)
        return value if isinstance(value, int) else default

    tensor = graph.tensors[tensor_id]
    shape, block, bits = tuple(tensor.run_shape or ()), number("block_size", 0), 0
    axis = 0 if number("transB", 0) else number("quantize_axis", number("axis", axis))
    if node.op_type in ("MatMulNBits", "GatherBlockQuantized"):
        block = block or 128
        if tensor.dtype == "uint8":
            if (bits := number("bits", 4)) not in (2, 4, 8):
                raise ValueError(f"values of {bits} bits are not read")
            is_product = node.op_type == "MatMulNBits"
            shape = (number("N", 0), number("K", 0)) if is_product else (*shape[:-1], shape[-1] * 8 // bits)
            scale = scale.reshape(*shape[:-1], -1)
            if zeros is None:
                zeros = np.array(2 ** (bits - 1))
            elif zeros.dtype == np.uint8:
                zeros = _unpacked(zeros.reshape(*shape[:-1], -1), bits, scale.shape[-1])
    axis = range(len(shape))[axis] if scale.size > 1 else 0

    def with_rank(parameter: np.ndarray) -> np.ndarray:
        sizes = [-1 if each == axis else 1 for each in range(len(shape))]
        return parameter.astype(np.float32).reshape(scale.shape if block and parameter.size > 1 else sizes)

    return WeightScales(
        node, shape, with_rank(scale), with_rank(np.zeros(()) if zeros is None else zeros), axis, block, bits
    )
