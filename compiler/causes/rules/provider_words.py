"""No rule of ours applies, but the provider said something specific."""

from ....model.graph import Node
from ...lineage.names import in_file_names
from ...placement.ort_log import NO_KERNEL_FOUND, NOT_ADDED
from ..context import OPS, CauseContext, Reason
from ..trials import Change

ORDER = 90

_EMPTY_WORDS = ("", NO_KERNEL_FOUND, NOT_ADDED)


def explain(context: CauseContext, node: Node) -> Reason | None:
    words = context.refusal(node)
    if words in _EMPTY_WORDS:
        return None
    quoted = f"“{in_file_names(words, context.file_graph)}”"
    makers = filter(None, map(context.graph.producer.get, node.inputs))
    if any(maker.op_type == "DequantizeLinear" for maker in makers) and Change("nothing") in context.cures(node):
        return Reason(
            "provider-rule",
            f"This provider takes {OPS} in float, but not quantized as it is here: {quoted}",
            "Run `onnxscope quantize` on the float model: it finds a form of these nodes that the provider takes.",
            subject=quoted,
        )
    advice = "Build the same result from operators that the provider takes: `onnxscope fix` tries that."
    return Reason("provider-rule", f"This provider refuses {OPS}: {quoted}", advice, subject=quoted)
