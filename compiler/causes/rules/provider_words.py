"""No rule of ours applies, but the provider said something specific."""

from ....model.graph import Node
from ...names import in_file_names
from ...ort_log import NO_KERNEL_FOUND, NOT_ADDED
from ...probing import Change
from ..inquiry import OPS, Inquiry, Reason

ORDER = 90

_EMPTY_WORDS = ("", NO_KERNEL_FOUND, NOT_ADDED)


def explain(inquiry: Inquiry, node: Node) -> Reason | None:
    words = inquiry.refusal(node)
    if words in _EMPTY_WORDS:
        return None
    quoted = f"“{in_file_names(words, inquiry.file_graph)}”"
    makers = filter(None, map(inquiry.graph.producer.get, node.inputs))
    if any(maker.op_type == "DequantizeLinear" for maker in makers) and Change("nothing") in inquiry.cures(node):
        return Reason(
            "provider-rule",
            f"This provider takes {OPS} in float, but not quantized as it is here: {quoted}",
            "Quantize with the settings that the provider's makers give, or leave these nodes unquantized.",
        )
    return Reason("provider-rule", f"This provider refuses {OPS}: {quoted}")
