"""Seeing a tensor as rows and columns, and shrinking those to fit a screen."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from .files import mapped
from .statistics import as_real

_BAND = 2**21
_CHANNELS = (1, 3, 4)


@dataclass(frozen=True)
class Plane:
    """The axes in `down` make the rows and those in `across` the columns. Every other axis is held at `at`."""

    shape: tuple[int, ...]
    down: tuple[int, ...]
    across: tuple[int, ...]
    at: tuple[int, ...]
    colour: int | None = None
    """The axis that holds the channels of an image."""

    @property
    def rows(self) -> int:
        return math.prod(self.shape[axis] for axis in self.down)

    @property
    def columns(self) -> int:
        return math.prod(self.shape[axis] for axis in self.across)

    @property
    def held_axes(self) -> list[int]:
        return [axis for axis in range(len(self.shape)) if axis not in (*self.down, *self.across, self.colour)]

    def through(self, index: Sequence[int]) -> "Plane":
        held = self.held_axes
        return replace(self, at=tuple(int(at) if axis in held else 0 for axis, at in enumerate(index)))

    def channels(self) -> list["Plane"]:
        if (axis := self.colour) is None:
            return [self]
        return [replace(self, at=(*self.at[:axis], each, *self.at[axis + 1 :])) for each in range(self.shape[axis])]

    def index_of(self, row: int, column: int) -> tuple[int, ...]:
        index = list(self.at)
        for axes, place in ((self.down, row), (self.across, column)):
            for axis in reversed(axes):
                place, index[axis] = divmod(place, self.shape[axis])
        return tuple(index)

    def cell_of(self, index: Sequence[int]) -> tuple[int, int]:
        def place(axes: tuple[int, ...]) -> int:
            return sum(index[axis] * math.prod(self.shape[each] for each in axes if each > axis) for axis in axes)

        return place(self.down), place(self.across)

    def of(self, array: np.ndarray) -> np.ndarray:
        """A view, for which nothing is read."""
        free = (*self.down, *self.across)
        chosen = tuple(slice(None) if axis in free else at for axis, at in enumerate(self.at))
        return array[(*chosen, ...)].reshape(self.rows, self.columns)


def flat_layouts(shape: tuple[int, ...]) -> dict[str, Plane]:
    """By title. Axes of size 1 are passed over, so that a 1 × 1 convolution's weight is a matrix."""
    long, start = tuple(axis for axis, size in enumerate(shape) if size != 1), (0,) * len(shape)
    if len(long) < 3:
        return {"Whole tensor": Plane(shape, long[:1], long[1:], start)}
    sliced = {"One slice": Plane(shape, long[-2:-1], long[-1:], start)}
    whole = {"Whole tensor": Plane(shape, long[:1], long[1:], start)}
    # One 3 × 3 kernel says little about a convolution.
    return whole | sliced if shape[long[-2]] * shape[long[-1]] < 50 else sliced | whole


def image_layouts(shape: tuple[int, ...]) -> dict[str, Plane]:
    """By title, the one with the larger picture first."""
    rank, start = len(shape), (0,) * len(shape)
    if rank not in (3, 4, 5):
        return {}
    first, second, third = range(rank - 3, rank)
    planes = {
        "Channels first (NCHW)": Plane(shape, (second,), (third,), start, first),
        "Channels last (NHWC)": Plane(shape, (first,), (second,), start, third),
    }
    fitting = [
        (title, plane)
        for title, plane in planes.items()
        if shape[plane.colour or 0] in _CHANNELS and min(plane.rows, plane.columns) > 1
    ]
    return dict(sorted(fitting, key=lambda each: -each[1].rows * each[1].columns))


def blocks(start: int, stop: int, size: int, most: int) -> range:
    """The starts of at most about `most` equal blocks that cover a span. They stay put while a view pans."""
    start = max(0, min(start, size - 1))
    stop = max(start + 1, min(stop, size))
    step = -(-(stop - start) // max(1, most))
    return range(start // step * step, stop, step)


def extremes(
    file: Path, plane: Plane, rows: range, columns: range, is_wanted: Callable[[], bool] = lambda: True
) -> tuple[np.ndarray, np.ndarray] | None:
    """The least and the greatest value of each block, or NaN if it has one. None once it is no longer wanted."""
    shape = (len(rows), len(columns))
    least, most = np.full(shape, np.inf), np.full(shape, -np.inf)
    bottom = min(plane.rows, rows[-1] + rows.step)
    right = min(plane.columns, columns[-1] + columns.step)
    # The system maps the pages around each one that is read, so a band is bounded by whole rows.
    for top in range(rows.start, bottom, height := max(1, _BAND // plane.columns)):
        for left in range(columns.start, right, _BAND):
            if not is_wanted():
                return None
            band = as_real(plane.of(mapped(file))[top : min(top + height, bottom), left : min(left + _BAND, right)])
            band = np.asarray(band, np.float32 if band.dtype == np.float16 else None)
            (row, downs), (column, acrosses) = _cuts(rows, top, band.shape[0]), _cuts(columns, left, band.shape[1])
            for found, pick in ((least, np.minimum), (most, np.maximum)):
                thin = band if rows.step == 1 else np.stack([pick.reduce(each) for each in np.split(band, downs[1:])])
                target = found[row : row + len(downs), column : column + len(acrosses)]
                pick(target, pick.reduceat(thin, acrosses, axis=1), out=target)
    return least, most


def _cuts(starts: range, offset: int, length: int) -> tuple[int, list[int]]:
    """The first block that a band touches, and where in the band each block begins."""
    first = (offset - starts.start) // starts.step
    return first, [0, *range(starts[first] + starts.step - offset, length, starts.step)]
