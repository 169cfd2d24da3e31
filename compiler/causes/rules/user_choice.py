"""The user forced the node onto the CPU."""

from ....model.graph import Node
from ..inquiry import Inquiry, Reason

ORDER = 0


def explain(inquiry: Inquiry, node: Node) -> Reason | None:
    if inquiry.forced_by_user.isdisjoint(inquiry.lineage.members[node.id]):
        return None
    return Reason("forced", "These nodes were forced onto the CPU by the session's settings.")
