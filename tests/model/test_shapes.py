import numpy as np
import pytest
from model_support import assert_runs_as_inferred, opened, sized, sizes, tensor
from onnxscope.model.errors import InputError
from onnxscope.model.expressions import parse_expression
from onnxscope.model.inputs.generation import make_inputs
from onnxscope.model.inputs.loading import load_inputs
from onnxscope.model.reader import read_model
from onnxscope.model.shapes import with_dimensions, with_observed_shapes
from support import EXPECTED, LIGHT_MODELS, case, case_inputs

CANNOT_RUN = {"custom_op", "external_data_missing", "never_finishes", "index_out_of_range"}


def input_shapes(model):
    dims = (value.type.tensor_type.shape.dim for value in model.proto.graph.input)
    return [[size.dim_param or size.dim_value for size in shape] for shape in dims]


@pytest.mark.parametrize("name", sorted(EXPECTED.keys() - CANNOT_RUN))
def test_cases_run_as_inferred_on_supplied_and_generated_inputs(name):
    model = read_model(case(name))
    supplied = load_inputs(model, case_inputs(name))
    complete = name != "data_dependent_shape"
    assert_runs_as_inferred(with_dimensions(model, {}, {}, supplied), supplied, complete)
    if name != "runtime_parameter":
        assert_runs_as_inferred(with_dimensions(model, {}), complete=complete)


def test_a_classic_cnn_runs_as_inferred():
    assert_runs_as_inferred(with_dimensions(read_model(LIGHT_MODELS / "light_squeezenet.onnx"), {}))


def test_pins_reach_unnamed_negative_and_expression_dimensions():
    model = read_model(case("symbolic_dims"))
    pinned = with_dimensions(model, {"batch": 2, "new": 3, "old": 5, "past:0": 2, "mask:0": 2})
    assert input_shapes(pinned) == [[2, 3, 8], [2, 5, 8], [2, 8, 1]]
    assert all(each.is_static for each in pinned.graph.tensors.values())
    assert input_shapes(model)[0] == ["batch", "new", 8]
    assert input_shapes(with_dimensions(pinned, {"x:1": 4}))[0] == ["batch", 4, 8]


def test_run_sizes_are_hidden_from_the_partitioner():
    model = with_dimensions(read_model(case("symbolic_dims")), {"new": 3}, {"batch": 4, "old": 2})
    assert (tensor(model, "x").shape, tensor(model, "x").run_shape) == (["batch", 3, 8], [4, 3, 8])
    assert (tensor(model, "mask").shape, tensor(model, "mask").run_shape) == (["mask:0", "old + new", 1], [4, 5, 1])
    assert [(each.name, each.uses) for each in model.info.dimensions if each.pinned] == [("new", ["x:1", "mask:1"])]


def test_bad_pins_are_explained():
    model = read_model(case("shape_arithmetic"))
    with pytest.raises(InputError, match=r"free dimensions are batch and tokens\. Did you mean tokens"):
        with_dimensions(model, {"token": 4})
    with pytest.raises(InputError, match="batch cannot be -1"):
        with_dimensions(model, {"batch": -1})
    with pytest.raises(InputError, match="batch is pinned to 2, but the supplied x is 1 × 4 × 8"):
        with_dimensions(model, {"batch": 2}, {}, {model.graph.inputs[0]: np.zeros((1, 4, 8), np.float32)})


def test_an_unknown_rank_is_worked_out_and_can_be_pinned(tmp_path):
    model = opened(tmp_path, "g (float[] x) => (float[] y) { r = Relu(x)  y = Conv(r, w) }", w=(4, 5, 3, 3))
    free = with_dimensions(model, {})
    assert (tensor(free, "x").shape, tensor(free, "x").run_shape[:2]) == (None, [1, 5])
    assert_runs_as_inferred(free)
    assert input_shapes(with_dimensions(model, {"x:0": 1, "x:1": 5, "x:2": 8, "x:3": 8})) == [[1, 5, 8, 8]]


def test_computed_shapes_resolve_with_names_and_with_numbers(tmp_path):
    model = sized(
        tmp_path,
        """g (float[batch,tokens,8] x) => (float[] y)
        <int64 zero = {0}, int64 one = {1}, int64[1] first = {0}, int64[1] second = {1}, int64[1] third = {2},
         int64[2] heads = {-1, 4}, int64[2] kept = {-1, -1}> {
            s = Shape(x)  n = Gather(s, one)  lead = Slice(s, first, third)
            target = Concat<axis = 0>(lead, heads)  split = Reshape(x, target)
            positions = Range(zero, n, one)
            wanted = Concat<axis = 0>(lead, kept)  rank = Shape(wanted)
            ones = ConstantOfShape<value = int64[1] {1}>(rank)  minus = Neg(ones)
            is_kept = Equal(wanted, minus)  to = Where(is_kept, ones, wanted)  y = Expand(split, to) }""",
    )
    assert tensor(model, "y").shape == ["batch", "tokens", 2, 4]
    assert tensor(model, "positions").shape == ["tokens"]
    assert_runs_as_inferred(model)


def u_net(levels):
    pool = "MaxPool<kernel_shape = [2, 2], strides = [2, 2]>"
    down = "".join(f"d{i + 1} = {pool}(d{i}) " for i in range(levels))
    up = "".join(f'r{i} = Resize(u{i + 1}, "", twice)  u{i} = Add(r{i}, d{i}) ' for i in reversed(range(levels)))
    header = "g (float[n,1,h,w] d0) => (float[] u0) <float[4] twice = {1,1,2,2}>"
    return f"{header} {{ {down} u{levels} = Relu(d{levels}) {up} }}"


@pytest.mark.parametrize(
    ("text", "weights", "expected"),
    [
        (u_net(6), {}, {"n": 1, "h": 256, "w": 256}),
        ("g (float[n,1,h,w] x) => (float[] y) { f = Flatten(x)  y = Gemm(f, k) }", {"k": (784, 2)}, {"h": 28, "w": 28}),
        ("g (float[n,c,h,w] x) => (float[] y) { y = Conv(x, k) }", {"k": (2, 7, 3, 3)}, {"c": 7}),
        ("g (float[1,3,t] x) => (float[] y) { y = Conv<strides = [2]>(x, k) }", {"k": (1, 3, 129)}, {"t": 129}),
        ("g (float[1,1,t] x) => (float[] y) { y = Conv(x, k) }", {"k": (1, 1, 10)}, {"t": 16_000}),
        ("g (float[1,t,4] x) => (float[] y) { y = Add(x, k) }", {"k": (77, 4)}, {"t": 77}),
        (
            "g (float[1,a] x, float[1,b] z, float[1,c] m) => (float[] y) { j = Concat<axis = 1>(x, z)  y = Mul(j, m) }",
            {},
            {"a": 128, "b": 128, "c": 256},
        ),
    ],
    ids=["u-net", "flattened", "channels", "minimum", "waveform", "table", "sum"],
)
def test_run_sizes_are_those_at_which_the_graph_works(tmp_path, text, weights, expected):
    model = sized(tmp_path, text, **weights)
    assert expected.items() <= sizes(model).items()
    assert not model.info.warnings
    assert_runs_as_inferred(model)


def test_pins_that_cannot_work_give_a_warning(tmp_path):
    model = opened(tmp_path, "g (float[1,t,4] x) => (float[] y) { [add] y = Add(x, k) }", k=(77, 4))
    [warning] = with_dimensions(model, {"t": 5}).info.warnings
    assert "With t = 5, add (Add) gets inputs that do not fit: 1 × 5 × 4 and 77 × 4" in warning


def test_control_flow(tmp_path):
    model = sized(
        tmp_path,
        """g (float[3,2] x, bool flag) => (float[] either, float[] grown, float[] stacked, float[] rows)
        <int64 five = {5}, bool go = {1}> {
            either = If(flag) <then_branch = t () => (float[] a) { a = Concat<axis = 0>(x, x) },
                               else_branch = e () => (float[] b) { b = Relu(x) }>
            grown, stacked = Loop(five, go, x) <body = l (int64 i, bool c, float[] s) => (bool d, float[] t, float[] o)
                { d = Identity(c)  t = Concat<axis = 0>(s, x)  o = Neg(x) }>
            rows = Scan(x) <num_scan_inputs = 1,
                body = r (float[] row) => (float[] p) { p = Concat<axis = 0>(row, row) }>
        }""",
    )
    assert tensor(model, "either").partial_run_shape == tensor(model, "grown").partial_run_shape == [None, 2]
    assert (tensor(model, "stacked").run_shape, tensor(model, "rows").run_shape) == ([5, 3, 2], [3, 4])
    assert_runs_as_inferred(model, complete=False)


def test_an_observed_shape_settles_those_that_follow():
    model = with_dimensions(read_model(case("data_dependent_shape")), {})
    found = next(node.outputs[0] for node in model.graph.nodes if node.op_type == "NonZero")
    assert "MatMul" in model.info.uncounted_ops
    observed = with_observed_shapes(model, {found: [1, 3]})
    assert all(each.run_shape is not None for each in observed.graph.tensors.values())
    assert not observed.graph.tensors[found].is_static
    assert observed.info.flops > model.info.flops and not observed.info.uncounted_ops


def test_the_file_fills_in_after_an_unknown_operator(tmp_path):
    model = sized(tmp_path, "g (float[n,4] x) => (float[] y) <float[n,9] m> { m = local.Mystery(x)  y = Relu(m) }")
    assert (tensor(model, "y").shape, tensor(model, "y").run_shape) == (["n", 9], [1, 9])


QUANTIZED = {"s": np.float32(0.1), "z": np.uint8(3)}


@pytest.mark.parametrize(
    ("inputs", "call", "weights"),
    [
        ("float[b,t,8] x", "y = Attention<num_heads = 2>(x, w, c)", {"w": (8, 24), "c": (24,)}),
        ("float[b,t,8] x, float[b,5,8] k", "y = MultiHeadAttention<num_heads = 2>(x, k, k)", {}),
        ("float[b,t,8] x", 'y, "", "", sum = SkipLayerNormalization(x, x, w, w)', {"w": (8,)}),
        ("float[b,t,8] x", "y = BiasGelu(x, w)", {"w": (8,)}),
        ("float[b,8,3] x", "y = FusedMatMul<transA = 1, transB = 1>(x, w)", {"w": (5, 8)}),
        ("float[b,2,9,9] x", 'y = FusedConv<strides = [2, 2], activation = "Relu">(x, w)', {"w": (4, 2, 3, 3)}),
        ("float[b,t,8] x", "y = DynamicQuantizeMatMul(x, w, s)", {"w": np.ones((8, 3), np.uint8), **QUANTIZED}),
        ("uint8[b,t,8] x", "y = QLinearAdd(x, s, z, x, s, z, s, z)", QUANTIZED),
        ("uint8[b,t,8] x", "y = QLinearConcat<axis = 2>(s, z, x, s, z, x, s, z)", QUANTIZED),
        ("uint8[b,5,5,8] x", "y = QLinearGlobalAveragePool<channels_last = 1>(x, s, z, s, z)", QUANTIZED),
        ("uint8[b,8] x", "y = QGemm(x, s, z, w, s, z)", {"w": np.ones((8, 3), np.uint8), **QUANTIZED}),
        (
            "float[b,t,32] x",
            "y = MatMulNBits<K = 32, N = 3, bits = 4, block_size = 32>(x, w, s)",
            {"w": np.ones((3, 1, 16), np.uint8), "s": (3,)},
        ),
        (
            "int32[b,t] x",
            'y, count = EmbedLayerNormalization(x, "", words, places, "", g, g)',
            {"words": (10, 8), "places": (128, 8), "g": (8,)},
        ),
    ],
    ids=lambda value: value.split(" = ")[1].split("(")[0].split("<")[0] if " = " in str(value) else "",
)
def test_contrib_operators_run_as_inferred(tmp_path, inputs, call, weights):
    text = f"g ({inputs}) => (int64 n) {{ {call.replace(' = ', ' = com.microsoft.', 1)}  n = Size(y) }}"
    model = sized(tmp_path, text, **{name: np.asarray(w) if np.isscalar(w) else w for name, w in weights.items()})
    assert_runs_as_inferred(model)
    assert not model.info.uncounted_ops


def test_absurd_sizes_are_neither_allocated_nor_believed(tmp_path):
    model = sized(
        tmp_path,
        """g (float[4000000000,4000000000] x, int64[2000000000] s) => (float[] y, float[] z, int64[] r)
        <int64 zero = {0}, int64 one = {1}, int64 far = {9000000000000000000}>
        { y = MatMul(x, x)  z = ConstantOfShape(s)  r = Range(zero, far, one) }""",
    )
    assert [tensor(model, name).run_shape for name in "yzr"] == [None] * 3
    with pytest.raises(InputError, match="No value can be made for x"):
        make_inputs(model, {}, 0)


@pytest.mark.parametrize(
    ("name", "size"),
    [("a + b", 10), ("2*a - 1", 13), ("floor(a/2) + 1", 4), ("Max(1, a//b)", 2), ("a-b", 4), ("batch-size", None),
     ("a**a**a**a", None), ("exit(1) + a", None), ("'x' * a", None), ("a.b + 1", None)],
)  # fmt: skip
def test_expressions(name, size):
    expression = parse_expression(name, {"a", "b"})
    assert (expression and expression.size({"a": 7, "b": 3})) == size
