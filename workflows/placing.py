"""Several targets at once: placing on all, so that a slow one holds up no other, and timing on each machine."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from itertools import product
from threading import Event, Lock

import psutil

from ..model.units import listed
from ..runtime.results import labelled
from ..runtime.targets import Target
from .analysis import Analysis
from .request import Observer
from .runs import LiveRun

# A provider holds the file's weights, its own form of them and what it needs between the two.
_MEMORY_PER_WEIGHT_BYTE = 5
# Waiting in slices lets Ctrl+C through on Windows.
_WAIT_S = 0.25

Step = Callable[[LiveRun], object]


class _Muted(Observer):
    """Only the main thread talks to the real observer."""

    def __init__(self) -> None:
        self.cancelled = Event()
        self.transfer: tuple[str, float | None] | None = None
        """A file on its way to or from another machine."""

    def progress(self, stage: str, fraction: float | None = None) -> None:
        if self.cancelled.is_set():
            raise KeyboardInterrupt

    def note_transfer(self, stage: str, fraction: float | None) -> None:
        self.transfer = None if fraction is None else (stage, fraction)


def place_all(runs: Sequence[LiveRun]) -> None:
    """Each run is published as its answer comes. Nothing is timed here, so they cannot disturb each other's figures."""
    if len(runs) < 2:
        for run in runs:
            run.place()
        return
    quick_first = sorted(runs, key=lambda run: (run.target.provider.compiles, not run.target.provider.predicts))
    _side_by_side(quick_first, LiveRun.place, _announce, "Asking", _room_for(runs))


def measured_runs(stages: Sequence[Analysis], measure: Step) -> Iterator[tuple[Analysis, LiveRun]]:
    """A run for each target and stage, placed and then measured. What the caller does with one disturbs no other."""
    pairs = list(product(stages[0].targets, stages))
    if not spans_machines(stages[0].targets):
        for target, stage in pairs:
            with stage.at_work():
                measure(run := stage.add_run(target).place())
                yield stage, run
        return

    def measure_and_stop(run: LiveRun) -> None:
        measure(run)
        run.session.worker.stop()  # What it holds must not weigh on the machine's next run.

    place_all(runs := [stage.add_run(target) for target, stage in pairs])
    measure_on_each_machine(runs, measure_and_stop)
    yield from zip((stage for _, stage in pairs), runs, strict=True)


def spans_machines(targets: Sequence[Target]) -> bool:
    return len({target.runtime.machine_identity for target in targets}) > 1


def measure_on_each_machine(runs: Sequence[LiveRun], measure: Step) -> None:
    """The machines work at the same time, and each takes its runs one after another."""
    if sound := [run for run in runs if not run.result.error]:
        _side_by_side(sound, measure, LiveRun.publish, "Measuring", 1)
    for run in sound:  # Finding out whose fault a failure is would have disturbed the others' times.
        _announce(run)


def _announce(run: LiveRun) -> None:
    if run.result.error:
        run.on_failure()
    run.publish()


def _side_by_side(runs: Sequence[LiveRun], work: Step, announce: Step, verb: str, room_here: int) -> None:
    observer, muted = runs[0].observer, _Muted()
    turns: dict[object, Lock] = defaultdict(Lock)

    def take_turn(run: LiveRun, turn: Lock) -> None:
        with turn, _detached(run, muted):
            work(run)

    with ExitStack() as stack:
        machines = {run.target.runtime.machine_identity for run in runs}
        pools = {each: stack.enter_context(ThreadPoolExecutor(1 if each else room_here)) for each in machines}
        waiting = {
            pools[run.target.runtime.machine_identity].submit(take_turn, run, turns[run.target.worker_key]): run
            for run in runs
        }
        try:
            while waiting:
                titles = listed([_title(run) for run in waiting.values()])
                observer.progress(*muted.transfer or (f"{verb} {titles}", 1 - len(waiting) / len(runs)))
                for answer in wait(waiting, _WAIT_S, FIRST_COMPLETED).done:
                    answer.result()
                    run = waiting.pop(answer)
                    muted.transfer = None
                    announce(run)
        except BaseException:
            muted.cancelled.set()
            for run in waiting.values():
                run.session.worker.cancel()
            raise


def _title(run: LiveRun) -> str:
    return labelled(run.result.title, run.target.spec) if run.target.runtime.machine else run.result.title


@contextmanager
def _detached(run: LiveRun, muted: _Muted) -> Iterator[None]:
    """Its listeners use the report and the CPU's worker, which all runs share."""
    worker = run.session.worker
    listeners = run.observer, run.on_change, run.on_failure, worker.progress
    run.observer, run.on_change, run.on_failure = muted, lambda: None, lambda: None
    worker.progress = muted.note_transfer
    try:
        yield
    finally:
        run.observer, run.on_change, run.on_failure, worker.progress = listeners


def _room_for(runs: Sequence[LiveRun]) -> int:
    """How many sessions can load at once. With more than there are cores, trials would run out of their time."""
    needed = _MEMORY_PER_WEIGHT_BYTE * max(runs[0].model.info.weight_bytes, 1)
    return max(1, min(max(os.cpu_count() or 1, 2), psutil.virtual_memory().available // needed))
