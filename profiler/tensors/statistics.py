"""Statistics of an array of any size, worked out a few megabytes at a time."""

import math
from collections.abc import Iterator

import numpy as np

from ..accuracy.precision import FLOAT16_MAX
from .results import Statistics

CHUNK = 2**18
_BINS = 64
_MOST_WHOLE_BINS = 256


def is_text(array: np.ndarray) -> bool:
    return array.dtype.kind in "OUS"


def as_real(values: np.ndarray) -> np.ndarray:
    return np.abs(values) if np.iscomplexobj(values) else values


def _chunks(array: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    flat = array.reshape(-1)
    for start in range(0, flat.size, CHUNK):
        yield start, as_real(flat[start : start + CHUNK]).astype(np.float64)


def statistics_of(array: np.ndarray) -> Statistics:
    found = Statistics(array.size)
    if not is_text(array):
        with np.errstate(all="ignore"):
            for start, values in _chunks(array):
                _count(found, start, values)
            _spread(found, array)
    return found


def _count(found: Statistics, start: int, values: np.ndarray) -> None:
    is_finite = np.isfinite(values)
    for_least = for_most = values
    if not is_finite.all():
        nans, infinities = np.flatnonzero(np.isnan(values)), np.flatnonzero(np.isinf(values))
        if nans.size and not found.nans:
            found.first_nan_at = start + int(nans[0])
        if infinities.size and not found.infinities:
            found.first_infinity_at = start + int(infinities[0])
        found.nans, found.infinities = found.nans + nans.size, found.infinities + infinities.size
        if not is_finite.any():
            return
        for_least, for_most = np.where(is_finite, values, np.inf), np.where(is_finite, values, -np.inf)
    least, most = int(for_least.argmin()), int(for_most.argmax())
    if found.minimum is None or values[least] < found.minimum:
        found.minimum, found.minimum_at = float(values[least]), start + least
    if found.maximum is None or values[most] > found.maximum:
        found.maximum, found.maximum_at = float(values[most]), start + most
    found.zeros += int(np.count_nonzero(values == 0))
    if max(-values[least], values[most]) > FLOAT16_MAX:
        found.beyond_float16 += int(np.count_nonzero(is_finite & (np.abs(values) > FLOAT16_MAX)))


def _spread(found: Statistics, array: np.ndarray) -> None:
    low, high = found.minimum, found.maximum
    if low is None or high is None:
        return
    # Whole numbers get a bar each, since bars that hold now one number and now two would look like a comb.
    is_whole = array.dtype.kind in "iub" and high - low < _MOST_WHOLE_BINS
    bins = int(high - low) + 1 if is_whole else _BINS if high > low else 1
    # As fractions of the range, sums neither overflow nor lose a small spread around a large mean.
    half_range = high / 2 - low / 2
    histogram, total, squares = np.zeros(bins, np.int64), 0.0, 0.0
    for _, values in _chunks(array):
        finite = values[np.isfinite(values)] if found.nans or found.infinities else values
        fractions = (finite / 2 - low / 2) / (half_range or 1)
        histogram += np.bincount(np.minimum((fractions * bins).astype(np.intp), bins - 1), minlength=bins)
        total, squares = total + float(fractions.sum()), squares + float(np.square(fractions).sum())
    count = found.count - found.nans - found.infinities
    mean = total / count
    found.mean = low * (1 - mean) + high * mean
    found.deviation = math.sqrt(max(0.0, squares / count - mean**2)) * 2 * half_range
    margin = 0.5 if is_whole else 0 if high > low else max(abs(low) / 1000, 0.5)
    found.histogram, found.histogram_range = histogram.tolist(), (low - margin, high + margin)
