"""Putting a float model into the form in which ONNX Runtime's quantizer sees all of its weights."""

from contextlib import suppress

import numpy as np
import onnx_ir as ir
from onnx_ir.passes import common

from ...model.operators import RESHAPING_OPS
from ..rewrites.editing.builder import Builder
from ..rewrites.editing.checks import Refusal, constant_tensor, is_op, made_by, only_reader, present, require
from ..rewrites.editing.draft import Draft

_MOST_COPIED_ELEMENTS = 4096
# What is folded stays in the model's message, which cannot pass 2 GB.
_MOST_FOLDED_BYTES = 10**9


def expose_weights(draft: Draft) -> None:
    """Each weight becomes an initializer that its node reads directly, and each node gets a name. Exact."""
    common.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0)(draft.model)
    common.IdentityEliminationPass()(draft.model)
    _fold_into_weights(draft)
    for number, node in enumerate(draft.graph):
        node.name = node.name or f"{node.op_type}_{number}"
        for index, value in enumerate(node.inputs):
            # A constant has one type, and its readers may come to differ in theirs.
            tensor = constant_tensor(value)
            is_small = tensor is not None and tensor.dtype == ir.DataType.FLOAT and tensor.size <= _MOST_COPIED_ELEMENTS
            if value is not None and is_small and len(value.uses()) > 1:
                node.replace_input_with(index, Builder(draft, node).constant(draft.constant(value)))


def _fold_into_weights(draft: Draft) -> None:
    room = _MOST_FOLDED_BYTES
    for node in list(draft.graph):
        is_norm = is_op(node, "BatchNormalization")
        if room > 0 and (is_norm or is_op(node, "Cast", "Transpose", *RESHAPING_OPS)):
            with suppress(Refusal):
                room -= (_fold_norm if is_norm else _fold_rearrangement)(Builder(draft, node))


def _fold_rearrangement(build: Builder) -> int:
    """Returns the bytes of the new weight."""
    inputs = present(build.anchor.inputs)
    require(all(constant_tensor(each) is not None for each in inputs), "it works on data")
    require(not build.anchor.outputs[0].is_graph_output(), "it gives an output")
    if results := build.old.evaluate([build.draft.constant(each) for each in inputs]):
        build.replace(build.constant(results[0]))
    return results[0].nbytes if results else 0


def _fold_norm(build: Builder) -> int:
    """Into the Conv before it, as a runtime would do, but cannot once there is rounding between the two."""
    norm, (data, *parameters) = build.anchor, present(build.anchor.inputs)
    conv = made_by(data, "Conv")
    require(conv and only_reader(data) and len(norm.outputs) == 1, "it does not follow a Conv alone")
    assert conv is not None
    scale, shift, mean, variance = (build.draft.required_constant(each, "a parameter") for each in parameters)
    weight, *bias = (build.draft.required_constant(each, "a weight") for each in present(conv.inputs[1:]))
    require(scale.ndim == 1, "it has parameters for each position")
    gain = scale / np.sqrt(variance + build.old.attribute("epsilon"))
    folded = weight * gain.reshape(-1, *[1] * (weight.ndim - 1)), (sum(bias) - mean) * gain + shift
    conv.resize_inputs(3)
    for place, values in enumerate(folded, 1):
        conv.replace_input_with(place, Builder(build.draft, conv).constant(values.astype(weight.dtype)))
    name = norm.outputs[0].name
    norm.outputs[0].replace_all_uses_with(data, replace_graph_outputs=True)
    build.draft.remove(norm)
    data.name = name
    return weight.nbytes
