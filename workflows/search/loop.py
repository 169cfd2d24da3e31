"""Trying changes, worst problem first, until none brings the goal nearer."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import starmap

from ...compiler.rewrites.editing.checks import Refusal, require
from ...compiler.rewrites.results import Attempt, FixChoices, Offer, gain_of
from ...compiler.rewrites.rewrite import Problem, all_rewrites
from ...compiler.rewrites.rules.freeze_inputs import FreezeInputs
from ...compiler.rewrites.rules.pin_dimensions import PinDimensions
from ...model.errors import InputError
from ...model.pinning import pin_caution, pins_to_write
from ...model.shapes import with_dimensions
from .candidates import Candidate, Health, TargetProblem
from .goals import Goal, Soundness
from .judging import Judge, input_shapes, side_effects
from .proposals import Edit, Proposal, Recipe
from .weighing import is_worse

_ASKED_FOR = (PinDimensions.name, FreezeInputs.name)
_MOST_STEPS = 60
_TIMEOUTS_PER_TARGET = 3
# A change may help only together with others: a function body can hold an operator that is missing too, and curing
# one of two neighbours on the CPU adds a crossing. These limit the length of such a chain, and the trials for it.
_LONGEST_CHAIN = 4
_MOST_FOLLOW_UPS = 12


def as_asked(judge: Judge, choices: FixChoices, current: Candidate, name: str, problem: Problem) -> Candidate:
    """Pins and frozen inputs are the user's decision, so they are kept whether or not they help."""
    if not choices.allows(name):
        return current
    edit = Edit(name, all_rewrites()[name], problem)
    try:
        result = judge.derive(current, edit.id, *edit.apply(current.model))
        require(not (objection := judge.fidelity.objection(result)), objection)
    except Refusal as refusal:
        raise InputError(f"Cannot {name.replace('-', ' ')}: {refusal}.") from refusal
    return result


class Search:
    def __init__(
        self, judge: Judge, choices: FixChoices, start: Candidate, goal: Goal | None = None, deadline: float = 0.0
    ) -> None:
        """The default goal is that of `fix`. After `deadline`, on the monotonic clock, nothing further is tried."""
        self.judge, self.choices, self._goal = judge, choices, goal or Soundness(judge, start, choices.causes)
        self.attempts: dict[tuple[int, str], list[Attempt]] = defaultdict(list)
        """By the id of the problem."""
        allowed = _TIMEOUTS_PER_TARGET * len(judge.original.runs) * judge.analysis.request.timeout
        self._deadline = deadline or time.monotonic() + allowed
        self._is_offering = False
        self._follow_ups = 0
        self._aim = 0
        """The target for whose sake the chain in hand was begun."""
        self._taken: list[tuple[TargetProblem, str]] = []
        self._made: dict[tuple[Candidate, int, str], Candidate | Refusal] = {}

    def improve(self, current: Candidate, on_step: Callable[[Candidate], object]) -> Candidate:
        """The best descendant of `current`, which is itself if all that was found gains next to nothing."""
        best = self._climb(current, on_step)
        if self.choices.only is not None or self._goal.is_worthwhile(best, current):
            return best
        for problem, step_id in self._taken:
            others = [each for each in self.attempts[problem.id] if each.id != step_id]
            self.attempts[problem.id] = [*others, Attempt(step_id, "it gains next to nothing")]
        return current

    def _climb(self, current: Candidate, on_step: Callable[[Candidate], object]) -> Candidate:
        # Problems are tackled jointly only once none yields by itself, so that no idle change rides on a useful one.
        for jointly in (False, True):
            settled: set[tuple[int, str]] = set()
            while len(current.lineage()) < _MOST_STEPS:
                problems = self._goal.problems(current)
                if jointly:
                    counts = Counter(each.target for each in problems)
                    problems = [each for each in problems if counts[each.target] > 1]
                problem = next((each for each in problems if each.id not in settled), None)
                if problem is None:
                    break
                self.attempts[problem.id] = []
                if better := self._cure(current, problem, current, jointly):
                    self._taken += [(problem, each.step.id) for each in better.lineage(current) if each.step]
                    on_step(current := better)
                else:
                    settled.add(problem.id)
        return current

    def offers(self, current: Candidate) -> list[Offer]:
        """What would help further with consent that was not given, the greatest gain first."""
        self._is_offering = True
        found: dict[tuple[str, ...], Offer] = {}
        free = pins_to_write(current.model.info)
        for problem in self._goal.problems(current):
            parameters = problem.details.get("inputs")
            values = {
                k: v
                for k, v in self.judge.fidelity.supplied.items()
                if isinstance(parameters, list) and k in parameters
            }
            may_pin = free and ("dimensions" in problem.details or current.runs[problem.target].health == Health.FAILS)
            shapes = input_shapes(current.model, for_run=True) if may_pin else {}
            if better := self._cure(current, replace(problem, shapes=shapes, values=values), current, jointly=False):
                steps = self.judge.steps(better, since=current)
                ids = [step.id for step in steps]
                offer = Offer(steps, not all(step.exact or self._is_approved(step.id) for step in steps))
                offer.pin = free if PinDimensions.name in ids else {}
                offer.caution = self._caution(current, offer.pin) if offer.pin else ""
                offer.freeze = list(values) if FreezeInputs.name in ids else []
                offer.targets = side_effects(current, better)
                found.setdefault(tuple(step.text for step in steps), offer)
        return sorted(found.values(), key=lambda offer: gain_of(offer.targets), reverse=True)

    def _caution(self, current: Candidate, pins: dict[str, int]) -> str:
        """Only the original knows where its sizes came from. But one that a repair has freed is no longer settled."""
        dimensions = self.judge.original.model.info.dimensions
        stated = {each.name: each.value for each in dimensions if each.name in pins and each.source != "derived"}
        now = with_dimensions(current.model, {}, stated).info.dimensions
        freed = {each.name for each in now if each.source in ("guess", "config")}
        return pin_caution([replace(each, source="guess") if each.name in freed else each for each in dimensions], pins)

    def _cure(self, parent: Candidate, problem: TargetProblem, base: Candidate, jointly: bool) -> Candidate | None:
        """A descendant of `parent` that is better than `base`."""
        for proposals in self._goal.proposals(parent, problem):
            if parent is base:
                self._follow_ups, self._aim = 0, problem.target
            if better := self._cure_by(proposals, parent, problem, base, jointly):
                return better
            if parent is base and self._is_offering:  # No setting needs consent.
                break
        return None

    def _cure_by(
        self, proposals: Iterator[Proposal], parent: Candidate, problem: TargetProblem, base: Candidate, jointly: bool
    ) -> Candidate | None:
        attempts = self.attempts[problem.id] if parent is base and not self._is_offering else []
        known, index = {each.id for each in self._goal.leads(base)} - {problem.id}, problem.target
        helpful: list[Candidate] = []
        leads: list[tuple[Candidate, TargetProblem]] = []
        needing_consent = self._is_offering and parent is base
        for step_id, candidate in self._candidates(parent, index, proposals, needing_consent):
            if isinstance(candidate, Refusal):
                attempts.append(Attempt(step_id, str(candidate)))
                continue
            self._follow_ups += parent is not base
            reason = self._goal.shortcoming(candidate, base, self._aim)
            left = self._goal.leads(candidate)
            new = [each for each in left if each.id not in known]
            is_mended = base.runs[index].health < candidate.runs[index].health == Health.RIGHT
            # One that hurts another target, or brings a new problem, waits to see whether a cleaner one follows.
            if not reason and (not new or is_mended) and not any(starmap(is_worse, candidate.changes_from(base))):
                return candidate
            if not reason:
                helpful.append(candidate)
                continue
            attempts.append(Attempt(step_id, reason))
            is_cured = all(each.id != problem.id for each in left) and not candidate.is_unfaithful
            if is_cured and (following := new or [each for each in left if jointly and each.target == index]):
                leads.append((candidate, following[0]))
        if helpful:
            return min(helpful, key=lambda each: each.rank)
        for candidate, following in leads[: 2 if parent is base else 1]:
            may_go_on = len(candidate.lineage(base)) < _LONGEST_CHAIN and self._follow_ups < _MOST_FOLLOW_UPS
            if may_go_on and candidate.runs[following.target].is_wrong:
                diagnosed = (each for each in self._goal.problems(candidate) if each.target == following.target)
                following = next(diagnosed, following)
            if may_go_on and following.id != problem.id and (better := self._cure(candidate, following, base, jointly)):
                return better
        return None

    def _candidates(
        self, parent: Candidate, index: int, proposals: Iterator[Proposal], needing_consent: bool
    ) -> Iterator[tuple[str, Candidate | Refusal]]:
        try:
            for proposal in proposals:
                if proposal.id in self.choices.skip:
                    yield proposal.id, Refusal("you left it out")
                if self.choices.allows(proposal.id) and (not needing_consent or self._may_need_consent(proposal)):
                    yield proposal.id, self._made_once(parent, index, proposal, needing_consent)
        except Refusal as refusal:
            yield "rewriting", refusal

    def _made_once(
        self, parent: Candidate, index: int, proposal: Proposal, needing_consent: bool
    ) -> Candidate | Refusal:
        key = (parent, 0 if isinstance(proposal, Edit) else index, f"{self._is_offering} {proposal.key}")
        if key not in self._made:
            try:
                self._made[key] = self._make(parent, index, proposal, needing_consent)
            except Refusal as refusal:
                self._made[key] = refusal.with_traceback(None)
        return self._made[key]

    def _make(self, parent: Candidate, index: int, proposal: Proposal, needing_consent: bool) -> Candidate:
        require(time.monotonic() < self._deadline, "the time was up before its turn; raise --timeout")
        if isinstance(proposal, Recipe):
            return proposal.make()
        if not isinstance(proposal, Edit):
            return self.judge.configure(parent, index, proposal)
        proto, change = proposal.apply(parent.model)
        if change.caveat and not (self._is_approved(proposal.id) or self._is_offering):
            raise Refusal("it is approximate, so it needs your consent")
        if needing_consent and not change.caveat and proposal.id not in _ASKED_FOR:
            raise Refusal("it was tried already")
        return self.judge.derive(parent, proposal.id, proto, change)

    def _may_need_consent(self, proposal: Proposal) -> bool:
        is_doubtful = isinstance(proposal, Edit) and proposal.rewrite.may_be_approximate
        return proposal.id in _ASKED_FOR or (is_doubtful and not self._is_approved(proposal.id))

    def _is_approved(self, step_id: str) -> bool:
        return self.choices.allow_approximate or step_id in self.choices.approved
