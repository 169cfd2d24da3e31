"""A prediction foresees a model that will not load, and says where its rules were not checked."""

import onnx
import pytest
import rig
from directml_support import placing
from onnxscope.compiler.results import UNCHECKED, WILL_NOT_LOAD
from onnxscope.compiler.vendors.directml import coverage
from onnxscope.workflows.api import Request, check, fix
from onnxscope.workflows.checking import is_failure

CAPTURE = ",ep.dml.enable_graph_capture=1"
RELU = "g (float[n] x) => (float[n] y) { y = Relu(x) }"
BRANCH = """g (float[n] x, bool c) => (float[n] y) { y = If(c) <
    then_branch = t () => (float[n] p) { p = Exp(x) }, else_branch = e () => (float[n] q) { q = Neg(x) }> }"""
QUANTIZED = """g (float[n] x) => (float[n] y) <float s = {{0.5}}, {} z = {{0}}> {{
    q = com.microsoft.QuantizeLinear(x, s, z)  y = com.microsoft.DequantizeLinear(q, s, z) }}"""
# Name: (graph, how it is saved, options, words of the refusal or None if it loads).
MODELS = {
    "newest": (RELU, {"ir_version": 13, "opset": 25}, "", None),
    "ir_version": (RELU, {"ir_version": 14}, "", "IR version 14"),
    "ir_version_that_nothing_reads": (RELU, {"ir_version": 40}, "", "IR version 40"),
    "opset": (RELU, {"opset": 26}, "", "opset 26"),
    "opset_that_nothing_reads": (RELU, {"opset": 60}, "", "opset 60"),
    "new_operator": (
        "g (float[n, 8] x) => (float[n, 4] y) { y = com.microsoft.SwiGLU(x) }", {}, "", "com.microsoft.SwiGLU",
    ),
    "no_kernel": ("g (bfloat16[n] x) => (bfloat16[n] y) { y = Cosh(x) }", {"opset": 22}, "", "Cosh on bfloat16"),
    "only_directml_has_it": (
        "g (float[n, 2, 320] x, float[320] b) => (float[n, 2, 320] y) { y = com.microsoft.BiasAdd(x, b, x) }",
        {}, "", None,
    ),
    "map": (
        "g (float[n, 2] x) => (seq(map(int64, float[])) y) { y = ai.onnx.ml.ZipMap<classlabels_int64s = [0, 1]>(x) }",
        {}, "", None,
    ),
    "captured": (RELU, {}, CAPTURE, None),
    "captured_branch": (BRANCH, {}, CAPTURE, "no control flow"),
    "captured_fallback": ("g (float[n] x) => (float[m] y) { a = Abs(x) y = Unique(a) }", {}, CAPTURE, "Unique"),
    "captured_side_branch": (
        "g (float[n] x) => (float[n] a, float[m] y) { a = Abs(x) y = Unique(x) }", {}, CAPTURE, "Unique",
    ),
    "captured_shape_arithmetic": (
        """g (float[n, 2] x) => (float[m] y) <int64[1] first = {0}, int64[1] two = {2}> {
            s = Shape(x)  n = Gather(s, first)  m = Mul(n, two)  y = Reshape(x, m) }""",
        {}, CAPTURE, None,
    ),
}  # fmt: skip


def save(folder, graph, opset=18, ir_version=10):
    header = f'<ir_version: {ir_version}, opset_import: ["": {opset}, "com.microsoft": 1, "ai.onnx.ml": 1]>'
    path = folder / f"{len(list(folder.iterdir()))}.onnx"
    onnx.save(onnx.parser.parse_model(header + graph), path)
    return path


def having(run, code):
    return [finding for finding in run.findings if finding.code == code]


@pytest.fixture(scope="module")
def predictors():
    with placing("dml-predicted") as plain, placing(f"dml-predicted{CAPTURE}") as capturing:
        yield {"": plain, CAPTURE: capturing}


@pytest.fixture
def predict(predictors, tmp_path):
    return lambda graph, options="", **saving: predictors[options](save(tmp_path, graph, **saving))


@pytest.mark.parametrize("name", MODELS)
def test_a_refusal_is_foreseen_as_a_prediction(predict, name):
    graph, saving, options, words = MODELS[name]
    run = predict(graph, options, **saving)

    assert run.error is None and len(having(run, WILL_NOT_LOAD)) == bool(words)
    if words:
        assert run.verdict.level == "bad" and words in f"{run.verdict.text} {run.verdict.detail}"
        assert run.verdict.text.startswith("Predicted: DirectML will not load")


@pytest.mark.rig
@pytest.mark.parametrize("options", ["", CAPTURE])
def test_the_real_provider_refuses_the_same_models(tmp_path, options):
    chosen = {name: row for name, row in MODELS.items() if row[2] == options}
    with placing(rig.dml() + options) as place:
        errors = {name: place(save(tmp_path, row[0], **row[1])).error for name, row in chosen.items()}

    assert {name for name, error in errors.items() if error} == {name for name, row in chosen.items() if row[3]}


def test_a_foreseen_refusal_fails_a_check_and_can_be_fixed(tmp_path):
    request = Request(
        save(tmp_path, "g (float[4] x) => (float[4] y) { y = Relu(x) }", ir_version=14), ["dml-predicted"]
    )

    assert WILL_NOT_LOAD in [finding.code for finding in check(request).runs[0].findings if is_failure(finding)]
    assert fix(request, tmp_path / "fixed.onnx").fix.remaining == []
    assert onnx.load(tmp_path / "fixed.onnx").ir_version <= 13


@pytest.mark.parametrize(("dtype", "device"), [("uint16", "cpu"), ("int16", "cpu"), ("uint8", "gpu")])
def test_onnx_runtimes_own_operators_are_judged_by_each_of_their_types(predict, dtype, device):
    run = predict(QUANTIZED.format(dtype))

    assert [node.device for node in run.nodes] == [device] * 2 and not having(run, UNCHECKED)
    if device == "cpu":
        [cause] = run.causes
        assert (cause.code, cause.details["dtype"], len(cause.nodes)) == ("dtype", dtype, 2)
        assert cause.advice.startswith("Quantize to uint8")


def test_a_node_of_a_kind_that_was_not_checked_is_named_in_the_verdict(predict, monkeypatch):
    graph = "g (int16[4] x) => (int16[4] y) { [plain] a = Neg(x) [odd] y = Abs(a) }"
    assert predict(graph).verdict.text == "Predicted: Everything runs on the GPU."

    checked = coverage._checked() | {"Abs 13 T": ["tensor(float)"]}
    monkeypatch.setattr(coverage, "_checked", lambda: checked)
    run = predict(graph)

    assert [finding.nodes for finding in having(run, UNCHECKED)] == [["n1"]]
    assert run.verdict.level == "warning"
    assert "Everything may run" in run.verdict.text and "Abs on int16 (`odd`)" in run.verdict.detail


def test_an_operator_that_is_newer_than_the_rules_is_unchecked(predict):
    run = predict("g (float[4] x) => (int32[4] y) { y = BitCast<to = 6>(x) }", opset=26)

    assert "BitCast at version 26" in having(run, UNCHECKED)[0].text


def test_a_fusion_that_is_not_predicted_is_not_called_missing(predict):
    run = predict("""g (float[1, 1, 4, n] x) => (float[1, 1, 4, n] y) <float[1, 1, 1, 1] w = {2}> {
        c = Conv(x, w)  y = Relu(c) }""")

    assert ([node.path for node in run.nodes], run.findings) == (["slow", "slow"], [])


def test_pinning_is_not_advised_for_a_node_that_reads_no_shape(predict):
    run = predict("""g (float[n, 2] x) => (float[n, 2] y) <int16[2] w = {1, 2}, float s = {0.5}> {
        weights = DequantizeLinear(w, s)  y = Mul(x, weights) }""", opset=21)  # fmt: skip
    [cause] = (each for each in run.causes if each.code == "dtype")

    assert "dimensions" not in cause.details and cause.advice.startswith("Quantize")


def test_a_type_is_advised_only_if_the_operator_takes_it(predict):
    [cause] = predict("g (int64[2, 2] x) => (int64[2, 2] y) { y = MatMul(x, x) }").causes

    assert cause.advice.startswith("Compute in float32")
