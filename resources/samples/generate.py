"""Writes the sample models, with seeded random weights: `python -m onnxscope.resources.samples.generate`."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from . import SAMPLES_FOLDER

Shape = Sequence[int | str]


class Builder:
    """Names nodes by module, as PyTorch's exporter does."""

    def __init__(self, opset: int = 17) -> None:
        self.scope = ""
        self._opset = opset
        self._graph = helper.make_graph([], "sample", [], [])
        self._random = np.random.default_rng(0)
        self._uses = Counter[str]()

    def _unique(self, name: str) -> str:
        self._uses[name] += 1
        return name if self._uses[name] == 1 else f"{name}_{self._uses[name] - 1}"

    def input(self, name: str, shape: Shape, kind: int = TensorProto.FLOAT) -> str:
        self._graph.input.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def constant(self, name: str, value: Any, dtype: Any = np.float32) -> str:
        name = self._unique(f"{self.scope.replace('/', '.')}.{name}".lstrip("."))
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def weight(self, *shape: int, spread: float = 0.1, dtype: Any = np.float32) -> str:
        return self.constant("weight", self._random.normal(0, spread, shape), dtype)

    def ops(self, op_type: str, inputs: Sequence[str], count: int, **attributes: Any) -> list[str]:
        name = self._unique(f"/{self.scope}/{op_type}")
        outputs = [f"{name}_output_{index}" for index in range(count)]
        self._graph.node.append(helper.make_node(op_type, inputs, outputs, name, **attributes))
        return outputs

    def op(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        return self.ops(op_type, inputs, 1, **attributes)[0]

    def conv(self, x: str, channels_in: int, channels_out: int) -> str:
        return self.op("Conv", x, self.weight(channels_out, channels_in, 3, 3), pads=[1] * 4)

    def finish(self, name: str, shape: Shape, kind: int = TensorProto.FLOAT) -> onnx.ModelProto:
        """The last node's result is the model's output."""
        self._graph.node[-1].output[0] = name
        self._graph.output.append(helper.make_tensor_value_info(name, kind, shape))
        opsets = [helper.make_opsetid("", self._opset)]
        return helper.make_model(self._graph, opset_imports=opsets, ir_version=9, producer_name="onnxscope samples")


def text_encoder() -> onnx.ModelProto:
    b, width = Builder(), 32

    def norm(x: str) -> str:
        return b.op("LayerNormalization", x, b.constant("scale", np.ones(width)), b.constant("bias", np.zeros(width)))

    b.scope = "embeddings"
    x = b.op("Gather", b.weight(100, width), b.input("input_ids", ["batch_size", "sequence_length"], TensorProto.INT32))
    for layer in range(3):
        b.scope = f"layer.{layer}/attention"
        query, key, value = (b.op("MatMul", x, b.weight(width, width)) for _ in range(3))
        scores = b.op("Softmax", b.op("MatMul", query, b.op("Transpose", key, perm=[0, 2, 1])))
        x = norm(b.op("Add", x, b.op("MatMul", scores, value)))
        b.scope = f"layer.{layer}/feed_forward"
        hidden = b.op("Relu", b.op("MatMul", x, b.weight(width, width)))
        x = norm(b.op("Add", x, b.op("MatMul", hidden, b.weight(width, width))))
    return b.finish("last_hidden_state", ["batch_size", "sequence_length", width])


def upscaler() -> onnx.ModelProto:
    b = Builder()
    x = b.input("image", [1, 3, 64, 64])
    for stage, channels_in in (("stem", 3), ("body", 16), ("refine", 16)):
        b.scope = stage
        x = b.op("Softsign", b.conv(x, channels_in, 16))
    b.scope = "upsample"
    b.op("DepthToSpace", b.conv(x, 16, 12), blocksize=2)
    return b.finish("upscaled", [1, 3, 128, 128])


def frame_warp() -> onnx.ModelProto:
    b = Builder(opset=20)
    frame = b.input("frame", [1, 3, 64, 64])
    b.scope = "flow"
    flow = b.op("Tanh", b.conv(b.op("Relu", b.conv(frame, 3, 8)), 8, 2))
    b.scope = "warp"
    warped = b.op("GridSample", frame, b.op("Transpose", flow, perm=[0, 2, 3, 1]))
    b.scope = "blend"
    b.op("Add", frame, b.conv(warped, 3, 3))
    return b.finish("next_frame", [1, 3, 64, 64])


def int8_classifier() -> onnx.ModelProto:
    b = Builder()
    x = b.input("features", [128, 64])
    for layer in ("hidden", "output"):
        b.scope = layer
        values, scale, zero = b.ops("DynamicQuantizeLinear", [x], 3)
        weight = b.weight(64, 64, spread=12, dtype=np.int8)
        product = b.op("MatMulInteger", values, weight, zero, b.constant("zero_point", 0, np.int8))
        scales = b.op("Mul", scale, b.constant("scale", 0.01))
        x = b.op("Relu" if layer == "hidden" else "Softmax", b.op("Mul", b.op("Cast", product, to=1), scales))
    return b.finish("probabilities", [128, 64])


def half_precision_norm() -> onnx.ModelProto:
    b = Builder()
    b.scope = "project"
    x = b.op("MatMul", b.input("features", [8, 64], TensorProto.FLOAT16), b.weight(64, 64, spread=60, dtype=np.float16))
    b.scope = "normalize"
    squares = b.op("ReduceSum", b.op("Mul", x, x), b.constant("axes", [1], np.int64))
    b.op("Div", x, b.op("Sqrt", squares))
    return b.finish("embedding", [8, 64], TensorProto.FLOAT16)


MODELS: tuple[Callable[[], onnx.ModelProto], ...] = (
    text_encoder,
    upscaler,
    frame_warp,
    int8_classifier,
    half_precision_norm,
)

if __name__ == "__main__":
    for make in MODELS:
        onnx.save(make(), SAMPLES_FOLDER / f"{make.__name__}.onnx")
