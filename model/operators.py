"""Families of operators, by `op_type`. A list that only one rule needs stays with that rule."""

from .graph import Graph, Node

LOOPS = frozenset({"Loop", "Scan", "SequenceMap"})
CONTROL_FLOW = LOOPS | {"If"}
RECURRENT_OPS = frozenset({"DynamicQuantizeLSTM", "GRU", "LSTM", "RNN"})
SOFTMAXES = frozenset({"Hardmax", "LogSoftmax", "Softmax"})
REDUCTIONS = frozenset(
    f"Reduce{kind}" for kind in ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare")
)
SKIP_NORMS = frozenset({"SkipLayerNormalization", "SkipSimplifiedLayerNormalization"})
RMS_NORMS = frozenset({"RMSNormalization", "SimplifiedLayerNormalization", "SkipSimplifiedLayerNormalization"})
# These divide by the root of a mean square, which they take from their input.
NORMS = SKIP_NORMS | RMS_NORMS | {"InstanceNormalization", "LayerNormalization"}

TO_HOST, FROM_HOST = "MemcpyToHost", "MemcpyFromHost"
COPY_OPS = frozenset({TO_HOST, FROM_HOST})
NO_OPS = frozenset({"Identity", "Dropout"})
# These change only the shape, so one can take the place of another.
RESHAPING_OPS = frozenset({"Flatten", "Reshape", "Squeeze", "Unsqueeze"})
# Kernels whose result shares the memory of their operand.
VIEW_OPS = RESHAPING_OPS | {"ExpandDims", "Identity"}

# These read the size of their operand and none of its values.
TENSOR_SHAPE_READERS = frozenset({"Shape", "Size"})
SHAPE_READERS = TENSOR_SHAPE_READERS | {"SequenceLength"}
# The size of the result depends on the operands' values.
DATA_DEPENDENT_OPS = frozenset({"Compress", "NonMaxSuppression", "NonZero", "StringSplit", "Unique"})
# Ask `is_random` where there is a graph, since Dropout can be random too.
RANDOM_OPS = frozenset(
    {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Sampling"}
)

FLOAT_PRODUCTS = frozenset({"Conv", "Gemm", "MatMul"})
INTEGER_PRODUCTS = frozenset({
    "ConvInteger", "DynamicQuantizeLSTM", "DynamicQuantizeMatMul", "MatMulInteger", "MatMulIntegerToFloat",
    "QAttention", "QGemm", "QLinearConv", "QLinearMatMul",
})  # fmt: skip
QUANTIZE_PAIR = ("QuantizeLinear", "DequantizeLinear")
QUANTIZE_STEPS = frozenset(QUANTIZE_PAIR)
# These choose their scale from the values, on every run.
DYNAMIC_QUANTIZERS = frozenset({"DynamicQuantizeLSTM", "DynamicQuantizeLinear", "DynamicQuantizeMatMul"})
_QUANTIZING_OPS = DYNAMIC_QUANTIZERS | {"QAttention", "QEmbedLayerNormalization", "QGemm", "QuantizeLinear"}
# By `accuracy_level`, the coarsest type to which MatMulNBits may round its float input. By default it rounds nothing.
_ACCURACY_LEVELS: dict[object, str] = {2: "float16", 3: "bfloat16", 4: "int8"}

BOUNDED_ACTIVATIONS = frozenset({"Clip", "HardSigmoid", "Sigmoid", "Tanh"})
# The activations that ONNX Runtime makes an attribute of the convolution before them.
FUSED_ACTIVATIONS = BOUNDED_ACTIVATIONS | {"LeakyRelu", "Relu"}
ACTIVATIONS = FUSED_ACTIVATIONS | {"Elu", "HardSwish", "PRelu", "Selu"}
# These can become a part of the product before them.
EPILOGUES = FUSED_ACTIVATIONS | {"Add", "BatchNormalization", "HardSwish", "Mul", "QuantizeLinear", "Sum"}
# These can be folded into an attribute of the node that follows, which keeps its type.
PROLOGUES = frozenset({"Clip", "Not", "Pad", "Relu"})
# What ONNX Runtime inserts to move or convert data. Such a kernel stands only for a node of its own kind.
PLUMBING = COPY_OPS | QUANTIZE_STEPS | {
    "Cast", "Identity", "ReorderInput", "ReorderOutput", "Reshape", "Squeeze", "Transpose", "Unsqueeze",
}  # fmt: skip

# Each result is an element of the first operand.
SELECTING_OPS = RESHAPING_OPS | {
    "Expand", "Gather", "GatherElements", "GatherND", "Identity", "ReduceMax", "ReduceMin", "Slice", "Split", "Tile",
    "Transpose",
}  # fmt: skip

# Each result depends only on the operands' elements at the same place, after broadcasting.
ELEMENTWISE_OPS = frozenset({
    "Abs", "Acos", "Acosh", "Add", "And", "Asin", "Asinh", "Atan", "Atanh", "Cast", "Ceil", "Celu", "Clip", "Cos",
    "Cosh", "Div", "Elu", "Equal", "Erf", "Exp", "Floor", "Gelu", "Greater", "GreaterOrEqual", "HardSigmoid",
    "HardSwish", "Identity", "IsInf", "IsNaN", "LeakyRelu", "Less", "LessOrEqual", "Log", "Max", "Mean", "Min", "Mish",
    "Mod", "Mul", "Neg", "Not", "Or", "PRelu", "Pow", "Reciprocal", "Relu", "Round", "Selu", "Shrink", "Sigmoid",
    "Sign", "Sin", "Sinh", "Softplus", "Softsign", "Sqrt", "Sub", "Sum", "Tan", "Tanh", "ThresholdedRelu", "Where",
    "Xor",
})  # fmt: skip


def is_random(graph: Graph, node: Node) -> bool:
    """Whether the node draws random numbers. Dropout does if it may be in training mode."""
    if node.is_call:
        return False
    if node.op_type == "Dropout" and len(node.inputs) > 2 and node.inputs[2]:
        ratio_and_mode = (graph.tensors[name].values for name in node.inputs[1:] if name)
        return all(values is None or any(values) for values in ratio_and_mode)
    return node.op_type in RANDOM_OPS


def sliding_caches(graph: Graph) -> set[str]:
    """The outputs that are windows over a text. Their spare places hold whatever was in the memory."""
    nodes = (node for node in graph.nodes if node.attributes.get("sliding_window_cache"))
    return {name for node in nodes for name in node.outputs[1:3] if name}


def rounds_input_to(node: Node) -> str | None:
    """For a product with quantized weights, the type in which it may compute instead of its input's."""
    return _ACCURACY_LEVELS.get(node.attributes.get("accuracy_level")) if node.op_type == "MatMulNBits" else None


def quantizes(node: Node) -> bool:
    """Whether the node rounds floats to a few bits as it runs. Quantized weights are the same on every provider."""
    return node.op_type in _QUANTIZING_OPS or node.op_type.startswith("QLinear") or rounds_input_to(node) == "int8"


def quantizing_node(graph: Graph) -> Node | None:
    """The first node that shows the model to be quantized. Dequantizing an input, such as a picture, does not."""
    for node in graph.nodes:
        has_weight = node.op_type == "DequantizeLinear" and graph.tensors[node.inputs[0]].role == "constant"
        if has_weight or quantizes(node) or node.op_type in (*INTEGER_PRODUCTS, "MatMulNBits"):
            return node
    return None
