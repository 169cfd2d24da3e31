"""Whether two results agree at a precision, and by how much they differ."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...model.units import counted, format_shape
from .precision import FLOAT16_MAX, Precision

_CHUNK = 2**20
_SAMPLE = 2**14
_MOST_ERROR = 1e30
# The largest of millions of normally distributed errors is about five times their root mean square.
_PEAK_TO_MEAN = 6


@dataclass(frozen=True)
class Difference:
    error: float = 0.0
    """The root mean square of the differences, as a share of that of the expected values."""
    peak_error: float = 0.0
    """The worst element's, as a share of its expected value or of the typical one if that is larger."""
    max_abs_error: float = 0.0
    elements: int = 0
    """How many could be compared: those for which a number was expected."""
    changed: int = 0
    """How many are not the same integer, or are off by a tenth as floats."""
    is_exact_type: bool = False
    """Integers, truth values or text, which no rounding excuses."""
    defect: str = ""
    """A difference in kind: another shape, or NaN for a number."""
    size: float = 0.0
    """The root of the sum of the expected values' squares. With `distance`, it lets errors be pooled."""
    distance: float = 0.0
    """The same of the differences."""

    def is_close(self, precision: Precision) -> bool:
        """As near as one sound kernel would be."""
        if self.defect or self.is_exact_type:
            return not (self.defect or self.changed)
        return self.peak_error <= precision.tolerance

    def is_usable(self, precision: Precision) -> bool:
        """As near as a deep model of sound kernels should be."""
        if self.defect or self.is_exact_type:
            return not (self.defect or self.changed)
        return self.error <= precision.limit and self.peak_error <= _PEAK_TO_MEAN * precision.limit


@dataclass(frozen=True)
class Agreement:
    outputs: dict[str, Difference]
    precision: Precision

    @property
    def agrees(self) -> bool:
        """No output is further off than accumulated rounding may take it."""
        return all(each.is_usable(self.precision) for each in self.outputs.values())

    @property
    def is_close(self) -> bool:
        """No element is further off than one kernel's rounding may take it."""
        return all(each.is_close(self.precision) for each in self.outputs.values())

    @property
    def error(self) -> float:
        return max((each.error for each in self.outputs.values()), default=0.0)

    @property
    def peak_error(self) -> float:
        return max((each.peak_error for each in self.outputs.values()), default=0.0)


def compare_outputs(
    expected: Mapping[str, Any], actual: Mapping[str, Any], precision: Precision, names: Iterable[str] | None = None
) -> Agreement:
    """Compares `names`, or all of `expected`. Values are arrays, or lists of arrays for sequences."""
    chosen = expected if names is None else names
    return Agreement({name: difference(expected.get(name), actual.get(name)) for name in chosen}, precision)


def difference(expected: Any, actual: Any) -> Difference:
    if expected is None or actual is None:
        return Difference() if expected is actual else _in_kind("only one of the two has a value")
    if isinstance(expected, list) or isinstance(actual, list):
        if _shapes(expected) != _shapes(actual):
            return _in_kind("the sequence has other lengths or shapes")
        if not expected:
            return Difference()
        expected, actual = (np.concatenate([np.ravel(item) for item in each]) for each in (expected, actual))
    expected, actual = np.asarray(expected), np.asarray(actual)
    if expected.shape != actual.shape:
        return _in_kind(f"its shape is {format_shape(actual.shape)}, not {format_shape(expected.shape)}")
    if expected.dtype.kind in "OUSV" or actual.dtype.kind in "OUSV":
        changed = int(np.count_nonzero(expected != actual))
        share = changed / max(expected.size, 1)
        size, distance = math.sqrt(expected.size), math.sqrt(changed)
        return Difference(math.sqrt(share), float(changed > 0), 0.0, expected.size, changed, True, "", size, distance)
    return _numeric_difference(expected.ravel(), actual.ravel())


def typical_magnitude(values: np.ndarray) -> float:
    """The root mean square, but where a few huge values such as masks or pixel positions would hide all others."""
    flat = values.ravel()
    # An odd stride does not fall in step with the channels.
    for chosen in (flat[:: (flat.size // _SAMPLE) | 1], flat):
        sizes = np.abs(chosen.astype(np.float64))
        sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
        if sizes.size:
            mean_square = float(np.mean(np.square(np.minimum(sizes, 1e150))))
            return min(math.sqrt(mean_square), max(float(np.median(sizes)), 1.0))
    return 1.0


def gaps(expected: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """Absolute differences; infinite where only one is a number, and zero where NaN was expected."""
    expected, actual = expected.astype(np.float64), actual.astype(np.float64)
    with np.errstate(all="ignore"):
        found = np.atleast_1d(np.abs(expected - actual))
        if not np.isfinite(found).all():
            # Chips without infinities saturate instead.
            saturated = np.isinf(expected) & (actual * np.sign(expected) >= FLOAT16_MAX)
            found = np.where(np.isnan(expected) | saturated, 0.0, np.where(np.isnan(found), np.inf, found))
    return found


def _numeric_difference(expected: np.ndarray, actual: np.ndarray) -> Difference:
    is_exact = expected.dtype.kind in "iub"
    typical = typical_magnitude(expected)
    squares = expected_squares = peak = largest = 0.0
    unknown = changed = lost = 0
    for start in range(0, expected.size, _CHUNK):
        wanted, got = expected[start : start + _CHUNK], actual[start : start + _CHUNK]
        gap = gaps(wanted, got)
        unknown += int(np.count_nonzero(np.isnan(wanted)))
        size = np.nan_to_num(np.abs(wanted.astype(np.float64)), nan=0.0, posinf=0.0)
        scale, is_lost = np.maximum(size, typical), np.isinf(gap)
        largest = max(largest, float(gap.max(initial=0.0, where=~is_lost)))
        lost += int(np.count_nonzero(is_lost))
        gap = np.where(is_lost, scale, gap)
        changed += int(np.count_nonzero(wanted != got if is_exact else gap > scale / 10))
        with np.errstate(over="ignore"):
            peak = max(peak, float((gap / scale).max()))
            squares += float(np.square(gap / typical).sum())
            expected_squares += float(np.square(size / typical).sum())
    error = math.sqrt(min(squares, 1e300) / (min(expected_squares, 1e300) or max(expected.size, 1)))
    defect = f"{counted(lost, 'value is', 'values are')} NaN or infinite on one side only" if lost else ""
    size, distance = (min(typical * math.sqrt(each), 1e300) for each in (expected_squares, squares))
    error, peak = min(error, _MOST_ERROR), min(peak, _MOST_ERROR)
    return Difference(error, peak, largest, expected.size - unknown, changed, is_exact, defect, size, distance)


def _in_kind(defect: str) -> Difference:
    return Difference(1.0, 1.0, elements=1, changed=1, defect=defect)


def _shapes(value: Any) -> list[tuple[int, ...]] | None:
    return [np.shape(item) for item in value] if isinstance(value, list) else None
