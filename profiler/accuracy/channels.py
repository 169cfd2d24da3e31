"""The error of each channel or column of a tensor, which that of the whole hides where their scales differ."""

from dataclasses import dataclass

import numpy as np

from ...model.units import listed
from .agreement import gaps
from .results import ChannelError

LOST = 0.5
"""From this error on, little of a channel is left."""

_MOST_CHANNELS = 4096
_MOST_COLOURS = 4
_MOST_LISTED = 32
# Among fewer values, a channel is often small by chance.
_LEAST_VALUES = 8
_UNEVEN = 10
_NEGLIGIBLE = 1e-4
_SMALLEST_GROUP = 16


@dataclass
class Channels:
    axis: int
    listed: list[ChannelError]
    """The worst of them, in their order."""
    lost: int


class ChannelSums:
    """Sums of squares along each axis that may hold channels, over any number of samples."""

    def __init__(self) -> None:
        self._axes: dict[int, _Axis] | None = None

    def add(self, expected: np.ndarray, actual: np.ndarray) -> None:
        if self._axes is None:
            self._axes = {axis: _Axis(expected.shape[axis]) for axis in _channel_axes(expected.shape)}
        # An axis whose length varies is time or space.
        self._axes = {at: each for at, each in self._axes.items() if expected.shape[at : at + 1] == each.peaks.shape}
        if self._axes and expected.size:
            values = np.nan_to_num(expected.astype(np.float64), nan=0.0, posinf=0.0, neginf=0.0)
            gap = np.nan_to_num(gaps(expected, actual), posinf=0.0)
            for axis, sums in self._axes.items():
                sums.add(values, gap, axis)

    def telling(self, error: float, limit: float) -> Channels | None:
        """Those of the axis that says most beyond the `error` of the whole. None if they would only repeat it."""
        found = (each for axis, sums in (self._axes or {}).items() if (each := sums.channels(axis, error, limit)))
        return max(found, key=lambda each: max(channel.error for channel in each.listed), default=None)

    def small_group(self) -> tuple[float, str] | None:
        """The pooled error of the channels below a wide gap in scale, and those in words."""
        found = (each for axis, sums in (self._axes or {}).items() if (each := sums.small_group(axis)))
        return max(found, default=None)


def _channel_axes(shape: tuple[int, ...]) -> list[int]:
    """The second and the last, but not the sides of an image or a mask."""
    axes = sorted({1, len(shape) - 1}) if len(shape) > 1 else []
    if len(shape) == 4:
        axes = [axis for axis in axes if shape[axis] <= _MOST_COLOURS] or axes
    return [axis for axis in axes if 1 < shape[axis] <= _MOST_CHANNELS]


class _Axis:
    def __init__(self, length: int) -> None:
        self.squares, self.gap_squares, self.peaks = np.zeros((3, length))
        self.count, self.are_shares = 0, True

    def add(self, values: np.ndarray, gap: np.ndarray, axis: int) -> None:
        rest = tuple(each for each in range(values.ndim) if each != axis)
        with np.errstate(over="ignore", invalid="ignore"):
            self.squares += np.square(values).sum(rest)
            self.gap_squares += np.square(gap).sum(rest)
            self.are_shares &= bool(values.min() >= 0 and np.allclose(values.sum(axis), 1, atol=0.05))
        self.peaks = np.maximum(self.peaks, np.abs(values).max(rest))
        self.count += values.size // len(self.peaks)

    def _live(self) -> np.ndarray:
        """The channels that can be judged by themselves."""
        # Probabilities share one scale by their meaning, however unlikely a class is.
        if self.count < _LEAST_VALUES or self.are_shares or not np.isfinite(self.squares + self.gap_squares).all():
            return np.zeros(0, int)
        return np.flatnonzero((self.peaks > _NEGLIGIBLE * min(self.peaks.max(), 1)) & (self.squares > 0))

    def small_group(self, axis: int) -> tuple[float, str] | None:
        live = self._live()
        rising = live[np.argsort(self.peaks[live])]
        fewest = max(1, len(self.peaks) // _SMALLEST_GROUP)  # Fewer are channels that the model hardly uses.
        jumps = (self.peaks[rising[1:]] / self.peaks[rising[:-1]])[fewest - 1 :]
        if not jumps.size or jumps.max() < _UNEVEN:
            return None
        small = np.sort(rising[: fewest + jumps.argmax()])
        is_a_stretch = 1 < len(small) == small[-1] - small[0] + 1
        which = f"{small[0]} to {small[-1]}" if is_a_stretch else listed([str(each) for each in small])
        return float(np.sqrt(self.gap_squares[small].sum() / self.squares[small].sum())), f"{which} of axis {axis}"

    def channels(self, axis: int, error: float, limit: float) -> Channels | None:
        if not (live := self._live()).size:
            return None
        errors = np.sqrt(self.gap_squares[live] / self.squares[live])
        scales = np.sqrt(self.squares[live] / self.squares.mean())
        # Where the whole is far off too, no channel stands out as lost.
        is_lost = (errors >= LOST) & (errors > limit) & (errors > _UNEVEN / 2 * error)
        if not is_lost.any() and scales.max() < _UNEVEN * scales.min():
            return None
        worst = np.sort(np.argsort(-errors, kind="stable")[:_MOST_LISTED])
        shown = [ChannelError(int(live[at]), float(scales[at]), float(errors[at]), bool(is_lost[at])) for at in worst]
        return Channels(axis, shown, int(is_lost.sum()))
