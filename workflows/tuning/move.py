"""What a move is: one thing that may make a sound model faster."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from ...compiler.findings.slow_paths.patterns import find_patterns
from ...compiler.rewrites.editing.checks import require
from ...compiler.rewrites.results import FixChoices
from ...compiler.rewrites.rewrite import Problem, all_rewrites
from ...compiler.rewrites.session_cures import SessionCure
from ...model.cost import guessed_bytes
from ...model.discovery import modules_in
from ...model.units import listed
from ...profiler.timing.diagnosis import Limit
from ...runtime.providers import known_providers
from ...runtime.providers.base import Provider
from ...runtime.targets import parse_option
from ..search.candidates import Candidate, TargetRun, newly_off_the_device
from ..search.judging import Judge
from ..search.proposals import Edit
from . import moves


@dataclass(frozen=True)
class Start:
    """Where tuning begins: the model as `fix` leaves it, placed."""

    judge: Judge
    candidate: Candidate
    choices: FixChoices
    max_error: float | None
    deadline: float

    @property
    def subject(self) -> TargetRun:
        return self.candidate.runs[0]

    @property
    def provider(self) -> Provider:
        """The real one, where the target only predicts it."""
        provider = self.subject.target.provider
        return known_providers().get(provider.predicts, provider)

    def has_any(self, op_types: Collection[str]) -> bool:
        return any(node.op_type in op_types for node in self.candidate.model.graph.nodes)

    def leaves_apart(self, *patterns: str) -> bool:
        """Whether a pattern with one of these keys runs as several kernels, or unseen inside a compiled one."""
        run = self.subject.run
        kernels = {node: kernel for kernel in run.kernels for node in kernel.nodes}
        for pattern, nodes in find_patterns(self.candidate.model.graph):
            running = [kernels[node.id] for node in nodes if node.id in kernels] if pattern.key in patterns else []
            if any(each.compiled or each is not running[0] for each in running):
                return True
        return False

    def bytes_of(self, tensors: Collection[str]) -> int:
        graph = self.candidate.model.graph
        return sum(guessed_bytes(graph.tensors[each]) for each in tensors)


@dataclass(eq=False)
class Move(ABC):
    start: Start
    id: str
    """What users call it. Moves with one id are variants, of which a mix has at most one."""
    text: str
    """An imperative sentence without its full stop."""
    eases: Limit = field(default="work", kw_only=True)
    """Moves that ease what limits the run are tried first."""
    is_major: bool = field(default=True, kw_only=True)
    """It changes what other moves gain, and they what it gains."""
    caveat: str = field(default="", kw_only=True)
    """Why it is only approximate."""
    caution: str = field(default="", kw_only=True)
    """What to know if it is kept."""
    obstacle: str = field(default="", kw_only=True)
    """Why it cannot be tried on this model."""
    needs: tuple["Move", ...] = field(default=(), kw_only=True)
    """Those that come with it, and are of no use without it."""

    changes_model = True

    @abstractmethod
    def make(self, parent: Candidate) -> Candidate:
        """Raises `Refusal` and `ProviderError`."""


@dataclass(eq=False)
class Setting(Move):
    setting: str
    """KEY=VALUE."""

    changes_model = False

    @staticmethod
    def of(start: Start, setting: str, words: str, **traits: Any) -> list["Setting"]:
        """Empty if the user, or a cure, has chosen a value already."""
        key = parse_option(setting)[0]
        is_chosen = key in start.subject.target.settings.options
        return [] if is_chosen else [Setting(start, f"option:{key}", f"{words} (`{setting}`)", setting, **traits)]

    def make(self, parent: Candidate) -> Candidate:
        cure = SessionCure(self.id, self.text, dict([parse_option(self.setting)]))
        return self.start.judge.configure(parent, 0, cure, places=False)


@dataclass(eq=False)
class Rewriting(Move):
    """Applies the rewrite whose name is its id to the whole model."""

    variant: Any = None

    def make(self, parent: Candidate) -> Candidate:
        result = rewritten(self.start.judge, parent, self.id, self.variant)
        fallen = [] if result.runs[0].run.error else sorted(newly_off_the_device(parent.runs[0], result.runs[0]))
        require(not fallen, f"{listed(fallen)} would run on the CPU")
        return result


def rewritten(judge: Judge, parent: Candidate, name: str, variant: Any = None, **problem: Any) -> Candidate:
    edit = Edit(name, all_rewrites()[name], Problem("asked", **problem), variant)
    return judge.derive(parent, name, *edit.apply(parent.model))


def moves_from(start: Start) -> list[Move]:
    """In the order in which they are applied."""
    return [move for module in modules_in(moves, "moves") for move in module.moves(start)]
