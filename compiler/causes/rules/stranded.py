"""The provider takes the node alone, but not as a leftover beside nodes that it refused."""

from ....model.graph import Node
from ...probing import Change
from ...tracing import QUANTIZE_STEPS
from ..inquiry import Inquiry, Reason

ORDER = 95


def explain(inquiry: Inquiry, node: Node) -> Reason | None:
    # Providers drop a partition that holds nothing but a quantize or dequantize step.
    if node.op_type not in QUANTIZE_STEPS and Change("nothing") not in inquiry.cures(node):
        return None
    graph = inquiry.graph
    neighbours = [graph.producer[name] for name in node.inputs if name in graph.producer]
    neighbours += [reader for name in node.outputs for reader in graph.consumers.get(name, ())]
    reasons = (inquiry.reason(each) for each in neighbours if inquiry.path(each) == "fallback")
    return next((reason.inherited() for reason in reasons if reason), None)
