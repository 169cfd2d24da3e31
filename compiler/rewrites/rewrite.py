"""What a rewrite is. Each file in `rules/` defines one, as a subclass of `Rewrite` or `NodeRewrite`."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, ClassVar

import numpy as np
import onnx_ir as ir

from ...model.discovery import modules_in
from ...model.units import listed
from ..results import Detail
from . import rules
from .editing.builder import Builder
from .editing.checks import Refusal
from .editing.draft import Draft

_log = logging.getLogger(__name__)

FAILS = "fails"
WRONG = "wrong"
BROKEN = frozenset({FAILS, WRONG})
ROUNDING = "rounding"
"""The outputs are wrong although every kernel is sound."""
UNLOCATED = "unlocated"
"""The provider fails or is wrong, and no node can be blamed. The problem then lists every node."""
KNOWN_FAULT = BROKEN | {UNLOCATED}
"""For rules that match only what providers are known to get wrong, and so are worth trying blindly."""
FORESEEN = "known-fault"
"""A prediction says that the provider would fail."""
UNSUPPORTED = frozenset(
    {"no-kernel", "opset", "attribute", "dtype", "rank", "non-constant-input", "provider-rule", "unknown"}
)
FORCED = "forced"
"""The session's settings keep the nodes on the CPU."""
_REFUSALS = {"no-kernel", "dtype", "rank", "empty-tensor", FORESEEN}


@dataclass
class Problem:
    code: str
    """A cause's code, `FAILS` where the provider raised an error, `WRONG` where its outputs differ, and so on."""
    nodes: list[str] = field(default_factory=list)
    text: str = ""
    details: dict[str, Detail] = field(default_factory=dict)
    advice: str = ""
    shapes: dict[str, list[int | None]] = field(default_factory=dict)
    """By input name, the sizes that may be pinned."""
    values: dict[str, np.ndarray] = field(default_factory=dict)
    """By input name, the values that may be frozen."""
    key: str = ""
    """The same for the same problem in another version of the model."""

    @property
    def lies_in_its_nodes(self) -> bool:
        """Other nodes in their place might cure it. Free dimensions, for one, would trouble those just the same."""
        has_free_dimensions = self.code == "dynamic-shape" and bool(self.details.keys() & {"dimensions", "varying"})
        return self.code not in (UNLOCATED, ROUNDING, FORCED) and not has_free_dimensions


@dataclass
class AppliedRewrite:
    text: str
    """What was done, as an imperative sentence without its full stop."""
    caveat: str = ""
    """Why the rewrite is only approximate; empty for an exact one."""
    drifts: bool = False
    """Outputs are expected to move. Otherwise even an approximate rewrite must match on the inputs that are tried."""


class Rewrite(ABC):
    name: ClassVar[str]
    """What users call it, in reports and after `--skip`."""
    cures: ClassVar[Collection[str]]
    """The codes of the problems that it is likeliest to cure. See `rewrites_for`."""
    order: ClassVar[int] = 50
    """Lower ones are tried first."""
    is_global: ClassVar[bool] = False
    """It changes the model as a whole, whichever nodes the problem names."""
    may_be_approximate: ClassVar[bool] = False

    def variants(self, draft: Draft, problem: Problem) -> Sequence[Any]:
        """The ways to apply it, likeliest first; none if the problem is not its business. Leaves `draft` as it is."""
        return [None]

    @abstractmethod
    def apply(self, draft: Draft, problem: Problem, variant: Any) -> AppliedRewrite:
        """Edit `draft`, or raise `Refusal`."""


class NodeRewrite(Rewrite):
    """Replaces the problem's nodes one by one, and refuses only if it can replace none."""

    op_types: ClassVar[Collection[str]] = ()
    summary: ClassVar[str]
    """`AppliedRewrite.text`, with `{ops}` for the operators that were replaced."""
    caveat: ClassVar[str] = ""
    """Given by rules that move the outputs."""

    @abstractmethod
    def replace(self, node: ir.Node, build: Builder) -> ir.Value | Sequence[ir.Value]:
        """Build what takes the place of the node's outputs, or raise `Refusal`."""

    def matches(self, node: ir.Node, draft: Draft) -> bool:
        return node.domain == "" and node.op_type in self.op_types

    def targets(self, draft: Draft, problem: Problem) -> list[ir.Node]:
        nodes = draft.graph.all_nodes() if self.is_global else draft.nodes(problem.nodes)
        return [node for node in nodes if self.matches(node, draft)]

    def variants(self, draft: Draft, problem: Problem) -> Sequence[Any]:
        is_concerned = problem.code in self.cures or not self.is_global
        found = self.targets(draft, problem)
        return [None] if found and (is_concerned or not set(found).isdisjoint(draft.nodes(problem.nodes))) else []

    def apply(self, draft: Draft, problem: Problem, variant: Any) -> AppliedRewrite:
        def replace(build: Builder) -> None:
            build.replace(self.replace(build.anchor, build))

        replaced = edit_each(draft, self.targets(draft, problem), replace, "no node matches")
        text = self.summary.format(ops=listed(list(dict.fromkeys(node.op_type for node in replaced))))
        return AppliedRewrite(text, self.caveat, drifts=bool(self.caveat))


def edit_each(draft: Draft, nodes: Iterable[ir.Node], edit: Callable[[Builder], None], if_none: str) -> list[ir.Node]:
    """The nodes for which `edit` did not refuse. If there are none, its last refusal is raised, or else `if_none`."""
    edited, refusal = [], Refusal(if_none)
    for node in list(nodes):
        try:
            edit(Builder(draft, node))
            edited.append(node)
        except Refusal as error:
            _log.debug("%s `%s` is left as it is: %s", node.op_type, node.name, error)
            refusal = error
    if not edited:
        raise refusal
    return edited


@cache
def all_rewrites() -> dict[str, Rewrite]:
    """By name, in the order in which they are tried."""
    found: list[Rewrite] = []
    for module in modules_in(rules):
        found += [
            item()
            for item in vars(module).values()
            if isinstance(item, type) and issubclass(item, Rewrite) and item.__module__ == module.__name__
        ]
    return {rewrite.name: rewrite for rewrite in sorted(found, key=lambda rewrite: (rewrite.order, rewrite.name))}


def rewrites_for(problem: Problem) -> list[Rewrite]:
    """Those that are meant for its code, and then all others that cure some refusal, since a code can mislead."""
    meant = [each for each in all_rewrites().values() if problem.code in each.cures]
    others = [each for each in all_rewrites().values() if each not in meant and not _REFUSALS.isdisjoint(each.cures)]
    return meant + (others if problem.lies_in_its_nodes else [])
