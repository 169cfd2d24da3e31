import numpy as np
import onnx
import onnxruntime
import pytest
from model_support import parse, sized, tensor
from onnxscope.model.cost import executions, guessed_bytes, guessed_flops, node_bytes, node_flops
from onnxscope.model.reader import describe, read_model
from onnxscope.model.shapes import sized_like, with_dimensions
from support import LIGHT_MODELS, case

WORKED_EXAMPLES = [
    ("float[5,2,3] a, float[3,4] b", "float[5,2,4]", "MatMul(a, b)", 2 * 5 * 2 * 4 * 3),
    ("float[3] a, float[3] b", "float", "MatMul(a, b)", 2 * 3),
    ("float[3,2] a, float[4,3] b", "float[2,4]", "Gemm<transA = 1, transB = 1>(a, b)", 2 * 2 * 4 * 3),
    ("float[1,4,8,8] a, float[6,2,3,3] b", "float[1,6,6,6]", "Conv<group = 2>(a, b)", 2 * (6 * 6 * 6) * (2 * 3 * 3)),
    ("float[1,4,5] a, float[4,2,3] b", "float[1,2,11]", "ConvTranspose<strides = [2]>(a, b)", 2 * (4 * 5) * (2 * 3)),
    ("float[2,3,4] a, float[2,4,5] b", "float[2,3,5]", 'Einsum<equation = "...ij,...jk->...ik">(a, b)', 2 * 120),
    ("float[7,1,3] a, float[1,8,3] w, float[1,8,2] r", "float[7,1,1,2]", "LSTM(a, w, r)", 2 * 7 * (24 + 16)),
    ("float[1,1,4,4] a", "float[1,1,3,3]", "MaxPool<kernel_shape = [2, 2]>(a)", 9 * 4),
    ("float[2,3] a, float[3] b", "float[2,3]", "Add(a, b)", 6),
    ("float[2,3] a", "float[2,3]", "Softmax(a)", 5 * 6),
    ("float[2,3] a", "float[1,1]", "ReduceSum(a)", 6),
    ("float[2,3] a", "float[3,2]", "Transpose(a)", 0),
    ("uint8[2,3] a, int8[3,4] b", "int32[2,4]", "MatMulInteger(a, b)", 2 * 24),
    ("uint8[2,3] a, float s, uint8 z, uint8[3,4] b", "uint8[2,4]", "QLinearMatMul(a, s, z, b, s, z, s, z)", 2 * 24),
    ("float[1,32] a, uint8[4,1,16] b", "float[1,4]", "com.microsoft.MatMulNBits<K = 32, N = 4>(a, b)", 2 * 4 * 32),
    ("float[1,8,8,4] a, float[6,3,3,4] b", "float[1,6,6,6]", "com.microsoft.NhwcConv(a, b)", 2 * 216 * 36),
    # Two heads of four: each of 3 × 5 pairs takes two dot products of 8 in all, and a softmax in each head.
    ("float[1,2,3,4] q, float[1,2,5,4] k", "float[1,2,3,4]", "Attention(q, k, k)", 15 * (2 * 2 * 8 + 2 * 5)),
    ("float[1,3,8] q, float[1,5,8] k", "float[1,3,8]", "com.microsoft.MultiHeadAttention<num_heads = 2>(q, k, k)", 630),
    ("float[1,3,8] a, float[8,24] w", "float[1,3,8]", "com.microsoft.Attention<num_heads = 2>(a, w)", 1152 + 9 * 42),
    ("float[2,3] a", "float[2,3]", "local.Relu(a)", None),
    ("float[n,3] a", "float[n,3]", "Relu(a)", None),
]


def one_node(inputs, output, call):
    graph = describe(parse(f"g ({inputs}) => ({output} y) {{ y = {call} }}", opset=23))
    return graph, graph.nodes[0]


@pytest.mark.parametrize(("inputs", "output", "call", "flops"), WORKED_EXAMPLES)
def test_operations_match_worked_examples(inputs, output, call, flops):
    assert node_flops(*one_node(inputs, output, call)) == flops


@pytest.mark.parametrize(
    ("inputs", "output", "call", "moved"),
    [
        ("float[2,3] a, float[3,4] b", "float[2,4]", "MatMul(a, b)", 4 * (6 + 12 + 8)),
        ("float16[8] a", "float16[8]", "Mul(a, a)", 2 * (8 + 8)),
        ("float[30000,4] a, int64[2] i", "float[2,4]", "Gather(a, i)", 4 * 8 + 8 * 2 + 4 * 8),
        ("float[2,3] a, int64[1] s", "float[6]", "Reshape(a, s)", 0),
        ("float[2,3] a", "int64[2]", "Shape(a)", 16),
        ("int4[8] a, float s", "float[8]", "DequantizeLinear(a, s)", 4 + 4 + 32),
        ("float[n] a", "float[n]", "Relu(a)", None),
    ],
)
def test_bytes_match_worked_examples(inputs, output, call, moved):
    assert node_bytes(*one_node(inputs, output, call)) == moved


def test_resnet_50_has_its_known_multiply_adds():
    info = with_dimensions(read_model(LIGHT_MODELS / "light_resnet50.onnx"), {}).info
    assert info.flops / 2 == pytest.approx(4.1e9, rel=0.005)
    assert not info.uncounted_ops


def test_a_loop_counts_once_for_each_trip():
    model = with_dimensions(read_model(case("loop_fallback")), {})
    assert [executions(model.graph, node) for node in model.graph.nodes] == [1, 5, 5, 5, 5]
    assert model.info.flops == 5 * (2 * (2 * 4 * 8 * 8) + 2 * 32)


def test_an_if_counts_as_its_dearer_branch(tmp_path):
    model = sized(
        tmp_path,
        """g (bool c, float[4,4] x) => (float[] y) { y = If(c) <
            then_branch = t () => (float[] a) { a = Relu(x) },
            else_branch = e () => (float[] b) { b = MatMul(x, x) }> }""",
    )
    assert model.info.flops == 128


def test_what_is_not_counted_is_named():
    assert with_dimensions(read_model(case("custom_op")), {}).info.uncounted_ops == ["Mystery"]


def test_guesses_rank_work_whose_size_data_decides(tmp_path):
    model = sized(
        tmp_path,
        "g (float[9,8] x, bool[9] c) => (float[] y) { k = Compress<axis = 0>(x, c)  m = MatMul(k, w)  y = Relu(m) }",
        w=np.ones((8, 16), np.float32),
    )
    _, product, relu = model.graph.nodes
    assert node_flops(model.graph, product) is None
    assert guessed_flops(model.graph, product) == 2 * 8 * guessed_flops(model.graph, relu) > 0
    assert guessed_bytes(tensor(model, "m")) == 2 * guessed_bytes(tensor(model, "k"))


@pytest.mark.parametrize("level", ["ORT_ENABLE_EXTENDED", "ORT_ENABLE_ALL"])
@pytest.mark.parametrize("path", [case("qdq_cnn"), case("shape_arithmetic"), LIGHT_MODELS / "light_squeezenet.onnx"])
def test_kernels_of_an_optimized_model_are_counted(tmp_path, path, level):
    model = with_dimensions(read_model(path), {})
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "optimized.onnx"), 4
    onnxruntime.InferenceSession(model.proto.SerializeToString(), options, providers=["CPUExecutionProvider"])
    graph = sized_like(onnx.load(tmp_path / "optimized.onnx"), model)
    assert sum(node_flops(graph, node) for node in graph.nodes) == pytest.approx(model.info.flops, rel=0.1)
    assert all(node_bytes(graph, node) is not None for node in graph.nodes)
