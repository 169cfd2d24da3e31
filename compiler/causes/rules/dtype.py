"""The provider has the operator, but not for this element type."""

from collections.abc import Collection

from ....model.graph import Node
from ....model.operators import QUANTIZE_STEPS
from ..context import OPS, CauseContext, Reason

ORDER = 30

_REPLACEABLE, _STAND_INS = ("bool", "int8", "uint8", "int16", "uint16", "int32", "int64"), ("int32", "float32")


def explain(context: CauseContext, node: Node) -> Reason | None:
    tensor = context.registry.refused_tensor(context.graph, node)
    if tensor is None or tensor.dtype is None:
        return None
    if tensor.container != "tensor":
        return wrong_container(tensor.container)
    return wrong_type(node, tensor.dtype, context.registry.types_beside(context.graph, node, tensor))


def wrong_container(container: str) -> Reason:
    text = f"This provider does not take {container} in {OPS}."
    return Reason("dtype", text, "Export the model with plain tensors here.", {"dtype": container})


def wrong_type(node: Node, dtype: str, taken: Collection[str] = ()) -> Reason:
    """`taken` has the types that the provider is known to take in its place."""
    text = f"This provider does not take {dtype} in {OPS}."
    return Reason("dtype", text, _advice(node, dtype, taken), {"dtype": dtype})


def _advice(node: Node, dtype: str, taken: Collection[str]) -> str:
    if dtype == "string":
        return "Turn text into numbers outside the model."
    if node.op_type in QUANTIZE_STEPS and not dtype.startswith(("float16", "float32", "float64", "bfloat")):
        # A cast would not do: the scales go with the type.
        eight_bits = next((each for each in ("uint8", "int8") if each in taken), None)
        command = "`onnxscope quantize FLOAT.onnx -p ID -o OUT.onnx --data SAMPLES{}`"
        if eight_bits:
            return (
                f"Quantize to {eight_bits}: this model was made for another chip. Start from the float model, with "
                f"{command.format(' --to w8a8')}. With `--to fp16` it makes float16 instead."
            )
        return f"Use the float model, or make the form that fits from it with {command.format('')}."
    if dtype in _REPLACEABLE and (stand_in := next((each for each in _STAND_INS if each in taken), None)):
        return f"Compute in {stand_in} where the values allow it: `onnxscope fix` tries that."
    if dtype == "float64" and "float32" in taken:
        return "Compute in float32: `onnxscope fix --allow-approximate` tries that."
    other = "float32" if "float32" in taken else next(iter(taken), None)
    return f"Cast to a type that the provider takes here, such as {other}." if other else "Use another type here."
