"""A tensor has more axes than the provider allows."""

from ....model.graph import Node
from ..inquiry import OPS, Inquiry, Reason

ORDER = 50


def explain(inquiry: Inquiry, node: Node) -> Reason | None:
    limit = inquiry.provider.max_rank
    rank = max(len(inquiry.graph.tensors[name].shape or ()) for name in (*node.inputs, *node.outputs) if name)
    if limit is None or rank <= limit:
        return None
    return Reason(
        "rank",
        f"Tensors of rank {rank} pass through {OPS}; this provider takes at most rank {limit}.",
        "Merge axes that stay together: `onnxscope fix` tries that.",
        {"rank": rank, "max_rank": limit},
    )
