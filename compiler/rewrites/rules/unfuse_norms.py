"""Take ONNX Runtime's fused norms apart. Exact.

`split-norms` leaves a plain norm behind an Add, and `spell-out-norms` needs no norm operator at all. Both refuse a node
whose mean or deviation is read.
"""

import onnx_ir as ir

from ....model.operators import SKIP_NORMS
from ..editing.builder import Builder
from ..editing.checks import dtype_of, is_read, optional_input, present, rank_of, require
from ..editing.draft import Draft
from ..rewrite import BROKEN, FORESEEN, UNSUPPORTED, NodeRewrite

_SKIP, _EMBED = "SkipLayerNormalization", "EmbedLayerNormalization"
_SKIP_RMS, _RMS = "SkipSimplifiedLayerNormalization", "SimplifiedLayerNormalization"
_CONTRIBUTED = "com.microsoft"
_SUM_OUTPUT = 3
_RMS_IN_ONNX_FROM = 23


class SplitNorms(NodeRewrite):
    name = "split-norms"
    cures = UNSUPPORTED | BROKEN | {FORESEEN}
    order = 26
    summary = "Split {ops} into sums and a plain norm"

    def matches(self, node: ir.Node, draft: Draft) -> bool:
        return node.domain == _CONTRIBUTED and node.op_type in {*SKIP_NORMS, _EMBED}

    def replace(self, node: ir.Node, build: Builder) -> list[ir.Value]:
        epsilon = node.attributes.get_float("epsilon", 1e-12)
        if node.op_type == _EMBED:
            total, (scale, shift) = _embeddings(node, build), present(node.inputs[5:7])
            normed = build.LayerNormalization(total, scale, shift, epsilon=epsilon)
            return [normed, _mask_lengths(node, build), total]
        total, scale, shift = _summed(node, build)
        if node.op_type == _SKIP:
            normed = build.LayerNormalization(total, scale, shift, epsilon=epsilon)
        else:
            op_type = "RMSNormalization" if build.opset >= _RMS_IN_ONNX_FROM else _RMS
            normed = build.contributed(op_type, [total, scale], {"epsilon": epsilon, "axis": -1}, domain="")
        return _outputs(normed, total)


class SpellOutNorms(NodeRewrite):
    name = "spell-out-norms"
    cures = UNSUPPORTED | BROKEN | {FORESEEN}
    order = 29
    summary = "Spell {ops} with ReduceMean and Sqrt"

    def matches(self, node: ir.Node, draft: Draft) -> bool:
        return node.op_type in SKIP_NORMS if node.domain == _CONTRIBUTED else (node.domain, node.op_type) == ("", _RMS)

    def replace(self, node: ir.Node, build: Builder) -> list[ir.Value]:
        if node.op_type == _RMS:
            _require_unread(node)
            (total, scale), shift, axis = present(node.inputs), None, node.attributes.get_int("axis", -1)
            axes = list(range(axis if axis < 0 else axis - rank_of(total), 0))
        else:
            (total, scale, shift), axes = _summed(node, build), [-1]
        # The squares would overflow float16.
        dtype = dtype_of(node.outputs[0] if node.outputs[0].type else total)
        wide = dtype if dtype == ir.DataType.DOUBLE else ir.DataType.FLOAT
        x = build.cast(total, wide)
        if node.op_type == _SKIP:
            x = build.Sub(x, build.ReduceMean(x, axes))
        epsilon = node.attributes.get_float("epsilon", 1e-5 if node.op_type == _RMS else 1e-12)
        deviation = build.Sqrt(build.Add(build.ReduceMean(build.Mul(x, x), axes), epsilon))
        normed = build.Mul(build.cast(build.Div(x, deviation), dtype), build.cast(scale, dtype))
        return _outputs(normed if shift is None else build.Add(normed, shift), total)


def _require_unread(node: ir.Node) -> None:
    require(not any(map(is_read, node.outputs[1:_SUM_OUTPUT])), "its mean or deviation is read")


def _summed(node: ir.Node, build: Builder) -> tuple[ir.Value, ir.Value, ir.Value | None]:
    """What a skip norm normalizes, with its scale and its shift."""
    _require_unread(node)
    x, skip, scale = present(node.inputs[:3])
    shift, bias = optional_input(node, 3), optional_input(node, 4)
    if node.op_type == _SKIP_RMS:
        shift, bias = None, shift
    total = build.Add(x, skip)
    return total if bias is None else build.Add(total, bias), scale, shift


def _outputs(normed: ir.Value, total: ir.Value) -> list[ir.Value]:
    """The two in between stand for outputs that nothing reads."""
    return [normed, ir.Value(), ir.Value(), total]


def _embeddings(node: ir.Node, build: Builder) -> ir.Value:
    tokens, words, places = present(node.inputs[index] for index in (0, 2, 3))
    segments, positions = node.inputs[1], optional_input(node, 8)
    if positions is None:
        placed = build.Slice(places, [0], build.sizes(tokens, [1]), [0])
    else:
        placed = build.Gather(places, positions)
    total = build.Add(build.Gather(words, tokens), placed)
    return total if segments is None else build.Add(total, build.Gather(node.inputs[4], segments))


def _mask_lengths(node: ir.Node, build: Builder) -> ir.Value:
    if len(node.outputs) < 2 or not is_read(node.outputs[1]):
        return ir.Value()
    require((mask := optional_input(node, 7)) is not None, "it gives the lengths of a mask that it does not have")
    return build.ReduceSum(mask, [1], keepdims=0)
