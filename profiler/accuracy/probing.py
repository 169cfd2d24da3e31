"""Reading a provider's intermediate results, a memory's worth at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ...model.cost import guessed_bytes
from ...model.cutting import expose
from ...model.graph import Node
from ...model.operators import QUANTIZE_STEPS, TENSOR_SHAPE_READERS
from ...runtime.results import ProviderError
from ...runtime.skipping import note_skip
from ...runtime.worker.values import Values
from .trial import Trial

T = TypeVar("T")

_WINDOW_BYTES = 300_000_000
_MOST_FAILURES = 6
_CONVERTING = QUANTIZE_STEPS | {"Identity"}
_AWKWARD = (None, "bool", "int32", "int64", "uint32", "uint64", "float64")
_CLAMPING = ("Relu", "Clip")
# What numpy and ONNX Runtime's Python binding can both hold.
_READABLE = (
    None, "bool", "float16", "float32", "float64", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64",
    "uint64",
)  # fmt: skip


@dataclass
class Unit:
    """The nodes between one probed tensor and those before it. Most units are a single node."""

    tensor: str
    nodes: list[Node]
    """The tensor's producer first."""
    inputs: list[str]
    """The probed tensors and the model's inputs that it reads."""

    @property
    def main_node(self) -> Node:
        """The one to blame: the operator of a quantized group, not the conversions around it."""
        if self.nodes[0].op_type != "QuantizeLinear":
            return self.nodes[0]
        return min(self.nodes, key=lambda node: (node.op_type in _CONVERTING, node.op_type in _CLAMPING))


@dataclass
class Window:
    units: list[Unit]
    seen: Values
    """The provider's values for the units, for their inputs and for the model's outputs."""


def find_units(trial: Trial, cautious: bool = False) -> dict[str, Unit]:
    """By tensor, in running order. `cautious` leaves out the types that providers most often fail to hand back."""
    graph, varying, hidden = trial.graph, set(trial.feeds), set()
    units: dict[str, Unit] = {}
    for node_id, read in trial.reads.items():
        node = graph.node[node_id]
        is_folded = node.op_type in TENSOR_SHAPE_READERS and node_id in trial.arithmetic.removed
        is_varying = not (is_folded or varying.isdisjoint(read))
        for name in filter(None, node.outputs):
            tensor = graph.tensors[name]
            if is_varying:
                varying.add(name)
            if name not in trial.outputs:
                if not is_varying or name not in graph.consumers:
                    continue
                if cautious and tensor.dtype in _AWKWARD:
                    continue
                if _is_inside_quantized_group(trial, node, name, hidden):
                    hidden.add(name)
                    continue
            if tensor.container == "tensor" and tensor.dtype in _READABLE:
                units[name] = _unit(trial, name, node, units)
    return units


def _is_inside_quantized_group(trial: Trial, node: Node, tensor: str, hidden: set[str]) -> bool:
    """Exposing such a tensor would make the provider run the group in floating point instead."""

    def is_quantized_next(name: str) -> bool:
        readers = trial.graph.consumers.get(name, ())
        return bool(readers) and all(
            reader.op_type == "QuantizeLinear"
            or (reader.op_type in _CLAMPING and name == tensor and is_quantized_next(reader.outputs[0]))
            for reader in readers
        )

    return node.op_type == "DequantizeLinear" or (not hidden.isdisjoint(node.inputs) and is_quantized_next(tensor))


def _unit(trial: Trial, tensor: str, producer: Node, probed: dict[str, Unit]) -> Unit:
    nodes, inputs, visited = [producer], {}, {producer.id}
    for node in nodes:
        for name in trial.reads[node.id]:
            if name in probed or name in trial.feeds:
                inputs[name] = None
            elif (earlier := trial.producer(name)) and earlier.id not in visited:
                visited.add(earlier.id)
                nodes.append(earlier)
    return Unit(tensor, nodes, list(inputs))


def probe(trial: Trial, units: Iterable[Unit], persist: bool) -> Iterator[Window]:
    """With `persist`, a provider that fails with many tensors exposed is asked for fewer; some may then go unseen."""
    pending, failures = in_batches(units, lambda unit: guessed_bytes(trial.graph.tensors[unit.tensor])), 0
    total, done = sum(map(len, pending)), 0
    while pending and failures < _MOST_FAILURES and trial.has_time:
        batch = pending.pop(0)
        trial.progress("Reading intermediate results", done / total if done else None)
        wanted = [name for unit in batch for name in (*unit.inputs, unit.tensor) if name not in trial.feeds]
        try:
            seen = trial.run(expose(trial.proto, wanted))
        except ProviderError as error:
            if not (persist or done or error.failure.kind == "timeout"):
                raise
            failures += _MOST_FAILURES if error.failure.kind == "timeout" else 1
            if len(batch) > 1:
                pending[:0] = batch[: len(batch) // 2], batch[len(batch) // 2 :]
            if len(batch) == 1 or failures >= _MOST_FAILURES:
                note_skip("Reading some intermediate results", error)
            continue
        done += len(batch)
        yield Window([unit for unit in batch if isinstance(seen.get(unit.tensor), np.ndarray)], seen)


def in_batches(items: Iterable[T], bytes_of: Callable[[T], int]) -> list[list[T]]:
    """As many at a time as may be held in memory."""
    batches: list[list[T]] = []
    room = 0
    for item in items:
        size = bytes_of(item)
        if size > room or not batches:
            batches.append([])
            room = _WINDOW_BYTES
        batches[-1].append(item)
        room -= size
    return batches
