"""Timing actions fairly on a machine whose speed drifts. All times are in milliseconds."""

from __future__ import annotations

import gc
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

Action = Sequence[Callable[[], Any]]
"""Phases that are timed one by one."""

_SIGN_OF_LIFE_S = 0.25
_TURN_MS = 60.0
_MOST_RUNS_A_TURN = 50
_LEAST_ROUNDS, _MOST_ROUNDS = 9, 60
# For each second asked for. A tiny model has made this many long before the time is up.
_ENOUGH_RUNS = 400
# As multiples of the time asked for: how long to go on for a steadier median, and for the least number of rounds.
_FOR_PRECISION, _FOR_ROUNDS = 2.5, 10.0


class Stopwatch:
    def __init__(self, enter: Callable[[str], None]) -> None:
        self._enter = enter
        self._last_sign = float("-inf")

    def time(self, action: Action) -> list[float]:
        """Each run tells the app that the worker lives, so its timeout is that of one run."""
        if time.perf_counter() - self._last_sign > _SIGN_OF_LIFE_S:
            self._enter("run")
            self._last_sign = time.perf_counter()
        marks = [time.perf_counter()]
        for phase in action:
            phase()
            marks.append(time.perf_counter())
        return [(marks[index + 1] - marks[index]) * 1000 for index in range(len(action))]

    def warm_up(self, action: Action, seconds: float) -> int:
        """Run until two turns in a row were no faster than those before, or `seconds` are up. Returns the count."""
        deadline = time.perf_counter() + seconds
        best, steady_turns, runs = float("inf"), 0, 0
        while steady_turns < 2 and time.perf_counter() < deadline:
            totals = [sum(phases) for phases in self._turn(action)]
            median = statistics.median(totals)
            steady_turns = steady_turns + 1 if median > best * 0.98 else 0
            best, runs = min(best, median), runs + len(totals)
        return runs

    def take_turns(self, actions: dict[str, Action], seconds: float) -> dict[str, list[list[float]]]:
        """The phase times of every run, by action. Drift falls on all of them alike."""
        samples: dict[str, list[list[float]]] = {name: [] for name in actions}
        started = time.perf_counter()
        gc.disable()
        try:
            for rounds in range(1, _MOST_ROUNDS + 1):
                for name, action in actions.items():
                    runs = self._turn(action)
                    # The first run of a turn finds the caches as the previous action left them.
                    samples[name] += runs[1:] if len(runs) > 2 and len(actions) > 1 else runs
                spent = (time.perf_counter() - started) / seconds
                is_due = spent > 1 or min(map(len, samples.values())) >= _ENOUGH_RUNS * seconds
                is_enough = spent > _FOR_PRECISION or (is_due and all(map(_is_precise, samples.values())))
                if spent > _FOR_ROUNDS or (rounds >= _LEAST_ROUNDS and is_enough):
                    break
        finally:
            gc.enable()
        return samples

    def _turn(self, action: Action) -> list[list[float]]:
        runs, spent = [], 0.0
        while spent < _TURN_MS and len(runs) < _MOST_RUNS_A_TURN:
            runs.append(self.time(action))
            spent += sum(runs[-1])
        return runs


def _is_precise(runs: list[list[float]]) -> bool:
    totals = sorted(map(sum, runs))
    middle, reach = len(totals) // 2, round(len(totals) ** 0.5)
    return totals[min(middle + reach, len(totals) - 1)] - totals[max(middle - reach, 0)] <= 0.04 * totals[middle]
