"""The reduce workflow."""

import base64
import functools
import math
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ...compiler.reduction.anonymising import (
    Replacement,
    holds_values_in_attributes,
    structural_tensors,
    with_random_values,
    with_repeating_values,
    without_text,
)
from ...compiler.reduction.parts import Cutter, ModelPart
from ...compiler.reduction.search import shrink, units
from ...model.errors import InputError
from ...model.external import is_external, stored_bytes
from ...model.naming import restore_names
from ...model.protos import copy_of, stored_tensors
from ...model.units import counted, listed
from ...model.weights import embed_weights
from ...report.document import Report, Run
from ...report.reduction import MOST_PASTED_BYTES, FaultKind, Reduction
from ...runtime.results import MachineError
from ...runtime.targets import Target
from ..analysis import Analysis
from ..one_stage import at_wrong_token, unused_inputs
from ..request import Observer, Request
from .faults import Fault, evaluate_on_cpu, find_fault
from .saving import as_npz, check_output, save_with_inputs
from .values import small_values, wrong_outputs

_MOST_EMBEDDED_BYTES = 20_000_000
_MOST_REPLACED_BYTES = 1_500_000_000
_PERIOD = 251
"""A prime, so that repeating values fall in step with no axis."""
# The first that keeps the fault is used, so those that keep less of the user's come first.
_REPLACEMENTS = (
    *(Replacement(integers, keeps) for keeps in (False, True) for integers in ("below", "around", "above")),
    Replacement("around", keeps_inputs=True),
    Replacement("around", keeps_round_constants=True, keeps_inputs=True),
)
_PRIVACY = {
    "nothing": "Its weights and inputs are random ones",
    "inputs": "Its weights are random ones, but the fault needs your own input values, or values that it computes",
    "weights": "It still holds your own weights and input values",
}


def reduce(
    request: Request,
    observer: Observer | None = None,
    output: Path | None = None,
    fault: FaultKind | None = None,
    keep_weights: bool = False,
    keep_names: bool = False,
    seconds: float = math.inf,
    embed_own_values: bool = False,
) -> Report:
    """Writes `output`, and its inputs beside it as an .npz.

    A cancel writes the smallest model found so far, and so does a search that is not done in `seconds`.
    The report holds the model if it has nothing of the user's, or with `embed_own_values`.
    """
    if len(request.providers) != 1:
        choice = f" Name one of {', '.join(request.providers)} with -p." if request.providers else ""
        raise InputError(f"Reducing needs exactly one provider.{choice}")
    request, prepared = (fault in (None, "wrong-answer") and at_wrong_token(request, observer)) or (request, None)
    with Analysis(request, observer, prepared) as analysis:
        if unused := unused_inputs(request, analysis.folder):
            analysis.observer.warn(unused)
        if output:
            check_output(Path(output), analysis.report.sources.paths)
        (target,) = analysis.targets
        live = analysis.add_run(target).place().require_machine()
        run = live.result
        if analysis.model.info.problems:
            return analysis.report
        found = find_fault(analysis, live, fault)
        live.require_machine()
        if found is None:
            sought = {"failure": "failure", "wrong-answer": "wrong answer", "fallback": "fallback"}
            what = sought[fault] if fault else "failure, wrong answer or fallback"
            text = f"There is no {what} to reduce on {run.title}."
            if run.error and run.error.stage == "start":
                text = f"{run.title} did not start, so the model was not tried."
            analysis.report.reduction = Reduction(run.provider, None, text)
        else:
            reducer = _Reducer(analysis, target, run, found)
            try:
                analysis.publish()
                reducer.search(seconds)
                if not keep_weights:
                    reducer.replace_values()
                    reducer.make_fit_for_pasting()
                reducer.quote_values(embed_own_values)
            except (KeyboardInterrupt, MachineError) as stop:
                analysis.note_stop(stop)
            analysis.report.reduction = reducer.finish(output and Path(output), keep_names, embed_own_values)
        analysis.publish()
        return analysis.report


class _OutOfTimeError(Exception):
    pass


class _Reducer:
    def __init__(self, analysis: Analysis, target: Target, run: Run, fault: Fault) -> None:
        self._analysis, self._target, self._fault, self._title = analysis, target, fault, run.title
        self._cutter = Cutter(analysis.model, functools.partial(evaluate_on_cpu, analysis))
        try:
            feeds = analysis.workload.feeds
        except InputError:
            if fault.needs_values:
                raise
            feeds = {}
        self._best = ModelPart(units(analysis.model.graph, self._cutter.folded), analysis.model.proto, feeds)
        self._result = Reduction(target.spec, fault.kind, "", len(self._with_bodies(self._best.nodes)), holds="weights")

    def search(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds

        def attempt(nodes: list[str]) -> bool:
            if time.monotonic() > deadline:
                raise _OutOfTimeError
            return self._attempt(nodes)

        with suppress(_OutOfTimeError):
            shrink(self._analysis.model.graph, self._best.nodes, self._fault.suspect, attempt)
            self._result.is_complete = True

    def replace_values(self) -> None:
        best, model = self._best, self._analysis.model
        if holds_values_in_attributes(best.proto, model.graph) or self._weight_bytes() > _MOST_REPLACED_BYTES:
            return
        structural = structural_tensors(model.graph, set(self._analysis.workload.supplied))
        for seed, how in enumerate(_REPLACEMENTS):
            self._analysis.observer.progress("Checking that the fault remains with random weights")
            part = with_random_values(best, model.weights_dir, structural, how, seed)
            if self._keep_if_faulty(part, self._fault.shows_with_other_values or self._fault.shows_in):
                has_own_inputs = how.keeps_inputs and not structural.issuperset(part.feeds)
                self._result.holds = "inputs" if has_own_inputs else "nothing"
                self._result.weights_replaced = not has_own_inputs
                return

    def make_fit_for_pasting(self) -> None:
        """Random values do not compress, but a few that repeat do."""
        best, fault = self._best, self._fault
        size = best.proto.ByteSize() + len(as_npz(best.feeds))
        if self._result.weights_replaced and MOST_PASTED_BYTES < size < _MOST_EMBEDDED_BYTES:
            part = with_repeating_values(best, self._analysis.model.weights_dir, _PERIOD)
            self._keep_if_faulty(part, fault.shows_with_other_values or fault.shows_in)

    def quote_values(self, may_be_own: bool) -> None:
        analysis, result, model = self._analysis, self._result, self._analysis.model
        if not (result.weights_replaced or may_be_own):
            return
        result.small_values = small_values(self._best, model.graph, model.weights_dir, self._fault.needs_values)
        if self._fault.kind == "wrong-answer":
            session = analysis.session(self._target)
            result.wrong_outputs = wrong_outputs(self._best, model.graph, session, analysis.cpu_session())

    def finish(self, output: Path | None, keep_names: bool, embed_own_values: bool) -> Reduction:
        result, best, model = self._result, self._best, self._analysis.model
        keep_names = keep_names or bool(model.info.compiled_for)  # Its programs hold them, and need them.
        result.nodes, result.names_replaced = self._with_bodies(best.nodes), not keep_names
        proto = copy_of(best.proto) if keep_names else without_text(best.proto)
        fed = [value.name for value in proto.graph.input]
        if keep_names:
            restore_names(proto, model.graph)
        names = dict(zip(fed, (value.name for value in proto.graph.input), strict=True))
        feeds = {names[name]: value for name, value in best.feeds.items() if name in names}
        inputs = as_npz(feeds)
        if output:
            check_output(output, self._analysis.report.sources.paths)
            save_with_inputs(proto, model.weights_dir, feeds, output)
        is_wanted = result.names_replaced and (result.weights_replaced or embed_own_values)
        if is_wanted and proto.ByteSize() + self._weight_bytes() + len(inputs) < _MOST_EMBEDDED_BYTES:
            embed_weights(proto, model.weights_dir)
            result.model, result.inputs = (
                base64.b64encode(each).decode() for each in (proto.SerializeToString(), inputs)
            )
        result.text = self._sentence()
        return result

    def _weight_bytes(self) -> int:
        """Of those that still lie in the user's files."""
        return sum(stored_bytes(each) for each in stored_tensors(self._best.proto) if is_external(each))

    def _with_bodies(self, nodes: list[str]) -> list[str]:
        graph, chosen = self._analysis.model.graph, set(nodes)
        return [
            node.id
            for node in graph.nodes
            if node.id in chosen
            or (node.op_type != "Constant" and any(each.id in chosen for each in graph.owners(node)))
        ]

    def _attempt(self, nodes: list[str]) -> bool:
        left, before = len(self._best.nodes), self._result.nodes_before
        stage = f"Reducing: {left:,} of {counted(before, 'node')} left, trying {len(nodes):,}"
        self._analysis.observer.progress(stage, 1 - math.log(left) / math.log1p(before))
        try:
            return self._keep_if_faulty(self._cutter.part_of(self._best, nodes), self._fault.shows_in)
        except InputError:
            self._analysis.model.require_unchanged()
            return False

    def _keep_if_faulty(self, part: ModelPart, shows_in: Callable[[ModelPart], bool]) -> bool:
        self._result.trials += 1
        with suppress(InputError):
            if shows_in(part):
                self._best = part
        return self._best is part

    def _sentence(self) -> str:
        result, graph = self._result, self._analysis.model.graph
        ops = listed(list(dict.fromkeys(graph.node[node].op_type for node in result.nodes)))
        size = f"{len(result.nodes):,} of {counted(result.nodes_before, 'node')} ({ops})"
        opening = f"Reduced to {size}" if result.is_complete else f"Stopped early, at {size}"
        privacy = _PRIVACY[result.holds or "weights"]
        privacy += ", and its names are gone." if result.weights_replaced and result.names_replaced else "."
        return f"{opening}; on {self._title} the model still {self._fault.what}. {privacy}"
