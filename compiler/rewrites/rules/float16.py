"""Compute in float16, with the model's inputs and outputs as they were. Approximate.

The problem's nodes stay in float32. So does what depends on sizes, indices and small constants alone: positions and
rotation angles lose too much in float16, and cost little.
"""

from collections.abc import Iterable

import numpy as np
import onnx
import onnx_ir as ir

from ....model.operators import QUANTIZE_STEPS, RANDOM_OPS, SHAPE_READERS, SKIP_NORMS
from ....model.saving import NARROWED_WHEN_SAVED
from ....model.units import counted
from ..editing.builder import Builder
from ..editing.calls import schema_at
from ..editing.checks import bodies_of, constant_tensor, is_op, present, require
from ..editing.draft import Draft
from ..editing.masks import clamp_masks
from ..editing.retyping import Retyper, formal_input, tensors_of
from ..rewrite import AppliedRewrite, Problem, Rewrite

CAVEAT = "float16 keeps about 3 digits where float32 keeps 7"

_FLOAT, _HALF = ir.DataType.FLOAT, ir.DataType.FLOAT16
_LARGEST, _SMALLEST = float(np.finfo(np.float16).max), float(np.finfo(np.float16).smallest_subnormal)
# It leaves room to add scores, and a second mask, without overflow.
_MASK = -1e4
_WEIGHT_ELEMENTS = 256
_TAKING_EPSILONS = ("Add", "Clip", "Max")
# Every float argument of these has one type, which may be float16.
_FUSED_OPS = SKIP_NORMS | {
    "Attention", "BiasAdd", "BiasGelu", "BiasSoftmax", "BiasSplitGelu", "EmbedLayerNormalization", "FastGelu",
    "FusedMatMul", "GatherBlockQuantized", "Gelu", "GroupQueryAttention", "LayerNormalization", "MatMulNBits",
    "MultiHeadAttention", "QuickGelu", "RotaryEmbedding", "SimplifiedLayerNormalization",
}  # fmt: skip
# These name their result's type in an attribute, or round to a grid that float16 would shift.
_LEFT_ALONE = RANDOM_OPS | QUANTIZE_STEPS | {"Constant", "EyeLike"}


class Float16(Rewrite):
    name = "float16"
    cures = ()
    is_global = True
    may_be_approximate = True

    def apply(self, draft: Draft, problem: Problem, variant: None) -> AppliedRewrite:
        region, kept = _region(draft, problem.nodes), draft.nodes(problem.nodes)
        require(any(not is_op(node, "Cast") for node in region), "nothing in the model computes in float32")
        _raise_epsilons(draft, region)
        before = set(draft.graph.all_nodes())
        Retyper(draft, _FLOAT, _HALF).retype(region)
        for node in draft.graph.all_nodes():
            if node not in before and is_op(node, "Cast") and present(node.inputs)[0].is_initializer():
                node.doc_string = NARROWED_WHEN_SAVED
        left = f", and keep {len(kept):,} in float32" if kept else ""
        text = f"Compute {counted(len(region), 'node')} in float16{left}"
        return AppliedRewrite(text, CAVEAT, drifts=True)


def narrowed_nodes(draft: Draft, kept: Iterable[str]) -> list[str]:
    """The ids of the nodes that the rewrite would narrow, in the order in which they run."""
    return draft.ids_of(set(_region(draft, kept)))


def with_small_masks(draft: Draft) -> onnx.ModelProto:
    """Still in float32, but with the values that the float16 model will meet."""
    clamp_masks(draft, _MASK)
    return draft.finish()


def _region(draft: Draft, kept: Iterable[str]) -> list[ir.Node]:
    clamp_masks(draft, _MASK)
    left = set(draft.nodes(kept))
    return [node for node in _working_on_data(draft) if node not in left and _can_narrow(draft, node)]


def _working_on_data(draft: Draft) -> list[ir.Node]:
    """The nodes that the values of a float input or of a weight reach."""
    found: dict[ir.Node, None] = {}

    def holds_data(value: ir.Value) -> bool:
        if (tensor := constant_tensor(value)) is not None:
            return tensor.size >= _WEIGHT_ELEMENTS
        if (maker := value.producer()) is None:
            return value.dtype is not None and value.dtype.is_floating_point()
        return any(bodies_of(maker)) or (maker in found and maker.op_type not in SHAPE_READERS)

    for node in draft.graph.all_nodes():
        # A picture may come as bytes.
        is_picture = is_op(node, "Cast") and present(node.inputs)[0].dtype in (ir.DataType.UINT8, ir.DataType.INT8)
        if is_picture or any(map(holds_data, present(node.inputs))):
            found[node] = None
    return list(found)


def _can_narrow(draft: Draft, node: ir.Node) -> bool:
    values = tensors_of(node)
    if node.op_type in _LEFT_ALONE or any(bodies_of(node)) or not any(value.dtype == _FLOAT for value in values):
        return False
    if not all(isinstance(value.type, ir.TensorType) for value in values if value.name):
        return False
    schema = schema_at(node.op_type, draft.opset) if node.domain == "" else None
    if schema is None:
        return node.op_type in _FUSED_OPS and _constants_fit(draft, node, range(len(node.inputs)))
    floats = [index for index, value in enumerate(node.inputs) if value is not None and value.dtype == _FLOAT]
    narrowed = [index for index in floats if "tensor(float16)" in formal_input(schema, index).types]
    results = zip(node.outputs, [*schema.outputs, *[schema.outputs[-1]] * len(node.outputs)], strict=False)
    has_halves = all("tensor(float16)" in formal.types for value, formal in results if value.dtype == _FLOAT)
    return has_halves and (is_op(node, "Cast") or bool(narrowed)) and _constants_fit(draft, node, narrowed)


def _constants_fit(draft: Draft, node: ir.Node, places: range | list[int]) -> bool:
    """A bound may become infinite, and an epsilon larger. A factor must keep its digits."""
    for value in present(node.inputs[index] for index in places):
        if value.dtype == _FLOAT and (array := draft.constant(value)) is not None and array.size:
            largest = max(abs(float(array.min())), abs(float(array.max())))
            overflows = _LARGEST < largest < np.inf and not is_op(node, "Clip", "Min", "Max")
            if overflows or (0 < largest < 100 * _SMALLEST and not is_op(node, *_TAKING_EPSILONS)):
                return False
    return True


def _raise_epsilons(draft: Draft, region: list[ir.Node]) -> None:
    """Keeping them in float32 would put casts into the middle of a norm, and stop its fusion."""
    for node in (each for each in region if is_op(each, *_TAKING_EPSILONS)):
        for index, tensor in enumerate(map(constant_tensor, node.inputs)):
            if tensor is None or tensor.dtype != _FLOAT or tensor.size != 1:
                continue
            if 0 < (array := tensor.numpy()).item() < _SMALLEST:
                node.replace_input_with(index, Builder(draft, node).constant(np.full_like(array, _SMALLEST)))
