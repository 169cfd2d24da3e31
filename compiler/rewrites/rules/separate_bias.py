"""Take the bias out of a MatMulNBits or a convolution, and add it with an Add of its own. Exact."""

import onnx_ir as ir

from ..editing.builder import Builder
from ..editing.checks import optional_input, rank_of
from ..editing.draft import Draft
from ..rewrite import FORESEEN, KNOWN_FAULT, UNSUPPORTED, NodeRewrite

_BIAS_PLACES = {("com.microsoft", "MatMulNBits"): 5, ("", "Conv"): 2, ("", "ConvTranspose"): 2}


class SeparateBias(NodeRewrite):
    name = "separate-bias"
    cures = UNSUPPORTED | KNOWN_FAULT | {FORESEEN}
    order = 58
    summary = "Add the bias of {ops} with a separate Add"

    def matches(self, node: ir.Node, draft: Draft) -> bool:
        place = _BIAS_PLACES.get((node.domain, node.op_type))
        bias = None if place is None else optional_input(node, place)
        # ONNX Runtime folds a constant bias back into a convolution.
        return bias is not None and (bool(node.domain) or draft.constant(bias) is None)

    def replace(self, node: ir.Node, build: Builder) -> ir.Value:
        place = _BIAS_PLACES[node.domain, node.op_type]
        bias = node.inputs[place]
        assert bias is not None
        if not node.domain:
            bias = build.Reshape(bias, [-1] + [1] * (rank_of(node.outputs[0]) - 2))
        return build.Add(build.copy_with_inputs(node.inputs[:place])[0], bias)
