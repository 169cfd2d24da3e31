"""How many bits each node gets, and that as settings for ONNX Runtime's quantizer."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ...model.graph import Node
from ...model.operators import BOUNDED_ACTIVATIONS
from ...runtime.providers.base import Provider
from ...runtime.results import NumberForm
from ...runtime.worker.messages import QuantizerSettings
from .layers import MOVING_OPS, NORMS, PRODUCTS, Layers
from .results import Part

FLOAT = 32
Range = tuple[float, float]

_NATIVE_16_BIT_OPSET = 21
# Room for values that calibration did not see. At 8 bits only a small tensor gets it, whose extremes are a poor guide.
_HEADROOM, _SMALL_HEADROOM, _SMALL_ELEMENTS = 1.5, 1.25, 2048
# NPUs compute these from tables that are made for these very steps.
_FIXED_16_BIT_RANGES = {"Sigmoid": (0.0, 1 - 2**-16), "Tanh": (-1.0, 1 - 2**-15)}


class Unit(NamedTuple):
    """What is measured and promoted as one."""

    node: str
    part: Part


@dataclass(frozen=True)
class Plan:
    raised: Mapping[Unit, int] = field(default_factory=dict)
    """The bits of each unit that is promoted: 16 or `FLOAT`."""
    plain: frozenset[str] = frozenset()
    """Nodes whose weights the provider takes only unsigned, in 8 bits and with one scale."""
    refused: frozenset[str] = frozenset()
    """Nodes that the provider takes only in floating point."""
    clipped: Mapping[str, Range] = field(default_factory=dict)
    """By tensor, a range that leaves its outliers out."""

    def raising(self, units: Iterable[tuple[Unit, int]]) -> "Plan":
        return replace(self, raised={**self.raised, **dict(units)})


class Planner:
    def __init__(self, layers: Layers, ranges: Mapping[str, Range], form: NumberForm, provider: Provider) -> None:
        self.layers, self.ranges, self._graph = layers, ranges, layers.graph
        self.activation_bits = 16 if form == "w8a16" else 8
        self._has_16_bits = "w8a16" in (form, *provider.number_forms)
        self._is_symmetric = provider.needs_symmetric_scales
        self._has_unsigned_weights = not provider.wants_signed_weights
        unbounded = {name for name in layers.activations if not all(map(math.isfinite, ranges[name]))}
        self.nodes = [node for node in layers.nodes.values() if unbounded.isdisjoint((*node.inputs, *node.outputs))]
        """Those of `layers` that meet no infinity or NaN, for which there are no steps."""

    def above(self, bits: int) -> int:
        return 16 if bits < 16 and self._has_16_bits else FLOAT

    def tensors_of(self, unit: Unit) -> list[str]:
        """The activations that get more bits with it."""
        node, graph = self._graph.node[unit.node], self._graph
        if unit.part == "weights":
            return node.outputs if node.op_type in MOVING_OPS else []
        entering = (name for name in node.inputs if name in graph.inputs)
        return [name for name in (*entering, *node.outputs) if self.layers.is_activation(name)]

    def nodes_of(self, unit: Unit) -> set[str]:
        """Those that compute with more bits when it is promoted."""
        layers = self.layers
        # The quantizer stores a weight in one form, for all that read it.
        weights = layers.constants(self._graph.node[unit.node]) if unit.part == "weights" else []
        sharing = (node.id for name in weights for node in layers.readers(name))
        return {unit.node, *sharing, *(node.id for name in self.tensors_of(unit) for node in layers.around(name))}

    def widths(self, plan: Plan) -> dict[str, int]:
        """By node, the bits that it computes with. Nodes that stay in floating point are left out."""
        bits = {node.id: self.activation_bits for node in self.nodes if node.id not in plan.refused}
        for unit, raised in plan.raised.items():
            bits.update((node, max(bits[node], raised)) for node in self.nodes_of(unit) & bits.keys())
        return {node: count for node, count in bits.items() if count < FLOAT}

    def clipped(self, plan: Plan) -> dict[str, Range]:
        """A tensor that has been promoted has room for its outliers."""
        widened = {name for unit in plan.raised for name in self.tensors_of(unit)}
        return {name: each for name, each in plan.clipped.items() if name not in widened}

    def settings(self, plan: Plan) -> QuantizerSettings:
        graph, bits = self._graph, self.widths(plan)
        overrides: dict[str, dict[str, Any]] = {}
        ranges: dict[str, Range] = {}
        clipped = self.clipped(plan)
        for name in self.layers.activations:
            readers = [node for node in self.layers.readers(name) if node.id in bits]
            maker = graph.producer.get(name)
            if own := bits.get(maker.id if maker else "") or max((bits[node.id] for node in readers), default=0):
                overrides[name] = {"quant_type": self._type(own)}
                if others := [node for node in readers if bits[node.id] != own]:
                    names = [node.name for node in others]
                    overrides[name]["convert"] = {"quant_type": self._type(bits[others[0].id]), "recv_nodes": names}
                is_wide = own == 16 and not others
                ranges[name] = clipped.get(name) or self._range(name, maker, own, is_wide)
        for node in map(graph.node.__getitem__, bits):
            for name in self.layers.constants(node):
                forms = [self._form(each, name, plan, bits) for each in self.layers.readers(name) if each.id in bits]
                widest = max(bits.get(each.id, 0) for each in self.layers.readers(name))
                if form := forms[0] if forms.count(forms[0]) == len(forms) else {"quant_type": self._type(widest)}:
                    overrides[name] = form
        has_16_bits = any("16" in each["quant_type"] for each in overrides.values()) or 16 in bits.values()
        return QuantizerSettings(
            nodes=[graph.node[node].name for node in bits],
            activation_type=self._type(self.activation_bits),
            is_symmetric=self._is_symmetric,
            needs_contributed_ops=has_16_bits and graph.opsets.get("", 0) < _NATIVE_16_BIT_OPSET,
            has_unsigned_weights=self._has_unsigned_weights,
            ranges={graph.tensors[name].name: list(each) for name, each in ranges.items()},
            overrides={graph.tensors[name].name: each for name, each in overrides.items()},
        )

    def _type(self, bits: int) -> str:
        return f"QInt{bits}" if self._is_symmetric else f"QUInt{bits}"

    def _range(self, tensor: str, maker: Node | None, bits: int, is_wide: bool) -> Range:
        op_type, (low, high) = maker.op_type if maker else "", self.ranges[tensor]
        if bits == 16 and op_type in _FIXED_16_BIT_RANGES:
            return _FIXED_16_BIT_RANGES[op_type]
        is_small = (self._graph.tensors[tensor].elements or 0) < _SMALL_ELEMENTS
        room = 1 if op_type in BOUNDED_ACTIVATIONS else _HEADROOM if is_wide else _SMALL_HEADROOM if is_small else 1
        return low * room, high * room

    def _form(self, node: Node, constant: str, plan: Plan, bits: Mapping[str, int]) -> dict[str, Any]:
        """Empty for a bias, which the quantizer gives 32 bits, and for parameters that it does not round."""
        place = node.inputs.index(constant)
        if node.op_type in ("Clip", "Pad", "Resize") or (node.op_type in PRODUCTS | NORMS and place > 1):
            return {}
        is_weight = node.op_type in PRODUCTS or node.op_type in NORMS
        if node.op_type in PRODUCTS and Unit(node.id, "weights") in plan.raised:
            return {"quant_type": "QInt16", "symmetric": True}
        if is_weight and node.id in plan.plain:
            return {"quant_type": self._type(8), "symmetric": self._is_symmetric}
        if node.op_type in PRODUCTS:
            axis = self._channel_axis(node) if place == 1 else None
            return {"quant_type": "QInt8", "symmetric": True} | ({} if axis is None else {"axis": axis})
        return {"quant_type": self._type(bits[node.id]), "symmetric": self._is_symmetric}

    def _channel_axis(self, node: Node) -> int | None:
        if node.op_type == "MatMul":
            return 1 if len(self._graph.tensors[node.inputs[1]].shape or ()) == 2 else None
        if node.op_type == "ConvTranspose":
            return 1 if node.attributes.get("group", 1) == 1 else None
        return 0 if node.op_type == "Conv" or node.attributes.get("transB") else 1
