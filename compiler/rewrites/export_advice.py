"""What to change at export, for problems that no rewrite cured."""

from .rewrite import FAILS, FORCED, KNOWN_FAULT, ROUNDING, WRONG, Problem

_BY_CODE = {
    "attribute": "Export {ops} with other attributes, or build the same result from other operators.",
    "control-flow": "Export one model for each branch, or trace the loop for a fixed count, and choose in the caller.",
    "dtype": "Keep these tensors in float32 or int32 in the source model, or compute them outside the model.",
    "dynamic-shape": "Export with fixed input sizes, one model for each size that you need, and pad inputs up to them.",
    "no-kernel": "Build the source model without {ops}, or move that step to the start or end, outside the model.",
    "non-constant-input": "Make the parameters of {ops} constants in the source model.",
    "opset": "Export at an opset for which the provider has {ops}.",
    "rank": "Merge axes in the source model, so that these tensors have no more than the provider allows.",
    FORCED: "To run on the device, build the source model without this form of {ops}.",
    ROUNDING: "The model magnifies small rounding errors from {ops} on. Check whether that matters, on real inputs.",
}
_BY_RANGE_FAULT = {
    "overflow": "Scale values down so that they stay within float16.",
    "underflow": "Scale values up so that float16 can tell them from zero.",
    "truncation": "Keep these values within int32.",
}
_DATA_DEPENDENT = "Give the result of {ops} a fixed upper size and a mask, or cut there with `onnxscope split`."
_AVOID_IT = "Build the source model without this form of {ops}."
_REPORT_IT = "`onnxscope reduce` cuts out a small case to send to the provider's makers."


def export_advice(problem: Problem, ops: str) -> str:
    """`ops` names the operators at fault. Empty where the problem's own advice is all there is."""
    if "`onnxscope quantize" in problem.advice:  # The export is not at fault, but the quantizing after it.
        return ""
    if "varying" in problem.details or ("`onnxscope split" in problem.advice and problem.code == "control-flow"):
        return ""
    if problem.code in KNOWN_FAULT:
        template = _BY_RANGE_FAULT.get(str(problem.details.get("fault"))) or _for_fault(problem)
    else:
        template = _DATA_DEPENDENT if problem.details.get("data_dependent") else _BY_CODE.get(problem.code, "")
    return template.format(ops=ops)


def _for_fault(problem: Problem) -> str:
    if problem.details.get("blame") != "provider":
        return ""
    return f"{_AVOID_IT} {_REPORT_IT}" if problem.code in (FAILS, WRONG) else _REPORT_IT
