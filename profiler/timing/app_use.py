"""Measuring a model as an app uses it: from a cold start, with pauses and at changing sizes, with memory and energy."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...compiler.placement.failures import explain_failure
from ...model.errors import InputError
from ...model.reader import Model
from ...runtime.app_session import AppSession
from ...runtime.results import ProviderError
from ...runtime.session import Session
from ...runtime.skipping import note_skip, skipping
from ...runtime.worker.values import Values
from . import footprint
from .energy import add_energy
from .latency import latency_of
from .results import ColdStart, Memory, Paused, SizeTime, Timing

_MOST_WATCHED_RUNS, _MOST_RUNS_FOR_GROWTH = 200, 1000
_LEAST_WATCHED_RUNS, _LEAST_RUNS_FOR_GROWTH = 4, 10
_VERY_SLOW_S = 10
_COLD, _ENERGY, _PAUSES, _SIZES = (
    "Measuring memory from a cold start", "Measuring energy", "Timing runs with pauses", "Timing other sizes",
)  # fmt: skip


@dataclass
class Size:
    dimensions: dict[str, int]
    make_feeds: Callable[[], Values]
    """Raises `InputError` where the size cannot be run."""


@dataclass
class AppUse:
    """How the app will run the model."""

    pause_ms: float | None = None
    sizes: Sequence[Size] = ()
    """None, or several, of which the first is the run's own."""


class AppMeasurer:
    """What fails is skipped, since the model is already known to run. The worker gets a new process."""

    def __init__(
        self, session: Session, model: Model, timing: Timing, seconds: float, progress: Callable[[str], None]
    ) -> None:
        self._model, self._timing, self._seconds, self._progress = model, timing, seconds, progress
        self._title = ""
        self._session = AppSession(session, model, lambda _: progress(self._title))

    def measure(self, feeds: Values, use: AppUse) -> None:
        steps = {
            _COLD: lambda: self._start_cold(feeds),
            _ENERGY: None if self._timing.emulated else lambda: self._count_energy(feeds),
            _PAUSES: (lambda: self._time_paused(feeds, pause_ms)) if (pause_ms := use.pause_ms) else None,
            _SIZES: (lambda: self._time_sizes(use.sizes)) if use.sizes else None,
        }
        with self._session:
            for title, step in ((title, step) for title, step in steps.items() if step):
                if title != _COLD and not (self._timing.cold_start and self._session.worker.is_running):
                    note_skip(title, "It needs the session that failed before it.")
                    continue
                self._title = title
                self._progress(title)
                with skipping(title):
                    step()

    def _start_cold(self, feeds: Values) -> None:
        timing, run_s = self._timing, self._timing.median_ms / 1000
        import_ms, run = self._session.start_cold(feeds)
        parts = (import_ms, run.creation_ms, run.first_run_ms)
        timing.cold_start = ColdStart(sum(parts), *parts)
        memory = timing.memory = timing.memory or Memory(0)
        memory.weight_bytes = self._model.info.weight_bytes
        # The second run of a session can take more memory than the first, so only a very slow model goes without.
        seconds = min(max(self._seconds / 10, _LEAST_WATCHED_RUNS * run_s), self._seconds / 2)
        later = self._session.watch_memory(feeds, seconds, _MOST_WATCHED_RUNS) if run_s < _VERY_SLOW_S else []
        footprint.add_measured(memory, run, later)
        if self._session.needs_edits:
            timing.notes.append("The cold start loaded an edited copy of the model, which can take less host memory.")
        if footprint.is_still_rising(later):
            seconds = max(self._seconds / 2, _LEAST_RUNS_FOR_GROWTH * run_s)
            footprint.add_growth(memory, self._session.watch_memory(feeds, seconds, _MOST_RUNS_FOR_GROWTH))

    def _count_energy(self, feeds: Values) -> None:
        if ticks := self._session.count_energy(feeds, self._seconds * 0.6):
            add_energy(self._timing, ticks)

    def _time_paused(self, feeds: Values, pause_ms: float) -> None:
        runs = self._session.time_paused(feeds, self._seconds, pause_ms)
        paused = self._timing.paused = Paused(pause_ms, latency_of(runs.paused_ms), statistics.median(runs.unpaused_ms))
        self._timing.paused_median_ms = paused.latency.median_ms

    def _time_sizes(self, sizes: Sequence[Size]) -> None:
        timing = self._timing
        assert timing.cold_start
        first = SizeTime(sizes[0].dimensions, timing.cold_start.first_run_ms, timing.median_ms)
        timing.sizes = [self._with_memory(first)]
        for size in sizes[1:]:
            timing.sizes.append(self._time_size(size))
        if firsts := [each.first_run_ms for each in timing.sizes[1:] if each.first_run_ms is not None]:
            timing.new_shape_ms = statistics.median(firsts)

    def _time_size(self, size: Size) -> SizeTime:
        session = self._session
        if not session.worker.is_running:
            return SizeTime(size.dimensions, failure="It was not tried, since an earlier size ended the process.")
        try:
            first, *later = session.time_size(size.make_feeds(), self._seconds / 4)
        except InputError as error:
            return SizeTime(size.dimensions, failure=str(error))
        except ProviderError as error:
            failure = explain_failure(error, self._model.graph, session.provider)
            return SizeTime(size.dimensions, failure=failure.message)
        return self._with_memory(SizeTime(size.dimensions, first, statistics.median(later)))

    def _with_memory(self, size: SizeTime) -> SizeTime:
        reading = self._session.read_memory()
        size.host_bytes, size.device_bytes = reading.host_bytes, reading.device_bytes or None
        return size
