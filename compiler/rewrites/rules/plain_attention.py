"""Give GroupQueryAttention its query, key and value apart, and already rotated. Exact.

A folder that was built for the CPU or CUDA has it do both itself, which DirectML cannot. The cache stays wired to the
node, so it can still lie in one buffer. Refuses a node that also scales, normalizes or takes positions.
"""

import onnx_ir as ir

from ..editing.builder import Builder
from ..editing.checks import optional_input, present, require, sizes_of, static_shape
from ..editing.draft import Draft
from ..rewrite import BROKEN, FORESEEN, UNSUPPORTED, NodeRewrite

_LENGTHS, _COSINES, _SINES, _POSITIONS = 5, 7, 8, 9
_PLAIN_INPUTS = 12


class PlainAttention(NodeRewrite):
    name = "plain-attention"
    cures = UNSUPPORTED | BROKEN | {FORESEEN}
    order = 14
    summary = "Split and rotate the inputs of {ops} before it"

    def matches(self, node: ir.Node, draft: Draft) -> bool:
        is_attention = (node.domain, node.op_type) == ("com.microsoft", "GroupQueryAttention")
        return is_attention and (node.inputs[1] is None or bool(node.attributes.get_int("do_rotary", 0)))

    def replace(self, node: ir.Node, build: Builder) -> list[ir.Value]:
        require(not present(node.inputs[_PLAIN_INPUTS:]), "it scales or normalizes its inputs too")
        require(optional_input(node, _POSITIONS) is None, "it takes positions of its own")
        inputs, number = [optional_input(node, index) for index in range(_PLAIN_INPUTS)], node.attributes.get_int
        heads, shared_heads = number("num_heads", 1), number("kv_num_heads", 1)
        query, key, value = present(inputs[:3]) if inputs[1] else _unpacked(node, heads, shared_heads, build)
        if number("do_rotary", 0):
            cosines, sines = present(inputs[_COSINES : _SINES + 1])
            half = static_shape(cosines)[-1]
            positions = _positions(node, build)
            turning = {"interleaved": number("rotary_interleaved", 0), "rotary_embedding_dim": 2 * half}

            def rotated(x: ir.Value, count: int) -> ir.Value:
                y = build.contributed("RotaryEmbedding", [x, positions, cosines, sines], turning | {"num_heads": count})
                y.type, y.shape = x.type, x.shape
                return y

            query, key = rotated(query, heads), rotated(key, shared_heads)
            inputs[_COSINES] = inputs[_SINES] = None
        outputs = build.copy_with_inputs([query, key, value, *inputs[3:]])
        if plain := outputs[0].producer():
            plain.attributes.add(ir.AttrInt64("do_rotary", 0))
        return outputs


def _unpacked(node: ir.Node, heads: int, shared_heads: int, build: Builder) -> list[ir.Value]:
    packed = present(node.inputs)[0]
    width = sizes_of(packed)[-1]
    require(width, "the width of its packed input is unknown")
    head = (width or 0) // (heads + 2 * shared_heads)
    ends = [head * count for count in (heads, heads + shared_heads, heads + 2 * shared_heads)]
    return [build.Slice(packed, [start], [end], [2]) for start, end in zip([0, *ends], ends, strict=False)]


def _positions(node: ir.Node, build: Builder) -> ir.Value:
    """Counted back from each sequence's last position. A Range would be made on the CPU, and stop graph capture."""
    last = build.Reshape(build.cast(present([node.inputs[_LENGTHS]])[0], ir.DataType.FLOAT), [-1, 1])
    last = build.Expand(last, build.sizes(present(node.inputs)[0], [0, 1]))
    ones, axis = build.Add(build.Mul(last, 0), 1), build.constant(1, ir.DataType.INT32)
    counted_back = build.Sub(last, build.CumSum(ones, axis, exclusive=1, reverse=1))
    # A prompt that is padded at its end still begins at 0.
    return build.cast(build.Max(counted_back, build.CumSum(ones, axis, exclusive=1)), ir.DataType.INT64)
