"""Join written-out norms and GELUs into single operators, with onnxscript's fusions. Exact up to rounding."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import onnx_ir as ir

from ....model.units import tallied
from ..editing.checks import is_op, is_read, require
from ..editing.draft import Draft
from ..rewrite import AppliedRewrite, Problem, Rewrite

LAYER_NORM_OPSET = 17


class FuseNorms(Rewrite):
    name = "fuse-norms"
    cures = ()
    is_global = True

    def variants(self, draft: Draft, problem: Problem) -> Sequence[bool]:
        """Whether a norm also takes in the sum before it, for which fewer providers have an operator."""
        return [True, False]

    def apply(self, draft: Draft, problem: Problem, variant: bool) -> AppliedRewrite:
        # onnxscript takes half a second to load.
        from onnxscript.optimizer import basic_constant_propagation
        from onnxscript.rewriter.ort_fusions import erfgelu, gelu, rms_normalization, skip_normalization

        fusions = [gelu.fuse_gelu, erfgelu.fuse_erfgelu, rms_normalization.fuse_rms_normalization]
        if draft.opset >= LAYER_NORM_OPSET:
            fusions.append(_fuse_layer_norms)
        if variant:
            fusions += skip_normalization.fuse_skip_layer_normalization, skip_normalization.fuse_skip_rms_normalization
        basic_constant_propagation(draft.graph.all_nodes())
        before = set(draft.graph.all_nodes())
        for fuse in fusions:
            fuse(draft.model)
        fused = [node for node in draft.graph.all_nodes() if node not in before]
        require(fused, "no norm or GELU is left to fuse")
        for node in fused:
            node.name = f"{node.outputs[0].name}/{node.op_type}"
            for statistic in (each for each in node.outputs[1:] if not is_read(each)):
                statistic.name = ""
        return AppliedRewrite(f"Fuse nodes into {tallied(node.op_type for node in fused)}")


def _fuse_layer_norms(model: ir.Model) -> None:
    """onnxscript's pattern has ReduceMean as opset 18 spells it. At 17 its axes are an attribute."""
    from onnxscript.rewriter import pattern
    from onnxscript.rewriter.rules.fusion import _layer_norm

    class WithAxesAsAttribute(_layer_norm.LayerNormFusion):
        def pattern(self, op: Any, x: Any, scale: Any, epsilon: Any) -> Any:
            others = {name: getattr(op, name) for name in ("Add", "Div", "Mul", "Pow", "Reciprocal", "Sqrt", "Sub")}
            spelt = SimpleNamespace(ReduceMean=lambda x, axes, **rest: op.ReduceMean(x, axes=axes, **rest), **others)
            return super().pattern(spelt, x, scale, epsilon)

    for node in (each for each in model.graph.all_nodes() if is_op(each, "ReduceMean")):
        node.attributes.setdefault("keepdims", ir.AttrInt64("keepdims", 1))
    pattern.RewriteRuleSet([WithAxesAsAttribute.rule(), *_layer_norm.layer_normalization_rules]).apply_to_model(model)
