"""Predicting the nodes that a later pass merges into another, where that changes their path."""

from ...model.graph import Graph, Node


def merged_scales(graph: Graph) -> dict[str, str]:
    """For the Mul that combines the two scales of a dynamically quantized product, that product's MatMulInteger.

    MatMulIntegerToFloatFusion makes one kernel of them, so the Mul, whose own shapes are fixed, shares its fate.
    """

    def sole_reader(node: Node | None, op_type: str) -> Node | None:
        readers = graph.consumers.get(node.outputs[0], []) if node else []
        return readers[0] if len(readers) == 1 and readers[0].op_type == op_type else None

    merged = {}
    for product in (node for node in graph.nodes if node.op_type == "MatMulInteger"):
        rescale = sole_reader(sole_reader(product, "Cast"), "Mul")
        for maker in filter(None, map(graph.producer.get, rescale.inputs if rescale else ())):
            if maker.op_type == "Mul" and sole_reader(maker, "Mul"):
                merged[maker.id] = product.id
    return merged
