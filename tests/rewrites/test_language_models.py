"""block-gather, split-norms, spell-out-norms, widen-norms and plain-attention."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from rewriting import integers, normal, ops, parse, refusal, rewrite, run, same_after, seeded


def gathering(attributes, more="", result="float", **constants):
    call = f"com.microsoft.GatherBlockQuantized <{attributes}> (table, x, scales{more})"
    return parse(f"g (int64[b, n] x) => ({result}[] y) {{ y = {call} }}", 21, **constants)


@seeded(2)
@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_block_gather_of_packed_bytes(rng, bits, has_zeros, dtype):
    rows, blocks = rng.randint(2, 9), rng.choice([1, 3, 4])
    weights = {"table": integers(rng, [rows, blocks * 2 * bits], 0, 255, np.uint8)}
    weights["scales"] = normal(rng, [rows, blocks], dtype)
    if has_zeros:
        weights["zeros"] = integers(rng, [rows, -(-blocks * bits // 8)], 0, 255, np.uint8)
    result = "float" if dtype == np.float32 else "float16"
    model = gathering(f"bits = {bits}, block_size = 16", ", zeros" * has_zeros, result, **weights)
    after = same_after("block-gather", model, {"x": integers(rng, [2, 5], -rows, rows - 1)}, tolerance=0)
    assert set(ops(after)) <= {"Gather", "Cast", "Reshape", "Sub", "Mul"}


@seeded(2)
@pytest.mark.parametrize(("kind", "low"), [(TensorProto.INT4, -8), (TensorProto.UINT4, 0)])
@pytest.mark.parametrize("has_zeros", [False, True])
def test_block_gather_of_4_bit_numbers_with_a_short_last_block(rng, kind, low, has_zeros):
    dtype = onnx.helper.tensor_dtype_to_np_dtype(kind)
    weights = {"table": integers(rng, [5, 40], low, low + 15).astype(dtype), "scales": normal(rng, [5, 3])}
    if has_zeros:
        weights["zeros"] = integers(rng, [5, 3], low, low + 15).astype(dtype)
    model = gathering("block_size = 16", ", zeros" * has_zeros, **weights)
    same_after("block-gather", model, {"x": integers(rng, [1, 7], 0, 4)}, tolerance=0)


def test_block_gather_refuses_blocks_across_the_rows():
    table = np.zeros((32, 4), onnx.helper.tensor_dtype_to_np_dtype(TensorProto.INT4))
    model = gathering("block_size = 16, quantize_axis = 0", table=table, scales=np.ones((2, 4), "f"))
    assert "along the rows" in refusal("block-gather", model)


@seeded(2)
@pytest.mark.parametrize("rule", ["split-norms", "spell-out-norms"])
@pytest.mark.parametrize("opset", [13, 23])
@pytest.mark.parametrize(
    "call",
    [
        "SkipLayerNormalization (x, skip, scale, shift, bias)",
        "SkipLayerNormalization <epsilon = 0.1> (x, skip, scale)",
        "SkipSimplifiedLayerNormalization <epsilon = 0.1> (x, skip, scale, bias)",
    ],
)
def test_skip_norms_come_apart_and_keep_their_sum(rng, rule, opset, call):
    nodes = f'y, "", "", sum = com.microsoft.{call}'
    text = f"g (float[b, n, 8] x, float[b, n, 8] skip) => (float[] y, float[] sum) {{ {nodes} }}"
    model = parse(text, opset, **{name: normal(rng, [8]) for name in ("scale", "shift", "bias")})
    feeds = {name: normal(rng, [2, 3, 8]) for name in ("x", "skip")}
    after, _ = rewrite(rule, model)
    assert not any("Skip" in op or ("Norm" in op and rule == "spell-out-norms") for op in ops(after))
    for actual, expected in zip(run(after, feeds), run(model, feeds), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


@seeded(2)
@pytest.mark.parametrize("axis", [-1, 1])
def test_a_spelt_out_rms_norm_does_not_overflow_float16(rng, axis):
    text = f"g (float16[2, 3, 8] x) => (float16[] y) {{ y = SimplifiedLayerNormalization <axis = {axis}> (x, scale) }}"
    model = parse(text, scale=normal(rng, [2, 3, 8][axis:], np.float16))
    same_after("spell-out-norms", model, {"x": normal(rng, [2, 3, 8], np.float16, 3000)}, tolerance=3e-3)


@seeded(2)
def test_the_embedding_norm_comes_apart(rng):
    call = "com.microsoft.EmbedLayerNormalization (ids, kinds, words, places, segments, scale, shift, mask)"
    inputs = ", ".join(f"int32[b, n] {name}" for name in ("ids", "kinds", "mask"))
    shapes = {"words": [9, 8], "places": [6, 8], "segments": [2, 8], "scale": [8], "shift": [8]}
    text = f"g ({inputs}) => (float[] y, int32[] lengths) {{ y, lengths = {call} }}"
    model = parse(text, **{name: normal(rng, shape) for name, shape in shapes.items()})
    feeds = {"ids": integers(rng, [2, 3], 0, 8), "kinds": integers(rng, [2, 3], 0, 1), "mask": [[1, 1, 0], [1, 1, 1]]}
    assert "LayerNormalization" in ops(same_after("split-norms", model, feeds, tolerance=1e-4))


@pytest.mark.parametrize("rule", ["split-norms", "spell-out-norms"])
def test_a_norm_whose_mean_is_read_is_left(rule):
    nodes = "y, mean = com.microsoft.SkipLayerNormalization (x, x, scale)"
    model = parse(f"g (float[1, 2, 4] x) => (float[] y, float[] mean) {{ {nodes} }}", scale=np.ones(4, "f"))
    assert "is read" in refusal(rule, model)


@seeded(2)
@pytest.mark.parametrize(("batch", "past", "new"), [(2, 0, 5), (2, 3, 1), (1, 3, 4)])
@pytest.mark.parametrize("inputs", ['x, "", ""', "q, k, v"])
def test_attention_gets_plain_inputs_at_every_phase(rng, batch, past, new, inputs):
    attributes = f"num_heads = 2, kv_num_heads = 1, do_rotary = 1, rotary_interleaved = {rng.randint(0, 1)}"
    call = f"com.microsoft.GroupQueryAttention <{attributes}> ({inputs}, keys, values, last, total, cos, sin)"
    text = f"""g (float[b, n, 64] x, float[b, 1, p, 16] keys, float[b, 1, p, 16] values, int32[b] last, int32 total)
        => (float[] y, float[] new_keys, float[] new_values) {{
        q, k, v = Split <axis = 2> (x, widths)  y, new_keys, new_values = {call}
    }}"""
    model = parse(text, widths=[32, 16, 16], cos=normal(rng, [8, 8]), sin=normal(rng, [8, 8]))
    feeds = {name: normal(rng, [batch, 1, past, 16]) for name in ("keys", "values")}
    feeds |= {"x": normal(rng, [batch, new, 64]), "last": [past + new - 1] * batch, "total": past + new}
    after = same_after("plain-attention", model, feeds, tolerance=1e-4)
    assert list(after.graph.node[-1].input[3:]) == ["keys", "values", "last", "total"]


@seeded(1)
@pytest.mark.parametrize(
    "call",
    [
        "a, , , b = com.microsoft.SkipSimplifiedLayerNormalization (x, x, scale)",
        "a, , , b = com.microsoft.SkipLayerNormalization (x, x, scale, scale)",
        "a = SimplifiedLayerNormalization (x, scale) b = Identity (x)",
        "a = LayerNormalization (x, scale) b = InstanceNormalization (x, scale, scale)",
    ],
)
def test_widened_norms_read_float32_and_the_rest_stays_float16(rng, call):
    text = f"g (float16[1, 8, 8] x) => (float16[1, 8, 8] y) <float16[] a, float16[] b> {{ {call} y = Max (a, b) }}"
    model, feeds = parse(text, scale=normal(rng, [8], np.float16)), {"x": normal(rng, [1, 8, 8], scale=2000)}
    after, _ = rewrite("widen-norms", model)
    np.testing.assert_allclose(run(after, feeds)[0], run(model, feeds)[0], rtol=1e-2, atol=1e-2)
    casts = {node.output[0]: node.attribute[0].i for node in after.graph.node if node.op_type == "Cast"}
    assert {casts[node.input[0]] for node in after.graph.node if "Norm" in node.op_type} == {TensorProto.FLOAT}
    assert casts[after.graph.node[-1].input[0]] == TensorProto.FLOAT16
