"""Transformer-like models of any size, with tiny weights and one mask that every layer reads."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class _Builder:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

    def constant(self, value: np.ndarray) -> str:
        self.weights.append(numpy_helper.from_array(value, f"w{len(self.weights)}"))
        return self.weights[-1].name

    def weight(self, *shape: int) -> str:
        return self.constant(np.full(shape, 0.1, np.float32))

    def op(self, scope: str, op_type: str, *inputs: str, **attributes: list[int]) -> str:
        name = f"{scope}/{op_type}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [f"{name}_out"], name, **attributes))
        return f"{name}_out"

    def linear(self, scope: str, x: str, inputs: int, outputs: int) -> str:
        return self.op(scope, "Add", self.op(scope, "MatMul", x, self.weight(inputs, outputs)), self.weight(outputs))

    def norm(self, scope: str, x: str) -> str:
        op = self.op
        centred = op(scope, "Sub", x, op(scope, "ReduceMean", x, axes=[-1]))
        squared = op(scope, "Pow", centred, self.constant(np.array(2, np.float32)))
        deviation = op(scope, "Sqrt", op(scope, "Add", op(scope, "ReduceMean", squared, axes=[-1]), self.weight()))
        return op(scope, "Add", op(scope, "Mul", op(scope, "Div", centred, deviation), self.weight(8)), self.weight(8))

    def heads(self, scope: str, x: str, order: list[int]) -> str:
        split = self.op(scope, "Reshape", self.linear(scope, x, 8, 8), self.constant(np.array([1, 4, 2, 4], np.int64)))
        return self.op(scope, "Transpose", split, perm=order)

    def attention(self, scope: str, x: str, mask: str) -> str:
        op, normed = self.op, self.norm(f"{scope}/norm", x)
        query = self.heads(f"{scope}/q", normed, [0, 2, 1, 3])
        key = self.heads(f"{scope}/k", normed, [0, 2, 3, 1])
        value = self.heads(f"{scope}/v", normed, [0, 2, 1, 3])
        scores = op(scope, "Add", op(scope, "Div", op(scope, "MatMul", query, key), self.weight()), mask)
        mixed = op(scope, "Transpose", op(scope, "MatMul", op(scope, "Softmax", scores), value), perm=[0, 2, 1, 3])
        joined = op(scope, "Reshape", mixed, self.constant(np.array([1, 4, 8], np.int64)))
        return op(scope, "Add", x, self.linear(f"{scope}/out", joined, 8, 8))

    def feed_forward(self, scope: str, x: str) -> str:
        op, wide = self.op, self.linear(f"{scope}/up", self.norm(f"{scope}/norm", x), 8, 16)
        gate = op(scope, "Add", op(scope, "Erf", op(scope, "Div", wide, self.weight())), self.weight())
        gelu = op(scope, "Mul", op(scope, "Mul", wide, gate), self.weight())
        return op(scope, "Add", x, self.linear(f"{scope}/down", gelu, 16, 8))


def write_transformer(folder: Path, nodes: int) -> Path:
    builder = _Builder()
    mask = builder.op("/mask", "Mul", builder.op("/mask", "Sub", builder.weight(), "mask"), builder.weight())
    x, layer = "x", 0
    while len(builder.nodes) < nodes:
        x = builder.feed_forward(f"/layer.{layer}/mlp", builder.attention(f"/layer.{layer}/attn", x, mask))
        layer += 1
    shapes = {"x": [1, 4, 8], "mask": [1, 1, 1, 4], x: [1, 4, 8]}
    *inputs, output = (helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in shapes.items())
    graph = helper.make_graph(builder.nodes, "transformer", inputs, [output], builder.weights)
    path = folder / f"transformer_{nodes}.onnx"
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9), path)
    return path
