"""Shapes through If, Loop, Scan and SequenceMap."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from ..graph import Dimension
from .calls import Call
from .facts import Fact, either

if TYPE_CHECKING:
    from .engine import Block, Pass

_MOST_ROUNDS = 4
# Each level of nested loops multiplies the rounds, so deeper ones start from unknown shapes and take one.
_DEEPEST_REPEATED = 4


def _if(inference: "Pass", call: Call, bodies: "dict[str, Block]") -> list[Fact]:
    condition = call.inputs[0].numbers
    taken = None if not condition else "then_branch" if condition[0] else "else_branch"
    results = {name: inference.run(body, is_certain=name == taken) for name, body in bodies.items()}
    return results[taken] if taken else list(map(either, results["then_branch"], results["else_branch"]))


def _stacked(fact: Fact, count: Dimension, axis: int = 0) -> Fact:
    if fact.shape is None:
        return Fact(fact.dtype)
    axis = range(len(fact.shape) + 1)[axis]
    return Fact(fact.dtype, (*fact.shape[:axis], count, *fact.shape[axis:]))


def _loop(inference: "Pass", call: Call, bodies: "dict[str, Block]") -> list[Fact]:
    state = [call.inputs[1] if call.has(1) else Fact("bool", (), (True,)), *call.inputs[2:]]
    results: list[Fact] = []
    for rounds_left in reversed(range(_MOST_ROUNDS if inference.depth <= _DEEPEST_REPEATED else 1)):
        if not rounds_left:
            state = [Fact(fact.dtype, None, None, fact.container) for fact in state]
        results = inference.run(bodies["body"], [Fact("int64", ()), *state], is_certain=False)
        before, state = state, list(map(either, state, results))
        if state == before:
            break
    runs_to_the_end = not call.has(1) or state[0].numbers == (True,)
    trips = call.inputs[0].numbers
    count = max(0, trips[0]) if trips and runs_to_the_end else None
    return state[1:] + [_stacked(fact, count) for fact in results[len(state) :]]


def _scan(inference: "Pass", call: Call, bodies: "dict[str, Block]") -> list[Fact]:
    scanned = call.attribute("num_scan_inputs")
    state = [Fact(fact.dtype, fact.shape) for fact in call.inputs[:-scanned]]
    count, rows = None, []
    for fact, axis in zip(call.inputs[-scanned:], call.attribute("scan_input_axes", [0] * scanned), strict=True):
        shape = None if fact.shape is None else list(fact.shape)
        count = shape.pop(axis) if shape else count
        rows.append(Fact(fact.dtype, None if shape is None else tuple(shape)))
    if call.node.version == 8:
        # This version has a batch axis and a leading input of lengths; the body's declared types must do.
        inference.run(bodies["body"], [Fact()] * len(bodies["body"].inputs), is_certain=False)
        return []
    results = inference.run(bodies["body"], state + rows)[len(state) :]
    axes = call.attribute("scan_output_axes", [0] * len(results))
    return state + [_stacked(fact, count, axis) for fact, axis in zip(results, axes, strict=True)]


def _sequence_map(inference: "Pass", call: Call, bodies: "dict[str, Block]") -> list[Fact]:
    results = inference.run(bodies["body"], [Fact(fact.dtype, fact.shape) for fact in call.inputs])
    return [Fact(fact.dtype, fact.shape, None, "sequence") for fact in results]


CONTROL_RULES: dict[str, Callable[["Pass", Call, "dict[str, Block]"], list[Fact]]] = {
    "If": _if,
    "Loop": _loop,
    "Scan": _scan,
    "SequenceMap": _sequence_map,
}
