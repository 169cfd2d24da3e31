"""A compiling provider takes a subgraph whole or not at all."""

from ....model.graph import Node
from ...names import in_file_names
from ...tracing import CONTROL_FLOW
from ..inquiry import Inquiry, Reason

ORDER = 80


def explain(inquiry: Inquiry, node: Node) -> Reason | None:
    if not inquiry.provider.compiles:
        return None
    graph = inquiry.graph
    if node.op_type in CONTROL_FLOW:
        inside = [each for each in graph.nodes if each.graph in graph.body and graph.body[each.graph].owner == node.id]
        # While this node's answer is pending, a node inside has one only if it is refused for its own sake.
        for inner in inside:
            if inquiry.prober and inquiry.prober.cures(inner) == [] and (reason := inquiry.reason(inner)):
                return reason.inherited()
        words = in_file_names(inquiry.refusal(node), inquiry.file_graph)
        return Reason(
            "control-flow",
            f"This provider does not take {node.op_type} {inquiry.label(node)}" + (f": {words}" if words else "."),
            "Make its condition constant, or move the choice into your own program.",
            {"op_type": node.op_type},
        )
    owner = next((each for each in graph.owners(node) if inquiry.path(each) == "fallback"), None)
    reason = inquiry.reason(owner) if owner else None
    return reason.inherited() if reason else None
