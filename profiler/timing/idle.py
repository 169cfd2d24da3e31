"""When the device has nothing to do, and why."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from .results import IdleCause, Lane, Track
from .timeline import Event, Layout

Gap = tuple[float, float, IdleCause]

_NOTE = "The device runs no kernel. The cause is what the host does meanwhile."
# Shorter ones lie between any two kernels, however early they were queued.
_LEAST_SHOWN_MS = 0.002
_LEAST_SCALE = 0.01


def idle_ms(breakdown_ms: Mapping[str, float], busy_ms: float) -> dict[IdleCause, float]:
    """Of a plain run. With `busy_ms` it adds up to the median, so launches get what the other causes leave."""
    total = max(sum(breakdown_ms.values()) - busy_ms, 0)
    copies = sum(breakdown_ms.get(part, 0) for part in ("input_upload", "device_copies", "output_readback"))
    fallbacks = breakdown_ms.get("cpu_kernels", 0)
    scale = min(total / (copies + fallbacks or 1), 1)
    launches = max(total - copies - fallbacks, 0)
    return {"launches": launches, "copies": copies * scale, "fallbacks": fallbacks * scale}


def gaps_of(layout: Layout, but_for_copies: bool = False) -> list[Gap]:
    """`but_for_copies` leaves out the time for which the device timed a copy."""
    events = layout.events
    working = events["device"] + (events["copying"] if but_for_copies else [])
    edges = np.unique([0.0, layout.duration, *(t for kind in events.values() for each in kind for t in each[:2])])
    edges = edges[edges <= layout.duration]
    middles = (edges[:-1] + edges[1:]) / 2
    copying = [*events["transfer"], *events["copying"]]
    is_busy, is_copying, is_on_cpu = (_covered(middles, each) for each in (working, copying, events["cpu"]))
    # A copy to the host may wait for a device that has not begun on its work.
    is_copying &= ~_covered(middles, events["wait"])
    gaps: list[Gap] = []
    for index in np.flatnonzero(~is_busy).tolist():
        cause = "fallbacks" if is_on_cpu[index] else "copies" if is_copying[index] else "launches"
        start, end = edges[index : index + 2].tolist()
        if gaps and gaps[-1][1:] == (start, cause):
            start = gaps.pop()[0]
        gaps.append((start, end, cause))
    return gaps


def _covered(times: np.ndarray, events: list[Event]) -> np.ndarray:
    starts, ends = (np.sort([event[side] for event in events]) for side in (0, 1))
    return np.searchsorted(starts, times) > np.searchsorted(ends, times)


def idle_lane(gaps: Iterable[Gap]) -> Lane:
    shown = [gap for gap in gaps if gap[1] - gap[0] >= _LEAST_SHOWN_MS]
    starts, durations = [round(start, 4) for start, *_ in shown], [round(end - start, 4) for start, end, _ in shown]
    return Lane("idle", _NOTE, starts, durations, [-1] * len(shown), [cause for *_, cause in shown])


def scales_to(plain_ms: Mapping[IdleCause, float], layout: Layout) -> dict[IdleCause, float]:
    """What shortens a profiled run's gaps to a plain run's."""
    scales: dict[IdleCause, float] = {}
    gaps = gaps_of(layout), gaps_of(layout, but_for_copies=True)
    for cause, wanted_ms in plain_ms.items():
        whole_ms, host_ms = (sum(end - start for start, end, why in each if why == cause) for each in gaps)
        scales[cause] = min(max(1 - (whole_ms - wanted_ms) / host_ms, _LEAST_SCALE), 1) if host_ms else 1.0
    return scales


class Clock:
    """A profiled run's times with its gaps scaled. What the device does keeps its length, and everything its order."""

    def __init__(self, layout: Layout, scales: Mapping[IdleCause, float]) -> None:
        gaps = gaps_of(layout, but_for_copies=True)
        self._edges = np.array([0.0, *(time for gap in gaps for time in gap[:2])])
        cuts = (cut for start, end, cause in gaps for cut in (0.0, (end - start) * (1 - scales[cause])))
        self._cut_before = np.cumsum([0.0, *cuts])

    def layout(self, layout: Layout) -> Layout:
        events = {kind: self._events(each) for kind, each in layout.events.items()}
        return replace(
            layout, duration=self._times([layout.duration])[0], events=events, spans=self._events(layout.spans)
        )

    def track(self, track: Track) -> Track:
        return replace(track, time_ms=[round(time, 4) for time in self._times(track.time_ms)])

    def _events(self, events: list[Event]) -> list[Event]:
        starts, ends = (self._times([event[side] for event in events]) for side in (0, 1))
        return list(zip(starts, ends, (event[2] for event in events), strict=True))

    def _times(self, times: list[float]) -> list[float]:
        return (np.array(times) - np.interp(times, self._edges, self._cut_before)).tolist()
