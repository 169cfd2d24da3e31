"""Placing a model on several targets at once, so that a slow or silent one holds up no other."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import contextmanager
from threading import Event, Lock

import psutil

from ..model.units import listed
from .request import Observer
from .runs import LiveRun

# A provider holds the file's weights, its own form of them and what it needs between the two.
_MEMORY_PER_WEIGHT_BYTE = 5
# Waiting in slices lets Ctrl+C through on Windows.
_WAIT_S = 0.25


class _Muted(Observer):
    """Only the main thread talks to the real observer."""

    def __init__(self) -> None:
        self.cancelled = Event()

    def progress(self, stage: str, fraction: float | None = None) -> None:
        if self.cancelled.is_set():
            raise KeyboardInterrupt


def place_all(runs: Sequence[LiveRun]) -> None:
    """Each run is published as its answer comes. Nothing is timed here, so they cannot disturb each other's figures."""
    if len(runs) < 2:
        for run in runs:
            run.place()
        return
    observer, muted = runs[0].observer, _Muted()
    turns: dict[object, Lock] = defaultdict(Lock)

    def place(run: LiveRun, turn: Lock) -> None:
        with turn, _detached(run, muted):
            run.place()

    with ThreadPoolExecutor(_room_for(runs)) as pool:
        quick_first = sorted(runs, key=lambda run: (run.target.provider.compiles, not run.target.provider.predicts))
        waiting = {pool.submit(place, run, turns[run.target.worker_key]): run for run in quick_first}
        try:
            while waiting:
                titles = listed([run.result.title for run in waiting.values()])
                observer.progress(f"Asking {titles}", 1 - len(waiting) / len(runs))
                for answer in wait(waiting, _WAIT_S, FIRST_COMPLETED).done:
                    answer.result()
                    _announce(waiting.pop(answer))
        except BaseException:
            muted.cancelled.set()
            for run in waiting.values():
                run.session.worker.cancel()
            raise


def _announce(run: LiveRun) -> None:
    if run.result.error:
        run.on_failure()
    run.publish()


@contextmanager
def _detached(run: LiveRun, observer: Observer) -> Iterator[None]:
    """Its listeners use the report and the CPU's worker, which all runs share."""
    listeners = run.observer, run.on_change, run.on_failure
    run.observer, run.on_change, run.on_failure = observer, lambda: None, lambda: None
    try:
        yield
    finally:
        run.observer, run.on_change, run.on_failure = listeners


def _room_for(runs: Sequence[LiveRun]) -> int:
    """How many sessions can load at once. With more than there are cores, trials would run out of their time."""
    needed = _MEMORY_PER_WEIGHT_BYTE * max(runs[0].model.info.weight_bytes, 1)
    return max(1, min(max(os.cpu_count() or 1, 2), psutil.virtual_memory().available // needed))
