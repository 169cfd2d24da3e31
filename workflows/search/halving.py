"""A float16 version of a model within an error budget. `tune` and `quantize` both get theirs here.

judge.fidelity.prepare(judge.original)
halved = Halver(judge, max_error).convert(judge.original)
"""

import math
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from ...compiler.rewrites.editing.checks import Refusal
from ...compiler.rewrites.editing.draft import Draft
from ...compiler.rewrites.rewrite import Problem
from ...compiler.rewrites.rules.float16 import Float16, narrowed_nodes, with_small_masks
from ...model.graph import Graph
from ...model.operators import CONTROL_FLOW, REDUCTIONS, SOFTMAXES
from ...model.reader import Model, read_proto
from ...profiler.accuracy.agreement import compare_outputs
from ...profiler.accuracy.baseline import random_nodes
from ...profiler.accuracy.half_rounding import switches, with_switches
from ...profiler.accuracy.precision import FLOAT16, FLOAT16_MAX
from ...profiler.accuracy.ranges import take_peaks, with_peaks
from ...profiler.accuracy.reference import Reference
from ...runtime.results import ProviderError, SessionSettings
from ...runtime.session import Session
from ...runtime.worker.values import Values
from .candidates import Candidate, newly_off_the_device
from .fidelity import Distance, Named, by_name, seeded
from .judging import Judge
from .proposals import Edit, refusing_on_surprises

Why = Literal["asked", "overflow", "provider", "error"]

# Other inputs may give larger values than those that were tried.
_LARGEST = FLOAT16_MAX / 2
_FAR_BELOW = FLOAT16_MAX / 16
_MOST_SPLITS = 24
# For each try, the share of the budget that the nodes left in float16 are meant to use.
_AIMS = (0.85, 0.5, 0.2)


@dataclass
class Halved:
    candidate: Candidate
    """Placed. Its `proto` is for `save_model`, and `saved_bytes` tells the size of the file."""
    distance: Distance
    """From the original's outputs. It has an `objection` if it is over the budget."""
    kept: dict[str, Why]
    """Why each node stays in float32, by its id in the model that was converted."""
    losses: dict[str, float] = field(default_factory=dict)
    """By id, the error that each node causes alone, or its share of a group's. Empty unless asked or needed."""
    is_on_provider: bool = False
    """The outputs were the provider's own, and not those of float16's rounding on the CPU."""


class Halver:
    def __init__(self, judge: Judge, max_error: float, deadline: float = math.inf) -> None:
        """It is for the judge's first target, and the samples of its `fidelity`, which must have been prepared."""
        self._judge, self._fidelity, self._max_error, self._deadline = judge, judge.fidelity, max_error, deadline
        self._progress = judge.analysis.observer.progress
        self._large: set[str] | None = None
        """The names of the tensors that float16 has no room for. Other versions of the model have them too."""
        self.best: Halved | None = None
        """So far, for when `convert` is cancelled."""

    def convert(
        self, parent: Candidate, keep: Collection[str] = (), never_keep: Collection[str] = (), search: bool = True,
        always_measure: bool = False,
    ) -> Halved:  # fmt: skip
        """The first version within the budget, or else the nearest. Raises `Refusal` and `ProviderError`.

        `keep` and `never_keep` are node ids. Without `search`, no node is kept for the sake of the error alone.
        """
        graph = parent.model.graph
        overflowing = (node for node in self._overflowing(parent) if node not in never_keep)
        kept = _because(overflowing, "overflow") | _because(keep, "asked")
        candidate = self._derive(parent, kept)
        if lacking := newly_off_the_device(parent.runs[0], candidate.runs[0]):
            kept = _because((node.id for node in graph.nodes if node.op_type in lacking), "provider") | kept
            candidate = self._derive(parent, kept)
        with refusing_on_surprises():
            nodes = narrowed_nodes(Draft(parent.model), kept)
        rounder = _Rounder(self._judge, parent.model, nodes)
        best = first = self.best = self._measured(candidate, kept, rounder)
        must_search = bool(first.distance.objection) and search
        if not (must_search or always_measure):
            return best
        losses = best.losses = self._losses(rounder, [node for node in nodes if node not in never_keep])
        for more in _promotions(graph, losses, first.distance.error, self._max_error) if must_search else ():
            wider = _because(more, "error") | kept
            try:
                halved = self._measured(self._derive(parent, wider), wider, rounder)
            except Refusal:  # Nothing would be left in float16.
                break
            halved.losses = losses
            best = self.best = min(best, halved, key=lambda each: (bool(each.distance.objection), each.distance.error))
            if not best.distance.objection or time.monotonic() > self._deadline:
                break
        return best

    def _derive(self, parent: Candidate, kept: Collection[str]) -> Candidate:
        edit = Edit(Float16.name, Float16(), Problem("asked", list(kept)))
        return self._judge.derive(parent, edit.id, *edit.apply(parent.model))

    def _measured(self, candidate: Candidate, kept: dict[str, Why], rounder: "_Rounder") -> Halved:
        self._progress("Measuring the error of float16")
        subject = candidate.runs[0]
        if error := subject.run.error:
            raise ProviderError(error)
        is_on_a_chip = subject.run.evidence == "hardware" and subject.run.device != "cpu"
        if is_on_a_chip and (self._fidelity.held_to or not random_nodes(subject.model.graph)):
            with self._fidelity.session_of(subject) as session:
                outputs, _ = self._fidelity.outputs_on(session, subject.model)
            return Halved(candidate, self._fidelity.distance(outputs, self._max_error), kept, is_on_provider=True)
        rounding = set(rounder.nodes) - kept.keys()
        with rounder.session:
            outputs = [rounder.outputs(rounding, feeds) for feeds in self._fidelity.feed_sets(rounder.model)]
        return Halved(candidate, self._fidelity.distance(outputs, self._max_error), kept)

    def _overflowing(self, parent: Candidate) -> list[str]:
        if self._large is None:
            self._large = self._large_tensors(parent)
        graph = parent.model.graph
        large = {each.id for each in graph.tensors.values() if each.name in self._large}
        return [node.id for node in graph.nodes if not large.isdisjoint((*node.inputs, *node.outputs))]

    def _large_tensors(self, parent: Candidate) -> set[str]:
        baseline = parent.workload.baseline
        if baseline and max(baseline.peaks.values(), default=math.inf) < _FAR_BELOW:
            return set()
        self._progress("Finding values that float16 has no room for")
        with refusing_on_surprises():
            model = read_proto(with_small_masks(Draft(parent.model)), parent.model)
        proto, graph = model.proto, model.graph
        reference = Reference(self._judge.analysis.cpu_session(model))
        results = reference.run_each(with_peaks(proto, graph), self._fidelity.feed_sets(model))
        peaks = (each for result in results for each in take_peaks(result, proto, graph).items())
        large = (graph.tensors[name] for name, peak in peaks if peak > _LARGEST)
        return {each.name for each in large if each.dtype == "float32" and each.role != "constant"}

    def _losses(self, rounder: "_Rounder", nodes: list[str]) -> dict[str, float]:
        """The stretch of nodes that loses most is halved again and again. Roundings add in squares."""
        errors, samples = {tuple(nodes): 1.0} if nodes else {}, self._fidelity.feed_sets(rounder.model)
        # Only a session that is loaded afresh draws the same random numbers again.
        with nullcontext() if random_nodes(rounder.model.graph) else rounder.session:
            # With control flow, each sample may run other nodes.
            has_control_flow = any(node.op_type in CONTROL_FLOW for node in rounder.model.graph.nodes)
            feeds = max(samples, key=rounder.whole_error) if has_control_flow else samples[0]
            exact = rounder.outputs((), feeds)
            for split in range(_MOST_SPLITS):
                self._progress("Finding the nodes that lose most in float16", split / _MOST_SPLITS)
                worst = max((each for each in errors if each[1:]), key=errors.__getitem__, default=None)
                if worst is None or (split and time.monotonic() > self._deadline):
                    break
                del errors[worst]
                for half in (worst[: len(worst) // 2], worst[len(worst) // 2 :]):
                    errors[half] = compare_outputs(exact, rounder.outputs(half, feeds), FLOAT16).error
        return {node: error / math.sqrt(len(group)) for group, error in errors.items() for node in group}


def _because(nodes: Iterable[str], why: Why) -> dict[str, Why]:
    return dict.fromkeys(nodes, why)


def _promotions(graph: Graph, losses: dict[str, float], error: float, max_error: float) -> Iterator[list[str]]:
    """Ever longer lists of the nodes that lose most."""
    ranked = sorted(losses, key=lambda node: -losses[node])
    # A kernel that also sums in float16 loses more than the rounding of its results shows.
    summing = [node for node in ranked if _sums(graph.node[node].op_type)]
    is_unexplained, last = error > 3 * math.hypot(*losses.values()), None
    if is_unexplained and summing:
        yield summing
    for aim in _AIMS:
        left, count = 0.0, len(ranked)
        while count and (left := math.hypot(left, losses[ranked[count - 1]])) <= aim * max_error:
            count -= 1
        if count and count != last:
            yield ranked[:count] + summing * is_unexplained
        last = count


def _sums(op_type: str) -> bool:
    return op_type in REDUCTIONS | SOFTMAXES | {"CumSum", "GlobalAveragePool"} or op_type.endswith("Normalization")


class _Rounder:
    """The float32 model on the CPU, with any of `nodes` rounding as they would in float16."""

    def __init__(self, judge: Judge, model: Model, nodes: list[str]) -> None:
        self.model, self.nodes, self._judge = model, nodes, judge

    @cached_property
    def session(self) -> Session:
        model = self.model
        cpu = self._judge.analysis.cpu_session(model).with_settings(SessionSettings(level="none")).in_written_order()
        return cpu.with_model(with_switches(seeded(model), model.graph, self.nodes))

    def whole_error(self, feeds: Values) -> float:
        return compare_outputs(self.outputs((), feeds), self.outputs(self.nodes, feeds), FLOAT16).error

    def outputs(self, rounding: Collection[str], feeds: Values) -> Named:
        return by_name(self.model, self.session.run(feeds | switches(self.nodes, set(rounding))))
