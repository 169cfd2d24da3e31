"""Putting what CUPTI recorded into the profiled runs: each piece of work goes to the node that launched it."""

import json
from bisect import bisect_right
from collections.abc import Sequence

from ...model.operators import CONTROL_FLOW
from .ort_profile import DeviceEvent, NodeEvent, ProfiledRun

# The profile's starts and lengths are each cut down to whole microseconds.
_ROUNDING_MS = 0.002
_COPIES = ("to-device", "to-host")


def add_activity(runs: Sequence[ProfiledRun], text: str) -> None:
    """`text` is what the worker's `cupti.Recorder` wrote."""
    starts = [run.began_us for run in runs]
    by_run: dict[int, list[tuple[str, float, float, float]]] = {}
    for kind, start, end, launch in json.loads(text):
        index = bisect_right(starts, start if launch is None else launch) - 1
        if index >= 0:
            launched = -1.0 if launch is None else (launch - starts[index]) / 1000
            times = (start - starts[index]) / 1000, (end - starts[index]) / 1000, launched
            by_run.setdefault(index, []).append((kind, *times))
    for index, work in by_run.items():
        run, spans = runs[index], _Spans(runs[index].nodes)
        events = [DeviceEvent(spans.owner(launch), kind, "", start, end) for kind, start, end, launch in work]
        lag = _lag(run, events, [launch for *_, launch in work])
        for event in events:
            event.start, event.end = event.start + lag, event.end + lag
        events.sort(key=lambda event: event.start)
        run.device = [event for event in events if event.name not in _COPIES]
        run.copies = [event for event in events if event.name in _COPIES]


def _lag(run: ProfiledRun, events: list[DeviceEvent], launches: list[float]) -> float:
    """CUPTI converts the GPU's clock to the host's, which can leave it some microseconds early.

    No kernel starts before its launch, and no copy to the host ends after the node or run that waited for it.
    """
    ends = {node.name: node.end for node in run.nodes}
    early = (launch - event.start for event, launch in zip(events, launches, strict=True) if event.name == "kernel")
    room = (ends.get(event.owner, run.duration) - event.end for event in events if event.name == "to-host")
    return max(min([max(early, default=0.0), *room]), 0.0)


class _Spans:
    def __init__(self, nodes: list[NodeEvent]) -> None:
        self._nodes, self._starts = nodes, [node.start for node in nodes]
        self._control = [node for node in reversed(nodes) if node.op_type in CONTROL_FLOW]

    def owner(self, time: float) -> str:
        """The innermost node in whose code the host was at that time. Empty if there is none."""
        after = bisect_right(self._starts, time)
        if after and time <= self._nodes[after - 1].end + _ROUNDING_MS:
            return self._nodes[after - 1].name
        return next((node.name for node in self._control if node.start <= time <= node.end), "")
