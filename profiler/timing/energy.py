"""The energy of a run, from a counter that may move only a few times a second."""

import statistics

from ...runtime.worker.messages import EnergyTicks
from .results import Energy, Timing


def add_energy(timing: Timing, ticks: EnergyTicks) -> None:
    idle, running = _watts(ticks.idle), _watts(ticks.running)
    if idle is None or running is None:
        timing.notes.append(f"The energy counter of {ticks.covers} did not move, so energy was not measured.")
        return
    timing.energy = Energy(ticks.covers, idle, running)
    if running > idle:
        timing.energy_mj = (running - idle) * ticks.run_ms
    else:
        timing.notes.append("Running used no more power than idling, so a run's energy is too small to measure.")


def _watts(ticks: list[list[float]]) -> float | None:
    """The counter is up to date only as it ticks, so the slope through its ticks is free of their coarseness."""
    if len(ticks) < 2:
        return None
    return statistics.linear_regression(*zip(*ticks, strict=True)).slope
