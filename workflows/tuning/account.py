"""What tuning has found so far, as the report tells it."""

import math
from dataclasses import fields
from pathlib import Path

from ...compiler.rewrites.results import Attempt, FixStep, Offer
from ...compiler.tuning.results import Choice, TuneChoices, TuneStep, Tuning, Untested
from ...model.pinning import growth_caution
from ...model.saving import saved_bytes
from ...model.units import listed
from ...report.sections.tuning import headline
from ...runtime.session_code import LANGUAGES, describe_session, session_code
from ..search.candidates import Candidate, Health
from ..search.judging import Judge
from ..search.weighing import saving_ms
from .precompiling import Precompiled
from .speed import Speed, Trial

_FINAL_SECONDS = 1.0
_MUCH_SMALLER = 0.75
_COMPILED = (
    "A compiled model is for this provider and chip alone, and a new driver may refuse it. Keep the original, or add "
    "--skip compile for a model that runs anywhere."
)


class Account:
    def __init__(self, judge: Judge, choices: TuneChoices, output: Path | None) -> None:
        self._judge, self._choices, self._output = judge, choices, output
        self.best = judge.original
        self.sound: Candidate | None = None
        """The model as the search of `fix` left it, once that has ended."""
        self.speed: Speed | None = None
        self.compiled: Precompiled | None = None
        self.offers: list[Offer] = []
        self.rejected: list[Attempt] = []
        self.obstacle = self.output = ""
        self.is_complete = False
        self._untested: dict[str, Untested] = {}
        self._final: tuple[float | None, float] | None = None
        """The times of the original and the best, in turns."""

    def leave_out(self, step_id: str, text: str, reason: str) -> bool:
        """Whether there is a reason."""
        if reason:
            self._untested.setdefault(step_id, Untested(step_id, text, reason))
        return bool(reason)

    @property
    def result(self) -> Candidate:
        """What is to be saved."""
        return self.compiled.candidate if self.compiled else self.best

    def conclude(self, best: Candidate) -> None:
        """Time it against the original once more, and give up gains that were noise. Then time it as an app would."""
        assert self.speed is not None and self.sound is not None
        original, bench, seconds = self._judge.original, self.speed.bench, self.speed.seconds_for(best, _FINAL_SECONDS)
        before_ms, after_ms = None, math.inf
        if best is not original and original.runs[0].health != Health.FAILS:
            before_ms, after_ms = (each.median_ms for each in bench.time([original, best], seconds))
            if self.sound is original and not self._choices.keep and saving_ms(original.runs[0], best.runs[0]) <= 0:
                self.speed.reasons[self.speed.trials[best].mix] = "it was no faster when it was timed again"
                best = original
        self.best, alone_ms = best, bench.time_alone(best, seconds)
        if best is original or before_ms is None:
            self._final = alone_ms if best is original else None, alone_ms
        else:  # Where the machine has slowed down meanwhile, only the times in turns can be compared.
            self._final = before_ms, alone_ms if alone_ms < before_ms else after_ms

    def tuning(self) -> Tuning:
        judge, best, choices = self._judge, self.best, self._choices
        first, subject = judge.original.runs[0].run, (self.sound or best).runs[0]
        tuning = Tuning("", first.provider, first.title, first.evidence, max_error=choices.max_error)
        tuning.language, tuning.output, tuning.is_complete = choices.language, self.output, self.is_complete
        tuning.samples, tuning.settings = len(judge.fidelity.samples), best.runs[0].target.settings
        tuning.steps, tuning.untested, tuning.offers = self._steps(), list(self._untested.values()), self.offers
        tuning.failure = subject.run.error.message if subject.run.error else ""
        tuning.failure = f"{first.title} gives other outputs than the CPU." if subject.is_wrong else tuning.failure
        if not self.obstacle:
            session = describe_session(best.runs[0].target, best.model.info, best.model.graph)
            name = self._output.name if self._output and self.result.proto else best.model.info.name
            # Given a name, the Python would load that file when it is imported.
            names = {each: None if each == "python" else name for each in LANGUAGES}
            plain, *others = (
                {each: session_code(form, names[each], each) for each in names} for form in session.forms()
            )
            tuning.windows_ml_code = next(iter(others), {})
            tuning.code = tuning.windows_ml_code if session.windows_ml else plain
        if self.speed:
            self._add_times(tuning, self.speed)
        elif not self.obstacle and not any(step.checked for step in tuning.steps):
            tuning.error = judge.fidelity.error(best, judge.original).relative if best.proto else 0.0
        if compiled := self.compiled:
            tuning.cold_load_ms, tuning.cached_load_ms = compiled.cold_ms, compiled.cached_ms
            tuning.steps += [as_tune_step(each.step) for each in compiled.candidate.lineage(best) if each.step]
        tuning.rejected += self.rejected
        tuning.cautions = list(filter(None, self._cautions(tuning)))
        tuning.text = self.obstacle or headline(tuning)
        return tuning

    def _steps(self) -> list[TuneStep]:
        cured = self.sound or self.best
        steps = [as_tune_step(step) for step in self._judge.steps(cured)]
        for candidate in self.best.lineage(cured):
            assert candidate.step is not None and self.speed is not None
            steps.append(step := as_tune_step(candidate.step))
            if move := next((each for each in self.speed.trials[self.best].mix if each.id == step.id), None):
                step.with_ms, step.without_ms, moves = self.speed.gains.get(move, (None, None, frozenset()))
                needed = {each for other in moves for each in other.needs}
                step.timed_with = sorted(each.id for each in moves - needed - {move})
                step.caveat = step.caveat or move.caveat
                step.exact = not step.caveat
        return steps

    def _add_times(self, tuning: Tuning, speed: Speed) -> None:
        assert self.sound is not None
        best, original = speed.trials[self.best], self._judge.original
        # Until the end, `fix`'s gain and the moves' are known from separate timings.
        earlier = speed.start_ms if self.sound is original else original.runs[0].standing().median_ms
        tuning.before_ms, tuning.after_ms = self._final or (earlier, speed.start_ms * best.pace)
        tuning.error = best.error
        for trial in _worth_having(best, list(speed.trials.values())):
            steps = [each.step.id for each in trial.candidate.lineage() if each.step]
            choice = Choice(
                steps, tuning.after_ms * trial.pace / best.pace, trial.error, _size(trial.candidate), trial.load_ms
            )
            choice.is_chosen = trial is best
            choice.skip = sorted(each.id for each in best.mix - trial.mix if each.caveat) if steps else []
            choice.keep = sorted(each.id for each in trial.mix - best.mix if each.caveat)
            choice.median_ms = choice.median_ms if steps else tuning.before_ms
            tuning.choices.append(choice)
        if all(each.steps for each in tuning.choices) and tuning.before_ms:
            first = speed.trials.get(original)
            tuning.choices.append(
                Choice([], tuning.before_ms, first and first.error, _size(original), first and first.load_ms)
            )
        tuning.choices.sort(key=lambda each: each.median_ms or 0)
        kept = {move.id for move in best.mix}
        for added, reason in speed.reasons.items():
            needed = {each for move in added for each in move.needs}
            if ids := sorted(move.id for move in added - needed if move.id not in kept):
                tuning.rejected = [each for each in tuning.rejected if each.id != " + ".join(ids)]
                tuning.rejected.append(Attempt(" + ".join(ids), reason))

    def _cautions(self, tuning: Tuning) -> list[str]:
        judge, speed, free = self._judge, self.speed, {each.name for each in self.best.model.info.dimensions}
        dimensions = judge.original.model.info.dimensions
        guessed = [f"`{each.name}` = {each.value}" for each in dimensions if each.source == "guess"]
        is_generated = not (self._choices.data or judge.analysis.workload.supplied)
        is_approximate = not all(step.exact for step in tuning.steps)
        has_branches = any(node.op_type == "If" for node in self.best.model.graph.nodes)
        return [
            *(speed.cautions if speed else ()),
            *sorted(move.caution for move in (speed.trials[self.best].mix if speed else ())),
            growth_caution(each for each in dimensions if each.name not in free),
            f"It was timed at sizes that are guessed: {listed(guessed, 8)}. Give yours with --run-dim."
            * bool(guessed and speed),
            "The error is that on generated inputs, and real ones may give more. Give some with --data."
            * (is_generated and is_approximate),
            "A branch of an If was checked only if a sample took it." * (has_branches and is_approximate),
            _COMPILED * bool(self.compiled),
            *judge.unchecked.values(),
        ]


def as_tune_step(step: FixStep) -> TuneStep:
    return TuneStep(**{field.name: getattr(step, field.name) for field in fields(step)})


def _size(candidate: Candidate) -> int:
    model = candidate.model
    return saved_bytes(candidate.proto or model.proto, model.weights_dir)


def _worth_having(best: Trial, trials: list[Trial]) -> list[Trial]:
    """The best, the fastest that is exact, and the fastest that is much smaller."""
    exact = (
        [each for each in trials if not any(move.caveat for move in each.mix)]
        if any(move.caveat for move in best.mix)
        else []
    )
    halved = (each for each in trials if any(move.caveat for move in each.mix - best.mix))
    smaller = [each for each in halved if _size(each.candidate) < _MUCH_SMALLER * _size(best.candidate)]
    return [best, *(min(kind, key=lambda each: each.pace) for kind in (exact, smaller) if kind)]
