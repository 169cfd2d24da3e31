"""Compute integer arithmetic in int32, or failing that in float32.

Exact where interval arithmetic proves that every value fits, approximate otherwise. Refuses constants that do not fit,
and in float32 anything that relies on integer division. Booleans and integers of 8 or 16 bits always fit, but their
arithmetic wraps round, so only nodes that move or compare them are changed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import onnx_ir as ir

from ....model.operators import SELECTING_OPS, TENSOR_SHAPE_READERS
from ....model.units import counted
from ..editing.checks import constant_tensor, is_op, present, require
from ..editing.draft import Draft
from ..editing.retyping import Retyper, can_retype, grow_region, holds_data, tensors_of, type_name
from ..editing.value_ranges import ValueRanges
from ..rewrite import AppliedRewrite, Problem, Rewrite

_INT32, _INT64, _FLOAT = ir.DataType.INT32, ir.DataType.INT64, ir.DataType.FLOAT
_LARGEST = {_INT32: 2**31 - 1, _FLOAT: 2**24}
_SMALL = (ir.DataType.BOOL, ir.DataType.INT8, ir.DataType.UINT8, ir.DataType.INT16, ir.DataType.UINT16)
# Such a table was made small to save memory.
_MOST_WIDENED_ELEMENTS = 2**24
_MOVING = SELECTING_OPS | {
    "ArgMax", "ArgMin", "Clip", "Concat", "ConstantOfShape", "DepthToSpace", "Equal", "Greater", "GreaterOrEqual",
    "Less", "LessOrEqual", "Max", "Min", "Pad", "ScatterElements", "ScatterND", "SpaceToDepth", "Trilu", "Where",
}  # fmt: skip
_SAME_IN_FLOAT = _MOVING | {"Abs", "Add", "Cast", "CumSum", "Mul", "Neg", "Range", "ReduceSum", "Sign", "Sub"}
_SAME_IN = {_FLOAT: _SAME_IN_FLOAT, _INT32: _SAME_IN_FLOAT | {"Div", "MatMul", "Mod", "Pow", "ReduceProd", "TopK"}}


@dataclass(frozen=True)
class Narrowing:
    old: ir.DataType
    new: ir.DataType
    interface: bool = False
    """Whether the model's int64 inputs and outputs become int32 too, which saves a cast on the CPU."""


class NarrowIntegers(Rewrite):
    name = "narrow-integers"
    cures = ("dtype", "unknown")
    order = 25
    may_be_approximate = True

    def variants(self, draft: Draft, problem: Problem) -> Sequence[Narrowing]:
        nodes = draft.nodes(problem.nodes)
        types = {value.dtype for node in nodes for value in _data(draft, node) if constant_tensor(value) is None}
        moved = {_moved_type(draft, node) for node in nodes}
        ways = [Narrowing(old, new) for old in _SMALL if old in moved for new in (_INT32, _FLOAT)]
        if _INT64 not in types:
            return ways + [Narrowing(_INT32, _FLOAT)] * (_INT32 in types)
        at_edge = any(value.dtype == _INT64 for value in (*draft.graph.inputs, *draft.graph.outputs))
        edges = (False, True)[: 1 + at_edge]
        return ways + [Narrowing(_INT64, new, edge) for edge in edges for new in (_INT32, _FLOAT)]

    def apply(self, draft: Draft, problem: Problem, variant: Narrowing) -> AppliedRewrite:
        old, new, name = variant.old, variant.new, type_name(variant.new)

        def admits(node: ir.Node) -> bool:
            if old in _SMALL:
                return _moved_type(draft, node) == old
            return can_retype(draft, node) and node.op_type in _SAME_IN[new]

        seeds = draft.nodes(problem.nodes)
        require(any(map(admits, seeds)), f"{seeds[0].op_type} would not give the same results in {name}")
        on_host = _shape_arithmetic(draft)
        region = grow_region(
            draft,
            list(filter(admits, seeds)),
            lambda value: value.dtype == old,
            lambda node: admits(node) and node not in on_host and any(v.dtype == old for v in _data(draft, node)),
        )
        ranges, proved = ValueRanges(draft), True
        for value in (value for node in region for value in _data(draft, node) if value.dtype == old):
            fits = max(map(abs, ranges[value])) <= _LARGEST[new]
            if (constant := constant_tensor(value)) is not None:
                require(fits, f"the constant `{value.name}` does not fit {name}")
                is_table = old in _SMALL and constant.size > _MOST_WIDENED_ELEMENTS
                require(not is_table, f"the constant `{value.name}` would take too much memory in {name}")
            proved &= fits
        retyper = Retyper(draft, old, new)
        retyper.retype_with_interface(region, _INT32) if variant.interface else retyper.retype(region)
        caveat = "" if proved else f"it is wrong for values beyond ±{_LARGEST[new]:,}, which cannot be ruled out"
        return AppliedRewrite(f"Compute {counted(len(region), 'node')} in {name} instead of {type_name(old)}", caveat)


def _data(draft: Draft, node: ir.Node) -> list[ir.Value]:
    """The tensors of `node` that narrowing would change."""
    if not can_retype(draft, node):
        return tensors_of(node)
    inputs = [value for index, value in enumerate(node.inputs) if holds_data(node, index, draft.opset)]
    return [*present(inputs), *node.outputs]


def _moved_type(draft: Draft, node: ir.Node) -> ir.DataType | None:
    """The type of the values that the node moves or compares, if it does no more than that."""
    if not (can_retype(draft, node) and node.op_type in _MOVING):
        return None
    return _data(draft, node)[0].dtype if node.attributes.get_string("reduction", "none") == "none" else None


def _shape_arithmetic(draft: Draft) -> set[ir.Node]:
    """Nodes that read only shapes and constants. They run on the CPU at no cost, and their readers want int64."""
    found: set[ir.Node] = set()
    for node in draft.graph.all_nodes():
        small = all(value.producer() in found or constant_tensor(value) is not None for value in present(node.inputs))
        if is_op(node, *TENSOR_SHAPE_READERS) or (small and not is_op(node, "ConstantOfShape", "Expand", "Range")):
            found.add(node)
    return found
