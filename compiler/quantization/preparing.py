"""Putting a float model into the form in which ONNX Runtime's quantizer sees all of its weights."""

from contextlib import suppress

import onnx_ir as ir
from onnx_ir.passes import common

from ...model.operators import RESHAPING_OPS
from ..rewrites.editing.builder import Builder
from ..rewrites.editing.checks import Refusal, constant_tensor, is_op, present
from ..rewrites.editing.draft import Draft

_MOST_COPIED_ELEMENTS = 4096
# What is folded stays in the model's message, which cannot pass 2 GB.
_MOST_FOLDED_BYTES = 10**9


def expose_weights(draft: Draft) -> None:
    """Each weight becomes an initializer that its node reads directly, and each node gets a name. Exact."""
    common.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0)(draft.model)
    common.IdentityEliminationPass()(draft.model)
    _fold_rearranged_weights(draft)
    for number, node in enumerate(draft.graph):
        node.name = node.name or f"{node.op_type}_{number}"
        for index, value in enumerate(node.inputs):
            # A constant has one type, and its readers may come to differ in theirs.
            tensor = constant_tensor(value)
            is_small = tensor is not None and tensor.dtype == ir.DataType.FLOAT and tensor.size <= _MOST_COPIED_ELEMENTS
            if value is not None and is_small and len(value.uses()) > 1:
                node.replace_input_with(index, Builder(draft, node).constant(draft.constant(value)))


def _fold_rearranged_weights(draft: Draft) -> None:
    room = _MOST_FOLDED_BYTES
    for node in list(draft.graph):
        tensors = [constant_tensor(value) for value in present(node.inputs)]
        if not is_op(node, "Cast", "Transpose", *RESHAPING_OPS) or node.outputs[0].is_graph_output():
            continue
        if None not in tensors and tensors[0] is not None and 4 * tensors[0].size <= room:
            build = Builder(draft, node)
            with suppress(Refusal):
                if results := build.old.evaluate([draft.constant(value) for value in node.inputs]):
                    room -= results[0].nbytes
                    build.replace(build.constant(results[0]))
