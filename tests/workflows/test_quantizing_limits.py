"""What cannot be quantized or judged is said, and never passed off as a good result."""

import numpy as np
import onnx
import pytest
from onnxscope.workflows import api
from quantizing_support import GPU, error, folder_of, normal, rows, saved


def two_products(tmp_path, outputs, nodes, samples=None, **flags):
    """Quantizes a model whose `nodes` read `x`, `w1` and `w2`."""
    text = f"m (float[4,32] x) => ({outputs}) {{ {nodes} }}"
    model = saved(tmp_path / "m.onnx", text, w1=normal(32, 32), w2=normal(32, 32, seed=1))
    data = folder_of(tmp_path / "data", samples or rows(8))
    return api.quantize(
        api.Request(model, GPU), tmp_path / "out.onnx", data=data, **{"to": "w8a8"} | flags
    ).quantization


def test_outputs_that_are_also_read_keep_their_values(tmp_path):
    nodes = "a = MatMul(x, w1) b = Relu(a) y = MatMul(b, w2)"

    outcome = two_products(tmp_path, "float[4,32] a, float[4,32] x, float[4,32] y", nodes)

    assert not outcome.promoted and error(tmp_path / "m.onnx", tmp_path / "out.onnx", rows(8)) < 0.05
    assert [each.name for each in onnx.load(tmp_path / "out.onnx").graph.output] == ["a", "x", "y"]


@pytest.mark.parametrize("to", ["w8a8", "fp16"])
@pytest.mark.parametrize(
    ("output", "ending"),
    [("float[4,32] y", "y = Sqrt(below)"), ("int64[2,n] y", "above = Greater(below, size) y = NonZero(above)")],
    ids=["NaN", "empty"],
)
def test_outputs_without_numbers_are_not_called_exact(tmp_path, to, output, ending):
    nodes = f"a = MatMul(x, w1) b = MatMul(a, w2) size = Abs(b) below = Neg(size) {ending}"

    with pytest.raises(api.InputError, match="No error can be measured"):
        two_products(tmp_path, output, nodes, to=to)


def test_what_is_neither_judged_nor_quantized_is_named(tmp_path):
    nodes = "y = MatMul(x, w1) [log] logs = Log(y) z = MatMul(logs, w2)"

    unjudged, *_, unquantized, _ = two_products(tmp_path, "float[4,32] y, float[4,32] z", nodes).unchecked

    assert "The error of `z` is unknown" in unjudged
    assert unquantized == "`log` meets infinity or NaN on the sample 00.npz. That keeps 2 nodes in floating point."


def test_only_layers_that_cost_something_stand_in_the_way(tmp_path):
    nodes = "[judged] y = MatMul(x, w1) b = MatMul(y, w2) noise = RandomNormalLike(b) z = Add(b, noise)"

    outcome = two_products(tmp_path, "float[4,32] y, float[4,32] z", nodes, max_error=1e-5, demote="judged")

    blamed = [each.text for each in outcome.obstacles if " cost " in each.text]
    assert len(blamed) == 2 and all("`judged`" in each for each in blamed)
    assert "The error of `z` is unknown" in outcome.unchecked[0]


def test_the_float_model_is_never_passed_off_as_quantized(tmp_path_factory):
    nodes, samples = "[first] a = MatMul(x, w1) [last] y = MatMul(a, w2)", rows(8)
    samples[1]["x"][0, 0] = np.inf

    with pytest.raises(api.InputError, match=r"first meets infinity or NaN on the sample 01\.npz"):
        two_products(tmp_path_factory.mktemp("infinite"), "float[4,32] y", nodes, samples)
    with pytest.raises(api.InputError, match="nothing would be left to quantize"):
        two_products(tmp_path_factory.mktemp("promoted"), "float[4,32] y", nodes, promote=["first", "last"])


def test_float16_counts_the_inputs_that_it_adds_to_a_lone_sample(tmp_path):
    outcome = two_products(tmp_path, "float[4,32] y", "a = MatMul(x, w1) y = MatMul(a, w2)", rows(1), to="fp16")

    assert outcome.judging_samples == 3 and "only one sample" in outcome.caution
