"""The changes worth trying for a problem, and making one of them on a copy."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import onnx
from onnx_ir.serde import SerdeError

from ...compiler.rewrites.editing.calls import schema_at
from ...compiler.rewrites.editing.checks import Refusal, constant_tensor, present
from ...compiler.rewrites.editing.draft import Draft
from ...compiler.rewrites.rewrite import FAILS, WRONG, AppliedRewrite, NodeRewrite, Problem, Rewrite, rewrites_for
from ...compiler.rewrites.session_cures import SessionCure
from ...model.collector import collector_paused
from ...model.graph import Graph
from ...model.reader import Model
from .candidates import Candidate, lookalikes


@contextmanager
def refusing_on_surprises() -> Iterator[None]:
    """A rule that trips over an unusual node must not end the search, nor lose what other rules achieved."""
    try:
        yield
    except (ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError, SerdeError) as error:
        logging.getLogger(__name__).exception("A rewrite tripped")
        raise Refusal(f"it cannot handle this model ({type(error).__name__}: {error})") from error


@dataclass(frozen=True)
class Edit:
    id: str
    rewrite: Rewrite
    problem: Problem
    variant: Any = None

    @property
    def key(self) -> str:
        """The same for edits that do the same to one model."""
        scope = "" if self.rewrite.is_global else self.problem.nodes
        return f"{self.id} {self.variant} {scope} {list(self.problem.values)}"

    def apply(self, model: Model) -> tuple[onnx.ModelProto, AppliedRewrite]:
        """The edited model, with the user's names. Raises `Refusal`."""
        with collector_paused(), refusing_on_surprises():
            draft = Draft(model)
            change = self.rewrite.apply(draft, self.problem, self.variant)
            return draft.finish(), change


@dataclass(frozen=True)
class Recipe:
    """A candidate that its goal knows how to make, as where it is built anew without one of its parent's steps."""

    id: str
    key: str
    make: Callable[[], Candidate]
    """Raises `Refusal`."""


Proposal = Edit | SessionCure | Recipe


def _scopes(graph: Graph, problem: Problem) -> list[Problem]:
    """A diagnosis names only the first node that goes wrong, and a deep model has that node once in every layer."""
    if problem.code not in (FAILS, WRONG):
        return [problem]
    overflowing = problem.details.get("overflowing")
    others = (
        map(str, overflowing) if isinstance(overflowing, list) and overflowing else lookalikes(graph, problem.nodes[0])
    )
    wider = replace(problem, nodes=list(dict.fromkeys([*problem.nodes, *others])))
    return [wider] if problem.code == FAILS or len(wider.nodes) == 1 else [problem, wider]


def edits_for(graph: Graph, problem: Problem, draft: Draft) -> Iterator[Edit]:
    """Likeliest first. `draft` is the model of `graph`, and is only read."""
    ops = {graph.node[node].op_type for node in problem.nodes}
    for scope in _scopes(graph, problem):
        for rewrite in rewrites_for(scope):
            step_id = f"{rewrite.name}:{min(ops)}" if len(ops) == 1 and not rewrite.is_global else rewrite.name
            variants = []
            with suppress(Refusal), refusing_on_surprises():
                variants = rewrite.variants(draft, scope)
            yield from (Edit(step_id, rewrite, scope, variant) for variant in variants)


class Rehearsal:
    """Applies rewrites to a copy that is thrown away, to learn whether they would take a problem on."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._draft: Draft | None = None
        self._is_edited = False
        self._answers: dict[str, bool] = {}

    def has_rewrite(self, problem: Problem) -> bool:
        if problem.key not in self._answers:
            self._answers[problem.key] = False
            with suppress(Refusal), collector_paused(), refusing_on_surprises():
                edits = edits_for(self._model.graph, problem, self._draft_with(problem))
                meant = [edit for edit in edits if problem.code in edit.rewrite.cures]
                meant.sort(key=lambda edit: (edit.rewrite.is_global, not isinstance(edit.rewrite, NodeRewrite)))
                self._answers[problem.key] = any(map(self._changes_its_nodes, meant))
        return self._answers[problem.key]

    def _draft_with(self, problem: Problem) -> Draft:
        """A copy is slow to make, so one serves for as long as it has the nodes in question."""
        if self._draft is None or len(self._draft.nodes(problem.nodes)) < len(problem.nodes):
            self._draft, self._is_edited = Draft(self._model), False
        return self._draft

    def _changes_its_nodes(self, edit: Edit) -> bool:
        is_local = isinstance(edit.rewrite, NodeRewrite) and not edit.rewrite.is_global
        if self._is_edited and not is_local:
            self._draft = None
        draft = self._draft_with(edit.problem)
        before = _forms(draft, edit.problem)
        try:
            with refusing_on_surprises():
                edit.rewrite.apply(draft, edit.problem, edit.variant)
        except Refusal:
            return False
        self._draft, self._is_edited = draft if is_local else None, True
        if not edit.rewrite.is_global:
            return True
        draft.prune()
        return _forms(draft, edit.problem) != before


def _forms(draft: Draft, problem: Problem) -> list[object]:
    """What a provider looks at in the problem's nodes."""
    forms: list[object] = []
    for node in draft.nodes(problem.nodes):
        schema = schema_at(node.op_type, draft.opset)
        inputs = [(value, str(value.shape), constant_tensor(value) is None) for value in present(node.inputs)]
        forms.append((node, schema and schema.since_version, inputs))
    return forms
