"""A compiling provider takes a subgraph whole or not at all."""

from ....model.graph import Node
from ....model.operators import CONTROL_FLOW
from ...lineage.names import in_file_names
from ..context import CauseContext, Reason

ORDER = 80


def advice_for(node: Node) -> str:
    if node.op_type == "If":
        return "Export only the branch that you need, or make the choice in your own program with `onnxscope split`."
    return "Unroll it at export, or run it in your own program around the model."


def explain(context: CauseContext, node: Node) -> Reason | None:
    if not context.provider.compiles:
        return None
    graph = context.graph
    if node.op_type in CONTROL_FLOW:
        inside = [each for each in graph.nodes if each.graph in graph.body and graph.body[each.graph].owner == node.id]
        # While this node's answer is pending, a node inside has one only if it is refused for its own sake.
        for inner in inside:
            if context.prober and context.prober.cures(inner) == [] and (reason := context.reason(inner)):
                return reason.inherited()
        words = in_file_names(context.refusal(node), context.file_graph)
        return Reason(
            "control-flow",
            f"This provider does not take {node.op_type} {context.label(node)}" + (f": {words}" if words else "."),
            advice_for(node),
            {"op_type": node.op_type},
            subject=context.label(node),
        )
    owner = next((each for each in graph.owners(node) if context.path(each) == "fallback"), None)
    reason = context.reason(owner) if owner else None
    return reason.inherited() if reason else None
