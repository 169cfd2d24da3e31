"""The energy of a run, from a counter that may move only a few times a second."""

import statistics
from itertools import pairwise

from ...runtime.worker.messages import EnergyTicks
from .results import Energy, Timing

Ticks = list[list[float]]

_MOST_JITTER, _LEAST_SLOW_PERIOD_MS = 0.3, 40


def add_energy(timing: Timing, ticks: EnergyTicks) -> None:
    if min(len(ticks.idle), len(ticks.running)) < 2:
        timing.notes.append(f"The energy counter of {ticks.covers} did not move, so energy was not measured.")
        return
    period_ms = _period_ms(ticks.idle, ticks.running)
    idle, running = _watts(ticks.idle, period_ms), _watts(ticks.running, period_ms)
    timing.energy = Energy(ticks.covers, idle, running)
    if running > idle:
        timing.energy_mj = (running - idle) * ticks.run_ms
    else:
        timing.notes.append("Running used no more power than idling, so a run's energy is too small to measure.")


def _period_ms(*stretches: Ticks) -> float | None:
    """Of a counter that ticks slowly and evenly. A tick is noticed up to 12 ms late, which the period evens out."""
    gaps = [later[0] - earlier[0] for ticks in stretches for earlier, later in pairwise(ticks)]
    period_ms = statistics.fmean(gaps)
    is_even = all(abs(gap - period_ms) < _MOST_JITTER * period_ms for gap in gaps)
    return period_ms if is_even and period_ms > _LEAST_SLOW_PERIOD_MS else None


def _watts(ticks: Ticks, period_ms: float | None) -> float:
    """The counter is up to date only as it ticks, so only whole steps from one tick to another count."""
    (began, first), (ended, last) = ticks[0], ticks[-1]
    return (last - first) / (period_ms * (len(ticks) - 1) if period_ms else ended - began)
