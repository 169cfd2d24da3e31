"""Timing one model on one target: what the worker is asked, and in which order."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from ...compiler.placement.placer import Placer
from ...compiler.results import Kernel
from ...model.cost import executions
from ...model.errors import InputError
from ...model.operators import COPY_OPS
from ...model.shapes import with_observed_shapes
from ...model.units import format_share
from ...runtime.results import Environment
from ...runtime.skipping import note_skip, skipping
from ...runtime.worker.values import Values
from . import breakdown
from .activity import add_activity
from .assembly import fill_in
from .caches import caches_of
from .isolation import Isolator, adopt_isolated_times
from .kernels import KernelTable, Subject, add_cycles, name_as_saved, observed_operands, sized
from .latency import latency_of
from .ort_profile import ProfiledRun, parse_profile, read_profile_text
from .rates import device_rates
from .repeating import Repeater
from .results import Timing

_MOST_RUNS, _MOST_RUNS_USED = 24, 12
_WANTED_EVENTS = 40_000
_MOST_QUIET_SPREAD = 1.2
# As multiples of the time for sampling.
_ISOLATION_LIMIT, _EMULATED_ISOLATION_LIMIT = 10, 3
_EMULATED = "These are an emulator's times. They say nothing about the speed of a real device."

_ONE_STEP = "A run is one step of generating, so the cache is neither uploaded nor read back."


@dataclass
class _Trace:
    runs: list[ProfiledRun]
    empty_ms: float
    cycles: list[Counter[str]]
    text: str
    activity_error: str


class Measurer:
    """Call `measure_latency`, then `measure_kernels`. Both raise `ProviderError` if the model fails to run."""

    def __init__(
        self, placer: Placer, feeds: Values, seconds: float, progress: Callable[[str, float | None], None]
    ) -> None:
        self.placer, self.model, self.feeds, self.seconds = placer, placer.model, feeds, seconds
        self.session = placer.session
        self.profile_text = ""
        """ONNX Runtime's profile, as it wrote it."""
        self._progress, self._caches = progress, caches_of(self.model, self.session.provider)

    def measure_latency(self, is_emulated: bool) -> Timing:
        """All of it is unexplained so far."""
        stages = self._stages = self.session.time(self.feeds, self.seconds, self._begin("Timing runs"), self._caches)
        host_io = latency_of([sum(run) for run in stages.samples["plain"]], stages.warmups)
        timing = Timing(host_io.median_ms, {"unexplained": host_io.median_ms}, emulated=is_emulated, host_io=host_io)
        timing.creation_ms, timing.first_run_ms = stages.creation_ms, stages.first_run_ms
        timing.notes += [_EMULATED] * is_emulated + [_ONE_STEP] * bool(self._caches and self._caches.outputs)
        if mode := self.session.provider.power_mode(self.session.target.settings.options):
            timing.power_mode, timing.faster_mode = mode.setting, mode.faster
        if resident := stages.samples.get("resident"):
            timing.device_io = latency_of([sum(run) for run in resident], stages.warmups)
        elif stages.binding_error and (stages.uploads or stages.readbacks):
            timing.notes.append("Its inputs and outputs could not be kept on the device, so that was not timed.")
        return timing

    def measure_kernels(
        self, timing: Timing, kernels: list[Kernel], environment: Environment, isolate: bool | None
    ) -> None:
        provider = self.placer.provider
        counts_cycles = bool(provider.counter_options(""))
        try:
            # Counting cycles slows a real NPU, so there it gets a session of its own.
            trace = self._trace(_MOST_RUNS, with_cycles=counts_cycles and timing.emulated)
            cycles = self._trace(2, with_cycles=True).cycles if counts_cycles and not timing.emulated else trace.cycles
        except InputError:
            timing.notes.append(
                "A run has more kernel calls than ONNX Runtime's profiler holds, so it has no timeline."
            )
            return
        self.profile_text = trace.text
        if trace.activity_error:
            note_skip("Reading the GPU's own kernel times", trace.activity_error)
        capturing, _, on = provider.graph_capture.partition("=")
        timing.graph_capture = provider.graph_capture * (self.session.target.settings.options.get(capturing) != on)
        table = KernelTable(self._subject(kernels, trace.runs[-1]), trace.runs)
        add_cycles(table, trace.runs[-1], cycles)
        if not (timing.emulated and provider.compiles):
            self._progress("Measuring the device's rates", None)
            dtypes = {row.dtype for row in table.rows if row.flops and row.device == provider.device}
            is_quiet = timing.host_io is None or timing.host_io.p90_ms < _MOST_QUIET_SPREAD * timing.median_ms
            timing.rates = device_rates(self.session, environment, dtypes, timing.emulated, is_quiet)
        is_untimed = any(row.source == "dispatch" for row in table.rows)
        if table.subject.is_queued and not provider.compiles and (is_untimed if isolate is None else isolate):
            limit = self.seconds * (_EMULATED_ISOLATION_LIMIT if timing.emulated else _ISOLATION_LIMIT)
            self._isolate(table, trace.runs[-1], timing, math.inf if isolate else limit)
        samples = self._stages.samples
        fill_in(
            timing, table, trace.runs, lambda layouts, ms: breakdown.of_samples(samples, layouts, trace.empty_ms, ms)
        )
        typical = timing.iterations[timing.typical_iteration]
        slowdown = (typical.profiled_ms or typical.duration_ms) / timing.median_ms
        if typical.profiled_ms and slowdown > 1.1:
            timing.notes.append(
                f"Profiled runs took {format_share(slowdown)} of a plain run's time. The timeline shows them with the "
                "device's idle gaps shortened to those of a plain run."
            )
        elif abs(slowdown - 1) > 0.1:
            timing.notes.append(
                f"The timeline shows profiled runs, which took {format_share(slowdown)} of a plain run's time. "
                "The breakdown and the kernels' times are for a plain run."
            )

    def _begin(self, title: str) -> Callable[[object], None]:
        """Say what is being done, and again at each sign of life, which is when a cancel takes effect."""
        self._progress(title, None)
        return lambda _: self._progress(title, None)

    def _trace(self, most_runs: int, with_cycles: bool) -> _Trace:
        graph = self.model.graph
        events = sum(executions(graph, node) for node in graph.nodes) if graph.bodies else len(graph.nodes)
        most_runs = min(most_runs, max(_WANTED_EVENTS // (events + 1), 2 if events < 3 * _WANTED_EVENTS else 1))
        profiled = self.session.profile(
            self.feeds, most_runs, self.seconds, with_cycles, self._begin("Profiling kernels"), self._caches
        )
        text = read_profile_text(profiled.file.path)
        runs, cycles = parse_profile(text).runs, self.session.provider.read_counters(profiled.counters)
        if profiled.activity:
            add_activity(runs, profiled.activity)
        if final := self.placer.final_graph:
            name_as_saved(runs, final, graph)
        return _Trace((runs[1:] or runs)[-_MOST_RUNS_USED:], profiled.empty_ms, cycles, text, profiled.activity_error)

    def _subject(self, kernels: list[Kernel], run: ProfiledRun) -> Subject:
        final, stages = self.placer.final_graph, self._stages
        observed = observed_operands(final or self.model.graph, run.nodes)
        tensors = self.model.graph.tensors
        news = {name: each[1] for name, each in observed.items() if name in tensors and tensors[name].run_shape is None}
        if news:
            self.model = with_observed_shapes(self.model, news)
        graph = self.model.graph
        uploads, readbacks = (
            {k: v for k, v in each.items() if k in tensors} for each in (stages.uploads, stages.readbacks)
        )
        has_copies = any(event.op_type in COPY_OPS for event in run.nodes)
        is_queued = bool(uploads or readbacks) or has_copies or "staged" in stages.samples
        final = final and sized(final, graph, observed)
        provider = self.session.provider
        return Subject(
            graph, provider.device, kernels, final, uploads, readbacks, is_queued, provider.programs_per_batch
        )

    def _isolate(self, table: KernelTable, run: ProfiledRun, timing: Timing, seconds: float) -> None:
        title = "Timing kernels in isolation"
        self._progress(title, None)
        observed = observed_operands(table.subject.final or self.model.graph, run.nodes)
        with skipping(title):
            isolator = Isolator(self.session, self.model, observed, Repeater(self.session, timing.emulated))
            isolator.measure(table, self.feeds, timing.rates, seconds, lambda done: self._progress(title, done))
        adopt_isolated_times(table)
