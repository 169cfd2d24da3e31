"""Compute float16 norms in float32, for providers that hold the mean square in the type of the input. Exact."""

from collections.abc import Sequence

import onnx_ir as ir

from ....model.operators import NORMS
from ....model.units import counted
from ..editing.checks import present, require
from ..editing.draft import Draft
from ..editing.retyping import Retyper
from ..rewrite import FORESEEN, WRONG, AppliedRewrite, Problem, Rewrite


class WidenNorms(Rewrite):
    name = "widen-norms"
    cures = (WRONG, FORESEEN)
    order = 14

    def variants(self, draft: Draft, problem: Problem) -> Sequence[None]:
        return [None] if problem.code in self.cures and _half_norms(draft, problem.nodes) else []

    def apply(self, draft: Draft, problem: Problem, variant: None) -> AppliedRewrite:
        # A large value stays in the residual stream, so curing only the first norm that it meets would gain nothing.
        others = problem.details.get("overflowing")
        norms = _half_norms(draft, [*problem.nodes, *map(str, others if isinstance(others, list) else ())])
        require(norms, "the nodes are no float16 norms")
        Retyper(draft, ir.DataType.FLOAT16, ir.DataType.FLOAT).retype(norms)
        return AppliedRewrite(f"Compute {counted(len(norms), 'norm')} in float32 instead of float16")


def _half_norms(draft: Draft, ids: list[str]) -> list[ir.Node]:
    norms = {node for node in draft.nodes(ids) if node.op_type in NORMS}
    return draft.in_order({node for node in norms if present(node.inputs)[0].dtype == ir.DataType.FLOAT16})
