"""plain-reshape, scalar-scales, drop-empty, gather-nd, batch-norm, constant-of-shape and IsNaN."""

import numpy as np
from rewriting import dims, integers, normal, ops, parse, random_shape, refusal, same_after, seeded


def model(body, shape, opset=18, kind="float", result="float", **constants):
    return parse(f"g ({kind}{dims(shape)} x) => ({result}[] y) {{ {body} }}", opset, **constants)


@seeded()
def test_plain_reshape(rng):
    shape = random_shape(rng, rng.randint(1, 4))
    sizes = rng.choice(["s = Identity(whole)", "first = Shape<end = 1>(x)  s = Concat<axis = 0>(first, rest)"])
    body = f"{sizes}  y = Reshape<allowzero = 1>(x, {'s' if 'Concat' in sizes else 'whole'})"
    result = same_after("plain-reshape", model(body, shape, whole=[shape[0], -1], rest=[-1]), {"x": normal(rng, shape)})
    assert not result.graph.node[-1].attribute


def test_plain_reshape_leaves_a_zero_that_is_meant():
    assert refusal("plain-reshape", model("y = Reshape<allowzero = 1>(x, s)", [2, 0], s=[0, 5]))


@seeded()
def test_scalar_scales(rng):
    shape, zero = random_shape(rng, 1, 2, 9), integers(rng, rng.choice([[], [1]]), -5, 5, np.int8)
    proto = model("y = DequantizeLinear(x, s, z)", shape, rng.choice([13, 21]), "int8", s=normal(rng, [1]), z=zero)
    result = same_after("scalar-scales", proto, {"x": integers(rng, shape, -99, 99, np.int8)})
    assert not any(each.dims for each in result.graph.initializer)


def test_scalar_scales_leaves_real_per_axis_scales():
    assert refusal("scalar-scales", model("y = DequantizeLinear<axis = 0>(x, s)", [2], kind="int8", s=np.ones(2, "f")))


@seeded()
def test_drop_empty(rng):
    shape, axis = random_shape(rng, 3), rng.randrange(3)
    body = f"a, b = Split<axis = {axis}>(x, s)  c = Tanh(a)  y = Concat<axis = {axis}>(b, c{rng.choice(['', ', x'])})"
    result = same_after("drop-empty", model(body, shape, s=[shape[axis], 0]), {"x": normal(rng, shape)})
    assert "Split" not in ops(result) and not result.graph.initializer


def test_drop_empty_refuses_when_nothing_would_be_left():
    assert "every part" in refusal("drop-empty", model("y = Concat<axis = 0>(x, x)", [0]))


@seeded(16)
def test_gather_nd(rng):
    shape = random_shape(rng, rng.randint(1, 4))
    outer = random_shape(rng, rng.randint(0, 3))
    places = [integers(rng, outer, -size, size - 1) for size in shape[: rng.randint(1, len(shape))]]
    proto = model("y = GatherND(x, i)", shape, i=np.stack(places, -1))
    assert "GatherND" not in ops(same_after("gather-nd", proto, {"x": normal(rng, shape)}))


def test_gather_nd_refuses_batch_axes():
    proto = model("y = GatherND<batch_dims = 1>(x, i)", [2, 3], i=np.zeros((2, 1), np.int64))
    assert "batch axes" in refusal("gather-nd", proto)


@seeded()
def test_batch_norm(rng):
    shape = random_shape(rng, rng.randint(2, 5))
    constants = {name: normal(rng, shape[1:2]) for name in "sbm"} | {"v": normal(rng, shape[1:2]) ** 2 + 0.1}
    proto = model("y = BatchNormalization<epsilon = 0.01>(x, s, b, m, v)", shape, rng.choice([11, 15]), **constants)
    assert ops(same_after("batch-norm", proto, {"x": normal(rng, shape)})) == ["Mul", "Add"]


def test_batch_norm_refuses_training():
    body = "y, m, v = BatchNormalization<training_mode = 1>(x, p, p, p, p)"
    assert "training" in refusal("batch-norm", model(body, [2, 3], p=np.ones(3, "f")))


@seeded()
def test_constant_of_shape(rng):
    value = rng.choice(["", f"<value = float[1] {{{rng.random()}}}>"])
    proto = model(f"s = Shape(x)  y = ConstantOfShape{value}(s)", ["n", "m"])
    result = same_after("constant-of-shape", proto, {"x": normal(rng, random_shape(rng, 2))})
    assert ops(result) == ["Shape", "Expand"]


def test_is_nan():
    feeds = {"x": np.array([np.nan, np.inf, 0], "f")}
    assert "IsNaN" not in ops(same_after("arithmetic", model("y = IsNaN(x)", [3], result="bool"), feeds))


def test_comparisons_fold_at_opsets_where_onnx_infers_no_shape_for_them():
    body = "kept = GreaterOrEqual(places, one)  mask = Cast<to = 1>(kept)  y = Mul(x, mask)"
    proto = model(body, [3], 14, places=[0, 1, 2], one=[1])
    assert ops(same_after("fold-shapes", proto, {"x": np.ones(3, "f")})) == ["Mul"]
