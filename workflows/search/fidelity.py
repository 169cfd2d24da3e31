"""Whether a changed model still computes what the original does. It is held to the CPU, on several sets of inputs."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import onnx

from ...compiler.rewrites.interface import checker_complaint
from ...compiler.rewrites.results import OutputError
from ...model.errors import InputError
from ...model.inputs.generation import make_inputs
from ...model.operators import sliding_caches
from ...model.protos import all_graphs, copy_of
from ...model.reader import Model
from ...model.units import format_error
from ...profiler.accuracy.agreement import Agreement, compare_outputs, difference
from ...profiler.accuracy.baseline import random_nodes
from ...profiler.accuracy.pooling import OutputPool
from ...profiler.accuracy.precision import FLOAT16, FLOAT32, Arithmetic, Precision, coarsest
from ...profiler.accuracy.reference import Reference
from ...runtime.results import ProviderError
from ...runtime.session import Session
from ...runtime.skipping import note_skip
from ...runtime.worker.values import Values
from ..analysis import Analysis
from ..runs import Workload
from .candidates import Candidate, TargetRun

Named = dict[str, Any]

_SAMPLES = 3
_MOST_DRIFT = 0.5


@dataclass(frozen=True)
class Distance:
    """Of a candidate's outputs from the original's, pooled over all samples."""

    error: float
    objection: str = ""
    """Why that is too far; empty if it is not."""


class Fidelity:
    def __init__(self, analysis: Analysis, original: Candidate, frozen: list[str]) -> None:
        self.supplied = by_name(analysis.model, analysis.workload.supplied)
        """The user's input values, by name."""
        self.most_drift = _MOST_DRIFT
        """How far approximate steps may move the outputs."""
        self.samples: list[Named] = []
        self._analysis, self._original, self._frozen = analysis, original, frozen
        workloads = dict.fromkeys(each.live.workload for each in original.runs)
        self._other_phases = [each for each in workloads if each is not analysis.workload]
        self._outputs: dict[int, list[Named]] = {}
        """By the identity of the model, which candidates with other settings share and the analysis keeps alive."""
        self._turned: Named | None = None
        """The sample that takes the other branches, if there is one."""
        self.held_to: list[Named] = []
        """Outputs for `distance` to expect in place of the CPU's, where the provider's differ from those anyway."""

    def prepare(self, reference: Candidate, data: Sequence[Values] = ()) -> None:
        """Choose the inputs: the user's, then generated ones. Raises `ProviderError` if `reference` cannot run.

        It is the original, or its repair where the original does not work. `data` has feeds for the analysis's model.
        """
        analysis, model, self._original = self._analysis, reference.model, reference
        given = [by_name(analysis.model, feeds) for feeds in data or [analysis.workload.feeds]]
        given += [by_name(each.model, each.feeds) for each in self._other_phases]
        fixed = _by_id(model, {name: self.supplied[name] for name in self._frozen})
        seeds = range(analysis.request.seed + len(given), analysis.request.seed + _SAMPLES)
        try:
            self.samples = given + [by_name(model, make_inputs(model, fixed, seed)) for seed in seeds]
            self._outputs_of(reference)
        except (InputError, ProviderError) as error:
            if isinstance(error, ProviderError) and error.failure.kind == "timeout":
                raise
            self.samples = given
            self._outputs_of(reference)
            note_skip("Checking changes on further, generated inputs", error)
        if not data:
            self._add_other_branches(reference)

    def _add_other_branches(self, reference: Candidate) -> None:
        """A flag is always generated as true, and what a change does in the other branch of its If would go unseen."""
        model, last = reference.model, self.samples[-1]
        inputs = (model.graph.tensors[each] for each in model.graph.inputs)
        flags = {each.name for each in inputs if each.dtype == "bool" and each.shape in ([], [1])}
        flags -= {*self._frozen, *model.step.values}
        if not flags or all(node.op_type != "If" for node in model.graph.nodes):
            return
        turned = last | {name: np.asarray(~last[name]) for name in flags if name in last}
        try:
            self._outputs_of(reference).append(self.run(model, turned))
            self.samples.append(turned)
            self._turned = turned
        except ProviderError as error:
            note_skip("Checking changes in the other branch of an If", error)

    def feeds(self, model: Model, phase: Workload | None = None) -> dict[str, Any]:
        """The first set of inputs, as `model` takes it. `phase` is one of the original's workloads."""
        phase = phase or self._analysis.workload
        return _by_id(model, by_name(phase.model, phase.feeds))

    def feed_sets(self, model: Model) -> list[Values]:
        return [_by_id(model, sample) for sample in self.samples]

    def session_of(self, subject: TargetRun) -> Session:
        """For `outputs_on`."""
        session = subject.live.session
        return session.with_model(seeded(subject.model)) if random_nodes(subject.model.graph) else session

    def outputs_on(self, session: Session, model: Model) -> tuple[list[Named], float]:
        """The provider's on every sample, and the seconds to load and run it once. Raises `ProviderError`.

        `session` has just entered its `with` block. A graph that it captures is then replayed on other inputs.
        """
        feed_sets = self.feed_sets(model)
        session.worker.describe()
        started = time.perf_counter()
        session.run(feed_sets[0])
        seconds = time.perf_counter() - started
        return [by_name(model, session.run(feeds)) for feeds in feed_sets], seconds

    @property
    def expected(self) -> list[Named]:
        """The outputs on every sample that `distance` holds others to."""
        return self.held_to or self._outputs_of(self._original)

    def distance(self, actual: list[Named], max_error: float) -> Distance:
        """Of outputs on every sample."""
        expected, graph = self.expected, self._original.model.graph
        names, pool = {each: graph.tensors[each].name for each in graph.outputs}, OutputPool(graph)

        def by_id(values: Named) -> Values:
            return {each: values[name] for each, name in names.items() if name in values}

        for wanted, got in zip(expected, actual, strict=True):
            pool.add(by_id(wanted), by_id(got))
        judged = pool.judge(max_error)
        error = max((each.error or 0.0 for each in judged), default=0.0)
        if stale := next((name for name in names.values() if _is_stale(name, expected, actual)), None):
            return Distance(error, f"`{stale}` stays the same when the inputs change")
        if (wrong := next((each for each in judged if each.verdict == "differs"), None)) is None:
            return Distance(error)
        if error > max_error:
            return Distance(error, f"its error is {format_error(error)}, over the limit of {format_error(max_error)}")
        return Distance(error, f"it changes `{names[wrong.tensor]}`: {wrong.note or 'some of its channels are lost'}")

    def is_right_in_other_branches(self, subject: TargetRun) -> bool | None:
        """On its provider. None if there are none, or it is not known to be right in the first."""
        if self._turned is None or not (subject.run.accuracy and subject.run.accuracy.verdict == "match"):
            return None
        model = subject.model
        try:
            actual = by_name(model, subject.live.session.run(_by_id(model, self._turned)))
        except ProviderError:
            return False
        precision = coarsest([FLOAT16, shared_precision(model)])
        return compare_outputs(self.run(model, self._turned), actual, precision).agrees

    def objection(self, candidate: Candidate) -> str:
        """Why the candidate cannot stand in for the original; empty if it can."""
        objection = self._objection(candidate)
        candidate.is_unfaithful = bool(objection)
        return objection

    def error(self, candidate: Candidate, before: Candidate) -> OutputError:
        return output_error(self._compare(candidate, before))

    def _objection(self, candidate: Candidate) -> str:
        if candidate.proto is None:
            return ""
        if (complaint := checker_complaint(candidate.proto)) and not checker_complaint(self._original.model.proto):
            return f"the result is not valid ONNX ({complaint})"
        self._analysis.observer.progress("Comparing outputs with the original's")
        # Each step is held to the model as the last approximate step left it, so that small errors cannot add up.
        moved = [each for each in candidate.lineage()[:-1] if each.drifts]
        try:
            agreements = self._compare(candidate, moved[-1] if moved else self._original)
            if moved and (overall := self.error(candidate, self._original).relative) > self.most_drift:
                return f"the outputs would have moved by {overall:.0%} in all"
        except ProviderError as error:
            return f"the result does not run on the CPU ({error.failure.message.splitlines()[0][:200]})"
        if candidate.step and candidate.step.changes_model:
            candidate.error = output_error(agreements)
        return disagreement(agreements, candidate.drifts, self.most_drift)

    def _compare(self, candidate: Candidate, before: Candidate) -> list[Agreement]:
        pairs = zip(self._outputs_of(before), self._outputs_of(candidate), strict=True)
        precision = shared_precision(candidate.model, before.model)
        return [compare_outputs(expected, actual, precision) for expected, actual in pairs]

    def _outputs_of(self, candidate: Candidate) -> list[Named]:
        key = id(candidate.model)
        if key not in self._outputs:
            self._outputs[key] = self._run_each(candidate.model, self.samples)
        return self._outputs[key]

    def run(self, model: Model, sample: Named) -> Named:
        return self._run_each(model, [sample])[0]

    def _run_each(self, model: Model, samples: list[Named]) -> list[Named]:
        reference, proto = Reference(self._analysis.cpu_session(model)), seeded(model)
        feed_sets = [_by_id(model, sample) for sample in samples]
        try:
            return [by_name(model, each) for each in reference.run_each(proto, feed_sets)]
        except ProviderError as error:
            # The CPU lacks kernels too, most of all for float64, and that can be the very thing to fix.
            if model is not self._analysis.model or error.failure.stage != "load":
                raise
            opinions = [reference.second_opinion(proto, feeds) for feeds in feed_sets]
            if None in opinions:
                raise
            return [by_name(model, each) for each in opinions if each is not None]


def _is_stale(output: str, expected: list[Named], actual: list[Named]) -> bool:
    """An output that hardly depends on the inputs would pass any limit, although a replay never renews it."""
    changes = zip(
        pairwise(each.get(output) for each in expected), pairwise(each.get(output) for each in actual), strict=True
    )
    return any(
        np.array_equal(earlier, later) and difference(*wanted).error > FLOAT16.epsilon
        for wanted, (earlier, later) in changes
        if isinstance(earlier, np.ndarray) and isinstance(later, np.ndarray)
    )


def shared_precision(*models: Model) -> Precision:
    return coarsest(Arithmetic(each.graph, (), FLOAT32).overall for each in models)


def disagreement(agreements: list[Agreement], drifts: bool, most_drift: float = _MOST_DRIFT) -> str:
    """Why these outputs are not the same; empty if they are, or have moved no further than a drift may take them."""
    if defect := next((each.defect for one in agreements for each in one.outputs.values() if each.defect), ""):
        return f"it changes an output: {defect}"
    worst = max(each.error for each in agreements)
    is_same = all(each.agrees and each.error <= each.precision.tolerance for each in agreements)
    return "" if is_same or (drifts and worst <= most_drift) else f"it moves the outputs by {worst:.2%}"


def seeded(model: Model, part: onnx.ModelProto | None = None) -> onnx.ModelProto:
    """With the same seed, a random operator draws the same numbers in both versions of a model, or in a part of it."""
    unseeded = {node.id for node in random_nodes(model.graph) if "seed" not in node.attributes and not node.domain}
    proto = copy_of(part or model.proto) if unseeded else part or model.proto
    for graph in all_graphs(proto.graph):
        for node in graph.node:
            if node.name in unseeded:
                node.attribute.append(onnx.helper.make_attribute("seed", 1 if node.op_type == "Dropout" else 1.0))
    return proto


def by_name(model: Model, values: dict[str, Any]) -> Named:
    sliding = sliding_caches(model.graph)
    return {model.graph.tensors[tensor].name: value for tensor, value in values.items() if tensor not in sliding}


def _by_id(model: Model, sample: Named) -> dict[str, Any]:
    """In the model's own types, and without the inputs that it no longer has."""
    feeds = {}
    for tensor in (model.graph.tensors[value.name] for value in model.proto.graph.input):
        if tensor.name in sample:
            value = sample[tensor.name]
            may_be_narrowed = isinstance(value, np.ndarray) and tensor.dtype in ("int32", "float32")
            feeds[tensor.id] = value.astype(tensor.dtype, copy=False) if may_be_narrowed else value
    return feeds


def output_error(agreements: list[Agreement]) -> OutputError:
    largest = max((each.max_abs_error for one in agreements for each in one.outputs.values()), default=0.0)
    return OutputError(len(agreements), max(each.error for each in agreements), largest)
