"""Build GatherBlockQuantized from plain Gathers: pick the rows' bytes, look up what each byte holds, and scale. Exact.

The table stays as small as it is, and shared with whatever else reads it. Refuses tables that are not a matrix with
its blocks along the rows.
"""

import numpy as np
import onnx_ir as ir

from ..editing.builder import Builder
from ..editing.checks import (
    constant_tensor,
    dtype_of,
    is_static,
    made_by,
    optional_input,
    present,
    rank_of,
    require,
    static_shape,
)
from ..editing.draft import Draft
from ..rewrite import BROKEN, FORESEEN, UNSUPPORTED, NodeRewrite

_BYTES = ir.DataType.UINT8


class BlockGather(NodeRewrite):
    name = "block-gather"
    cures = UNSUPPORTED | BROKEN | {FORESEEN}
    order = 12
    summary = "Build {ops} from plain Gathers, with the table still packed"

    def matches(self, node: ir.Node, draft: Draft) -> bool:
        return (node.domain, node.op_type) == ("com.microsoft", "GatherBlockQuantized")

    def replace(self, node: ir.Node, build: Builder) -> ir.Value:
        (table, indices, scales), number = present(node.inputs[:3]), node.attributes.get_int
        require(is_static(table) and rank_of(table) == 2, "its table is not a matrix of a fixed size")
        is_by_rows = (number("gather_axis", 0) % 2, number("quantize_axis", 1) % 2) == (0, 1)
        require(is_by_rows, "its blocks do not lie along the rows that it picks")
        stored, dtype, (rows, width) = dtype_of(table), dtype_of(scales), static_shape(table)
        bits = number("bits", 4) if stored == _BYTES else stored.bitwidth
        require(bits in (2, 4, 8), f"its values have {bits} bits")
        if stored == _BYTES:
            width, packed = width * 8 // bits, _before_reshaping(table)
        else:
            require(width * bits % 8 == 0, "the rows of its table do not end with a whole byte")
            packed = _as_bytes(table, [rows, width * bits // 8], build)
        zeros, levels = optional_input(node, 3), _levels(bits, stored.is_signed())
        if zeros is None and stored == _BYTES:
            levels = levels - 2 ** (bits - 1)

        picked = build.cast(build.Gather(packed, indices), ir.DataType.INT32)
        values = build.Reshape(build.Gather(build.constant(levels, dtype), picked), [0] * rank_of(indices) + [width])
        block_of_column = build.constant(np.arange(width) // number("block_size", 128), ir.DataType.INT32)

        def by_column(by_block: ir.Value) -> ir.Value:
            return build.Gather(build.cast(build.Gather(by_block, indices), dtype), block_of_column, axis=-1)

        if zeros is not None:
            points = build.draft.required_constant(zeros, "the zero points")
            points = levels[points].reshape(rows, -1) if stored == _BYTES else points
            values = build.Sub(values, by_column(build.constant(points.astype(np.float32), dtype)))
        return build.Mul(values, by_column(scales))


def _levels(bits: int, is_signed: bool) -> np.ndarray:
    """For each byte, the numbers that it holds, the lowest bits first."""
    levels = (np.arange(256)[:, None] >> np.arange(0, 8, bits)) % 2**bits
    return np.where(levels >= 2 ** (bits - 1), levels - 2**bits, levels) if is_signed else levels


def _before_reshaping(table: ir.Value) -> ir.Value:
    """A table that is tied to the last MatMulNBits comes through a Reshape, which would be folded into a copy."""
    source = reshape.inputs[0] if (reshape := made_by(table, "Reshape")) else None
    has_same_rows = source is not None and is_static(source) and static_shape(source)[:1] == static_shape(table)[:1]
    return source if source is not None and has_same_rows else table


def _as_bytes(table: ir.Value, shape: list[int], build: Builder) -> ir.Value:
    """No Gather takes 4-bit numbers. A weight that lies in a file stays there."""
    tensor = constant_tensor(table)
    require(tensor is not None, "the model does not hold its table as a constant")
    assert tensor is not None
    name, sizes = f"{table.name}_bytes", ir.Shape(shape)
    if isinstance(tensor, ir.ExternalTensor):
        same = ir.ExternalTensor(tensor.location, tensor.offset, tensor.length, _BYTES, shape=sizes, name=name)
    else:
        same = ir.tensor(np.frombuffer(tensor.tobytes(), np.uint8).reshape(shape))
    return build.adopt(ir.Value(name=name, type=ir.TensorType(_BYTES), shape=sizes, const_value=same))
