"""function-body, activations, arithmetic, rearrangements, einsum and padding."""

import numpy as np
import pytest
from rewriting import dims, integers, normal, ops, parse, random_shape, refusal, same_after, seeded


def unary(call, shape, opset=20, dtype="float", **constants):
    return parse(f"g ({dtype}{dims(shape)} x) => ({dtype}[] y) {{ y = {call} }}", opset, **constants)


def with_numbers(rng, call):
    return call.replace("$a", f"{rng.uniform(0.1, 2):.3f}").replace("$b", f"{rng.uniform(0.1, 1):.3f}")


@seeded(2)
@pytest.mark.parametrize(
    ("call", "opsets"),
    [
        ("Softsign(x)", (7, 11, 17, 22)),
        ("Selu <alpha = $a> (x)", (11, 17, 22)),
        ("Shrink <bias = $a, lambd = $b> (x)", (9, 17)),
        ("Celu <alpha = $a> (x)", (12, 20)),
        ("HardSwish(x)", (14, 22)),
        ('Gelu <approximate = "tanh"> (x)', (20,)),
        ("LogSoftmax <axis = 1> (x)", (13, 18)),
        ("ReduceSumSquare(x)", (18,)),
        ("MeanVarianceNormalization <axes = [1]> (x)", (13, 18)),
        ("LayerNormalization <epsilon = $b> (x, w)", (17, 18)),
    ],
)
def test_function_bodies(rng, call, opsets):
    shape = [*random_shape(rng, rng.randint(1, 3), low=3), 3]
    for opset in opsets:
        model = unary(with_numbers(rng, call), shape, opset, w=normal(rng, [3]))
        result = same_after("function-body", model, {"x": normal(rng, shape, scale=3)}, tolerance=1e-3)
        assert not {*ops(model), "CastLike", "Constant"} & set(ops(result))


def test_a_function_body_that_overflows_is_refused():
    assert "overflows" in refusal("function-body", unary("Softplus(x)", [3]))


@seeded(2)
@pytest.mark.parametrize(
    "call",
    [
        *("Celu <alpha = $a> (x)", "Elu <alpha = $a> (x)", "Gelu(x)", 'Gelu <approximate = "tanh"> (x)'),
        *("HardSigmoid <alpha = $a, beta = $b> (x)", "HardSwish(x)", "LeakyRelu <alpha = $a> (x)", "Mish(x)"),
        *("PRelu(x, w)", "Selu <alpha = $a, gamma = $b> (x)", "Shrink <bias = $a, lambd = $a> (x)", "Softplus(x)"),
        *("Softsign(x)", "ThresholdedRelu <alpha = $a> (x)"),
    ],
)
def test_activations(rng, call):
    shape = [*random_shape(rng, rng.randint(0, 3)), 6]
    data = normal(rng, shape, scale=2)
    data[..., :2] = 200, -200
    opset = 20 if call.startswith(("Celu", "Gelu", "HardSwish", "Mish")) else rng.choice([10, 13, 20])
    model = unary(with_numbers(rng, call), shape, opset, w=normal(rng, [6]))
    assert ops(model)[0] not in ops(same_after("activations", model, {"x": data}))


def test_activations_refuse_integers_and_jumps():
    assert "integers" in refusal("activations", unary("PRelu(x, x)", [3], dtype="int32"))
    assert "jumps" in refusal("activations", unary("Shrink <bias = 0.1, lambd = 0.5> (x)", [3]))


@seeded(2)
@pytest.mark.parametrize(
    "call",
    [f"{op}(x)" for op in ("Cosh", "Neg", "Reciprocal", "Round", "Sign", "Sinh", "Sum", "Tan")]
    + [f"{op}(x, w, x)" for op in ("Max", "Mean", "Min", "Sum")],
)
def test_float_arithmetic(rng, call):
    shape = [*random_shape(rng, rng.randint(0, 3)), 8]
    data = normal(rng, shape, scale=3)
    data[..., :6] = 0, 0.5, 1.5, -0.5, -1.5, 2.5
    result = same_after("arithmetic", unary(call, shape, w=normal(rng, [8])), {"x": data}, tolerance=1e-4)
    assert all(len(node.input) < 3 or node.op_type == "Where" for node in result.graph.node)


@seeded(2)
@pytest.mark.parametrize("call", ["Mod", "Mod <fmod = 1>", "Or", "Xor", "Equal"])
def test_integer_and_logical_arithmetic(rng, call):
    shape, dtype = [*random_shape(rng, 2), 8], "int32" if "Mod" in call else "bool"
    model = parse(f"g ({dtype}{dims(shape)} a, {dtype}[8] b) => ({dtype}[] y) {{ y = {call} (a, b) }}")
    low, high = (-20, 20) if "Mod" in call else (0, 1)
    feeds = {"a": integers(rng, shape, low, high), "b": integers(rng, [8], low, high)}
    if "Mod" in call:
        feeds["b"][feeds["b"] == 0] = 3
    assert ops(model)[0] not in ops(same_after("arithmetic", model, feeds))


def test_arithmetic_refuses_types_for_which_it_would_be_wrong():
    assert "precision" in refusal("arithmetic", unary("Mod <fmod = 1> (x, x)", [3]))
    assert "unsigned" in refusal("arithmetic", unary("Sign(x)", [3], dtype="uint8"))


@seeded(2)
@pytest.mark.parametrize(
    "call",
    [
        *("DepthToSpace <blocksize = 2> (x)", 'DepthToSpace <blocksize = 2, mode = "CRD"> (x)', "Flatten(x)"),
        *("SpaceToDepth <blocksize = 2> (x)", "Squeeze(x)", "Trilu(x, k)", "Trilu <upper = 0> (x)"),
    ],
)
def test_rearrangements(rng, call):
    shape = [rng.randint(1, 2), 4 * rng.randint(1, 3), 2 * rng.randint(1, 3), 2 * rng.randint(1, 3)]
    model = unary(call, shape, k=np.int64(rng.randint(-2, 2)))
    assert ops(model)[0] not in ops(same_after("rearrangements", model, {"x": normal(rng, shape)}))


def test_rearrangements_need_fixed_sizes():
    assert "--dim" in refusal("rearrangements", unary("Trilu(x)", ["n", "n"]))


@seeded(40)
def test_einsum(rng):
    sizes = {label: rng.randint(2, 4) for label in "abcde"}
    terms = ["".join(rng.sample(list(sizes), rng.randint(1, 4))) for _ in range(rng.randint(1, 3))]
    used = sorted(set("".join(terms)))
    batch, dots = ([2, 3], "...") if rng.random() < 0.3 else ([], "")
    result = f"->{dots}{''.join(rng.sample(used, rng.randint(0, len(used))))}" if rng.random() < 0.8 else ""
    free = rng.random() < 0.4
    feeds = {f"x{i}": normal(rng, batch + [sizes[label] for label in term]) for i, term in enumerate(terms)}
    declared = [f"float{dims(batch + [x if free else sizes[x] for x in term])} x{i}" for i, term in enumerate(terms)]
    equation = ",".join(dots + term for term in terms) + result
    model = parse(
        f'g ({", ".join(declared)}) => (float[] y) {{ y = Einsum <equation = "{equation}"> ({", ".join(feeds)}) }}'
    )
    assert "Einsum" not in ops(same_after("einsum", model, feeds, tolerance=1e-4))


def test_einsum_refuses_diagonals_and_broadcasts():
    assert "diagonal" in refusal("einsum", unary('Einsum <equation = "ii->i"> (x)', [3, 3]))
    assert "broadcasts" in refusal(
        "einsum", unary('Einsum <equation = "ij,jk"> (x, w)', [3, 3], w=np.ones((1, 2), "f"))
    )


@seeded(6)
@pytest.mark.parametrize("mode", ["wrap", "reflect", "edge"])
def test_padding(rng, mode):
    shape = random_shape(rng, rng.randint(1, 4), low=2, high=5)
    axes = rng.sample(range(-len(shape), 0), rng.randint(1, len(shape)))
    pads = [rng.randint(0, shape[axis] - 1) for axis in axes * 2]
    model = unary(f'Pad <mode = "{mode}"> (x, p, "", a)', shape, p=pads, a=axes)
    assert "Pad" not in ops(same_after("padding", model, {"x": normal(rng, shape)}))


@pytest.mark.parametrize(("pads", "reason"), [([4, 0], "wider"), ([-1, 1], "crops")])
def test_padding_refuses(pads, reason):
    assert reason in refusal("padding", unary('Pad <mode = "wrap"> (x, p)', [3], p=pads))
