import numpy as np
import onnx
import pytest
from onnxscope.compiler.rewrites.editing.draft import Draft
from onnxscope.compiler.rewrites.rewrite import Problem, all_rewrites
from onnxscope.model.reader import read_model
from onnxscope.model.saving import save_model
from rewriting import parse, refusal, same_after

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((2, 64)).astype("f")
WEIGHT = (RANDOM.standard_normal((64, 64)) / 8).astype("f")


def computed_in(proto):
    """By node name, the type of its first result."""
    graph = onnx.shape_inference.infer_shapes(proto).graph
    types = {each.name: each.type.tensor_type.elem_type for each in (*graph.value_info, *graph.output)}
    return {node.name: onnx.TensorProto.DataType.Name(types.get(node.output[0], 0)) for node in graph.node}


def test_masks_epsilons_and_angles_survive():
    text = """g (float[2,64] x, int64[2,64] mask, int64[2,1] position) => (float[2,64] y) {
        hidden = Cast<to=1>(mask)  bias = Mul(hidden, lowest)
        [product] scores = MatMul(x, w)  masked = Add(scores, bias)  weights = Softmax(masked)
        zero = Sub(weights, weights)  safe = Add(zero, epsilon)  quotient = Div(zero, safe)
        place = Cast<to=1>(position)  [angle] turn = Sin(place)
        first, unread = Split<axis=0, num_outputs=2>(quotient)  y = Sum(weights, first, turn) }"""
    proto = parse(text, w=WEIGHT, lowest=np.finfo("f").min, epsilon=np.float32(1e-12))
    feeds = {"x": X, "mask": np.tile([0, 1], (2, 32)), "position": [[4097], [30001]]}

    result = same_after("float16", proto, feeds, tolerance=3e-3, at=["none"])

    assert (computed_in(result)["product"], computed_in(result)["angle"]) == ("FLOAT16", "FLOAT")
    assert min(onnx.numpy_helper.to_array(each).min() for each in result.graph.initializer) == -1e4


def test_named_nodes_and_constants_that_do_not_fit_stay_in_float32():
    text = """g (float[1,1,2,64] x) => (float[1,1,4,64] y) {
        [kept] a = Exp(x)  [large] b = Mul(a, big)  [small] c = Mul(b, tiny)  [wider] y = Resize(c, , scales) }"""
    proto = parse(text, big=np.float32(1e7), tiny=np.float32(1e-7), scales=np.array([1, 1, 2, 1], "f"))

    types = computed_in(same_after("float16", proto, {"x": X[None, None]}, tolerance=2e-3, at=["Exp"]))

    assert [types[name] for name in ("kept", "large", "small", "wider")] == ["FLOAT", "FLOAT", "FLOAT", "FLOAT16"]


def test_a_model_without_float32_is_refused():
    assert "nothing" in refusal("float16", parse("g (int64[2] x) => (int64[2] y) { y = Neg(x) }"), at=["none"])


@pytest.mark.parametrize("external", [False, True])
def test_a_weight_that_two_branches_share_is_saved_once_as_float16(tmp_path, external):
    text = """g (float[2,64] x, bool c) => (float[2,128] y) { y = If(c) <
        then_branch = t () => (float[2,128] a) { a = MatMul(x, w) },
        else_branch = e () => (float[2,128] b) { m = MatMul(x, w)  b = Neg(m) }> }"""
    wide = np.tile(WEIGHT, 2)
    onnx.save(parse(text, w=wide), tmp_path / "m.onnx", save_as_external_data=external)
    model = read_model(tmp_path / "m.onnx")
    draft = Draft(model)

    all_rewrites()["float16"].apply(draft, Problem("asked"), None)
    save_model(draft.finish(), model.weights_dir, tmp_path / "half.onnx")

    saved = onnx.load(tmp_path / "half.onnx")
    onnx.checker.check_model(saved, full_check=True)
    (weight,) = saved.graph.initializer
    np.testing.assert_array_equal(onnx.numpy_helper.to_array(weight), wide.astype("f2"), strict=True)
