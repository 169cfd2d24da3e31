"""Kinds of arithmetic, how far each may stray, and which of them a run really uses."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from ...compiler.results import PlacedNode
from ...model.graph import Graph, Node
from ...model.operators import CONTROL_FLOW, quantizes, rounds_input_to
from ...runtime.providers.base import Provider


@dataclass(frozen=True)
class Precision:
    name: str
    epsilon: float
    """The relative step between neighbouring values."""
    tolerance: float
    """What one sound kernel may put on any element. A whole model that stays within it needs no second look."""
    limit: float
    """The overall error beyond which even honest rounding makes an answer wrong."""


FLOAT64 = Precision("float64", 2**-52, 1e-6, 1e-4)
# Graphics APIs allow sine, exponential and their kin an error of 2**-11, whatever the type.
FLOAT32 = Precision("float32", 2**-23, 1e-3, 1e-2)
TENSORFLOAT32 = Precision("tensorfloat32", 2**-10, 1e-2, 5e-2)
FLOAT16 = Precision("float16", 2**-10, 1e-2, 5e-2)
BFLOAT16 = Precision("bfloat16", 2**-7, 5e-2, 0.2)
# A value on the edge between two steps may go either way, and later layers then round differently all through.
INT8 = Precision("int8", 2**-7, 5e-2, 0.3)
PRECISIONS = {each.name: each for each in (FLOAT64, FLOAT32, TENSORFLOAT32, FLOAT16, BFLOAT16, INT8)}

FLOAT16_MAX = 65504.0
FLOAT16_LEAST_NORMAL = 2.0**-14
INT32_MAX = 2**31 - 1


def float32_on_device(provider: Provider) -> Precision:
    """What a provider makes of float32 by default."""
    return PRECISIONS[provider.computes_float32_as or ("float16" if provider.device == "npu" else "float32")]


def coarsest(precisions: Iterable[Precision]) -> Precision:
    return max(precisions, key=lambda each: (each.limit, each is FLOAT16), default=FLOAT32)


class Arithmetic:
    """The precision of each node of a placed model. `on_device` is what the device makes of float32."""

    def __init__(self, graph: Graph, nodes: Iterable[PlacedNode], on_device: Precision) -> None:
        self._graph, self._on_device = graph, on_device
        placed = list(nodes)
        self.accelerated = {node.id for node in placed if node.device in ("gpu", "npu")}
        self.removed = {node.id for node in placed if node.path == "removed"}
        working = [node for node in graph.nodes if not node.is_call]
        self.floats = coarsest(filter(None, map(self._floats_of, working)))
        """The coarsest floating-point arithmetic in the model."""
        self.overall = INT8 if any(map(self._quantizes_data, working)) else self.floats

    def allow_for_random_cache(self) -> None:
        """On a cache of random values, a language model amplifies 16-bit rounding far more than on text.

        Each kernel is held as tightly as ever.
        """
        if self.overall in (TENSORFLOAT32, FLOAT16, BFLOAT16):
            self.overall = replace(self.overall, limit=INT8.limit)

    def of(self, node: Node) -> Precision:
        """The floating-point arithmetic of a node."""
        if node.op_type in CONTROL_FLOW:
            return self.floats
        return self._floats_of(node) or FLOAT32

    def _floats_of(self, node: Node) -> Precision | None:
        types = {self._graph.tensors[name].dtype for name in (*node.inputs, *node.outputs) if name}
        types.update(filter(None, [rounds_input_to(node)]))
        found = [PRECISIONS[name] for name in types if name in PRECISIONS and name != "int8"]
        if node.id in self.accelerated and (found or None in types):
            found.append(self._on_device)
        return coarsest(found) if found else None

    def _quantizes_data(self, node: Node) -> bool:
        if node.id in self.removed:
            return False
        if node.op_type == "DequantizeLinear":
            # ONNX Runtime turns a product with dequantized weights into one that quantizes its other input too.
            readers = self._graph.consumers.get(node.outputs[0], ())
            return any(reader.op_type in ("MatMul", "Gemm") for reader in readers)
        return quantizes(node)
