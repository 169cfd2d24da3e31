"""narrow-integers, narrow-doubles, keep-float32, and the rules for quantized models."""

import numpy as np
import onnx
import onnx_ir as ir
import pytest
from onnx.reference import ReferenceEvaluator
from onnxscope.compiler.rewrites.rules.narrow_integers import Narrowing
from onnxscope.workflows import api
from rewriting import dims, integers, normal, ops, parse, random_shape, refusal, rewrite, run, same_after, seeded

TO_INT32 = Narrowing(ir.DataType.INT64, ir.DataType.INT32)
TO_FLOAT = Narrowing(ir.DataType.INT64, ir.DataType.FLOAT)
INTEGER_STEPS = ["CumSum({}, axis)", "Mul({}, ids)", "Add({}, three)", "Max({}, ids)", "Abs({})", "Sub(ids, {})"]


def result_types(proto):
    graph = onnx.shape_inference.infer_shapes(proto).graph
    types = {value.name: value.type.tensor_type.elem_type for value in (*graph.value_info, *graph.output)}
    return {types[node.output[0]] for node in graph.node if node.op_type != "Cast"}


@seeded(6)
@pytest.mark.parametrize("narrowing", [TO_INT32, TO_FLOAT], ids=["int32", "float32"])
@pytest.mark.parametrize("source", ["bool", "int64"])
def test_narrowing_is_exact_only_where_the_values_are_bounded(rng, narrowing, source):
    shape = random_shape(rng, rng.randint(1, 3))
    steps = [f"v{i + 1} = {rng.choice(INTEGER_STEPS).format(f'v{i}')}" for i in range(3)]
    text = f"""g ({source}{dims(shape)} x) => (int64[] v3) {{
        ids = Cast <to = 7> (x) v0 = Add(ids, three) {" ".join(steps)} }}"""
    model = parse(text, axis=np.int64(-1), three=np.int64(3))
    result = same_after("narrow-integers", model, {"x": integers(rng, shape, 0, 5)}, narrowing, at=["Add"])
    assert result_types(result) == {narrowing.new}
    assert bool(rewrite("narrow-integers", model, narrowing)[1].caveat) == (source == "int64")


MOVES = {
    "Slice": "Slice(x, start, end)",
    "Concat": "Concat<axis=0>(x, x)",
    "Where": "Where(pick, x, x)",
    "Pad": "Pad(x, pads)",
    "Equal": "Equal(x, x)",
}


@pytest.mark.parametrize(("dtype", "op"), [*(("bool", op) for op in MOVES if op != "Where"), ("uint8", "Where")])
@pytest.mark.parametrize("new", [ir.DataType.INT32, ir.DataType.FLOAT], ids=str)
def test_small_types_are_moved_in_a_wider_one_and_still_wrap_round(dtype, op, new):
    old = ir.DataType[dtype.upper()]
    last = "Not(moved)" if dtype == "bool" else "Add(moved, moved)"
    text = f"""g (int32[4] i, bool[4] pick) => ({dtype}[] y) {{
        x = Cast<to={int(old)}>(i)  moved = {MOVES[op]}  y = {last} }}"""
    model = parse(text, start=[1], end=[3], pads=[1, 1])
    feeds = {"i": np.int32([0, 2, 300, 200]), "pick": [True, False, True, False]}
    result = same_after("narrow-integers", model, feeds, Narrowing(old, new), at=[op])
    assert [each for each in ops(result) if each != "Cast"] == [op, last[:3]]
    assert not rewrite("narrow-integers", model, Narrowing(old, new), at=[op])[1].caveat


@pytest.mark.provider("webgpu")
def test_a_mask_that_webgpu_cannot_slice_is_sliced_as_numbers(tmp_path):
    text = """g (float[8,8] x) => (float[8,4] y) {
        e = Exp(x)  mask = Greater(e, one)  part = Slice(mask, start, end, axes)  p = MatMul(e, w)
        y = Where(part, p, one) }"""
    model = parse(text, one=np.float32(1), start=[0], end=[4], axes=[1], w=np.ones((8, 4), "f"))
    onnx.save(model, tmp_path / "m.onnx")
    outcome = api.fix(api.Request(tmp_path / "m.onnx", "webgpu"), tmp_path / "out.onnx").fix
    assert [(step.id, step.exact) for step in outcome.steps] == [("narrow-integers:Slice", True)]
    assert not outcome.remaining


def test_narrowing_can_change_the_interface():
    model = parse("g (int64[3] x) => (int64[3] y) { [double] y = Add(x, x) }")
    variant = Narrowing(ir.DataType.INT64, ir.DataType.INT32, interface=True)
    result = same_after("narrow-integers", model, {"x": [1, 2, 3]}, variant)
    assert [(node.name, node.op_type) for node in result.graph.node] == [("double", "Add")]
    assert result.graph.input[0].type == result.graph.output[0].type
    assert result.graph.input[0].type.tensor_type.elem_type == onnx.TensorProto.INT32


def test_narrowing_refuses_large_constants_and_division_in_float():
    text = "g (int64[3] x) => (int64[3] y) { y = %s(x, k) }"
    assert "does not fit int32" in refusal("narrow-integers", parse(text % "Add", k=[2**40]), TO_INT32)
    assert "same results" in refusal("narrow-integers", parse(text % "Div", k=[2]), TO_FLOAT)


@seeded(4)
@pytest.mark.parametrize("interface", [False, True])
def test_narrow_doubles(rng, interface):
    shape = random_shape(rng, 2)
    text = f"g (double{dims(shape)} x) => (double[] y) {{ m = MatMul(x, w) t = Tanh(m) y = Mul(t, m) }}"
    model = parse(text, w=normal(rng, [shape[1], 3], np.float64))
    result = same_after("narrow-doubles", model, {"x": normal(rng, shape, np.float64)}, interface, at=["Tanh"])
    assert result_types(result) == {onnx.TensorProto.FLOAT}
    assert ("Cast" in ops(result)) != interface


def test_narrow_doubles_refuses_constants_beyond_float32():
    model = parse("g (double[1] x) => (double[1] y) { y = Mul(x, k) }", k=np.float64(1e60))
    assert "does not fit" in refusal("narrow-doubles", model, False)


@seeded(4)
def test_float32_cures_an_overflow(rng):
    shape = random_shape(rng, 2, 4, 9)
    text = f"""g (float16{dims(shape)} x) => (float16[] y) {{
        [square] s = Mul(x, x) t = ReduceSum(s, axes) r = Sqrt(t) y = Div(x, r) }}"""
    model, data = parse(text, axes=[1]), normal(rng, shape, np.float16, 2000)
    result, _ = rewrite("keep-float32", model, 2, at=["Mul"])
    expected = data / np.linalg.norm(data.astype(float), axis=1, keepdims=True)
    # ONNX Runtime's CPU kernels compute float16 in float32, which would hide the overflow.
    with np.errstate(over="ignore"):
        assert not np.allclose(ReferenceEvaluator(model).run(None, {"x": data})[0], expected, atol=0.01)
    np.testing.assert_allclose(ReferenceEvaluator(result).run(None, {"x": data})[0], expected, atol=2e-3)
    assert next(node.op_type for node in result.graph.node if node.name == "square") == "Mul"


def test_float32_is_refused_where_nothing_is_float16():
    assert "float16" in refusal("keep-float32", parse("g (float[2] x) => (float[2] y) { y = Mul(x, x) }"), 1)


SCALED_BACK = "f = Cast <to = 1> (p) both = Mul(s, scale) y = Mul(f, both)"


@seeded(3)
@pytest.mark.parametrize(
    "product",
    [
        f"p = MatMulInteger(q, w, z, zero) {SCALED_BACK}",
        f"p = ConvInteger <pads = [1, 0, 0, 1]> (q, w, z, zero) {SCALED_BACK}",
        "y = com.microsoft.DynamicQuantizeMatMul(x, w, scale, zero)",
        "y = com.microsoft.MatMulIntegerToFloat(q, w, s, scale, z, zero)",
    ],
    ids=["matmul", "conv", "fused", "to-float"],
)
def test_dynamic_quantization(rng, product):
    width, is_conv = rng.randint(2, 6), "Conv" in product
    shape, weights = ([1, width, 4, 4], [3, width, 2, 2]) if is_conv else ([2, 3, width], [width, 5])
    per_channel = [5] if not is_conv and rng.random() < 0.5 else []
    model = parse(
        f"g (float{dims(shape)} x) => (float[] y) {{ q, s, z = DynamicQuantizeLinear(x) {product} }}",
        rng.choice([11, 17]),
        w=integers(rng, weights, 0, 120, np.uint8),
        zero=integers(rng, per_channel, 50, 70, np.uint8),
        scale=np.abs(normal(rng, per_channel, scale=0.01)) + np.float32(1e-3),
    )
    # Whole numbers from 0 to 255 pass through the quantizer unchanged, so both forms must agree.
    data = integers(rng, shape, 0, 255, np.float32)
    data.flat[:2] = 0, 255
    result = same_after("dynamic-quantization", model, {"x": data - 100}, tolerance=1e-3)
    assert ops(result) == ["Conv" if is_conv else "MatMul"]


def test_dynamic_quantization_refuses_a_product_that_stays_an_integer():
    text = "g (float[2, 2] x) => (int32[] y) { q, s, z = DynamicQuantizeLinear(x) y = MatMulInteger(q, w, z) }"
    assert "not simply scaled back" in refusal("dynamic-quantization", parse(text, w=np.ones((2, 2), np.int8)))


TABLE = "g (int64[n] x) => (float[] y) { rows = Gather(table, x) y = DequantizeLinear(rows, scale, zero) }"


@seeded(4)
def test_quantized_tables(rng):
    shape = random_shape(rng, 2, 2, 9)
    table, zero = integers(rng, shape, 0, 255, np.uint8), np.uint8(rng.randint(0, 255))
    model = parse(TABLE, table=table, scale=np.float32(rng.random()), zero=zero)
    assert ops(same_after("quantized-tables", model, {"x": integers(rng, [5], 0, shape[0] - 1)})) == ["Gather"]


def test_quantized_tables_refuse_per_axis_scales():
    model = parse(TABLE, table=np.ones((3, 2), np.uint8), scale=np.ones(2, "f"), zero=np.ones(2, np.uint8))
    assert "along an axis" in refusal("quantized-tables", model)


PAIR = "g (float[n] x) => (float[n] y) { q = QuantizeLinear(x, a, zero) y = DequantizeLinear(q, b, zero) }"


@seeded(4)
def test_quantize_pairs_differ_by_at_most_half_a_step(rng):
    scale, zero = np.float32(rng.uniform(0.005, 0.02)), rng.choice([np.uint8, np.int8])(rng.randint(0, 100))
    model, feeds = parse(PAIR, a=scale, b=scale, zero=zero), {"x": normal(rng, [200], scale=3)}
    result, change = rewrite("quantize-pairs", model)
    assert ops(result) == ["Clip"] and change.drifts
    assert np.abs(run(result, feeds)[0] - run(model, feeds)[0]).max() <= scale * 0.501


def test_quantize_pairs_refuse_different_scales():
    model = parse(PAIR, a=np.float32(0.1), b=np.float32(0.2), zero=np.uint8(0))
    assert "different scales" in refusal("quantize-pairs", model)


@seeded(3)
@pytest.mark.parametrize(
    "steps",
    [
        "s = Pow(x, two) m = ReduceMean(s, axes) e = Add(m, two) r = Sqrt(e) y = Div(x, r)",
        "s = Gemm(x, w, b) r = Relu(s) m = MatMul(r, w) y = Sub(m, x)",
        "s = Add(x, b) m = Mul(s, x) t = ReduceSum(m, axes) y = Tanh(t)",
    ],
    ids=["norm", "layers", "sum"],
)
def test_rescaling_keeps_the_function(rng, steps):
    shape = random_shape(rng, 2, 2, 5)
    constants = {"w": normal(rng, shape[1:] * 2), "b": normal(rng, shape[1:]), "two": np.float32(2), "axes": [1]}
    model = parse(f"g (float{dims(shape)} x) => (float[] y) {{ {steps} }}", **constants)
    variant = (rng.choice([4, 7]), rng.randint(1, 4))
    result = same_after("rescale", model, {"x": normal(rng, shape)}, variant, at=ops(model)[:1])
    assert ops(result)[0] == "Mul"


def test_rescaling_refuses_to_start_where_a_factor_does_not_pass():
    assert "does not pass" in refusal("rescale", parse("g (float[2] x) => (float[2] y) { y = Exp(x) }"), (4, 1))
