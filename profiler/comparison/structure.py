"""What tells a node from the others of its model without its names, and stays when the model is exported again."""

from collections import Counter
from collections.abc import Hashable

from ...model.graph import Graph, Node
from ...model.operators import FLOAT_PRODUCTS, INTEGER_PRODUCTS, QUANTIZE_STEPS, TENSOR_SHAPE_READERS

_PRODUCTS = FLOAT_PRODUCTS | INTEGER_PRODUCTS | {"ConvTranspose", "Einsum"}


def carrying_data(graph: Graph) -> set[str]:
    """The tensors that are computed from the values of the inputs, and not from weights and shapes alone."""
    found = set(graph.inputs)
    for node in graph.nodes:
        reads_data = node.op_type not in TENSOR_SHAPE_READERS and not found.isdisjoint(node.inputs)
        if reads_data or (graph.bodies and node.op_type in ("If", "Loop")):
            found.update(filter(None, node.outputs))
    return found


def places(graph: Graph) -> dict[str, Hashable]:
    """By node id: what it computes, and where it lies among the model's products.

    Exporters, converters and quantizers change the small nodes round those, but keep the products themselves.
    """
    data = carrying_data(graph)
    nodes = [node for node in graph.nodes if not node.is_call and not data.isdisjoint(node.outputs)]
    depth, height, slot = Counter[str](), Counter[str](), dict[str, int]()
    for node in nodes:
        deepest = max((depth[name] for name in node.inputs), default=0) + (node.op_type in _PRODUCTS)
        depth.update(dict.fromkeys(node.outputs, deepest))
    for node in reversed(nodes):
        after = max(node.outputs, key=height.__getitem__)
        # The side from which data enters the next product of two such tensors tells a query from a key.
        joins = node.op_type in _PRODUCTS and sum(name in data for name in node.inputs[:2]) > 1
        for side, name in enumerate(node.inputs):
            if name in data and (highest := height[after] + (node.op_type in _PRODUCTS)) >= height[name]:
                height[name], slot[name] = highest, side if joins else slot.get(after, 0)

    def place(node: Node) -> Hashable:
        result = next(filter(None, node.outputs))
        shape, operands = graph.tensors[result].run_shape, sum(name in data for name in node.inputs[:2])
        return (
            node.op_type,
            None if shape is None else tuple(shape),
            operands,
            depth[result],
            height[result],
            slot.get(result, 0),
        )

    return {node.id: place(node) for node in nodes if node.op_type not in QUANTIZE_STEPS}
