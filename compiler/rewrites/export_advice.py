"""What to change at export, for problems that no rewrite cured."""

from .rewrite import FAILS, ROUNDING, UNLOCATED, WRONG, Problem

_REPORT_IT = "`onnxscope reduce` cuts out a small case to send to the provider's makers."
_BY_CODE = {
    "attribute": "Export {ops} with other attributes, or build the same result from other operators.",
    "control-flow": "Export one model for each branch, or trace the loop for a fixed count, and choose in the caller.",
    "dtype": "Keep these tensors in float32 or int32 in the source model, or compute them outside the model.",
    "dynamic-shape": "Export with fixed input sizes, one model for each size that you need, and pad inputs up to them.",
    "no-kernel": "Build the source model without {ops}, or move that step to the start or end, outside the model.",
    "non-constant-input": "Make the parameters of {ops} constants in the source model.",
    "opset": "Export at an opset for which the provider has {ops}.",
    "rank": "Merge axes in the source model, so that these tensors have no more than the provider allows.",
    FAILS: f"Build the source model without this form of {{ops}}. {_REPORT_IT}",
    WRONG: f"Scale values so that they stay within float16 and int32, or avoid this form of {{ops}}. {_REPORT_IT}",
    ROUNDING: "The model magnifies small rounding errors from {ops} on. Check whether that matters, on real inputs.",
    UNLOCATED: _REPORT_IT,
}
_DATA_DEPENDENT = "Give the result of {ops} a fixed upper size and a mask, or split the model there."


def export_advice(problem: Problem, ops: str) -> str:
    """`ops` names the operators at fault. Empty where the cause's own advice is all there is."""
    template = _DATA_DEPENDENT if problem.details.get("data_dependent") else _BY_CODE.get(problem.code, "")
    return template.format(ops=ops)
