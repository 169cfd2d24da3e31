"""Whose fault a failure is. The provider is blamed only once the same model has worked without it."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from onnx import ModelProto

from ..compiler.findings.compiling import blame_for_compiled
from ..compiler.placement.failures import explain_failure, is_format_refusal
from ..model.errors import InputError
from ..model.faults import FORMAT_TOO_NEW, REUSED_DIMENSION, STALE_SHAPE, TOO_LARGE
from ..model.graph import Tensor
from ..model.protos import all_graphs, copy_of
from ..model.shapes import with_dimensions
from ..model.sizing import tensors_behind
from ..model.units import listed
from ..runtime.providers import known_providers
from ..runtime.results import Blame, Failure, MachineError, ProviderError, SessionSettings, is_out_of_reach
from ..runtime.runtimes import DEFAULT
from ..runtime.session import Session
from .runs import LiveRun, Workload

_SECONDS_FOR_ALL_TRIALS = 60.0
_CHOSEN = ("pinned", "given", "inputs")
_OTHER_SIZES = (16, 1, 64, 256)

Judgement = tuple[Blame, str]


class _OutOfTimeError(Exception):
    pass


def assign_blame(run: LiveRun, default_cpu: Callable[[], Session]) -> None:
    """Sets the blame of the run's error. `default_cpu` gives a session of its model in onnxscope's own runtime."""
    failure = run.result.error
    if failure is None or is_out_of_reach(failure):
        return
    try:
        failure.blame, failure.blame_reason = _Trials(run, failure, default_cpu).judge()
    except MachineError as error:
        failure.blame_reason = f"Whose fault this is could not be found out. {error}"
    except _OutOfTimeError:
        failure.blame_reason = "Whose fault this is could not be found out: trying it on the CPU took too long."


class _Trials:
    def __init__(self, run: LiveRun, failure: Failure, default_cpu: Callable[[], Session]) -> None:
        self._run, self._failure, self._default_cpu = run, failure, default_cpu
        self._deadline = time.monotonic() + min(_SECONDS_FOR_ALL_TRIALS, run.session.worker.timeout)
        self._plain = run.session.with_settings(SessionSettings(level=run.target.provider.default_level))
        self._cpu = self._plain.on_cpu("none")

    def judge(self) -> Judgement:
        run, failure, info = self._run, self._failure, self._run.model.info
        if failure.stage == "start":
            if run.target.adapter:
                return "settings", "Choose a device that `onnxscope providers` lists."
            if (runtime := run.target.runtime).machine and not run.target.provider.is_in(runtime.contents):
                return "machine", "Install it on that machine, then add the Python that has it with --ssh and --python."
            return "machine", "`onnxscope providers` says what this provider needs."
        if info.problems:
            return "file", ""
        # A format that the runtime refuses hides every other fault.
        is_refused = is_format_refusal(failure)
        if info.compiled_for and not is_refused and failure.blame == "unknown" and failure.kind != "timeout":
            return blame_for_compiled(info, run.result.environment, failure.stage)
        faults = (each for each in info.faults if (each.code == FORMAT_TOO_NEW if is_refused else each.breaks_run))
        if fault := next((each for each in faults if self._could_be_from(each.code)), None):
            # The same file is sound at smaller sizes, if it has any to choose.
            sources = {each.source for each in info.dimensions} if fault.code == TOO_LARGE else set()
            blame = "inputs" if sources & set(_CHOSEN) else "guess" if "guess" in sources else "file"
            return blame, f"{fault.text} {fault.advice}".strip()
        if failure.blame != "unknown":  # The error's own words settle it.
            return failure.blame, failure.blame_reason
        if failure.kind == "timeout" and (run.result.evidence != "hardware" or run.result.device == "cpu"):
            return "unknown", ""

        run.observer.progress("Finding out whose fault the failure is")
        has_settings = run.target.settings != self._plain.target.settings and failure.kind != "timeout"
        if has_settings and run.result.evidence in ("hardware", "emulated") and not self._fails(self._plain):
            return "settings", "It works without the options, level and passes that you chose."
        on_cpu = self._fails(self._cpu)
        if on_cpu is None:
            return self._provider()
        if run.target.runtime.name != DEFAULT and not self._fails(self._default_cpu().on_cpu("none")):
            version = run.result.environment.ort_version
            return "machine", f"ONNX Runtime {version} fails on the CPU too, and onnxscope's own build does not."
        return self._not_the_provider(on_cpu)

    def _could_be_from(self, code: str) -> bool:
        """Providers often put up with wrong declarations, so the failure may have another cause."""
        run, failure = self._run, self._failure
        if code not in (STALE_SHAPE, REUSED_DIMENSION):
            return True
        if failure.blame in ("settings", "machine"):
            return False
        if failure.kind == "timeout" or run.result.evidence not in ("hardware", "emulated"):
            return True
        still = self._fails(run.session, proto=_without_declared_shapes(run.model.proto))
        return still is None or still.node != failure.node

    def _provider(self) -> Judgement:
        result, verb = self._run.result, "loads" if self._failure.stage == "load" else "runs"
        if self._failure.kind == "timeout" and self._failure.stage == "load":
            return "unknown", "The CPU loads it in time. This provider may hang, or only be slow to compile."
        if result.device == "cpu":
            return "provider", f"It {verb} with ONNX Runtime's passes switched off, so one of those is at fault."
        reason = f"The same model {verb} on the CPU, so the fault is {result.title}'s."
        if self._failure.kind == "error" and result.evidence in ("hardware", "emulated"):
            with suppress(_OutOfTimeError):
                if other := next((each for each in self._at_other_sizes() if not self._fails(self._plain, each)), None):
                    reason += f" It does work there with {self._sizes(other)}."
        return "provider", reason

    def _not_the_provider(self, on_cpu: Failure) -> Judgement:
        workload, model = self._run.workload, self._run.model
        too = "It fails on the CPU too" if self._run.result.device != "cpu" else "It fails"
        if on_cpu.blame != "unknown":  # The CPU lacks something, so its failure proves nothing about this one.
            return "unknown", f"It cannot be checked on the CPU. {on_cpu.message}"
        if not self._fails(self._cpu, proto=_without_declared_shapes(model.proto)):
            advice = "Export it again, or drop the shapes that it declares for inner tensors and outputs."
            return "file", f"{too} as it is, and works without the shapes that the file declares. {advice}"
        if workload.supplied and self._failure.stage != "load":
            generated = self._resized(workload.sizes, keep_pins=True)
            if generated and not self._fails(self._cpu, generated):
                return "inputs", f"{too} with your inputs, and runs with generated ones. Check their values."
        chosen = [each.name for each in model.info.dimensions if each.source in _CHOSEN]
        for other in self._at_other_sizes():
            if not self._fails(self._cpu, other):
                works = f"{too} at these sizes, and works with {self._sizes(other)}."
                if workload.supplied:
                    return "inputs", f"{works} Check the shapes and values of your inputs."
                return "guess", f"{works} The sizes were onnxscope's guess: give real ones with --run-dim or --inputs."
        if chosen and (usual := self._resized({}, keep_pins=False)) and not self._fails(self._cpu, usual):
            return "inputs", f"{too} at the sizes that you gave, and works with {self._sizes(usual)}."
        telling = [f"`{each.name}`" for each in self._deciding_inputs(on_cpu) if each.id not in workload.supplied]
        guessed = [f"`{each.name}`" for each in model.info.dimensions if each.source == "guess"]
        if self._failure.stage == "load" or not (telling or guessed or workload.supplied):
            return "file", f"{too} with no pass or option at work, so the file is at fault. Export it again."
        if telling:
            return "guess", f"{too} with the values made up for {listed(telling)}. Supply real ones with --inputs."
        advice = "" if workload.supplied else " Supply real inputs with --inputs."
        return "unknown", f"{too} with all the sizes and inputs tried, so the file or the inputs are at fault.{advice}"

    def _deciding_inputs(self, failure: Failure) -> list[Tensor]:
        """Indices, sizes and switches decide whether a node can run. Floating-point data seldom does."""
        graph = self._run.model.graph
        names = graph.node[failure.node].inputs if failure.node and not graph.bodies else graph.inputs
        operands = [graph.tensors[name] for name in names if name]
        deciding = [each.id for each in operands if "float" not in (each.dtype or "") or each.elements in (1, None)]
        behind = deciding if graph.bodies else tensors_behind(graph, deciding)
        return [graph.tensors[name] for name in graph.inputs if name in behind]

    def _at_other_sizes(self) -> Iterator[Workload]:
        """With other sizes in place of those that were guessed. A guess of 1 is a batch, which stays."""
        dimensions, sizes = self._run.model.info.dimensions, self._run.workload.sizes
        guessed = [each.name for each in dimensions if each.source == "guess" and each.value != 1]
        kept = {name: size for name, size in sizes.items() if name not in guessed}
        for size in _OTHER_SIZES if guessed and self._failure.stage != "load" else ():
            other = self._resized(kept | dict.fromkeys(guessed, size), keep_pins=True)
            if other and other.sizes != sizes and not other.model.info.warnings:
                yield other

    def _resized(self, sizes: dict[str, int], keep_pins: bool) -> Workload | None:
        """With generated inputs. None if there can be none."""
        model = self._run.model
        pins = {each.name: each.value for each in model.info.dimensions if each.pinned and keep_pins}
        try:
            other = Workload(with_dimensions(model, pins, sizes), {}, self._run.workload.seed)
            return other if other.feeds is not None else None
        except InputError:
            return None

    def _fails(
        self, session: Session, workload: Workload | None = None, proto: ModelProto | None = None
    ) -> Failure | None:
        """The same step as the one that failed: loading, or a run."""
        workload, seconds = workload or self._run.workload, self._deadline - time.monotonic()
        if seconds <= 0:
            raise _OutOfTimeError
        session = session.with_model(proto or workload.model.proto)
        try:
            if self._failure.stage == "load":
                session.load(verbose=False, timeout=seconds)
            else:
                session.run(workload.feeds, timeout=seconds)
        except ProviderError as error:
            if error.failure.kind == "timeout":
                raise _OutOfTimeError from error
            return explain_failure(error, workload.model.graph, known_providers()["cpu"])
        return None

    @staticmethod
    def _sizes(workload: Workload) -> str:
        return listed([f"`{name}` = {size}" for name, size in workload.sizes.items()], 6)


def _without_declared_shapes(source: ModelProto) -> ModelProto:
    proto = copy_of(source)
    for graph in all_graphs(proto.graph):
        for value in (*graph.value_info, *graph.output):
            if value.type.HasField("tensor_type"):
                value.type.tensor_type.ClearField("shape")
    return proto
