"""pin-dimensions, freeze-inputs, constant-initializers and fold-shapes."""

import numpy as np
from rewriting import dims, normal, ops, parse, random_shape, refusal, rewrite, same_after, seeded

SHAPE_ARITHMETIC = """
g (float[batch, ?, 6] x) => (float[batch, ?, 2, 3] y) {
    [shape] size = Shape(x)
    leading = Slice(size, zero, two)
    target = Concat <axis = 0> (leading, tail)
    rows = Gather(size, zero)
    single = Equal(rows, one)
    z = If(single) <
        then_branch = yes () => (float[] out) { out = Neg(x) },
        else_branch = no () => (float[] out) { out = Mul(x, x) }>
    [reshape] y = Reshape(z, target)
}"""


def shape_arithmetic():
    return parse(SHAPE_ARITHMETIC, zero=[0], one=[1], two=[2], tail=[2, 3])


@seeded()
def test_pinning_folds_shape_arithmetic_and_ifs(rng):
    shape = [*random_shape(rng, 2, high=3), 6]
    result = same_after("pin-dimensions", shape_arithmetic(), {"x": normal(rng, shape)}, shapes={"x": shape})
    assert ops(result) == ["Neg" if shape[0] == 1 else "Mul", "Reshape"]
    assert result.graph.node[-1].name == "reshape"
    assert [size.dim_value for size in result.graph.output[0].type.tensor_type.shape.dim] == [*shape[:2], 2, 3]


def test_pinning_one_dimension_leaves_the_other_free():
    feeds = {"x": np.ones((2, 5, 6), np.float32)}
    result = same_after("pin-dimensions", shape_arithmetic(), feeds, shapes={"x": [2, None, None]})
    assert "If" not in ops(result) and "Shape" in ops(result)


def test_pinning_refuses_sizes_that_contradict_the_model():
    assert "fixed at 6" in refusal("pin-dimensions", shape_arithmetic(), shapes={"x": [1, 1, 7]})
    shared = parse("g (float[n] a, float[n] b) => (float[n] y) { y = Add(a, b) }")
    assert "both 2 and 3" in refusal("pin-dimensions", shared, shapes={"a": [2], "b": [3]})


@seeded()
def test_freezing_makes_an_input_constant(rng):
    shape, pads = random_shape(rng, 2), np.array(random_shape(rng, 4, low=0))
    model = parse(f"g (float{dims(shape)} x, int64[4] p) => (float[] y) {{ twice = Add(p, p) y = Pad(x, twice) }}")
    result = same_after("freeze-inputs", model, {"x": normal(rng, shape), "p": pads}, values={"p": pads})
    assert [value.name for value in result.graph.input] == ["x"]
    assert ops(result) == ["Pad"]


def test_freezing_refuses_a_value_that_does_not_fit():
    model = parse("g (float[2] x, float[2] w) => (float[2] y) { y = Add(x, w) }")
    assert "shape [3]" in refusal("freeze-inputs", model, values={"w": np.ones(3, np.float32)})
    assert "int64" in refusal("freeze-inputs", model, values={"w": np.ones(2, np.int64)})


@seeded(4)
def test_initializers_leave_the_inputs(rng):
    shape = random_shape(rng, rng.randint(1, 3))
    text = f"g (float{dims(shape)} x, float{dims(shape)} w) => (float[] y) {{ y = Mul(x, w) }}"
    result = same_after("constant-initializers", parse(text, w=normal(rng, shape)), {"x": normal(rng, shape)})
    assert [value.name for value in result.graph.input] == ["x"]
    assert "no initializer" in refusal("constant-initializers", result)


@seeded(4)
def test_folding_picks_the_known_part_of_a_shape(rng):
    width = rng.randint(1, 5)
    model = parse(
        f"""g (float[n, {width}] x) => (float[] y) {{
            size = Shape(x) last = Gather(size, index) scale = Cast <to = 1> (last) y = Div(x, scale) }}""",
        index=[-1],
    )
    assert ops(same_after("fold-shapes", model, {"x": normal(rng, [rng.randint(1, 4), width])})) == ["Div"]


def test_folding_leaves_what_a_caller_can_override_and_what_is_random():
    text = "g (float[2] x, float[2] w) => (float[2] y) { n = Neg(w) r = RandomNormalLike(c) y = Sum(x, n, r) }"
    model = parse(text, w=np.ones(2, np.float32), c=np.ones(2, np.float32))
    assert "depends on the inputs" in refusal("fold-shapes", model)


def test_metadata_and_names_survive():
    model = shape_arithmetic()
    model.metadata_props.add(key="licence", value="MIT")
    model.doc_string, model.producer_name, model.model_version = "About", "exporter", 7
    result, _ = rewrite("pin-dimensions", model, shapes={"x": [1, 1, 6]})
    assert (result.doc_string, result.producer_name, result.model_version) == ("About", "exporter", 7)
    assert list(result.metadata_props) == list(model.metadata_props)
