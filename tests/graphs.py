"""Small `Graph`s built in code, for tests of layout and drawing."""

from onnxscope.compiler.results import PlacedNode
from onnxscope.model.graph import Graph, Node, Tensor


class Sketch:
    def __init__(self, *inputs):
        self.nodes, self.inputs = [], list(inputs)
        self.tensors = {name: Tensor(name, name, "input", "float32", [1, 8]) for name in inputs}

    def weight(self, *shape):
        id = f"w{len(self.tensors)}"
        self.tensors[id] = Tensor(id, id, "constant", "float32", list(shape))
        return id

    def op(self, module, op_type, *inputs):
        number = len(self.nodes)
        name = f"/{module}/{op_type}" if module else ""
        self.nodes.append(Node(f"n{number}", name, op_type, list(inputs), [f"t{number}"], module=module))
        self.tensors[f"t{number}"] = Tensor(f"t{number}", f"{name}_out", "value", "float32", [1, 8])
        return f"t{number}"

    def graph(self, *outputs):
        return Graph(self.nodes, self.tensors, self.inputs, list(outputs))


def transformer(layers, scoped=True):
    """Ten nodes a layer, and a mask that every layer reads."""
    sketch = Sketch("x", "mask")

    def op(module, op_type, *inputs):
        return sketch.op(module if scoped else "", op_type, *inputs)

    mask, x = op("", "Neg", "mask"), "x"
    for layer in range(layers):
        attention, mlp = f"layer.{layer}/attention", f"layer.{layer}/mlp"
        query, key = (op(attention, "Gemm", x, sketch.weight(8, 8)) for _ in range(2))
        scores = op(attention, "Softmax", op(attention, "Add", op(attention, "MatMul", query, key), mask))
        x = op(attention, "Sum", x, scores)
        hidden = op(mlp, "Relu", op(mlp, "Gemm", x, sketch.weight(8, 32)))
        x = op(mlp, "Sum", x, op(mlp, "Gemm", hidden, sketch.weight(32, 8)))
    return sketch.graph(x)


def node_named(graph, name):
    return next(node.id for node in graph.nodes if node.name == name)


def placement(graph, fallbacks=()):
    return [
        PlacedNode(
            n.id, n.name, n.op_type, n.graph, *(("cpu", "fallback", "c0") if n.id in fallbacks else ("gpu", "fast"))
        )
        for n in graph.nodes
    ]
