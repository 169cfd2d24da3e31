"""One profiled run on one clock: what the host queued, when the device worked, and what each wait was for."""

import statistics
from bisect import bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

from ...model.operators import TO_HOST
from .kernels import KernelTable
from .ort_profile import NodeEvent, ProfiledRun
from .results import LANE_TITLES, DeviceRates, Lane, LaneKind

Event = tuple[float, float, int]
"""Start, end and row."""

_NOTES: dict[LaneKind, str] = {
    "control": "Host clock. The kernels of a body are in the other lanes.",
    "host": "Host clock: the time to queue each kernel, not to run it.",
    "wait": "The part of a copy to the host that is spent waiting for queued kernels.",
    "cpu": "Host clock.",
    "transfer": "Host clock; bytes from shapes. Inputs, and outputs, share their span by size.",
    "copying": "The device's own timestamps of its copies to and from the host.",
}
_DEVICE_NOTES = {
    "timestamps": "The device's own timestamps, on the host's clock, or as early as the host's events allow.",
    "isolated": "Each kernel as measured in isolation, laid in the order of the queue: the places are estimates.",
    "cycles": "Each partition by the host clock, shared among its nodes by their cycles.",
    "host": "Host clock: this provider returns when the device has finished.",
}


@dataclass
class Layout:
    """A run's events, and its time by the keys of `PART_TITLES`."""

    duration: float
    events: dict[LaneKind, list[Event]] = field(default_factory=lambda: {kind: [] for kind in LANE_TITLES})
    kernel_parts: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    """From the first kernel's start to the last one's end."""
    kernel_calls: Counter[str] = field(default_factory=Counter)
    """How many events each of those parts has."""
    outer_parts: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    """Before and after that."""
    host_times: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    """By row, less the waits and what is nested inside."""
    spans: list[Event] = field(default_factory=list)
    """Every kernel, on the clock of whatever ran it."""


def lanes_of(layout: Layout, table: KernelTable) -> list[Lane]:
    lanes = []
    for kind, events in layout.events.items():
        if events := sorted(events):
            note = _NOTES.get(kind) or _DEVICE_NOTES.get(table.rows[events[0][2]].source, "")
            starts, durations = [round(each[0], 4) for each in events], [round(e[1] - e[0], 4) for e in events]
            lanes.append(Lane(kind, note, starts, durations, [each[2] for each in events]))
    return lanes


class Planner:
    def __init__(self, run: ProfiledRun, table: KernelTable, rates: DeviceRates | None) -> None:
        self.run, self.table, self.rates = run, table, rates
        self.layout = Layout(run.duration)
        self.queue: list[Event] = []
        """Kernels queued since the host last waited, each with the earliest time at which it can run."""
        self.is_queue_known = True
        self.device_ends: list[float] = []

    def plan(self) -> Layout:
        run, table, layout = self.run, self.table, self.layout
        first, last = (run.nodes[0].start, max(each.end for each in run.nodes)) if run.nodes else run.executor
        if run.device and table.subject.is_queued:
            self._place_timestamps()
        layout.events["copying"] = [(copy.start, copy.end, index) for copy, index in table.timed_copies(run)]
        begin, end = run.executor[0] if table.uploads else 0.0, run.executor[1] if table.readbacks else run.duration
        self._share(0.0, begin, table.uploads, "input_upload", begin)
        for event, own_time in self._with_own_times():
            self._add(event, own_time)
        layout.outer_parts["call_overhead"] += (first - begin) + (end - last)
        size = sum(table.rows[index].bytes or 0 for index in table.readbacks)
        wait = self._wait(end, run.duration, size, len(table.readbacks)) if table.readbacks else 0.0
        self._flush_queue(run.duration)
        layout.outer_parts["device_work"] += wait or 0
        part = "waiting_or_copying" if wait is None else "output_readback"
        self._share(self._start_of_copy(end), run.duration, table.readbacks, part, run.duration - end - (wait or 0))
        return layout

    def _with_own_times(self) -> list[tuple[NodeEvent, float]]:
        """The usual gap between two kernels is the profiler writing down the first. More than that is unexplained."""
        nodes, parts = self.run.nodes, self.layout.kernel_parts
        gaps = [after.start - before.end for before, after in pairwise(nodes) if after.start >= before.end]
        usual = statistics.median(gaps) if gaps else 0.0
        own_times = [node.end - node.start for node in nodes]
        around: list[int] = []
        idle, outermost, reached = 0.0, 0, nodes[0].start if nodes else 0.0
        for index, node in enumerate(nodes):
            while around and nodes[around[-1]].end <= node.start:
                around.pop()
            if around:
                own_times[around[-1]] -= own_times[index]
                bookkeeping = min(usual, max(own_times[around[-1]], 0))
                own_times[around[-1]] -= bookkeeping
                parts["profiler_overhead"] += bookkeeping
            else:
                idle, outermost, reached = idle + max(node.start - reached, 0), outermost + 1, max(reached, node.end)
            if self.table.rows[self.table.index_of(node)].kind == "control":
                around.append(index)
        bookkeeping = min(idle, usual * max(outermost - 1, 0))
        parts["profiler_overhead"] += bookkeeping
        parts["unexplained"] += idle - bookkeeping
        return [(node, max(time, 0)) for node, time in zip(nodes, own_times, strict=True)]

    def _add(self, event: NodeEvent, own_time: float) -> None:
        layout, index = self.layout, self.table.index_of(event)
        row, start = self.table.rows[index], event.start
        lane: LaneKind
        if row.kind == "copy":
            wait = self._wait(start, event.end, (row.bytes or 0) // row.calls) if row.op_type == TO_HOST else 0.0
            lane, part = "transfer", "waiting_or_copying" if wait is None else "device_copies"
            layout.kernel_parts["device_work"] += wait or 0
            start, own_time = self._start_of_copy(start), own_time - (wait or 0)
        elif row.device == "cpu":
            lane, part = "cpu", "cpu_kernels"
        elif self.table.subject.is_queued:
            lane, part = "host", "host_dispatch"
            self._enqueue(event, index)
        else:
            lane, part = "device", "device_work"
        layout.kernel_parts[part] += own_time
        layout.kernel_calls[part] += 1
        layout.host_times[index] += own_time
        layout.spans.append((start, event.end, index))
        if lane == "device":
            self._put_on_device(start, event.end, index)
        else:
            layout.events["control" if row.kind == "control" else lane].append((start, event.end, index))

    def _enqueue(self, event: NodeEvent, index: int) -> None:
        row = self.table.rows[index]
        if row.source == "isolated" and row.time_ms:
            start = max(event.end, self.queue[-1][1] if self.queue else 0)
            self.queue.append((start, start + row.time_ms / row.calls, index))
        self.is_queue_known &= row.source != "dispatch"

    def _wait(self, start: float, end: float, size: int, copies: int = 1) -> float | None:
        """How much of a copy to the host is spent waiting for queued kernels. None where nothing tells."""
        rates, span = self.rates, end - start
        if self.device_ends:
            return self._timed_wait(start, end)
        if not (rates and rates.readback_bytes):
            return None
        copying = copies * (rates.round_trip_ms or 0) + size / rates.readback_bytes * 1000
        working = max(self.queue[-1][1] - start, 0) if self.queue else 0.0
        # Both are measured elsewhere, so their proportion is trusted further than either.
        wait = span * working / (working + copying or 1) if self.is_queue_known else max(span - copying, 0)
        self._flush_queue(start + wait)
        if wait:
            self.layout.events["wait"].append((start, start + wait, -1))
        return wait

    def _timed_wait(self, start: float, end: float) -> float:
        """A large copy may spend long on making its buffer before it sends the queued kernels off."""
        first, after = bisect_right(self.device_ends, start), bisect_right(self.device_ends, end + 1e-6)
        if first == after:
            return 0.0
        began, ended = max(self.layout.events["device"][first][0], start), min(self.device_ends[after - 1], end)
        self.layout.events["wait"].append((began, ended, -1))
        return max(ended - began, 0)

    def _start_of_copy(self, start: float) -> float:
        """After the wait, unless the copy was busy for longer before it."""
        began, ended, _ = self.layout.events["wait"][-1] if self.layout.events["wait"] else (0, 0, 0)
        return ended if start <= began and began - start <= ended - began else start

    def _flush_queue(self, deadline: float) -> None:
        if self.queue:
            origin = self.queue[0][0]
            squeeze = min(max(deadline - origin, 0) / (self.queue[-1][1] - origin or 1), 1)
            for start, end, index in self.queue:
                self._put_on_device(origin + (start - origin) * squeeze, origin + (end - origin) * squeeze, index)
        self.queue, self.is_queue_known = [], True

    def _put_on_device(self, start: float, end: float, index: int) -> None:
        rows, events = self.table.rows, self.layout.events["device"]
        children = (child for child in self.table.children.get(index, ()) if rows[child].is_timed)
        weights = {child: rows[child].cycles or rows[child].time_ms for child in children}
        if not (total := sum(weights.values())):
            events.append((start, end, index))
            return
        span = end - start
        for child, weight in weights.items():
            if weight:
                events.append((start, start := start + span * weight / total, child))

    def _share(self, start: float, end: float, indexes: list[int], part: str, time: float) -> None:
        sizes = [(self.table.rows[index].bytes or 0) + 1 for index in indexes]
        span = end - start
        self.layout.outer_parts[part] += time
        for index, size in zip(indexes, sizes, strict=True):
            self.layout.host_times[index] += time * size / sum(sizes)
            self.layout.events["transfer"].append((start, start := start + span * size / sum(sizes), index))

    def _place_timestamps(self) -> None:
        run, table = self.run, self.table
        owners = {event.name: event for event in reversed(run.nodes)}
        timed = [event for event in run.device if event.owner in owners]
        if not timed:
            return
        starts = {event.owner: event.start for event in reversed(timed)}
        earliest = max(owners[owner].start - start for owner, start in starts.items())
        latest = run.duration - max(event.end for event in timed)
        # CUDA's times are on the host's clock already.
        offset = 0.0 if earliest <= 0 <= latest else min(max(earliest, self._after_submission(starts)), latest)
        for event in timed:
            index = table.index_of(owners[event.owner])
            self.layout.events["device"].append((max(event.start + offset, 0), max(event.end + offset, 0), index))
        self.layout.events["device"].sort(key=lambda event: event[1])
        self.device_ends = [end for _, end, _ in self.layout.events["device"]]

    def _after_submission(self, starts: dict[str, float]) -> float:
        """The least offset by which no batch of programs starts before it is full or a copy sends it off."""
        programs = Counter(event.owner for event in self.run.device)
        offset, size, first = -float("inf"), 0, None
        for event in self.run.nodes:
            row = self.table.rows[self.table.index_of(event)]
            if row.kind == "control":
                return offset
            if event.name in starts:
                size, first = size + programs[event.name], starts[event.name] if first is None else first
            if first is not None and (row.kind == "copy" or size >= (self.table.subject.batch or 1)):
                offset = max(offset, event.start - first)
                if row.kind != "copy":  # Where later batches begin depends on more than the profile shows.
                    return offset
                size, first = 0, None
        return offset if first is None else max(offset, self.run.nodes[-1].end - first)
