"""What a search is after: the problems that it sees, what it proposes for each, and what counts as a gain."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import starmap

from ...compiler.rewrites.editing.draft import Draft
from ...compiler.rewrites.session_cures import targeted_cures
from .candidates import Candidate, TargetProblem
from .judging import Judge
from .last_resorts import last_resorts
from .proposals import Proposal, edits_for, refusing_on_surprises
from .weighing import is_noticeable


class Goal(ABC):
    @abstractmethod
    def problems(self, candidate: Candidate) -> list[TargetProblem]:
        """In the order in which to work on them."""

    @abstractmethod
    def proposals(self, parent: Candidate, problem: TargetProblem) -> list[Iterator[Proposal]]:
        """In tiers: a later one is for when nothing in the earlier ones helps. A tier may end in a `Refusal`."""

    @abstractmethod
    def shortcoming(self, candidate: Candidate, base: Candidate, index: int) -> str:
        """Why `candidate` is no improvement on `base`; empty if it is one. It was tried for the target at `index`."""

    def leads(self, candidate: Candidate) -> list[TargetProblem]:
        """The problems that a chain of changes may go on with."""
        return []

    def is_worthwhile(self, best: Candidate, start: Candidate) -> bool:
        """Of all steps together."""
        return True


class Soundness(Goal):
    """That the model runs, is right, and stays on the device. It is the goal of `fix`."""

    def __init__(self, judge: Judge, start: Candidate, causes: list[str] | None = None) -> None:
        """`causes` are the keys of the only ones to work on."""
        self.judge, self._start, self._causes = judge, start, causes
        self._draft: tuple[Candidate, Draft] | None = None

    def problems(self, candidate: Candidate) -> list[TargetProblem]:
        """Those that were asked for, and any that the changes so far have brought."""
        for each in candidate.runs:
            self.judge.run(each, diagnose=candidate is self._start)
            self.judge.run(each, diagnose=each.is_wrong)
        known = {cause.key for each in self._start.runs for cause in each.run.causes}
        others = set() if self._causes is None else known - set(self._causes)
        problems = (each for each in candidate.problems() if not candidate.runs[each.target].is_silent)
        return [problem for problem in problems if problem.key not in others]

    def proposals(self, parent: Candidate, problem: TargetProblem) -> list[Iterator[Proposal]]:
        return [self._likely_cures(parent, problem), last_resorts(parent.runs[problem.target], problem)]

    def shortcoming(self, candidate: Candidate, base: Candidate, index: int) -> str:
        return self.judge.shortcoming(candidate, base, index)

    def leads(self, candidate: Candidate) -> list[TargetProblem]:
        return candidate.problems()

    def is_worthwhile(self, best: Candidate, start: Candidate) -> bool:
        return any(starmap(is_noticeable, best.changes_from(start)))

    def _likely_cures(self, parent: Candidate, problem: TargetProblem) -> Iterator[Proposal]:
        yield from targeted_cures(problem)
        if self._draft is None or self._draft[0] is not parent:
            with refusing_on_surprises():
                self._draft = parent, Draft(parent.model)
        yield from edits_for(parent.model.graph, problem, self._draft[1])
