"""Measured memory: from a process's readings to its phases, peaks and tracks, and whether it keeps growing."""

import statistics
from collections.abc import Callable, Sequence
from itertools import pairwise

from ...runtime.worker.messages import ColdRun, MemoryReading
from .results import Memory, MemoryPhase, PhaseName, Track

Side = Callable[[MemoryReading], int | None]
Readings = Sequence[MemoryReading]

_LEAST_RISE_BYTES, _LEAST_GROWTH_BYTES = 200_000, 2_000_000
_SPANS = 4
_FINEST_STEP = 0.002


def _host(reading: MemoryReading) -> int | None:
    return reading.host_bytes


def _device(reading: MemoryReading) -> int | None:
    return reading.device_bytes


def add_measured(memory: Memory, run: ColdRun, after_each_later_run: Readings) -> None:
    stages: dict[PhaseName, Readings] = {
        "started": [run.before],
        "loaded": run.loading,
        "first_run": run.first_run,
        "steady": after_each_later_run,
    }
    readings = [reading for stage in stages.values() for reading in stage]
    counted = [each for each in readings if each.device_bytes]
    earlier_peak = 0
    for name, stage in stages.items():
        if not stage:
            continue
        last = stage[-1]
        # The system's own peak also catches what fell between two readings, but only when it is a new record.
        record = last.host_peak_bytes if (last.host_peak_bytes or 0) > earlier_peak else None
        earlier_peak = last.host_peak_bytes or 0
        phase = MemoryPhase(name, round(last.time_ms, 2), last.host_bytes, _most([record, *map(_host, stage)]))
        if counted:
            phase.device_bytes, phase.device_peak_bytes = last.device_bytes or 0, _most(list(map(_device, stage))) or 0
        memory.phases.append(phase)
    memory.host_peak_bytes = _most([phase.host_peak_bytes for phase in memory.phases])
    if memory.host_peak_bytes:
        memory.tracks.append(_track(Track("host", "Host", "B"), readings, _host))
    if counted:
        fullest = max(counted, key=lambda each: each.device_bytes or 0)
        memory.device_peak_bytes, memory.device_budget_bytes = fullest.device_bytes, fullest.device_budget_bytes
        memory.device_counter, memory.is_whole_device = fullest.device_counter, fullest.is_whole_device
        memory.tracks.append(_track(Track("device", "Device", "B"), readings, _device))


def _most(values: Sequence[int | None]) -> int | None:
    return max(filter(None, values), default=None)


def _track(track: Track, readings: Readings, side: Side) -> Track:
    for reading in readings:
        value, last = side(reading) or 0, track.values[-1] if track.values else -1
        if abs(value - last) > _FINEST_STEP * last or reading is readings[-1]:
            track.time_ms.append(round(reading.time_ms, 2))
            track.values.append(value)
    return track


def is_still_rising(after_each_run: Readings) -> bool:
    """Whether it is worth watching for longer. An arena has mostly settled after the first half of the runs."""
    late = after_each_run[len(after_each_run) // 2 :]
    return len(late) > 1 and any(
        (side(late[-1]) or 0) - (side(late[0]) or 0) > _LEAST_RISE_BYTES for side in (_host, _device)
    )


def add_growth(memory: Memory, after_each_run: Readings) -> None:
    memory.host_growth_bytes = _growth([each.host_bytes or 0 for each in after_each_run])
    memory.device_growth_bytes = _growth([each.device_bytes or 0 for each in after_each_run])


def _growth(levels: list[int]) -> int | None:
    """Bytes a run, if every span of the runs ends clearly higher than the one before. An arena grows in a few steps."""
    length = len(levels) // (_SPANS + 1)
    if not length:
        return None
    # Medians, so that memory which comes and goes does not count.
    spans = [statistics.median(levels[index * length : (index + 1) * length]) for index in range(_SPANS + 1)]
    total = spans[-1] - spans[0]
    is_steady = all(later - earlier > total / _SPANS / 3 for earlier, later in pairwise(spans))
    return round(total / (_SPANS * length)) if is_steady and total > _LEAST_GROWTH_BYTES else None
