import json

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnxscope.workflows import api
from support import run_cli, write_model

DETECTOR = """
detector (float[1,8,4] x) => (float[N,4] boxes, float[1,8,4] side)
<float[4,4] w = {1,2,0,0, 0,1,0,1, 1,0,2,0, 0,0,1,3}, int64 zero = {0}, int64 two = {2}, int64[1] most = {5},
 float[1] overlap = {0.5}, int64[1] last = {2}> {
  [project] corners = MatMul(x, w)
  side = Tanh(corners)
  summed = ReduceSum(corners, last)
  turned = Transpose<perm=[0,2,1]>(summed)
  [score] scores = Sigmoid(turned)
  flat = Gather(corners, zero)
  [nms] chosen = NonMaxSuppression(corners, scores, most, overlap)
  rows = Gather<axis=1>(chosen, two)
  boxes = Gather(flat, rows)
}"""
MERGED = """
merged (float[N,2] x, float[N,2] past, bool[1] cached) => (float[N,2] y) <float[2] w = {2, 3}> {
  [choice] y = If(cached) <then_branch = later () => (float[N,2] a) { s = Mul(x, w)  a = Add(s, past) },
                           else_branch = first () => (float[N,2] b) { b = Mul(x, w) }>
}"""


def run(path, values):
    session = ort.InferenceSession(path)
    outputs = session.run(None, {each.name: values[each.name] for each in session.get_inputs()})
    return dict(zip((each.name for each in session.get_outputs()), outputs, strict=True))


def split(tmp_path, text, *at, provider="cpu"):
    path = write_model(tmp_path / "m.onnx", text)
    return api.split(api.Request(path, [provider]), tmp_path / "parts", at=at).splitting


def assert_same_in_sequence(tmp_path, splitting, feeds):
    values = dict(feeds)
    for part in splitting.parts:
        onnx.checker.check_model(tmp_path / "parts" / part.file, full_check=True)
        values |= run(tmp_path / "parts" / part.file, values)
    for name, expected in run(tmp_path / "m.onnx", feeds).items():
        np.testing.assert_allclose(values[name], expected, rtol=1e-6)


@pytest.mark.provider("qnn")
def test_a_detector_splits_into_a_part_wholly_on_the_npu_and_a_tail(tmp_path):
    splitting = split(tmp_path, DETECTOR, "nms", provider="qnn")

    head, tail = splitting.parts
    assert head.verdicts == {"qnn": "Everything runs on the NPU."}
    assert (head.outputs, tail.inputs, tail.outputs) == (
        ["corners", "side", "scores"],
        ["corners", "scores"],
        ["boxes"],
    )
    assert splitting.error == 0
    assert_same_in_sequence(tmp_path, splitting, {"x": np.random.default_rng(5).random((1, 8, 4), "f")})


def test_the_command_takes_several_places_and_tensors(tmp_path):
    path = write_model(tmp_path / "m.onnx", DETECTOR)
    done = run_cli("split", path, "-p", "cpu", "--at", "summed", "NonMaxSuppression", "-o", tmp_path / "a b", "--json")

    parts = json.loads(done.stdout)["splitting"]["parts"]
    assert done.returncode == 0
    assert [part["inputs"] for part in parts] == [["x"], ["summed"], ["corners", "scores"]]


def test_cuts_side_by_side_begin_one_part_and_free_dimensions_stay(tmp_path):
    text = """m (float[N,2] x) => (float[N,2] y, float[N,2] x2) {
        k = Constant<value = float {3}>()  a = Mul(x, k)  [left] b = Sin(a)  [right] c = Mul(a, k)  y = Add(b, c)
        x2 = Add(y, x) }"""
    splitting = split(tmp_path, text, "left", "right")

    assert [part.inputs for part in splitting.parts] == [["x"], ["a", "x"]]
    assert_same_in_sequence(tmp_path, splitting, {"x": np.ones((7, 2), "f")})


def test_a_pinned_dimension_is_fixed_in_an_output_that_is_handed_over(tmp_path):
    path = write_model(tmp_path / "m.onnx", "m (float[N] x) => (float[N] a, float[N] y) { a = Sin(x) y = Neg(a) }")
    api.split(api.Request(path, "cpu", {"N": 3}), tmp_path, at="a")
    assert [each.shape for each in ort.InferenceSession(tmp_path / "m.part2.onnx").get_inputs()] == [[3]]


def test_a_quantized_node_keeps_its_dequantize(tmp_path):
    text = """m (float[2] x) => (float[2] y) <float s = {0.1}, uint8 z = {9}> {
        q = QuantizeLinear(x, s, z)  d = DequantizeLinear(q, s, z)  [act] y = Sigmoid(d) }"""
    splitting = split(tmp_path, text, "act")

    assert splitting.parts[1].inputs == ["q"]
    assert_same_in_sequence(tmp_path, splitting, {"x": np.ones(2, "f")})


def test_a_merged_model_gives_one_model_for_each_branch(tmp_path):
    splitting = split(tmp_path, MERGED, "choice")

    assert [(part.file, part.inputs) for part in splitting.parts] == [
        ("m.then.onnx", ["x", "past"]), ("m.else.onnx", ["x"]),
    ]  # fmt: skip
    assert splitting.error == 0
    feeds = {"x": np.ones((1, 2), "f"), "past": np.ones((1, 2), "f")}
    assert [run(tmp_path / "parts" / part.file, feeds)["y"].tolist() for part in splitting.parts] == [
        [[3, 4]],
        [[2, 3]],
    ]


def test_the_parts_of_an_earlier_split_are_pointed_out(tmp_path):
    assert "also has" not in split(tmp_path, DETECTOR, "summed", "nms").text
    assert "also has `m.part3.onnx`, which this split does not use" in split(tmp_path, DETECTOR, "nms").text


def test_a_random_model_is_checked_with_a_seed_that_is_not_written(tmp_path):
    splitting = split(tmp_path, "m (float[2] x) => (float[2] y) { r = RandomNormalLike(x) [n] y = Neg(r) }", "n")
    assert splitting.error == 0
    assert not onnx.load(tmp_path / "parts" / "m.part1.onnx").graph.node[0].attribute


@pytest.mark.parametrize(
    ("text", "at", "words"),
    [
        (DETECTOR, "nmz", "The nearest are nms"),
        (DETECTOR, "Gather", "stands for 3 nodes"),
        (DETECTOR, "project", "no work comes before"),
        (DETECTOR, "boxes", "none after"),
        (DETECTOR, "w", "an input or a weight"),
        (MERGED, "s", "inside If choice"),
    ],
)
def test_a_place_that_will_not_do_is_explained_and_nothing_is_written(tmp_path, text, at, words):
    with pytest.raises(api.InputError, match=words):
        split(tmp_path, text, at)
    assert not (tmp_path / "parts").exists()
