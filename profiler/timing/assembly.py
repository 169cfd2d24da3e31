"""From the evidence of profiled and plain runs to the report's `timing` section."""

import math
import statistics
from collections.abc import Callable, Sequence

import numpy as np

from ...model.cost import total_flops
from ...model.units import counted, format_ms, format_share
from .breakdown import Breakdown
from .diagnosis import diagnose
from .idle import Clock, gaps_of, idle_lane, idle_ms, scales_to
from .kernels import KernelTable
from .memory import allocator_tracks, live_memory, traffic_track
from .ort_profile import ProfiledRun
from .results import LANE_TITLES, Iteration, KernelTime, Timing
from .roofline import bound_of, roof_ms
from .soundness import contradictions
from .spans import Spans
from .timeline import Layout, Planner, lanes_of

_MOST_ITERATIONS = 8
_MOST_KEPT_EVENTS = 60_000
_MOST_UNKNOWN_SHARE = 0.1


def fill_in(
    timing: Timing,
    table: KernelTable,
    runs: Sequence[ProfiledRun],
    break_down: Callable[[list[Layout], float], Breakdown],
) -> None:
    """`timing` comes with its median and rates. `break_down` gets the layouts and the device kernels' own time."""
    subject = table.subject
    layouts = [Planner(run, table, timing.rates).plan() for run in runs]
    device_ms, share_led_to_nodes = _device_time(table, runs)
    breakdown = break_down(layouts, device_ms)
    timing.breakdown_ms, timing.breakdown_from, timing.kernels = breakdown.parts, breakdown.source, table.rows
    timing.stopwatch_ms = breakdown.stopwatch_ms
    _time_rows(table, layouts, breakdown)
    for row in table.rows:
        rates = timing.rates if row.device == subject.device else None
        row.roof_ms = roof_ms(row, rates)
        row.bound = None if timing.emulated else bound_of(row, rates)
    timing.flops, timing.uncounted_ops = total_flops(subject.graph)
    timing.bytes = sum(row.bytes or 0 for row in table.rows if row.kind == "kernel" and not row.parent)
    timing.contradictions = contradictions(timing, subject.device, share_led_to_nodes)
    if not timing.contradictions:
        _set_busy_and_idle(timing, table, device_ms)
    _keep_iterations(timing, table, runs, layouts, is_profile_only=not breakdown.scales)
    timing.diagnosis = diagnose(timing, subject.device)
    timing.notes += breakdown.notes + _device_time_notes(timing, table)


def _device_time(table: KernelTable, runs: Sequence[ProfiledRun]) -> tuple[float, float]:
    """How long a device with a queue is known to work in a run, and the share of that which has a node."""
    if not table.subject.is_queued:
        return 0.0, 1.0
    if total_ms := sum(event.end - event.start for run in runs for event in run.device):
        led_ms = sum(event.end - event.start for run in runs for event in run.device if event.owner)
        return statistics.median(map(_busy_ms, runs)), led_ms / total_ms
    return sum(row.time_ms for row in _device_kernels(table) if row.source == "isolated"), 1.0


def _busy_ms(run: ProfiledRun) -> float:
    """Kernels that overlap count once."""
    starts, ends = np.array([(0.0, 0.0), *sorted((event.start, event.end) for event in run.device)])[1:].T
    return Spans(starts, ends - starts, starts).total()


def _device_kernels(table: KernelTable) -> list[KernelTime]:
    leaves = (row for index, row in enumerate(table.rows) if index not in table.children)
    return [row for row in leaves if row.kind == "kernel" and row.device != "cpu"]


def _set_busy_and_idle(timing: Timing, table: KernelTable, device_ms: float) -> None:
    kernels = _device_kernels(table)
    unknown_ms = sum(row.time_ms for row in kernels if not row.is_timed)
    is_known = unknown_ms <= _MOST_UNKNOWN_SHARE * device_ms and all(row.source != "dispatch" for row in kernels)
    if device_ms and is_known and not timing.emulated:
        # Timed one by one, the operators of a fused graph need not add up to it.
        is_fused = any(row.parent for row in kernels)
        timing.device_busy_ms = timing.breakdown_ms.get("device_work", device_ms) if is_fused else device_ms
        timing.device_idle_ms = idle_ms(timing.breakdown_ms, timing.device_busy_ms)


def _part_of(row: KernelTime) -> str:
    if row.kind == "copy":
        return "device_copies"
    return "cpu_kernels" if row.device == "cpu" else "host_dispatch" if row.source == "dispatch" else "device_work"


def _time_rows(table: KernelTable, layouts: list[Layout], breakdown: Breakdown) -> None:
    rows = table.rows
    for index, row in enumerate(rows):
        if not row.parent:
            row.host_ms = statistics.median(layout.host_times[index] for layout in layouts)
            if row.source in ("host", "dispatch"):
                row.time_ms = row.host_ms * breakdown.scales.get(_part_of(row), 1.0)
    for indexes, part in ((table.uploads, "input_upload"), (table.readbacks, "output_readback")):
        if part in breakdown.parts and (total := sum(rows[index].time_ms for index in indexes)):
            for index in indexes:
                rows[index].time_ms *= breakdown.parts[part] / total
    for parent, children in table.children.items():
        if cycles := rows[parent].cycles:
            for child in children:
                rows[child].time_ms = rows[parent].time_ms * (rows[child].cycles or 0) / cycles


def _keep_iterations(
    timing: Timing, table: KernelTable, runs: Sequence[ProfiledRun], layouts: list[Layout], is_profile_only: bool
) -> None:
    count = min(len(runs), _MOST_ITERATIONS, max(1, _MOST_KEPT_EVENTS // (len(runs[-1].nodes) + len(table.rows) + 1)))
    kept = list(zip(runs, layouts, strict=True))[-count:]
    timing.typical_iteration = sorted(range(count), key=lambda index: kept[index][0].duration)[(count - 1) // 2]
    idle = timing.device_idle_ms
    scales = idle and not is_profile_only and scales_to(idle, kept[timing.typical_iteration][1])
    for index, (run, layout) in enumerate(kept):
        allocators = allocator_tracks(run)
        if scales:
            clock = Clock(layout, scales)
            layout, allocators = clock.layout(layout), map(clock.track, allocators)
        live, peak_at, memory = live_memory(run, layout, table)
        tracks = [track for track in (traffic_track(layout, table), live, *allocators) if track.values]
        lanes = lanes_of(layout, table)
        if idle and (gaps := idle_lane(gaps_of(layout))).cause:
            lanes = sorted([*lanes, gaps], key=lambda lane: list(LANE_TITLES).index(lane.kind))
        timing.iterations.append(Iteration(layout.duration, lanes, tracks, peak_at, run.duration if scales else None))
        if index == timing.typical_iteration:
            timing.memory = memory


def _device_time_notes(timing: Timing, table: KernelTable) -> list[str]:
    kernels = [row for index, row in enumerate(table.rows) if row.kind == "kernel" and index not in table.children]
    notes = []
    if isolated_ms := sum(row.isolated_ms or 0 for row in kernels):
        note = f"Measured in isolation, the device's kernels add up to {format_ms(isolated_ms)}"
        real_ms = sum(row.timestamp_ms or 0 for row in kernels) or timing.breakdown_ms.get("device_work")
        # Where the host is the slower, the breakdown has that sum for the device's work.
        if real_ms and not math.isclose(real_ms, isolated_ms):
            note += f": {format_share(isolated_ms / real_ms)} of its {format_ms(real_ms)} in a real run"
        notes.append(f"{note}.")
    if untimed := sum(row.source == "dispatch" for row in kernels):
        notes.append(f"{counted(untimed, 'kernel has', 'kernels have')} no device time, only the host's time to queue.")
    if bounded := sum(row.source == "upper-bound" for row in kernels):
        notes.append(
            f"{counted(bounded, 'kernel')} could not be timed apart from the host's pace. Such a time is an upper "
            "bound, and is left out of sums."
        )
    if any(row.cycles == 0 for row in kernels):
        notes.append("A node with 0 cycles was fused into a neighbour, whose cycles include it.")
    return notes
