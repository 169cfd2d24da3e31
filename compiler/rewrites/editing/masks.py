"""The huge negative numbers with which models blank out attention scores. No narrow type has room for them."""

import numpy as np
import onnx_ir as ir

from ....model.operators import SELECTING_OPS
from .builder import Builder
from .checks import constant_tensor, is_op, present
from .draft import Draft

_MASKS_FROM = -1e4
_MOST_ELEMENTS = 2**22
# What a mask passes through on its way. Whether a value is a mask may be tested for, so comparisons get it too.
_PASSING = SELECTING_OPS | {"Add", "Cast", "Concat", "ConstantOfShape", "Max", "Min", "Mul", "Pad", "Trilu", "Where"}
_TAKERS = frozenset({"Attention", "GroupQueryAttention", "LogSoftmax", "MultiHeadAttention", "Softmax"})


def clamp_masks(draft: Draft, lowest: float) -> int:
    """Raises the constants that end in a Softmax to `lowest`, and says how many. Scores must be far above that."""
    limit, count = min(lowest, _MASKS_FROM), 0
    leads_to_softmax = _feeding_softmax(draft)
    for node in list(draft.graph.all_nodes()):
        is_test = is_op(node, "Equal") and any(each.producer() in leads_to_softmax for each in present(node.inputs))
        if node not in leads_to_softmax and not is_test:
            continue
        if is_op(node, "ConstantOfShape") and "value" in node.attributes:
            fill = node.attributes["value"].as_tensor().numpy()
            if fill.dtype.kind == "f" and lowest > fill.min() <= limit:
                node.attributes["value"] = ir.AttrTensor("value", ir.tensor(np.maximum(fill, lowest)))
                count += 1
        for index, value in enumerate(node.inputs):
            tensor = constant_tensor(value)
            if tensor is not None and tensor.dtype.is_floating_point() and 0 < tensor.size <= _MOST_ELEMENTS:
                array = draft.required_constant(value, "the mask")
                if lowest > float(array.min()) <= limit:
                    node.replace_input_with(index, Builder(draft, node).constant(array.clip(lowest), tensor.dtype))
                    count += 1
    return count


def _feeding_softmax(draft: Draft) -> set[ir.Node]:
    found = {node for node in draft.graph.all_nodes() if node.op_type in _TAKERS}
    pending = list(found)
    while pending:
        for maker in pending.pop().predecessors():
            if maker not in found and is_op(maker, *_PASSING):
                found.add(maker)
                pending.append(maker)
    return found
