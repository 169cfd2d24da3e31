"""An operator and the quantize steps around it are offered as one unit, and all get the words meant for it."""

from ....model.graph import Node
from ...tracing import QUANTIZE_STEPS
from ..inquiry import Inquiry, Reason

ORDER = 7


def explain(inquiry: Inquiry, node: Node) -> Reason | None:
    words = inquiry.refusal(node)
    if node.op_type not in QUANTIZE_STEPS or not words or not inquiry.provider.compiles:
        return None
    graph = inquiry.graph
    is_operand = node.op_type == "DequantizeLinear"
    neighbours = graph.consumers.get(node.outputs[0], []) if is_operand else [graph.producer.get(node.inputs[0])]
    for operator in filter(None, neighbours):
        is_same_unit = operator.op_type not in QUANTIZE_STEPS and inquiry.refusal(operator) == words
        if is_same_unit and (reason := inquiry.reason(operator)):
            return reason.inherited()
    return None
