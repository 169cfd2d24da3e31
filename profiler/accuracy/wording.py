"""What a check found, in plain words."""

from ...model.graph import Graph
from ...model.units import listed
from .results import Accuracy, Fault

ADVICE: dict[Fault, str] = {
    "wrong-kernel": "Try `onnxscope fix` for a way round, and `onnxscope reduce` for a small model to report.",
    "fusion": "Switch the fusion off if it can be, and file the bug with the model from `onnxscope reduce`.",
    "overflow": "Scale the values down, or keep this part in float32: `onnxscope fix` tries that.",
    "underflow": "Scale the values up, or keep this part in float32 on the CPU.",
    "truncation": "Keep this node on the CPU, or keep its values within 32 bits.",
    "rounding": "Keep the nodes up to this one in a wider type. Or try real inputs first, given with --inputs.",
    "unknown": "`onnxscope reduce` shrinks the model to the nodes that show the fault.",
}


def format_error(error: float | None) -> str:
    if error is None:
        return ""
    if error == 0:
        return "0"
    if error < 1e-4 or error >= 100:
        return f"{error:.1e}"
    return f"{error:.0%}" if error >= 0.1 else f"{error * 100:.2g}%"


def name_node(graph: Graph, node: str) -> str:
    return f"{graph.node[node].op_type} `{graph.label(node)}`"


def describe_match(accuracy: Accuracy) -> str:
    if not accuracy.error:
        return "The outputs equal the CPU's."
    if accuracy.cpu_off_node:
        return f"The outputs are right, though {format_error(accuracy.error)} from the CPU's."
    checked = " Checked node by node: no kernel is to blame." if accuracy.nodes else ""
    if accuracy.probing_changed_result:
        checked += " Probing changed the result, as it undoes fusions."
    return f"The outputs match the CPU's at {accuracy.precision}: error {format_error(accuracy.error)}.{checked}"


def describe_mismatch(accuracy: Accuracy, graph: Graph, own_error: float | None, fused_with: list[str]) -> str:
    worst = max(accuracy.outputs, key=lambda each: (each.verdict == "differs", each.error or 0))
    size = worst.note or f"error {format_error(worst.error or 0)}"
    if not worst.note and (worst.error or 0) < (worst.peak_error or 0) / 10:
        size += f", and {format_error(worst.peak_error or 0)} at the worst element"
    opening = f"Wrong answer in `{graph.tensors[worst.tensor].name}` ({size})"
    return f"{opening}: {explain_fault(accuracy, graph, own_error, fused_with)}"


def explain_fault(accuracy: Accuracy, graph: Graph, own_error: float | None, fused_with: list[str]) -> str:
    if accuracy.first_divergent_node is None:
        return "the node at fault is not known, because the model could not be probed in full."
    node = name_node(graph, accuracy.first_divergent_node)
    partners = listed([name_node(graph, each) for each in fused_with])
    reasons: dict[Fault, str] = {
        "wrong-kernel": f"the kernel of {node} is wrong. Given the same inputs as the CPU, it is off by "
        f"{format_error(own_error or 0)}, which rounding does not explain.",
        "fusion": f"{node} goes wrong only when it is fused with {partners or 'its neighbours'}. Probing changed the "
        "result: with the tensor between them exposed, the outputs are right.",
        "overflow": f"{node} overflows. Its values pass 65,504, the most that float16 holds.",
        "underflow": f"{node} underflows. Its values are too small for float16.",
        "truncation": f"{node} truncates int64 values to 32 bits.",
        "rounding": f"no kernel is wrong, but rounding at {accuracy.precision} builds up past the limit at {node}.",
        "unknown": f"it is first seen at {node}, but some nodes could not be probed.",
    }
    text = reasons[accuracy.fault or "unknown"]
    if accuracy.probing_changed_result and accuracy.fault != "fusion":
        text += " Probing changed the result, so the unprobed model may have a further fault."
    if accuracy.culprit_pass:
        text += f" Without ONNX Runtime's pass {accuracy.culprit_pass} the outputs are right."
    return text
