"""A run while it is being made: one model at one set of sizes, on one target with its settings."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..compiler.causes.generating import advise_for_generating, drop_skipped_branches
from ..compiler.causes.ranking import rank_causes, summarise
from ..compiler.findings.capture import blamed_on_blockers, capture_advice, capture_blockers, is_capture_refusal
from ..compiler.findings.compiling import compiling_findings
from ..compiler.findings.slow_paths.finder import find_slow_paths
from ..compiler.placement.failures import explain_failure
from ..compiler.placement.ort_log import parse_log
from ..compiler.placement.partitions import find_crossings, find_partitions
from ..compiler.placement.paths import Placement, unplaced_nodes
from ..compiler.placement.placer import placer_for
from ..compiler.results import WILL_NOT_LOAD, Finding, FindingSource
from ..model.files import key_of
from ..model.inputs.generation import make_inputs
from ..model.inputs.loading import load_inputs
from ..model.pinning import growth_caution, varying
from ..model.reader import Model
from ..model.shapes import with_dimensions
from ..profiler.accuracy.baseline import Baseline
from ..report.document import Run
from ..report.verdict import verdict_for
from ..runtime.providers import real_provider
from ..runtime.results import Environment, Failure, MachineError, ProviderError, is_out_of_reach
from ..runtime.session import Session
from ..runtime.skipping import collecting_skips, skipping
from ..runtime.worker.values import Values
from .request import Observer, Request


class Workload:
    """One version of a model at one set of sizes, with its inputs. Runs on different targets share it."""

    def __init__(self, model: Model, supplied: Values, seed: int = 0) -> None:
        """`model` comes from `with_dimensions`. `supplied` is by tensor id, and the other inputs are generated."""
        self.model, self.supplied, self.seed = model, supplied, seed
        self.baseline: Baseline | None = None
        """What the CPU makes of it, once a run has needed that."""
        self.real_cache: Values | None = None
        """Those of `feeds` that a prefill made. None until that has been asked for."""

    @cached_property
    def feeds(self) -> Values:
        """A value for every input, by tensor id. Raises `InputError` where one cannot be worked out."""
        return make_inputs(self.model, self.supplied, self.seed)

    @property
    def sizes(self) -> dict[str, int]:
        return {each.name: each.value for each in self.model.info.dimensions}

    @cached_property
    def key(self) -> str:
        model = self.model
        content = hashlib.sha256(model.proto.SerializeToString())
        for name, value in sorted(self.supplied.items()):
            for array in map(np.asarray, value if isinstance(value, list) else [value]):
                content.update(ascii((name, array.shape, array.dtype)).encode())
                content.update(ascii(array.tolist()).encode() if array.dtype == object else array.tobytes())
        weights = [stamp for path, stamp in model.stamps.items() if path != model.path]
        switches = [model.step.values] * bool(model.step.values)
        return key_of(model.info.sha256, weights, model.info.dimensions, content.digest(), self.seed, *switches)


def workload_for(model: Model, request: Request) -> Workload:
    supplied = load_inputs(model, request.inputs, request.dims, request.images)
    return Workload(with_dimensions(model, request.dims, request.run_dims, supplied), supplied, request.seed)


class LiveRun:
    """Holds what is needed to find out more. What has been found out is in `result`, which is what reports hold."""

    def __init__(self, workload: Workload, session: Session, observer: Observer) -> None:
        self.workload, self.model, self.target, self.observer = workload, workload.model, session.target, observer
        self.placer = placer_for(self.model, session)
        """The evidence behind the placement: the raw log, and ONNX Runtime's graphs."""
        self.on_change: Callable[[], None] = lambda: None
        self.on_failure: Callable[[], None] = lambda: None
        self.is_reported = False
        """If it is not in the report, the loss of its machine ends the work that it is part of."""
        self.find_traps: Callable[[LiveRun], list[Finding]] = lambda _: []
        self.undiagnosed: Values | None = None
        """The provider's outputs, between a quick check of them and a diagnosis."""
        self._fatal: list[str] = []
        """The nodes that stop the graph capture which was asked for."""
        target, provider = self.target, session.provider
        self.result = Run.model_construct(
            provider=target.spec,
            key=key_of(workload.key, target.spec, target.runtime.name, target.settings, target.custom_op_libraries),
            sizes=workload.sizes,
            supplied=list(workload.supplied),
            title=provider.title,
            device=provider.device,
            settings=target.settings,
            nodes=unplaced_nodes(self.model.graph),
        )
        if target.runtime.machine:
            self.result.environment = Environment(runtime=target.runtime.name, is_remote=True)

    @property
    def session(self) -> Session:
        return self.placer.session

    @property
    def can_run(self) -> bool:
        return not self.result.error and self.result.evidence in ("hardware", "emulated")

    @property
    def is_capture_blocked(self) -> bool:
        """The load fails for that reason, or is foreseen to."""
        return bool(self.result.error and is_capture_refusal(self.result.error)) or bool(self._foreseen_blocks())

    def _foreseen_blocks(self) -> list[Finding]:
        return [each for each in self.result.findings if each.id.startswith(f"{WILL_NOT_LOAD}-capture")]

    def require_machine(self) -> "LiveRun":
        """For work that could only draw wrong conclusions from a run whose machine is lost."""
        if (error := self.result.error) and is_out_of_reach(error):
            raise MachineError(self.target.runtime.name, error)
        return self

    def publish(self) -> None:
        """Bring the verdict up to date and, if the run is in a report, show that."""
        self.result.verdict = verdict_for(self.result, self.model.info)
        self.on_change()

    @contextmanager
    def step(self) -> Iterator[None]:
        """Work on the provider. Its failure becomes the run's error, and what was learnt before is kept."""
        result, placer, earlier_error = self.result, self.placer, self.result.error
        try:
            self.model.require_unchanged()
            with collecting_skips(result.skipped):
                yield
        except ProviderError as error:
            self.model.require_unchanged()
            result.error = explain_failure(error, self.model.graph, placer.provider)
            if is_capture_refusal(result.error):
                result.error = self._name_capture_blockers(result.error)
            placer.raw_log += error.log
            result.log = "\n".join(filter(None, (result.log, parse_log(error.log).digest)))
        except MachineError as error:
            if not self.is_reported:
                raise
            result.error = earlier_error or error.failure
        result.attachments["log.txt"] = placer.raw_log
        if result.error is not earlier_error:
            self.on_failure()
        self.publish()

    def set_findings(self, source: FindingSource, findings: Iterable[Finding]) -> None:
        """They replace those that the same analysis found before. Errors go first."""
        findings = list(findings)
        for finding in findings:
            finding.source = source
        kept = [each for each in self.result.findings if each.source != source]
        errors = [each for each in findings if each.severity == "error"]
        self.result.findings = [*errors, *kept, *(each for each in findings if each.severity != "error")]

    def place(self) -> "LiveRun":
        """Find out where each node runs, and why."""
        result, placer, provider = self.result, self.placer, self.placer.provider
        with self.step():
            self.observer.progress(f"Starting {provider.title}")
            result.evidence, result.environment = placer.identify()
            if problems := self.model.info.problems:
                result.error = Failure("load", problems[0])
            else:
                self.observer.progress(f"{'Compiling for' if provider.compiles else 'Loading on'} {provider.title}")
                placement = placer.place()
                result.log = placer.log.digest
                self.adopt_placement(placement)
        if traps := self.find_traps(self):
            self.set_findings("folder", traps)
            self.publish()
        return self

    def _name_capture_blockers(self, failure: Failure) -> Failure:
        """A session without capture shows where the nodes run."""
        asked, settings = self.placer, self.target.settings
        options = asked.provider.without_capture(settings.options)
        try:
            with collecting_skips(self.result.skipped), skipping("Finding the nodes that stop graph capture"):
                self.placer = placer_for(self.model, asked.session.with_settings(replace(settings, options=options)))
                self.placer.captures = True
                self.adopt_placement(self.placer.place())
        finally:
            self.placer = asked
        graph, causes = self.model.graph, self.result.causes
        return blamed_on_blockers(failure, graph, self._fatal, causes, asked.provider) if self._fatal else failure

    def adopt_placement(self, placement: Placement) -> None:
        """Work out all that follows from a placement. Call it inside `step`."""
        result, placer, graph = self.result, self.placer, self.model.graph
        self.placement = placement
        skipped = drop_skipped_branches(graph, placement)
        result.nodes, result.kernels = list(placement.nodes.values()), placement.kernels
        crossings = result.crossings = find_crossings(graph, placement, placer.copied_tensors())
        if result.summary is None:  # The colours need not wait for the causes.
            self.publish()
        self.observer.progress("Finding causes")
        self._fatal = capture_blockers(graph, placement, crossings) if placer.captures else []
        may_pin = not varying(self.model.info.dimensions)
        result.causes = rank_causes(graph, placement, crossings, placer.explain(placement), self._fatal, may_pin)
        advise_for_generating(result.causes, self.model, real_provider(placer.provider))
        runtime = self.target.runtime
        named = self.target.provider.id + f"@{runtime.name}" * bool(runtime.machine)
        for cause in result.causes:  # A rule that gives a command does not know the provider's id.
            cause.advice = cause.advice.replace(" -p ID ", f" -p {named} ")
        if growth := growth_caution(each for each in self.model.info.dimensions if not each.pinned):
            for cause in (cause for cause in result.causes if cause.details.get("dimensions")):
                cause.advice = f"{cause.advice} {growth}"
        result.partitions = find_partitions(graph, placement, crossings)
        result.summary = summarise(graph, placement, result.device, result.partitions, crossings, result.causes)
        result.summary.removed_nodes -= skipped
        result.summary.skipped_nodes = skipped
        slow = find_slow_paths(graph, result.nodes, result.kernels, crossings, placer.final_graph, placer)
        self.set_findings("placement", [*placer.findings(placement), *slow, *compiling_findings(placer)])
        for finding in (each for each in self._foreseen_blocks() if set(each.nodes) & set(self._fatal)):
            finding.advice = capture_advice(real_provider(placer.provider), result.causes)
