"""No rule of ours applies, but the provider said something specific."""

from ....model.graph import Node
from ...names import in_file_names
from ...ort_log import NO_KERNEL_FOUND, NOT_ADDED
from ..inquiry import OPS, Inquiry, Reason

ORDER = 90

_EMPTY_WORDS = ("", NO_KERNEL_FOUND, NOT_ADDED)


def explain(inquiry: Inquiry, node: Node) -> Reason | None:
    words = inquiry.refusal(node)
    if words in _EMPTY_WORDS:
        return None
    return Reason("provider-rule", f"This provider refuses {OPS}: “{in_file_names(words, inquiry.file_graph)}”")
