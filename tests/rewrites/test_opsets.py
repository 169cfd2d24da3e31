import numpy as np
import pytest
from rewriting import dims, normal, ops, parse, random_shape, refusal, rewrite, same_after, seeded

SCALES = np.array([1, 1, 2, 3], np.float32)
NONE = np.array([], np.float32)

# The opset of each graph body, the opsets to move it to, and its constants.
MOVES = [
    (7, (11, 13, 21), "c = Clip <min = -0.5, max = 0.7> (x) y = Upsample <scales = [1.0, 1.0, 2.0, 1.5]> (c)", {}),
    (9, (11, 13), 'y = Upsample <mode = "linear"> (x, s)', {"s": SCALES}),
    (10, (11, 18), "y = Resize(x, s)", {"s": SCALES}),
    (11, (13, 19), "y = Resize(x, e, e, s)", {"e": NONE, "s": [2, 2, 5, 7]}),
    (9, (11, 19), 'y = Pad <pads = [0, 0, 1, 2, 0, 0, 0, 1], value = 3.0> (x)', {}),
    (9, (11, 19), "y = Slice <starts = [1], ends = [9], axes = [3]> (x)", {}),
    (9, (11, 13), "y, i = TopK <k = 2> (x)", {}),
    (9, (12, 13), "d = Dropout <ratio = 0.3> (x) y = Relu(d)", {}),
    (11, (13, 18), "y = Softmax <axis = AXIS> (x)", {}),
    (12, (13,), "y = LogSoftmax(x)", {}),
    (13, (11,), "y = Softmax <axis = AXIS> (x)", {}),
    (11, (13, 18), "u = Unsqueeze <axes = [AXIS]> (x) y = Squeeze <axes = [AXIS]> (u)", {}),
    (11, (13, 18), "y = ReduceSum <axes = [AXIS]> (x)", {}),
    (18, (11, 13, 17), "u = Unsqueeze(x, a) m = ReduceMean <keepdims = 0> (u, a) y = ReduceMax(m, a)", {"a": [-1]}),
    (18, (11, 17), "y, z = Split <axis = AXIS, num_outputs = 2> (x)", {}),
    (13, (18,), "c = Concat <axis = 1> (x, x) y, z = Split <axis = 1> (c)", {}),
    (18, (11, 13), '''y = Resize <mode = "linear"> (x, "", s)''', {"s": SCALES}),
    (20, (16, 19), 'y = GridSample <mode = "cubic"> (x, g)', {"g": np.zeros((2, 2, 2, 2), np.float32) + 0.3}),
    (16, (20,), "y = GridSample(x, g)", {"g": np.zeros((2, 2, 2, 2), np.float32) + 0.3}),
    (20, (11, 19), "g = Gelu(x) y = HardSwish(g)", {}),
    (23, (11, 17, 21), "p = MaxPool <kernel_shape = [2, 2]> (x) c = Cast <to = 1> (p) y = Reshape(c, a)", {"a": [-1]}),
    (23, (17, 21), "y = RMSNormalization(x, w)", {"w": np.ones(1, np.float32)}),
]  # fmt: skip


@seeded(2)
@pytest.mark.parametrize("move", range(len(MOVES)))
def test_the_model_means_the_same_in_another_opset(rng, move):
    opset, targets, body, constants = MOVES[move]
    shape = [2, 2, *random_shape(rng, 2, 2, 5)]
    body = body.replace("AXIS", str(rng.randint(-3, 3)))
    model = parse(f"g (float{dims(shape)} x) => (float[] y) {{ {body} }}", opset, **constants)
    for target in targets:
        result = same_after("change-opset", model, {"x": normal(rng, shape)}, target)
        assert result.opset_import[0].version == target


@pytest.mark.parametrize(
    ("opset", "target", "body", "reason"),
    [
        (19, 18, 'y = Pad <mode = "wrap"> (x, p)', "only from opset 19"),
        (18, 17, "y = ReduceMean(x, axes)", "as a constant"),
        (19, 18, "y = AveragePool <kernel_shape = [2, 2], dilations = [2, 2]> (x)", "no `dilations`"),
        (16, 15, "y = GridSample(x, x)", "has no GridSample"),
        (14, 13, "i = Cast <to = 6> (x) r = Relu(i) y = Cast <to = 1> (r)", "cannot take its operands"),
        (10, 13, "y = Resize(x, s)", "rounds differently"),
        (6, 13, "y = Relu(x)", "too old"),
    ],
)
def test_it_refuses_what_the_other_opset_cannot_say(opset, target, body, reason):
    text = f"g (float[1, 4, 4, 2] x, int64[1] axes) => (float[] y) {{ {body} }}"
    assert reason in refusal("change-opset", parse(text, opset, p=[0] * 8, s=1 / SCALES), target)


def test_converted_nodes_keep_their_names():
    model = parse("g (float[2] x) => (float[2] y) { [limit] c = Clip <min = 0.0> (x) [last] y = Neg(c) }", 7)
    result, change = rewrite("change-opset", model, 13)
    assert [(node.name, node.output[0]) for node in result.graph.node] == [("limit", "c"), ("last", "y")]
    assert ops(result) == ["Clip", "Neg"]
    assert change.text == "Move from opset 7 to 13"
