"""Where the time of a run goes. Each part is measured, and `unexplained` is what they leave of the median."""

import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .results import PART_TITLES
from .timeline import Layout

Samples = Mapping[str, Sequence[Sequence[float]]]
"""The reply of the worker's `stages` task: by action, the phase times of each run."""


@dataclass
class Breakdown:
    parts: dict[str, float]
    scale: float = 1.0
    """What turns a time in a profiled run into one in a plain run."""


def of_profile(layouts: Sequence[Layout], median_ms: float, device_ms: float) -> Breakdown:
    """For a profile with no plain runs beside it."""
    return Breakdown(
        _closed(_typical([_sum(each.kernel_parts, each.outer_parts) for each in layouts]), median_ms, device_ms)
    )


def of_samples(samples: Samples, layouts: Sequence[Layout], empty_profiled_ms: float, device_ms: float) -> Breakdown:
    """A stopwatch on plain runs gives the phases, and the profile says how the phase with the kernels divides.

    `empty_profiled_ms` is what a profiled call with nothing to do takes; `device_ms` is the kernels' own time.
    """
    median_ms = statistics.median(sum(run) for run in samples["plain"])
    call_ms = min(_phases(samples["empty"])[0], median_ms)
    parts = {"call_overhead": call_ms}
    if "staged" in samples:
        upload, divisible, drain, readback = _phases(samples["staged"])
        # Reading back pays for a round trip to the device, so the one that ended the wait is not counted again.
        wait = max(drain - _phases(samples["drain"])[0], 0)
        parts |= {"input_upload": upload, "device_work": wait, "output_readback": readback}
        shares = _typical([dict(layout.kernel_parts) for layout in layouts])
    else:
        divisible = median_ms
        shares = _typical([_sum(layout.kernel_parts, layout.outer_parts) for layout in layouts])
        shares["call_overhead"] = max(shares.get("call_overhead", 0) - empty_profiled_ms, 0)
    shares.pop("profiler_overhead", None)
    scale = max(divisible - call_ms, 0) / (sum(shares.values()) or 1)
    parts = _sum(parts, {part: time * scale for part, time in shares.items()})
    return Breakdown(_closed(parts, median_ms, device_ms), scale)


def _closed(parts: dict[str, float], median_ms: float, device_ms: float) -> dict[str, float]:
    # While the device is at work, queuing more for it delays nothing.
    overlap = min(parts.get("host_dispatch", 0), max(device_ms - parts.get("device_work", 0), 0))
    parts = _sum(parts, {"device_work": overlap, "host_dispatch": -overlap})
    measured = {part: parts[part] for part in PART_TITLES if part != "unexplained" and parts.get(part, 0) > 1e-9}
    return measured | {"unexplained": median_ms - sum(measured.values())}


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


def _middle(ordered: Sequence) -> Sequence:
    """The runs around the median one. Their parts add up to a median run, which the parts' own medians do not."""
    outer = min(round(len(ordered) * 0.4), (len(ordered) - 1) // 2)
    return ordered[outer : len(ordered) - outer]
