"""What the real DirectML was seen to do with forms that exporters often write. No DirectML needed."""

import onnx
import pytest
from onnxscope.workflows.api import Request, fix, inspect
from rewriting import parse

FAULTY = {
    "plain-reshape": """g (float[2, 8] x) => (float[4, 4] y) <int64[2] sizes = {4, -1}> {
        y = Reshape<allowzero = 1>(x, sizes)
    }""",
    "scalar-scales": """g (int8[8] x) => (float[8] y) <float[1] scale = {0.5}, int8 zero = {0}> {
        y = DequantizeLinear(x, scale, zero)
    }""",
}


def request_for(tmp_path, text, opset=18):
    onnx.save(parse(text, opset), tmp_path / "model.onnx")
    return Request(tmp_path / "model.onnx", ["dml-predicted"])


def paths(request):
    return [node.path for node in inspect(request).runs[0].nodes]


@pytest.mark.parametrize("cure", FAULTY)
def test_a_known_fault_is_foreseen_and_fixed(tmp_path, cure):
    report = fix(request_for(tmp_path, FAULTY[cure]), tmp_path / "fixed.onnx")

    assert [finding.code for finding in report.runs[0].findings] == ["known-fault"]
    assert ([step.id for step in report.fix.steps], report.fix.remaining) == ([cure], [])


def test_a_bias_that_goes_into_a_quantized_convolution_is_no_fault(tmp_path):
    text = """g (uint8[1, 1, 4, 4] x) => (uint8[1, 2, 4, 4] y)
        <float s = {0.5}, uint8 z = {0}, uint8[2, 1, 1, 1] w = {1, 2}, int32[2] b = {1, 2}, float[1] t = {0.25}> {
        data = DequantizeLinear(x, s, z)  weights = DequantizeLinear(w, s, z)  bias = DequantizeLinear(b, t)
        result = Conv(data, weights, bias)  y = QuantizeLinear(result, s, z)
    }"""

    assert inspect(request_for(tmp_path, text)).runs[0].findings == []


def test_comparisons_of_constants_are_folded_at_old_opsets(tmp_path):
    text = """g (float[3] x) => (float[3] y) <int64 zero = {0}, int64 one = {1}> {
        sizes = Shape(x)  size = Gather(sizes, zero)  places = Range(zero, size, one)
        kept = GreaterOrEqual(places, one)  mask = Cast<to = 1>(kept)  y = Mul(x, mask)
    }"""

    assert paths(request_for(tmp_path, text, 14)) == ["removed"] * 5 + ["fast"]


def test_a_transpose_is_not_moved_past_a_reshape(tmp_path):
    text = """g (float[6, 2, 4] x) => (float[1, 2, 4, 6] y) <int64[4] sizes = {1, 2, 6, 4}> {
        heads = Transpose<perm = [1, 0, 2]>(x)  batch = Reshape(heads, sizes)  y = Transpose<perm = [0, 1, 3, 2]>(batch)
    }"""

    assert paths(request_for(tmp_path, text)) == ["fast"] * 3


def test_an_embedding_is_judged_by_the_type_that_it_computes_in(tmp_path):
    text = """g (int32[1, 4] ids, float[9, 8] words, float[4, 8] places, float[8] gain) => (float[1, 4, 8] y) {
        y, mask = com.microsoft.EmbedLayerNormalization(ids, "", words, places, "", gain, gain)
    }"""

    assert inspect(request_for(tmp_path, text)).runs[0].nodes[0].device == "gpu"
