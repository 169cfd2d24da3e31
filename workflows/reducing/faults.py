"""What is wrong with a model, and whether a part of it is wrong in the same way."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import onnx

from ...compiler.reduction.parts import ModelPart, as_model
from ...model.errors import InputError
from ...model.privacy import HIDDEN
from ...profiler.accuracy.results import Accuracy
from ...report.document import Run
from ...report.reduction import FaultKind
from ...report.scrubbing import without_numbers
from ...runtime.results import Failure, ProviderError
from ...runtime.session import Session
from ...runtime.targets import Target
from ...runtime.worker.values import Values
from ..accuracy import check_accuracy
from ..analysis import Analysis
from ..runs import LiveRun, Workload


@dataclass
class Fault:
    kind: FaultKind
    what: str
    """Ends the sentence 'The model still…'."""
    suspect: str | None
    shows_in: Callable[[ModelPart], bool]
    needs_values: bool = True
    shows_with_other_values: Callable[[ModelPart], bool] | None = None
    """In place of `shows_in` once values are replaced, for a fault whose message may quote them."""


def run_once(session: Session, proto: onnx.ModelProto, feeds: Values | None) -> Values:
    """With no feeds, the model is only loaded."""
    try:
        if feeds is not None:
            return session.with_model(proto).run(feeds)
        session.with_model(proto).load(verbose=False)
        return {}
    except ProviderError:
        session.worker.stop()  # After an error a device may be lost for the whole process.
        raise


def evaluate_on_cpu(analysis: Analysis, proto: onnx.ModelProto, feeds: Values) -> Values | None:
    try:
        return run_once(analysis.cpu_session(), proto, feeds)
    except ProviderError:
        return None


def find_fault(analysis: Analysis, run: LiveRun, wanted: FaultKind | None) -> Fault | None:
    """The worst fault of the kind wanted. What is learnt on the way goes into `run`."""
    result, can_run = run.result, run.can_run
    if result.error and result.error.stage == "start":
        return None
    if wanted in (None, "failure") and (result.error or can_run) and (fault := _failure(run)):
        return fault
    if wanted in (None, "wrong-answer") and can_run:
        check_accuracy(analysis, run)
        if result.accuracy and result.accuracy.verdict == "differs":
            return _wrong_answer(analysis, run.target, result.accuracy)
    return _fallback(analysis, run.target, result) if wanted in (None, "fallback") else None


def _failure(live: LiveRun) -> Fault | None:
    run = live.result
    feeds = None if run.error else live.workload.feeds
    seen: list[Failure] = []
    live.observer.progress(f"Trying the whole model on {run.title}")
    with live.step():
        try:
            run_once(live.session, live.model.proto, feeds)
        except ProviderError as error:
            seen.append(error.failure)
            raise
    if not seen or run.error is None:
        return None
    original, runs = seen[0].signature, seen[0].stage != "load"

    def shows_in(part: ModelPart, gist: Callable[[str], str] = str) -> bool:
        try:
            run_once(live.session, part.proto, part.feeds if runs else None)
        except ProviderError as error:
            return gist(error.failure.signature) == gist(original)
        return False

    verb = {"crash": "crashes", "timeout": "hangs"}.get(seen[0].kind, f"fails to {'run' if runs else 'load'}")
    # A crash only hints at its node.
    suspect = run.error.node if seen[0].kind == "error" else None
    roughly = partial(shows_in, gist=lambda signature: without_numbers(signature).replace(HIDDEN, "").replace("-", ""))
    return Fault("failure", f"{verb} in the same way", suspect, shows_in, runs, roughly)


def _wrong_answer(analysis: Analysis, target: Target, accuracy: Accuracy) -> Fault:
    suspect = accuracy.first_divergent_node

    def shows_in(part: ModelPart) -> bool:
        model, ids = as_model(part, analysis.model)
        placed = analysis.side_run(
            target, Workload(model, {ids[name]: value for name, value in part.feeds.items() if name in ids})
        ).place()
        check_accuracy(analysis, placed)
        found = placed.result.accuracy
        if found is None or found.verdict != "differs":
            return False
        blamed = found.first_divergent_node and model.graph.node[found.first_divergent_node].name
        return suspect is None or (blamed, found.fault) == (suspect, accuracy.fault)

    return Fault("wrong-answer", "gives wrong answers", suspect, shows_in)


def _fallback(analysis: Analysis, target: Target, run: Run) -> Fault | None:
    cause = next((each for each in run.causes if each.path != "host"), None)
    if cause is None:
        return None
    suspect = cause.nodes[0]

    def shows_in(part: ModelPart) -> bool:
        placed = analysis.side_run(target, Workload(as_model(part, analysis.model)[0], {})).place().result
        if placed.error:
            raise InputError(placed.error.message)
        codes = {each.id: each.code for each in placed.causes}
        return any(
            node.name == suspect and node.path == cause.path and codes.get(node.cause or "") == cause.code
            for node in placed.nodes
        )

    what = "falls back" if cause.path == "fallback" else "misses the fast path"
    return Fault("fallback", f"{what} for the same reason", suspect, shows_in, needs_values=False)
