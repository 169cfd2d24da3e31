"""Seeded random models, built from the patterns that ONNX Runtime's passes act on."""

import itertools
import random

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

SHAPE = [1, 16, 8, 8]


class _Builder:
    """Every block takes and gives a tensor of `SHAPE`."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.serial = itertools.count()
        self.nodes, self.weights, self.values = [], [], ["x"]

    def op(self, op_type, *inputs, **attributes):
        name = f"{op_type}{next(self.serial)}"
        self.nodes.append(helper.make_node(op_type, inputs, [f"{name}_out"], name, **attributes))
        return f"{name}_out"

    def constant(self, value, dtype=np.float32):
        tensor = numpy_helper.from_array(np.array(value, dtype), f"w{next(self.serial)}")
        if self.random.random() < 0.3:
            return self.op("Constant", value=tensor)
        self.weights.append(tensor)
        return tensor.name

    def weight(self, *shape):
        return self.constant(self.numbers.uniform(0.1, 1, shape))

    def convolution(self, x):
        pads = [1, 1, 1, 1]
        if self.random.random() < 0.3:
            x, pads = self.op("Pad", x, self.constant([0, 0, 1, 1] * 2, np.int64)), [0, 0, 0, 0]
        x = self.op("Conv", x, self.weight(16, 16, 3, 3), pads=pads)
        if self.random.random() < 0.5:
            x = self.op("BatchNormalization", x, *(self.weight(16) for _ in range(4)))
        if self.random.random() < 0.3:
            x = self.residual(x)
        return self.activation(x) if self.random.random() < 0.7 else x

    def activation(self, x):
        return self.op(self.random.choice(["Relu", "Relu", "Sigmoid", "Tanh", "Softsign", "HardSwish"]), x)

    def residual(self, x):
        return self.op("Add", x, self.random.choice(self.values))

    def gelu(self, x):
        erf = self.op("Erf", self.op("Div", x, self.constant(2**0.5)))
        return self.op("Mul", self.op("Mul", x, self.op("Add", erf, self.constant(1))), self.constant(0.5))

    def layer_norm(self, x):
        centred = self.op("Sub", x, self.op("ReduceMean", x, axes=[-1]))
        variance = self.op("ReduceMean", self.op("Pow", centred, self.constant(2)), axes=[-1])
        normal = self.op("Div", centred, self.op("Sqrt", self.op("Add", variance, self.constant(1e-5))))
        return self.op("Add", self.op("Mul", normal, self.weight(8)), self.weight(8))

    def linear(self, x):
        x = self.op("MatMul", x, self.weight(8, 8))
        return self.op("Add", x, self.weight(8)) if self.random.random() < 0.6 else self.op("Mul", x, self.constant(3))

    def no_op(self, x):
        return self.op(self.random.choice(["Identity", "Dropout"]), x)

    def repeat(self, x):
        return self.op("Mul", self.op("Exp", x), self.op("Exp", x))

    def transposes(self, x):
        return self.op("Transpose", self.activation(self.op("Transpose", x, perm=[0, 2, 3, 1])), perm=[0, 3, 1, 2])

    def folded(self, x):
        return self.op("Sub", x, self.op("Sqrt", self.op("Add", self.weight(8), self.weight(8))))

    def reshapes(self, x):
        return self.op("Reshape", self.op("Reshape", x, self.constant([1, -1], np.int64)), self.op("Shape", x))

    def half_precision(self, x):
        x = self.op(self.random.choice(["Softsign", "Elu", "Sin"]), self.op("Cast", x, to=TensorProto.FLOAT16))
        return self.op("Cast", x, to=TensorProto.FLOAT)

    def quantized(self, x):
        def pair(value):
            scale, zero = self.constant(self.random.uniform(0.01, 0.1)), self.constant(128, np.uint8)
            return self.op("DequantizeLinear", self.op("QuantizeLinear", value, scale, zero), scale, zero)

        x = pair(x)
        return pair(self.op("Add", x, x) if self.random.random() < 0.5 else self.op("Sigmoid", x))

    def branch(self, x):
        def body(op_type):
            name = f"{op_type}{next(self.serial)}"
            node = helper.make_node(op_type, [x], [f"{name}_out"], name)
            return helper.make_graph([node], name, [], [_value(f"{name}_out")])

        condition = self.constant(True, bool) if self.random.random() < 0.5 else "flag"
        return self.op("If", condition, then_branch=body("Abs"), else_branch=body("Neg"))


_BLOCKS = (
    "convolution", "convolution", "convolution", "activation", "residual", "gelu", "layer_norm", "linear", "no_op",
    "repeat", "transposes", "folded", "reshapes", "half_precision", "quantized", "branch",
)  # fmt: skip


def _value(name):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, SHAPE)


def write_generated_model(path, seed, blocks=10):
    builder = _Builder(seed)
    for _ in range(blocks):
        builder.values.append(getattr(builder, builder.random.choice(_BLOCKS))(builder.values[-1]))
    outputs = dict.fromkeys([builder.values[-1], builder.random.choice(builder.values[1:])])
    inputs = [_value("x"), helper.make_tensor_value_info("flag", TensorProto.BOOL, [])]
    graph = helper.make_graph(builder.nodes, "generated", inputs, list(map(_value, outputs)), builder.weights)
    opset = builder.random.choice([14, 17])
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", opset)]), path)
    return path
