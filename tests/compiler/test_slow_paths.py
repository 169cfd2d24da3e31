import pytest
from onnxscope.workflows.inspection import inspect
from onnxscope.workflows.request import Request
from support import case, write_model


def findings(path, provider="cpu"):
    report = inspect(Request(path, [provider]))
    return report.graph, {each.code: each for each in report.runs[0].findings}


def test_float16_computed_as_float32(tmp_path):
    text = "g (float16[64, 64] x) => (float16[64, 64] y) { y = Sin(x) }"
    finding = findings(write_model(tmp_path / "m.onnx", text))[1]["fp16-as-fp32"]
    assert finding.nodes == ["n0"] and "2 casts" in finding.text and finding.bytes >= 4 * 64 * 64 * 2


def test_quantization_that_did_not_fuse_says_why(tmp_path):
    text = """g (uint8[64, 64] x) => (uint8[64, 64] y, uint8[64, 64] z) <float s = {0.1}, uint8 zero = {128}> {
        a = DequantizeLinear(x, s, zero)
        b = Erf(a)
        y = QuantizeLinear(b, s, zero)
        c = DequantizeLinear(y, s, zero)
        d = Sigmoid(c)
        z = QuantizeLinear(d, s, zero) }"""
    finding = findings(write_model(tmp_path / "m.onnx", text))[1]["unfused-qdq"]
    assert sorted(finding.nodes) == ["n0", "n1", "n2"] and "no integer kernel" in finding.advice


def test_an_activation_that_cannot_fuse_says_why(tmp_path):
    text = """g (float[1, 1, 8, 8] x) => (float[1, 1, 8, 8] raw, float[1, 1, 8, 8] y) <float[1, 1, 1, 1] w = {2}> {
        raw = Conv(x, w)
        y = Relu(raw) }"""
    finding = findings(write_model(tmp_path / "m.onnx", text))[1]["unfused-pattern"]
    assert finding.bytes == 2 * 64 * 4 and "also an output" in finding.advice


def test_attention_is_noticed_and_a_fused_gelu_is_not(tmp_path):
    text = """g (float[4, 8] q, float[8, 4] k, float[4, 8] v) => (float[4, 8] y)
    <float root = {1.4142135}, float one = {1}, float half = {0.5}> {
        scores = MatMul(q, k)
        weights = Softmax(scores)
        x = MatMul(weights, v)
        a = Div(x, root)
        b = Erf(a)
        c = Add(b, one)
        d = Mul(x, c)
        y = Mul(d, half) }"""
    [finding] = inspect(Request(write_model(tmp_path / "m.onnx", text), ["cpu"])).runs[0].findings
    assert finding.text.startswith("1 attention block runs unfused") and finding.nodes == ["n0", "n1", "n2"]


@pytest.mark.provider("webgpu")
def test_copies_in_a_loop_count_every_iteration():
    graph, found = findings(case("loop_fallback"), "webgpu")
    trips, shrink = graph.tensors[graph.nodes[0].inputs[0]].values[0], graph.node["n3"]
    assert found["copies-in-loop"].bytes == 2 * trips * graph.tensors[shrink.outputs[0]].nbytes


@pytest.mark.provider("webgpu")
def test_layout_transposes_cost_what_they_move():
    graph, found = findings(case("clean_cnn"), "webgpu")
    ends = sum(graph.tensors[name].nbytes for name in (*graph.inputs, *graph.outputs))
    assert found["layout-transposes"].bytes == 2 * ends
