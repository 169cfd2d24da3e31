"""Where a quantized model rounds, in the terms of its float original. Whose quantizer made it does not matter."""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...compiler.quantization.layers import MOVING_OPS
from ...compiler.quantization.plans import Unit
from ...model.dequantizing import find_scales
from ...model.graph import MAIN_GRAPH, Graph, Node, Tensor, element_bits
from ...model.operators import DYNAMIC_QUANTIZERS, QUANTIZE_STEPS
from ...model.reader import Model
from ...model.weights import load_tensor
from ..comparison.alignment import match_nodes

_log = logging.getLogger(__name__)

_ROUNDED_TYPES = ("int4", "uint4", "int8", "uint8", "int16", "uint16")
# Two unrelated weights are about 1.4 apart, as a share of their size.
_FURTHEST_TWIN = 0.8
_COMPARED_VALUES = 2**16


@dataclass(frozen=True)
class Grid:
    """The values `step * (0..top - zero)`."""

    step: float
    zero: int
    top: int

    @staticmethod
    def over(low: float, high: float, top: int) -> "Grid":
        step = (high - low) / top
        return Grid(step, round(-low / step), top)

    @property
    def range(self) -> tuple[float, float]:
        return -self.zero * self.step, (self.top - self.zero) * self.step


@dataclass(frozen=True)
class RoundedActivation:
    tensor: str
    """In the float model."""
    twin: str
    """The node of the quantized model whose result it is."""
    grid: Grid | None
    """None where the range is found anew at each run."""

    @property
    def bits(self) -> int:
        return self.grid.top.bit_length() if self.grid else 8


@dataclass(frozen=True)
class RoundedWeight:
    tensor: str
    twin: str
    """The node of the quantized model that computes with it."""
    stored: str
    """Its tensor there."""
    bits: int
    scales: int
    is_transposed: bool = False

    def values(self, quantized: Model) -> np.ndarray:
        values = _dequantized(quantized, self.stored)
        return np.ascontiguousarray(values.T) if self.is_transposed else values


Rounding = RoundedActivation | RoundedWeight


class RoundingFinder:
    def __init__(self, original: Model) -> None:
        self._model, self._graph = original, original.graph
        self._by_name = {each.name: each.id for each in self._graph.tensors.values() if self._is_in_reach(each)}
        self._twins: dict[str, tuple[str, bool] | None] = {}
        """By the name of a quantized weight. Telling takes its values, and is the same for each new try."""
        self.unmatched = 0
        """How many roundings of the last model have no place in the original."""

    def find(self, quantized: Model) -> dict[Unit, list[Rounding]]:
        """In running order."""
        graph, found, self.unmatched = self._graph, dict[Unit, list[Rounding]](), 0
        for each in self._weights(quantized):
            found.setdefault(Unit(graph.consumers[each.tensor][0].id, "weights"), []).append(each)
        for each in self._activations(quantized.graph):
            owner = graph.producer.get(each.tensor) or self._first_reader(each.tensor)
            part = "weights" if graph.tensors[each.tensor].role == "constant" else "activations"
            found.setdefault(Unit(owner.id, part), []).append(each)
        order = {node.id: place for place, node in enumerate(graph.nodes)}
        return dict(sorted(found.items(), key=lambda each: order[each[0].node]))

    def _first_reader(self, tensor: str) -> Node:
        return min(
            self._graph.consumers[tensor], key=lambda node: self._graph.tensors[node.outputs[0]].dtype != "float32"
        )

    def _is_in_reach(self, tensor: Tensor) -> bool:
        graph = self._graph
        nodes = [graph.producer[tensor.id]] if tensor.id in graph.producer else graph.consumers.get(tensor.id, [])
        is_read = tensor.id in graph.consumers or tensor.id in graph.outputs
        is_on_top = bool(nodes) and not any(not owner.is_call for node in nodes for owner in graph.owners(node))
        return tensor.dtype == "float32" and tensor.container == "tensor" and is_read and is_on_top

    @cached_property
    def _by_shape(self) -> dict[tuple[int, ...], list[Tensor]]:
        found: dict[tuple[int, ...], list[Tensor]] = {}
        for tensor in map(self._graph.tensors.__getitem__, self._by_name.values()):
            if tensor.role == "constant" and tensor.id in self._graph.consumers:
                found.setdefault(tuple(tensor.run_shape or ()), []).append(tensor)
        return found

    def _weights(self, quantized: Model) -> Iterator[RoundedWeight]:
        graph = quantized.graph
        for stored in graph.tensors.values():
            if stored.role != "constant" or stored.dtype not in _ROUNDED_TYPES or (stored.elements or 0) < 2:
                continue
            try:
                if (how := find_scales(quantized, stored.id)) is None:
                    continue
                if stored.name not in self._twins:
                    self._twins[stored.name] = self._twin_of(stored.name, _dequantized(quantized, stored.id))
            except (ValueError, IndexError) as error:
                _log.info("The scales of %s do not fit it: %s", stored.id, error)
                self.unmatched += 1
                continue
            if twin := self._twins[stored.name]:
                user = _user(graph, graph.consumers[stored.id][0])
                bits = how.packed_bits or element_bits(stored.dtype)
                yield RoundedWeight(twin[0], user.id, stored.id, bits, how.scale.size, twin[1])
            self.unmatched += twin is None

    def _twin_of(self, name: str, values: np.ndarray) -> tuple[str, bool] | None:
        """The float weight, and whether it is the other way round. Its name is only a hint."""
        turns = (False, True) if values.ndim == 2 else (False,)
        alike = [
            (each, turn) for turn in turns for each in self._by_shape.get((values.T if turn else values).shape, ())
        ]
        named = [pair for pair in alike if name.removesuffix("_quantized") == pair[0].name]

        def distance(pair: tuple[Tensor, bool]) -> float:
            exact = load_tensor(self._model, pair[0].id).flat[:_COMPARED_VALUES]
            rounded = (values.T if pair[1] else values).flat[:_COMPARED_VALUES]
            return float(np.linalg.norm(exact - rounded) / (np.linalg.norm(exact) or 1))

        best = min(named or alike, key=distance, default=None)
        return (best[0].id, best[1]) if best and (named or distance(best) < _FURTHEST_TWIN) else None

    def _activations(self, graph: Graph) -> Iterator[RoundedActivation]:
        twins, found = match_nodes(self._graph, graph), dict[str, RoundedActivation]()
        for node in (each for each in graph.nodes if each.graph == MAIN_GRAPH):
            is_step = node.op_type in ("QuantizeLinear", "DynamicQuantizeLinear")
            is_dynamic = node.op_type in DYNAMIC_QUANTIZERS
            if not (is_step or is_dynamic or node.op_type.startswith(("QLinear", "QGemm"))):
                continue
            source = _origin(graph, node.inputs[0] if is_step or is_dynamic else node.outputs[0])
            maker, grid = graph.producer.get(source), None if is_dynamic else _grid(graph, node)
            names = [graph.tensors[each].name for each in (source, *_later_forms(graph, node.outputs[0]))]
            names.append(names[0].removesuffix("_quantized"))
            tensor = next((self._by_name[name] for name in names if name in self._by_name), None)
            if tensor is None and maker and maker.id in twins:
                results = self._graph.node[twins[maker.id]].outputs[maker.outputs.index(source) :]
                tensor = next(
                    (each for each in results[:1] if each and self._is_in_reach(self._graph.tensors[each])), None
                )
            if tensor is None or (grid is None and not is_dynamic):
                self.unmatched += 1
            elif tensor not in found or _step(grid) > _step(found[tensor].grid):
                found[tensor] = RoundedActivation(tensor, (maker or _user(graph, node)).id, grid)
        for each in found.values():
            maker = self._graph.producer.get(each.tensor)
            before = found.get(maker.inputs[0]) if maker and maker.op_type in MOVING_OPS else None
            is_looked_up = (
                maker and maker.op_type == "Gather" and self._graph.tensors[maker.inputs[0]].role == "constant"
            )
            if not ((before and each.grid and before.grid == each.grid) or (is_looked_up and each.grid)):
                yield each


def _dequantized(model: Model, tensor: str) -> np.ndarray:
    how = find_scales(model, tensor)
    assert how is not None
    return np.concatenate(list(how.values(load_tensor(model, tensor))))


def _step(grid: Grid | None) -> float:
    return grid.step if grid else 0.0


def _user(graph: Graph, node: Node) -> Node:
    while node.op_type in QUANTIZE_STEPS and (readers := graph.consumers.get(node.outputs[0])):
        node = readers[0]
    return node


def _origin(graph: Graph, tensor: str) -> str:
    """What it was before any quantizing and dequantizing."""
    while (maker := graph.producer.get(tensor)) and maker.op_type in QUANTIZE_STEPS:
        tensor = maker.inputs[0]
    return tensor


def _later_forms(graph: Graph, tensor: str) -> Iterator[str]:
    """A model's output keeps its name, so the quantizer renames what goes into its last steps."""
    for reader in graph.consumers.get(tensor, ()):
        if reader.op_type in QUANTIZE_STEPS and reader.inputs[0] == tensor:
            yield reader.outputs[0]
            yield from _later_forms(graph, reader.outputs[0])


def _grid(graph: Graph, node: Node) -> Grid | None:
    """That of the node's result, if it has one scale for all of it."""
    places = {"QuantizeLinear": 1, "QLinearConcat": 0, "QLinearConv": 6, "QGemm": 7}
    place, dtype = places.get(node.op_type, len(node.inputs) - 2), graph.tensors[node.outputs[0]].dtype or ""
    scale, zero = (graph.tensors[name].values if name else [0] for name in (*node.inputs[place:], "", "")[:2])
    if dtype not in _ROUNDED_TYPES or not (scale and zero and len(scale) == 1 and 0 < float(scale[0]) < math.inf):
        return None
    levels = 2 ** element_bits(dtype)
    return Grid(float(scale[0]), int(zero[0]) + (0 if dtype.startswith("u") else levels // 2), levels - 1)
