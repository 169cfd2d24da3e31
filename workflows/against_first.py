"""Holding one run's outputs against those of the first run of a comparison."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from ..compiler.placement.failures import explain_failure
from ..model.folders.results import stage_of, stage_title
from ..model.inputs.pairing import MismatchError, Pairing
from ..model.operators import sliding_caches
from ..model.reader import Model
from ..model.units import format_error, format_shape, listed
from ..profiler.accuracy.baseline import depending_on_chance
from ..profiler.accuracy.pooling import OutputPool, overall
from ..profiler.accuracy.reference import Reference
from ..profiler.accuracy.results import WORST_FIRST, OutputError
from ..profiler.comparison.layers import LayerComparison, Side
from ..profiler.comparison.results import AgainstFirst
from ..runtime.results import ProviderError
from ..runtime.session import Session
from ..runtime.skipping import collecting_skips, skipping
from ..runtime.worker.values import Values
from .analysis import Analysis
from .runs import LiveRun
from .same_inputs import SameInputs

Contender = tuple[Analysis, LiveRun]


def hold_against_first(first: Contender, other: Contender, inputs: SameInputs, max_error: float) -> AgainstFirst:
    """Each runs on its own provider. Two models are compared on the CPU if one of them cannot run there."""
    duel = _Duel(first, other, inputs, max_error)
    try:
        duel.compare_outputs()
    except MismatchError as error:
        duel.result.text = str(error)
    with collecting_skips(other[1].result.skipped), skipping("Comparing the two models layer by layer"):
        duel.compare_layers()
    return duel.result


def hold_other_stages(first: Contender, other: Contender, every: Sequence[Contender], result: AgainstFirst) -> None:
    """For two folders: adds to `result`, which is of their main stages, how the others of the same name compare."""

    def others_of(main: Contender) -> dict[str, Contender]:
        own = (
            each for each in every if each[0].folder is main[0].folder and each[1].target.spec == main[1].target.spec
        )
        return {stage_title(*stage_of(x[0].report)): x for x in own if x[0] is not main[0]}

    if not (first[0].folder and other[0].folder) or first[0] is other[0]:
        return
    twins, paths = others_of(other), [Path(each.request.model) for each, _ in (first, other)]
    for title, ours in others_of(first).items():
        found = AgainstFirst("not-comparable", text="The other folder has no such part.")
        if theirs := twins.get(title):
            inputs = SameInputs(ours[0].request, paths, None)
            found.text = inputs.mismatches.get(1, "")
            found = found if found.text else hold_against_first(ours, theirs, inputs, result.max_error)
        result.stage_errors[title] = found.error
        if WORST_FIRST.index(found.verdict) < WORST_FIRST.index(result.verdict):
            why = found.text or f"Its outputs are off by {format_error(found.error)}."
            result.verdict, result.error, result.text = found.verdict, found.error, f"That is in `{title}`. {why}"
    for analysis, run in (first, other):
        analysis.worker(run.target).stop()


class _Duel:
    def __init__(self, first: Contender, other: Contender, inputs: SameInputs, max_error: float) -> None:
        self._contenders, self._inputs, self._max_error = (first, other), inputs, max_error
        self._first, self._other = first[1].model, other[1].model
        self._progress = first[0].observer.progress
        self._pairing = Pairing(self._first.graph, self._other.graph)
        self._left_out = self._find_left_out()
        self._outputs = {name: twin for name, twin in self._pairing.outputs.items() if name not in self._left_out}
        self._pool = OutputPool(self._first.graph, self._outputs)
        self.result = AgainstFirst("not-comparable", max_error=max_error, renamed=dict(self._pairing.renamed()))

    def _find_left_out(self) -> dict[str, str]:
        """The first's outputs that cannot be compared, each with why."""
        first, other, left_out = self._first.graph, self._other.graph, {}
        noisy, noisy_twins = map(depending_on_chance, (self._first, self._other))
        sliding, sliding_twins = map(sliding_caches, (first, other))
        for name in first.outputs:
            twin = self._pairing.outputs.get(name)
            ours, theirs = first.tensors[name].run_shape, other.tensors[twin].run_shape if twin else None
            if twin is None:
                left_out[name] = "the other model has no such output"
            elif name in noisy or twin in noisy_twins:
                left_out[name] = "it depends on a random operator"
            elif name in sliding or twin in sliding_twins:
                left_out[name] = "it is a sliding cache, of which a part is never written"
            elif ours is not None and theirs is not None and ours != theirs:
                left_out[name] = (
                    f"it is {format_shape(ours)} in the first model, and {format_shape(theirs)} in the other"
                )
        return left_out

    def compare_outputs(self) -> None:
        result, inputs, tensors = self.result, self._inputs, self._first.graph.tensors
        if self._outputs:
            self._run_samples()
        judged = {each.tensor: each for each in self._pool.judge(self._max_error)}
        judged |= {name: OutputError(name, "not-comparable", note=why) for name, why in self._left_out.items()}
        result.outputs = [judged[name] for name in dict.fromkeys(self._first.graph.outputs)]
        result.verdict, result.error = overall(result.outputs)
        result.samples = len(inputs.samples or ())
        result.generated = [name for name in self._first.graph.inputs if name not in inputs.workloads[0].supplied]
        if result.verdict == "not-comparable":
            why = next((each.note for each in result.outputs if each.verdict == "not-comparable"), "")
            names = listed([f"`{tensors[each.tensor].name}`" for each in result.outputs if each.note == why])
            result.text = f"There is no verdict on {names}: {why}." if why else "The first model has no outputs."

    def _run_samples(self) -> None:
        runs = [run for _, run in self._contenders]
        for model in (self._first, self._other):
            if model.info.problems:
                raise MismatchError(f"`{model.path.name}` cannot be run. {model.info.problems[0]}")
        if not all(run.can_run for run in runs):
            if self._first is self._other:
                raise MismatchError(f"{next(run for run in runs if not run.can_run).result.title} gave no outputs.")
            self.result.on_cpu = True
        protos = self._first.proto, self._other.proto
        with ExitStack() as loaded:
            sessions = [each.cpu_session() if self.result.on_cpu else run.session for each, run in self._contenders]
            sessions = [loaded.enter_context(each) for each in map(Session.with_model, sessions, protos)]
            for number, sample in enumerate(self._inputs):
                self._progress(f"Comparing the outputs of {self._other.path.name}", number / len(self._inputs))
                self.result.sample = sample.name
                ours, theirs = self._feeds(sample.feeds)
                expected, actual = _run(sessions[0], self._first, ours), _run(sessions[1], self._other, theirs)
                self._pool.add(expected, {name: actual[twin] for name, twin in self._outputs.items()}, sample.name)
        self.result.sample = ""

    def _feeds(self, values: Values) -> tuple[Values, Values]:
        ours, theirs = self._pairing.shared(values)
        # An input that nothing reads needs no twin, but it must be fed.
        return ours, self._contenders[1][1].workload.feeds | theirs

    def compare_layers(self) -> None:
        """On the sample on which the worst output is furthest off."""
        result = self.result
        if not (compared := [each for each in result.outputs if each.error is not None]):
            return
        worst = max(compared, key=lambda each: (each.verdict == "differs", each.error))
        result.sample = self._pool.worst_sample(worst.tensor)
        if self._first is self._other or self._first.info.compiled_for or self._other.info.compiled_for:
            return
        feeds = self._feeds(self._inputs.sample(result.sample).feeds)
        first, other = (
            Side(run.model, values, Reference(analysis.cpu_session()))
            for (analysis, run), values in zip(self._contenders, feeds, strict=True)
        )
        layers = LayerComparison(first, other, self._outputs, self._max_error)
        result.layers = layers.measure(bool(worst.lost_channels), lambda done: self._progress("Comparing layers", done))
        if worst.verdict == "differs":
            result.parting, result.steepest = layers.parting(worst.tensor) or (None, None)


def _run(session: Session, model: Model, feeds: Values) -> Values:
    try:
        return session.run(feeds)
    except ProviderError as error:
        why = explain_failure(error, model.graph, session.provider).message
        raise MismatchError(f"`{model.path.name}` gave no outputs. {why}") from error
