"""Running a model as an app does: from a cold start, with pauses and at changing sizes, with counters beside it."""

import functools
import time
from collections.abc import Callable
from functools import partial

from .. import messages
from ..counters.base import EnergyCounter
from ..counters.meter import Meter, polling
from ..host import Host
from ..stopwatch import Action, Stopwatch
from ..values import load_values
from . import perform
from .models import held_runner

meter_for = functools.cache(Meter)

_LEAST_RUNS, _MOST_RUNS = 5, 2000
_LONGEST_SLEEP_S = 0.25
_POLLING_S = 0.004
_SETTLING_S = 0.15
_LEAST_TICKS, _ENOUGH_TICKS = 3, 60
_LONGEST_WAIT_FOR_TICKS_S = 3.5


@perform.register
def _read_memory(task: messages.ReadMemory, host: Host) -> messages.MemoryReading:
    meter = meter_for(task.metered)
    reading = meter.read_memory()
    reading.room_bytes = meter.room()
    return reading


@perform.register
def _start_cold(task: messages.StartCold, host: Host) -> messages.ColdRun:
    meter, watch, values = meter_for(task.metered), Stopwatch(host.enter), load_values(task.runs.inputs)
    before = meter.read_memory()
    with meter.sampling_memory() as loading:
        started = time.perf_counter()
        runner = held_runner(host, task.runs.session, task.runs.handle)
        creation_ms = (time.perf_counter() - started) * 1000
    with meter.sampling_memory() as first_run:
        (first_run_ms,) = watch.time([runner.run_of(values)])
    return messages.ColdRun(creation_ms, first_run_ms, before, loading, first_run)


@perform.register
def _watch_memory(task: messages.WatchMemory, host: Host) -> list[messages.MemoryReading]:
    meter, watch, action = meter_for(task.metered), Stopwatch(host.enter), _run_of(task.runs, host)
    readings, deadline = [], time.perf_counter() + task.runs.seconds
    while len(readings) < task.most_runs and (not readings or time.perf_counter() < deadline):
        watch.time(action)
        readings.append(meter.read_memory())
    return readings


@perform.register
def _time_paused(task: messages.TimePaused, host: Host) -> messages.PausedRuns:
    watch, action, seconds = Stopwatch(host.enter), _run_of(task.runs, host), task.runs.seconds

    def pause() -> None:
        deadline = time.perf_counter() + task.pause_ms / 1000
        while (left := deadline - time.perf_counter()) > _LONGEST_SLEEP_S:
            time.sleep(_LONGEST_SLEEP_S)
            host.enter("run")
        time.sleep(max(left, 0))

    # One long stretch, since a device lowers its clock only after a while. Tight loops on both sides cancel drift.
    before = _repeat(watch, action, seconds / 4, 2)
    paused = _repeat(watch, [pause, *action], seconds, _LEAST_RUNS)
    return messages.PausedRuns(paused, before + _repeat(watch, action, seconds / 4, 2))


@perform.register
def _time_size(task: messages.TimeSize, host: Host) -> list[float]:
    watch, action = Stopwatch(host.enter), _run_of(task.runs, host)
    return watch.time(action) + _repeat(watch, action, task.runs.seconds, 2)


@perform.register
def _count_energy(task: messages.CountEnergy, host: Host) -> messages.EnergyTicks | None:
    if (counter := meter_for(task.metered).energy_counter()) is None:
        return None
    watch, action, seconds = Stopwatch(host.enter), _run_of(task.runs, host), task.runs.seconds
    time.sleep(_SETTLING_S)
    idle, _ = _ticks(counter, lambda: watch.time([partial(time.sleep, 0.02)]), seconds / 3)
    _repeat(watch, action, _SETTLING_S, 0)
    running, run_ms = _ticks(counter, partial(watch.time, action), seconds * 2 / 3)
    return messages.EnergyTicks(counter.covers, idle, running, run_ms)


def _ticks(counter: EnergyCounter, step: Callable[[], object], seconds: float) -> tuple[list[list[float]], float]:
    """When the counter moved and to what, while `step` was repeated, and the mean milliseconds of a step."""
    ticks: list[list[float]] = []
    last, steps, started = counter.read(), 0, time.perf_counter()

    def note_tick() -> None:
        nonlocal last
        if (now := counter.read()) != last:
            ticks.append([(time.perf_counter() - started) * 1000, last := now])

    with polling(note_tick, _POLLING_S, 1):
        while True:
            step()
            steps, spent = steps + 1, time.perf_counter() - started
            has_enough = len(ticks) >= (_LEAST_TICKS if spent > seconds else _ENOUGH_TICKS)
            if has_enough or spent > max(seconds, _LONGEST_WAIT_FOR_TICKS_S):
                break
    return ticks, spent * 1000 / steps


def _run_of(runs: messages.Runs, host: Host) -> Action:
    return [held_runner(host, runs.session, runs.handle).run_of(load_values(runs.inputs))]


def _repeat(watch: Stopwatch, action: Action, seconds: float, least_runs: int) -> list[float]:
    """The milliseconds of the action's last phase, each time."""
    times, deadline = [], time.perf_counter() + seconds
    while len(times) < least_runs or (time.perf_counter() < deadline and len(times) < _MOST_RUNS):
        times.append(watch.time(action)[-1])
    return times
