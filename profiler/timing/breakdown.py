"""Where the time of a run goes. Each part is measured, and `unexplained` is what they leave of the median."""

import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from ...model.units import format_ms
from .results import PART_TITLES
from .timeline import Layout

Samples = Mapping[str, Sequence[Sequence[float]]]
"""The reply of the worker's `stages` task: by action, the phase times of each run."""


_Run = TypeVar("_Run")
_MOST_STAGING_ERROR = 0.1
_MOST_OVERHEAD = 0.9


@dataclass
class Breakdown:
    parts: dict[str, float]
    scales: dict[str, float] = field(default_factory=dict)
    """By part, what turns a time in a profiled run into one in a plain run."""
    source: Literal["stopwatch", "profile"] = "profile"
    stopwatch_ms: float | None = None
    notes: list[str] = field(default_factory=list)


def of_profile(layouts: Sequence[Layout], median_ms: float, device_ms: float) -> Breakdown:
    """For a profile with no plain runs beside it. `device_ms` is the device kernels' own time."""
    return Breakdown(_closed(_whole_runs(layouts), median_ms, device_ms))


def of_stopwatch(samples: Samples) -> dict[str, float]:
    """With no profile, so all of the call counts as queuing. Empty where a run has no phases."""
    if "staged" not in samples:
        return {}
    upload, call, drain, readback = _phases(samples["staged"])
    # Reading back pays for a round trip to the device, so the one that ended the wait is not counted again.
    wait = max(drain - _phases(samples["drain"])[0], 0)
    return {"input_upload": upload, "host_dispatch": call, "device_work": wait, "output_readback": readback}


def of_samples(samples: Samples, layouts: Sequence[Layout], empty_profiled_ms: float, device_ms: float) -> Breakdown:
    """`empty_profiled_ms` is what a profiled call with nothing to do takes."""
    median_ms = statistics.median(sum(run) for run in samples["plain"])
    call = {"call_overhead": min(_phases(samples["empty"])[0], median_ms)}
    notes, total_ms, calls = [], None, layouts[-1].kernel_calls
    shares = _whole_runs(layouts)
    if phases := of_stopwatch(samples):
        total_ms, kernels_ms = sum(phases.values()), phases.pop("host_dispatch")
        if abs(total_ms - median_ms) < _MOST_STAGING_ERROR * median_ms:
            parts, scales = _divided(kernels_ms, call, _typical([each.kernel_parts for each in layouts]), calls)
            return Breakdown(_closed(_sum(parts, phases), median_ms, device_ms), scales, "stopwatch", total_ms)
        notes.append(
            f"Timed phase by phase, a run took {format_ms(total_ms)}, too far from a whole one: "
            "the breakdown has the proportions of profiled runs instead."
        )
        if calls["host_dispatch"]:  # The profiler's own work at both ends of a run looks like copying.
            shares |= {part: min(phases[part], shares.get(part, 0)) for part in ("input_upload", "output_readback")}
    shares["call_overhead"] = max(shares.get("call_overhead", 0) - empty_profiled_ms, 0)
    parts, scales = _divided(median_ms, call, shares, calls)
    return Breakdown(_closed(parts, median_ms, device_ms), scales, "profile", total_ms, notes)


def _whole_runs(layouts: Sequence[Layout]) -> dict[str, float]:
    return _typical([_sum(layout.kernel_parts, layout.outer_parts) for layout in layouts])


def _divided(
    time_ms: float, known: dict[str, float], profiled: dict[str, float], calls: Counter[str]
) -> tuple[dict[str, float], dict[str, float]]:
    """Profiling slows a run, so a profile gives proportions. What none of its events covers stays unexplained."""
    shares = {part: time for part, time in profiled.items() if part != "profiler_overhead"}
    time_ms = max(time_ms - sum(known.values()), 0)
    # A gap cannot have been in a plain run that was over without it.
    slowdown = max(sum(shares.values()) - time_ms, 0)
    shares["unexplained"] = max(shares.get("unexplained", 0) - slowdown, 0)
    if calls["host_dispatch"]:
        # Each event costs the profiler about the same, which can be several times what queuing a kernel takes.
        slowdown = max(sum(shares.values()) - time_ms, 0)
        each_ms = min(slowdown / calls.total(), shares["host_dispatch"] / calls["host_dispatch"])
        for part in calls.keys() & shares.keys() - {"device_copies"}:  # Copies are long beside that.
            shares[part] -= min(each_ms * calls[part], _MOST_OVERHEAD * shares[part])
    scale = time_ms / (sum(shares.values()) or 1)
    parts = {part: time * scale for part, time in shares.items()}
    return _sum(known, parts), {part: time / profiled[part] for part, time in parts.items() if profiled.get(part)}


def _closed(parts: dict[str, float], median_ms: float, device_ms: float) -> dict[str, float]:
    # While the device is at work, queuing more for it delays nothing.
    overlap = min(parts.get("host_dispatch", 0), max(device_ms - parts.get("device_work", 0), 0))
    parts = _sum(parts, {"device_work": overlap, "host_dispatch": -overlap})
    measured = {part: parts[part] for part in PART_TITLES if part != "unexplained" and parts.get(part, 0) > 1e-9}
    return measured | {"unexplained": round(median_ms - sum(measured.values()), 9) + 0.0}


def _sum(*summands: Mapping[str, float]) -> dict[str, float]:
    total: Counter[str] = Counter()
    for summand in summands:
        total.update(summand)
    return dict(total)


def _phases(runs: Sequence[Sequence[float]]) -> list[float]:
    middle = _middle(sorted(runs, key=sum))
    return [statistics.fmean(phase) for phase in zip(*middle, strict=True)]


def _typical(runs: Sequence[Mapping[str, float]]) -> dict[str, float]:
    middle = _middle(sorted(runs, key=lambda run: sum(run.values())))
    return {part: time / len(middle) for part, time in _sum(*middle).items()}


def _middle(ordered: Sequence[_Run]) -> Sequence[_Run]:
    """The runs around the median one. Their parts add up to a median run, which the parts' own medians do not."""
    outer = min(round(len(ordered) * 0.4), (len(ordered) - 1) // 2)
    return ordered[outer : len(ordered) - outer]
