"""The provider does not have the operator at all."""

from ....model.graph import Node
from ....model.operators import CONTROL_FLOW
from ....model.shape_values import nodes_computed_from_shapes
from ..context import CauseContext, Reason
from . import control_flow, dynamic_shape

ORDER = 10


def _from_shapes(context: CauseContext) -> set[str]:
    return nodes_computed_from_shapes(context.graph)


def explain(context: CauseContext, node: Node) -> Reason | None:
    says_so = context.is_refused_for("no-kernel", node)
    if not says_so and not (context.registry and not context.registry.kernels_for(node)):
        return None
    # With fixed shapes such a node is taken, or folded away, so the shapes are its real cause.
    is_in_pattern = node.op_type in context.provider.pattern_only_ops
    if (is_in_pattern or node.id in context.once(_from_shapes)) and (reason := dynamic_shape.explain(context, node)):
        return reason
    maker = context.graph.producer.get(node.inputs[0]) if is_in_pattern else None
    if maker and (reason := dynamic_shape.explain(context, maker)):
        return reason.inherited()
    if node.op_type in CONTROL_FLOW:
        text = f"This provider cannot run {node.op_type}, so the CPU drives it."
        return Reason("control-flow", text, control_flow.advice_for(node), {"op_type": node.op_type})
    return missing_operator(context, node)


def missing_operator(context: CauseContext, node: Node, is_certain: bool = True) -> Reason:
    name = f"{node.domain}.{node.op_type}" if node.domain else node.op_type
    advice = "Replace it by operators that the provider has: `onnxscope fix` tries that."
    if node.op_type in ("MatMulInteger", "ConvInteger", "DynamicQuantizeLinear", "DynamicQuantizeLSTM"):
        advice = (
            "Dynamic quantization is meant for CPUs. Run `onnxscope quantize` on the float model, or turn these nodes "
            "back into floating point: `onnxscope fix --allow-approximate` tries that."
        )
    members = [context.file_graph.node[each].op_type for each in context.lineage.members[node.id]]
    maker = next((name for name in context.log.passes if node.op_type.removesuffix("alization") in name), None)
    if len(members) > 1 and node.op_type not in members and maker:
        return Reason(
            "no-kernel",
            f"ONNX Runtime's pass {maker} fuses nodes into {name}, for which this provider has no kernel.",
            f"Disable the pass: disabled_optimizers=['{maker}'].",
            {"op_type": node.op_type, "pass": maker},
        )
    text = f"This provider has no kernel for {name}."
    if not is_certain:
        text = f"This provider seems to have no kernel for {name}: it refused every form of it that was tried."
    return Reason("no-kernel", text, advice, {"op_type": node.op_type})
