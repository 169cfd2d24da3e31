"""Judging each kernel alone: the CPU is given the very inputs that the provider's kernel had.

A kernel is sound if its result is what exact arithmetic gives for inputs a rounding step away. That allows for
cancellation, steep functions and near ties with no table of operators.
"""

import math
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import numpy as np
from onnx import ModelProto

from ...model.cost import node_flops
from ...model.cutting import cut_for, own
from ...model.operators import SKIP_NORMS, quantizes, rounds_input_to
from ...model.protos import constant_tensor
from ...model.weights import read_array
from ...runtime.results import ProviderError
from ...runtime.skipping import note_skip, skipping
from ...runtime.worker.values import Values
from .agreement import difference, gaps, typical_magnitude
from .precision import FLOAT16, FLOAT16_LEAST_NORMAL, FLOAT16_MAX, INT8, INT32_MAX, Precision, coarsest
from .probing import Unit, Window
from .results import Fault
from .rounding_noise import as_float16, nudged_pairs
from .trial import Trial

_MOST_SESSIONS = 16
_SENSITIVITY_MARGIN = 4
_PEAK_TO_TOLERANCE = 5
_QUANTIZATION_STEPS = 2
_NUDGED_PAIRS = 3
_PICKING = {"ArgMax": 0, "ArgMin": 0, "TopK": -1}
"""With their default axes."""
# These sum or square their input, so they can overflow inside although their input and their result fit.
_SUMMING = ("ReduceMean", "GlobalAveragePool", "AveragePool")
_SQUARING = ("Normalization", "ReduceL2", "LpPool", "LRN", "GroupNorm")


@dataclass
class Suspect:
    """A kernel whose result rounding does not explain. It may yet be harmless."""

    unit: Unit
    fault: Fault
    actual: np.ndarray
    expected: np.ndarray
    inputs: Values

    def model(self, trial: Trial) -> tuple[ModelProto, Values]:
        return unit_model(trial, [self.unit], {**self.inputs, self.unit.tensor: self.actual})


def unit_model(trial: Trial, units: list[Unit], seen: Values) -> tuple[ModelProto, Values]:
    """A model, with its feeds, in which each unit reads what the provider saw and writes `own(unit.tensor)`."""
    names = {name for unit in units for name in (*unit.inputs, unit.tensor)}
    given = {name: seen[name] for name in names - trial.feeds.keys() if isinstance(seen.get(name), np.ndarray)}
    return cut_for(trial.proto, [own(unit.tensor) for unit in units], given), trial.feeds | given


def recompute(trial: Trial, window: Window) -> Values:
    """By tensor. The CPU may refuse what a broken kernel made, such as an index; those units are left out."""
    results, pending = {}, [window.units] if window.units else []
    for _ in range(_MOST_SESSIONS):
        if not pending:
            break
        units = pending.pop(0)
        try:
            found = trial.reference.run(*unit_model(trial, units, window.seen))
            results |= {unit.tensor: found[own(unit.tensor)] for unit in units}
        except ProviderError as error:
            if error.failure.kind == "timeout" or len(units) == 1:
                note_skip("Checking some kernels on the CPU", error)
            if error.failure.kind == "timeout":
                break
            if len(units) > 1:
                pending[:0] = units[: len(units) // 2], units[len(units) // 2 :]
    return results


def find_suspects(trial: Trial, window: Window, recomputed: Values) -> list[Suspect]:
    values = trial.feeds | window.seen
    doubtful = [
        unit
        for unit in window.units
        if unit.tensor in recomputed
        and _strays(trial, unit, recomputed[unit.tensor], values[unit.tensor], 0.0).any()
        and not any(_has_nan(values.get(name)) for name in unit.inputs if name not in trial.feeds)
    ]
    sensitivity = _sensitivity(trial, doubtful, window, recomputed)
    suspects = []
    for unit in doubtful:
        expected, actual = recomputed[unit.tensor], values[unit.tensor]
        strays = _strays(trial, unit, expected, actual, sensitivity.get(unit.tensor, 0.0))
        is_excused = _is_approximation(trial, unit, expected, actual) or _picks_equal_values(unit, expected, values)
        if strays.any() and not is_excused:
            inputs = {name: values[name] for name in unit.inputs if name in values}
            suspects.append(Suspect(unit, _fault(trial, unit, expected, strays, inputs), actual, expected, inputs))
    return suspects


def _precision(trial: Trial, unit: Unit) -> Precision:
    return coarsest(map(trial.arithmetic.of, unit.nodes))


def _strays(
    trial: Trial, unit: Unit, expected: np.ndarray, actual: np.ndarray, sensitivity: np.ndarray | float
) -> np.ndarray:
    """Which elements are further off than rounding can take them."""
    if expected.shape != actual.shape or expected.dtype.kind in "OUS":
        return np.array([not np.array_equal(expected, actual)])
    expected, actual, precision = expected.ravel(), actual.ravel(), _precision(trial, unit)
    if expected.dtype.kind in "iub":
        if quantizes(unit.nodes[0]):
            span = float(expected.max(initial=0)) - float(expected.min(initial=0))
            return gaps(expected, actual) > max(_QUANTIZATION_STEPS, precision.tolerance * span)
        return (expected != actual) & (np.asarray(sensitivity) == 0)
    # Each term of a long sum adds a rounding of its own, and these add up like a random walk.
    terms = node_flops(trial.graph, unit.main_node) or 0
    tolerance = precision.tolerance + precision.epsilon * math.sqrt(terms / max(expected.size, 1))
    if any(quantizes(node) or node.op_type == "DequantizeLinear" for node in unit.nodes):
        tolerance = max(tolerance, INT8.tolerance)
    scale = np.maximum(np.abs(np.nan_to_num(expected, posinf=0, neginf=0)), typical_magnitude(expected))
    return gaps(expected, actual) > tolerance * scale + _SENSITIVITY_MARGIN * sensitivity


def _sensitivity(trial: Trial, units: list[Unit], window: Window, recomputed: Values) -> Values:
    """How far each element of each unit's result moves when its inputs move by a rounding step."""
    steps: dict[str, float] = {}
    for unit in units:
        for name in unit.inputs:
            steps[name] = max(steps.get(name, 0.0), _precision(trial, unit).epsilon)
    if not steps:
        return {}
    proto, feeds = unit_model(trial, units, window.seen)
    found: Values = {}
    for pair in chain(nudged_pairs(feeds, steps, _NUDGED_PAIRS), as_float16(feeds, steps)):
        with skipping("Measuring how far rounding moves each kernel"):
            for results in trial.reference.run_each(proto, [feeds | nudged for nudged in pair]):
                for unit in units:
                    centre, moved = recomputed[unit.tensor], results[own(unit.tensor)]
                    if moved.shape == centre.shape and centre.dtype.kind in "fiub":
                        gap = np.nan_to_num(gaps(centre, moved).ravel(), posinf=0.0)
                        found[unit.tensor] = np.maximum(found.get(unit.tensor, 0.0), gap)
    return found


def _has_nan(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "f" and bool(np.isnan(value).any())


def _is_approximation(trial: Trial, unit: Unit, expected: np.ndarray, actual: np.ndarray) -> bool:
    """NPUs read functions such as Softplus from tables, which are coarse in places and good on the whole."""
    found, tolerance = difference(expected, actual), _precision(trial, unit).tolerance
    if found.defect or found.is_exact_type:
        return False
    # Such a product may round its input in blocks, or not. One large value then costs its whole block's precision.
    if any(rounds_input_to(node) == "int8" for node in unit.nodes):
        return found.error <= INT8.tolerance
    return found.error <= 2 * tolerance and found.peak_error <= _PEAK_TO_TOLERANCE * tolerance


def _picks_equal_values(unit: Unit, expected: np.ndarray, values: Values) -> bool:
    """Other indices than the CPU's are as right if the values that they point at are the same but for rounding."""
    node, actual = unit.nodes[0], values[unit.tensor]
    if node.op_type not in _PICKING or expected.dtype.kind != "i" or expected.shape != actual.shape:
        return False
    data, axis = values.get(node.inputs[0]), node.attributes.get("axis", _PICKING[node.op_type])
    if data is None or data.dtype.kind != "f" or not isinstance(axis, int):
        return False
    with suppress(IndexError, ValueError):
        indices = (each if each.ndim == data.ndim else np.expand_dims(each, axis) for each in (expected, actual))
        best, picked = (np.take_along_axis(data, each, axis) for each in indices)
        return bool(np.allclose(picked, best, rtol=2 * FLOAT16.epsilon, atol=FLOAT16_LEAST_NORMAL))
    return False


def _fault(trial: Trial, unit: Unit, expected: np.ndarray, strays: np.ndarray, inputs: Values) -> Fault:
    if strays.size != expected.size or expected.dtype.kind in "OUS":
        return "wrong-kernel"
    operands = [value for value in inputs.values() if isinstance(value, np.ndarray)]
    # Their bounds are often the largest number of the type, to mean "no bound".
    operands += [] if unit.main_node.op_type in ("Slice", "Clip") else _constants(trial, unit)
    missed = expected.ravel()[strays]
    if any(each.dtype.kind in "iu" and _largest(each) > INT32_MAX for each in (missed, *operands)):
        return "truncation"
    if _precision(trial, unit) is not FLOAT16:
        return "wrong-kernel"
    floats = [each for each in operands if each.dtype.kind == "f"]
    sizes = [_largest(each) for each in (missed, *floats) if each.dtype.kind == "f"]
    if any(size > FLOAT16_MAX for size in sizes):
        return "overflow"
    op_type = unit.main_node.op_type
    if any(_largest_sum(op_type, each, expected) > FLOAT16_MAX for each in floats[: 1 + (op_type in SKIP_NORMS)]):
        return "overflow"
    return "underflow" if any(0 < size < FLOAT16_LEAST_NORMAL for size in sizes) else "wrong-kernel"


def _constants(trial: Trial, unit: Unit) -> list[np.ndarray]:
    read = {name for node in unit.nodes for name in node.inputs}
    stored = [each for each in trial.proto.graph.initializer if each.name in read]
    nodes = (node for node in trial.proto.graph.node if node.op_type == "Constant" and node.output[0] in read)
    stored += filter(None, map(constant_tensor, nodes))
    return [read_array(tensor, trial.provider.weights_dir) for tensor in stored]


def _largest(values: np.ndarray) -> float:
    sizes = np.abs(values.astype(np.float64))
    return float(sizes.max(initial=0.0, where=np.isfinite(sizes)))


def _largest_sum(op_type: str, data: np.ndarray, result: np.ndarray) -> float:
    """Roughly the largest value that a kernel which sums or squares holds on its way."""
    if op_type in _SUMMING:
        return _largest(result) * data.size / max(result.size, 1)
    if any(word in op_type for word in _SQUARING):
        return _largest(np.square(np.atleast_1d(data).astype(np.float64)).sum(axis=-1))
    return 0.0
