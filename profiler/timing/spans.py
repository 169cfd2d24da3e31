"""Looking events and tracks up by time, at a cost that hardly grows with their number."""

import numpy as np

from .results import Lane, Timing, Track


class Spans:
    """Events in order of their start."""

    def __init__(self, start: np.ndarray, duration: np.ndarray, kernel: np.ndarray) -> None:
        self.start, self.duration, self.kernel = start, duration, kernel
        self.end = start + duration
        self._reach = np.maximum.accumulate(self.end)
        # Where events overlap, the later one counts from where the earlier ended.
        self._own_start = np.maximum(start, np.concatenate(([-np.inf], self._reach[:-1])))[: len(start)]
        self._busy_before = np.concatenate(([0.0], np.cumsum(np.maximum(self.end - self._own_start, 0))))

    @classmethod
    def of(cls, lane: Lane) -> "Spans":
        return cls(np.array(lane.start_ms, float), np.array(lane.duration_ms, float), np.array(lane.kernel, np.int64))

    def only(self, kernels: set[int]) -> "Spans":
        return self.where(np.isin(self.kernel, list(kernels)))

    def where(self, kept: np.ndarray) -> "Spans":
        return Spans(self.start[kept], self.duration[kept], self.kernel[kept])

    def between(self, first_ms: float, last_ms: float) -> slice:
        return slice(int(np.searchsorted(self._reach, first_ms)), int(np.searchsorted(self.start, last_ms, "right")))

    def busy(self, edges_ms: np.ndarray) -> np.ndarray:
        """The time taken by events between each edge and the next."""
        if not len(self.start):
            return np.zeros(len(edges_ms) - 1)
        index = np.maximum(np.searchsorted(self._own_start, edges_ms, "right") - 1, 0)
        inside = np.clip(edges_ms - self._own_start[index], 0, self._busy_before[index + 1] - self._busy_before[index])
        return np.diff(self._busy_before[index] + inside)

    def total(self) -> float:
        return float(self._busy_before[-1])

    def at(self, time_ms: float, tolerance_ms: float) -> int | None:
        """The event under a pointer: the shortest of those that hold the time, or else the nearest."""
        near = self.between(time_ms - tolerance_ms, time_ms + tolerance_ms)
        distance = np.maximum(np.maximum(self.start[near] - time_ms, time_ms - self.end[near]), 0)
        if not len(distance) or distance.min() > tolerance_ms:
            return None
        return near.start + int(np.lexsort((self.duration[near], distance))[0])

    def bytes_between(self, first_ms: float, last_ms: float, timing: Timing) -> float:
        """From shapes. An event that is partly inside counts in proportion."""
        part = self.between(first_ms, last_ms)
        overlap = np.maximum(np.minimum(self.end[part], last_ms) - np.maximum(self.start[part], first_ms), 0)
        share = np.divide(overlap, self.duration[part], out=np.ones_like(overlap), where=self.duration[part] > 0)
        each = np.array([*((kernel.bytes or 0) / max(kernel.calls, 1) for kernel in timing.kernels), 0.0])
        return float(share @ each[self.kernel[part]])


class Steps:
    """A track: zero before its first time, and each value holding until the next."""

    def __init__(self, track: Track) -> None:
        self._times = np.array(track.time_ms, float)
        self._values = np.nan_to_num(np.array([0.0, *track.values]), posinf=0, neginf=0)
        self.peak = float(self._values.max())

    def at(self, time_ms: float) -> float:
        return float(self._values[np.searchsorted(self._times, time_ms, "right")])

    def highest(self, edges_ms: np.ndarray) -> np.ndarray:
        """Between each edge and the next, so that no spike is lost when zoomed out."""
        index = np.searchsorted(self._times, edges_ms, "right")
        return np.maximum(np.maximum.reduceat(self._values[: index[-1] + 1], index)[:-1], self._values[index[1:]])
