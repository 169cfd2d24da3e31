"""The small models with which a device is measured."""

from collections.abc import Iterable, Mapping

from onnx import ModelProto, NodeProto, TensorProto, helper

from ...model.cutting import assemble, renamed
from ...model.protos import ELEMENT_TYPES
from ...runtime.session import Operands

_PLAIN_OPSETS = {"": 13}
_IR_VERSION = 10


def repeated(
    node: NodeProto,
    count: int,
    operands: Operands,
    constants: Iterable[TensorProto] = (),
    opsets: Mapping[str, int] = _PLAIN_OPSETS,
    keep_results: bool = False,
) -> ModelProto:
    """`count` copies of a node on the same inputs, to be run with optimization off.

    Only the shape of each result is read. That costs the device nothing, and frees the buffer for the next copy;
    otherwise allocating can take many times as long as the kernel. `keep_results` makes them outputs instead, for a
    provider that would drop unused work or has no Shape for their type.
    """
    nodes, results = [], []
    for index in range(count):
        copy = renamed(node, f"repeat{index}")
        nodes.append(copy)
        results += filter(None, copy.output)
        for name in () if keep_results else filter(None, copy.output):
            if node.op_type == "Transpose":  # The layout pass always runs, and would work its shape out without it.
                nodes.append(helper.make_node("Flatten", [name], [name := f"{name}_flat"], axis=0))
            nodes.append(helper.make_node("Shape", [name], [f"{name}_shape"]))
    inputs = [helper.make_tensor_value_info(name, ELEMENT_TYPES[kind], size) for name, (kind, size) in operands.items()]
    return assemble(nodes, inputs, results if keep_results else nodes[-1].output, opsets, _IR_VERSION, constants)
