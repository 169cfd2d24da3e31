"""The goal of tuning: the mix of moves that is fastest, among those whose outputs stay near enough."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from ...compiler.placement.failures import explain_failure
from ...compiler.rewrites.editing.checks import Refusal, require
from ...model.units import format_error, format_ms, listed
from ...profiler.accuracy.baseline import random_nodes
from ...profiler.accuracy.precision import Arithmetic, float32_on_device
from ...runtime.results import ProviderError
from ..search.candidates import Candidate, TargetProblem
from ..search.goals import Goal
from ..search.proposals import Proposal, Recipe
from ..search.weighing import saving_ms
from .bench import Bench
from .move import Move, Start
from .planning import Mix, Plan, Round

_SECONDS_PER_ROUND, _ROUNDS_IN_DOUBT = 0.4, 5
# As ratios of times: a smaller gain is timed twice, and a step goes if the model is no slower than this without it.
_SURE_GAIN, _NO_LOSS = 0.9, 1.015
# A candidate that takes this many times as long as the start to load or run has hung.
_HUNG_AFTER, _LEAST_TIMEOUT_S = 20, 45.0


@dataclass(eq=False)
class Trial:
    """A mix that ran, with outputs that are near enough."""

    mix: Mix
    candidate: Candidate
    error: float
    load_ms: float
    pace: float = 1.0
    """Its time as a share of the start's, from ratios that were each measured in turns."""


class Speed(Goal):
    def __init__(self, start: Start, moves: Sequence[Move], keep: Sequence[str] = ()) -> None:
        """Loads and times the start, which is on hardware. Raises `ProviderError`."""
        self._start, self._fidelity, self._order = start, start.judge.fidelity, _in_order(moves)
        self._keep = keep
        self.bench = Bench(self._fidelity)
        self.cautions: list[str] = []
        self.reasons: dict[Mix, str] = {}
        """Why the moves that a mix added were not kept, by those moves."""
        self.gains: dict[Move, tuple[float, float, Mix]] = {}
        """The last times with and without each, and all the moves that made that difference."""
        self._made: dict[tuple[Move, ...], Candidate | Refusal] = {}
        self._mixes: dict[Candidate, Mix] = {start.candidate: frozenset()}
        self._planned: dict[str, Mix] = {}
        self.trials = {start.candidate: (first := self._first_trial())}
        self.start_ms = self.bench.time([start.candidate], _SECONDS_PER_ROUND)[0].median_ms
        self.plan = Plan(moves, self.bench.limits(start.candidate))
        self._worker = worker = start.subject.live.session.worker
        worker.timeout = min(worker.timeout, max(_LEAST_TIMEOUT_S, _HUNG_AFTER * first.load_ms / 1000))

    def _first_trial(self) -> Trial:
        start, fidelity, model = self._start, self._fidelity, self._start.candidate.model
        outputs, load_ms = self.bench.load(start.candidate)
        precision = Arithmetic(model.graph, start.subject.run.nodes, float32_on_device(start.provider)).overall
        self._max_error = precision.tolerance if start.max_error is None else start.max_error
        distance = fidelity.distance(outputs, self._max_error)
        if distance.objection:
            fidelity.held_to = outputs
            why = f"are {format_error(distance.error)} from the CPU's"
            why = "depend on random numbers" if random_nodes(model.graph) else why
            self.cautions.append(f"Even untuned, the provider's outputs {why}. So errors are measured from those.")
            return Trial(frozenset(), start.candidate, 0.0, load_ms)
        if start.max_error is None:  # Other kernels round otherwise, and as much.
            self._max_error = max(self._max_error, 2 * distance.error)
        return Trial(frozenset(), start.candidate, distance.error, load_ms)

    @property
    def has_time(self) -> bool:
        return time.monotonic() < self._start.deadline

    def problems(self, candidate: Candidate) -> list[TargetProblem]:
        """That it may be slower than each of the mixes next to it."""
        mixes = self.plan.mixes_after(self._mixes[candidate]) if self.has_time else []
        self._planned = {str(sorted(map(self._order.index, mix))): mix for mix in mixes}
        return [TargetProblem("slow", key=key) for key in self._planned]

    def proposals(self, parent: Candidate, problem: TargetProblem) -> list[Iterator[Proposal]]:
        return [iter([Recipe("mix", problem.key, partial(self._make, self._planned[problem.key], parent))])]

    def _make(self, mix: Mix, best: Candidate) -> Candidate:
        try:
            candidate = self._build(sorted(mix, key=self._order.index))
        except Refusal as refusal:
            self._record(Round(mix, self._mixes[best], None), str(refusal))
            raise
        self._mixes[candidate] = mix
        return candidate

    def _build(self, moves: list[Move]) -> Candidate:
        """Mixes that begin alike share the candidates on the way."""
        candidate = self._start.candidate
        for count, move in enumerate(moves, 1):
            if (applied := tuple(moves[:count])) not in self._made:
                self._made[applied] = self._apply(move, candidate)
            if isinstance(made := self._made[applied], Refusal):
                raise made
            candidate = made
        return candidate

    def _apply(self, move: Move, parent: Candidate) -> Candidate | Refusal:
        try:
            made = move.make(parent)
            if failure := made.runs[0].run.error:
                raise ProviderError(failure)
        except Refusal as refusal:
            return refusal.with_traceback(None)
        except ProviderError as error:
            return Refusal(self._after(error, parent))
        return made

    def shortcoming(self, candidate: Candidate, base: Candidate, index: int) -> str:
        mix, against = self._mixes[candidate], self._mixes[base]
        try:
            error, load_ms = self._check(candidate)
            new_ms, old_ms, wins = self._race(candidate, base, wins_ties=mix < against)
        except Refusal as refusal:
            reason, round_ = str(refusal), Round(mix, against, None)
        except ProviderError as failure:
            is_unloadable = (failure.failure.stage, failure.failure.kind) == ("load", "error")
            reason, round_ = self._after(failure, candidate), Round(mix, against, None, is_unloadable)
        else:
            asked, had = self.asked_for(mix), self.asked_for(against)
            wins = wins if asked == had else asked > had
            why = "its gain is within the noise" if new_ms < old_ms else "it is no faster"
            reason = "" if wins else f"{why}: {format_ms(new_ms)} against {format_ms(old_ms)}"
            round_ = Round(mix, against, new_ms / old_ms)
            self.trials[candidate] = Trial(mix, candidate, error, load_ms, self.trials[base].pace * new_ms / old_ms)
            if mix < against:
                self.gains.update(dict.fromkeys(against - mix, (old_ms, new_ms, against - mix)))
            elif wins:
                self.gains.update(dict.fromkeys(mix - against, (new_ms, old_ms, mix - against)))
        self._record(round_, reason)
        self.bench.keep_only(base if reason else candidate)
        return reason

    def asked_for(self, mix: Mix) -> int:
        """How many of its moves the user wants, whatever they gain."""
        return sum(move.id in self._keep for move in mix)

    def on_top_of(self, first: Move, mix: Mix, best: Candidate) -> tuple[Candidate, float, float]:
        """A mix after a move that is not the search's to make, and the times of `best` and of it. Raises `Refusal`."""
        candidate = self._build([first, *sorted(mix, key=self._order.index)])
        try:
            self._check(candidate)
            new_ms, old_ms, _ = self._race(candidate, best)
        except ProviderError as error:
            raise Refusal(self._after(error, candidate)) from error
        finally:
            self.bench.keep_only(best)
        return candidate, old_ms, new_ms

    def seconds_for(self, candidate: Candidate, least: float) -> float:
        """A slow model needs longer for as many turns."""
        return max(least, self.start_ms * self.trials[candidate].pace / 1000)

    def _check(self, candidate: Candidate) -> tuple[float, float]:
        """Its error and its load time. Raises `Refusal` and `ProviderError`."""
        steps = [each.step.id.removeprefix("option:") for each in candidate.lineage(self._start.candidate) if each.step]
        self._start.judge.analysis.observer.progress(f"Checking and timing {listed(steps, 8)}")
        outputs, load_ms = self.bench.load(candidate)
        distance = self._fidelity.distance(outputs, self._max_error)
        require(not distance.objection, distance.objection)
        return distance.error, load_ms

    def _race(self, candidate: Candidate, base: Candidate, wins_ties: bool = False) -> tuple[float, float, bool]:
        """The times of both, and whether `candidate` wins.

        A narrow win must be repeated, and a wide one that the noise leaves in doubt is timed again for longer.
        """

        def once(rounds: int = 1) -> tuple[float, float, bool]:
            seconds = rounds * self.seconds_for(base, _SECONDS_PER_ROUND)
            old, new = (each.median_ms for each in self.bench.time([base, candidate], seconds))
            return new, old, new < _NO_LOSS * old if wins_ties else saving_ms(base.runs[0], candidate.runs[0]) > 0

        new_ms, old_ms, wins = once()
        is_wide = new_ms <= _SURE_GAIN * old_ms
        return (new_ms, old_ms, wins) if wins == is_wide else once(_ROUNDS_IN_DOUBT if is_wide else 1)

    def _record(self, round_: Round, reason: str) -> None:
        self.plan.rounds.append(round_)
        added, dropped = round_.mix - round_.against, round_.against - round_.mix
        if added and reason:
            self.reasons[added] = reason
        elif not (added or reason):
            self.reasons[dropped] = "it adds nothing to the other steps"

    def _after(self, error: ProviderError, candidate: Candidate) -> str:
        """The reason to give. An error in a kernel can spoil the device for its whole process, so that is ended."""
        if error.failure.stage != "load":
            self._worker.stop()
        if error.failure.kind == "timeout":
            return f"it hangs, or is far too slow: there was no answer for {self._worker.timeout:.0f} s"
        failure = explain_failure(error, candidate.model.graph, self._start.provider)
        return f"it fails. {failure.message.rstrip('.')}"


def _in_order(moves: Sequence[Move]) -> list[Move]:
    """Edits come first, so that other settings cost no new model."""
    every = [each for move in moves for each in (*move.needs, move)]
    return sorted(every, key=lambda move: not move.changes_model)
