"""The models of the timing benchmark. Their weights are random, which does not change their speed."""

import math

import numpy as np
import onnx
from onnx import TensorProto
from onnxscope.resources.samples.generate import Builder


def _conv(b: Builder, x: str, channels_in: int, channels_out: int, side: int, stride: int = 1) -> str:
    weight = b.weight(channels_out, channels_in, side, side, spread=(channels_in * side * side) ** -0.5)
    return b.op("Conv", x, weight, b.weight(channels_out), pads=[side // 2] * 4, strides=[stride] * 2)


def upscaler(first_activation: str, height: int = 540, width: int = 960) -> onnx.ModelProto:
    b = Builder()
    b.scope = "features"
    x = b.op(first_activation, _conv(b, b.input("frame", [1, 3, height, width]), 3, 32, 5))
    b.scope = "mapping"
    x = b.op("Relu", _conv(b, x, 32, 32, 3))
    b.scope = "upsample"
    b.op("DepthToSpace", _conv(b, x, 32, 12, 3), blocksize=2, mode="CRD")
    return b.finish("upscaled", [1, 3, 2 * height, 2 * width])


def resnet50(side: int = 224) -> onnx.ModelProto:
    """As PyTorch exports torchvision's, with each batch normalization folded into its convolution."""
    b = Builder()
    b.scope = "stem"
    x = b.op("Relu", _conv(b, b.input("image", [1, 3, side, side]), 3, 64, 7, 2))
    x, channels = b.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), 64
    for stage, blocks in enumerate((3, 4, 6, 3)):
        for block in range(blocks):
            b.scope = f"layer{stage + 1}/{block}"
            width, stride = 64 << stage, 2 if stage and not block else 1
            y = b.op("Relu", _conv(b, x, channels, width, 1))
            y = _conv(b, b.op("Relu", _conv(b, y, width, width, 3, stride)), width, 4 * width, 1)
            x = b.op("Relu", b.op("Add", y, x if block else _conv(b, x, channels, 4 * width, 1, stride)))
            channels = 4 * width
    b.scope = "head"
    pooled = b.op("Flatten", b.op("GlobalAveragePool", x))
    b.op("Gemm", pooled, b.weight(1000, channels, spread=0.02), b.weight(1000), transB=1)
    return b.finish("logits", [1, 1000])


def encoder(layers: int = 12, tokens: int = 384, width: int = 768) -> onnx.ModelProto:
    """By default, the size of BERT base."""
    b = Builder()

    def linear(x: str, size_in: int, size_out: int) -> str:
        return b.op("Add", b.op("MatMul", x, b.weight(size_in, size_out, spread=0.02)), b.weight(size_out))

    def shaped(x: str, *shape: int) -> str:
        return b.op("Reshape", x, b.constant("shape", shape, np.int64))

    def normalized(x: str, y: str) -> str:
        return b.op("LayerNormalization", b.op("Add", x, y), b.constant("scale", np.ones(width)), b.weight(width))

    def heads(x: str, *order: int) -> str:
        return b.op("Transpose", shaped(linear(x, width, width), 1, tokens, width // 64, 64), perm=order)

    b.scope = "embeddings"
    x = b.op("Gather", b.weight(8192, width), b.input("ids", [1, tokens], TensorProto.INT32))
    for layer in range(layers):
        b.scope = f"layer.{layer}/attention"
        scores = b.op("Div", b.op("MatMul", heads(x, 0, 2, 1, 3), heads(x, 0, 2, 3, 1)), b.constant("root", 8))
        mixed = b.op("Transpose", b.op("MatMul", b.op("Softmax", scores), heads(x, 0, 2, 1, 3)), perm=[0, 2, 1, 3])
        x = normalized(x, linear(shaped(mixed, 1, tokens, width), width, width))
        b.scope = f"layer.{layer}/feed_forward"
        y = linear(x, width, 4 * width)
        gate = b.op("Add", b.op("Erf", b.op("Div", y, b.constant("root", math.sqrt(2)))), b.constant("one", 1))
        x = normalized(x, linear(b.op("Mul", b.op("Mul", y, gate), b.constant("half", 0.5)), 4 * width, width))
    return b.finish("hidden", [1, tokens, width])
