import onnx
import pytest
from onnxscope.runtime.results import SessionSettings
from onnxscope.workflows.inspection import inspect
from onnxscope.workflows.request import Request
from rewriting import parse
from support import case, write_model

qnn, webgpu = pytest.mark.provider("qnn"), pytest.mark.provider("webgpu")


def run_of(path, provider, **request):
    return inspect(Request(path, [provider], **request)).runs[0]


def names(run, ids):
    return [node.name for node in run.nodes if node.id in ids]


@webgpu
def test_opset_gap_names_both_versions():
    assert run_of(case("opset_gap"), "webgpu").causes[0].text == (
        "GridSample is version 20 here; this provider has 16 to 19."
    )


@webgpu
def test_a_model_too_old_for_layout_changes_is_never_offered(tmp_path):
    path = write_model(tmp_path / "old.onnx", "g (bool[3, 4] x) => (bool[3, 4] y) { y = Not(x) }", opset=1)
    (cause,) = run_of(path, "webgpu").causes
    assert (cause.code, cause.advice) == ("opset", "Export at opset 7 or later.")


@qnn
def test_a_refusal_without_words_quotes_the_backends_error_code(tmp_path):
    path = write_model(tmp_path / "asin.onnx", "g (float[3, 4, 5] x) => (float[3, 4, 5] y) { y = Asin(x) }")
    (cause,) = run_of(path, "qnn").causes
    assert cause.code == "provider-rule"
    assert "failed validation with error code" in cause.text


@qnn
def test_symbolic_dimension_is_one_cause_and_pinning_cures_it():
    free = run_of(case("dynamic_batch"), "qnn")
    (cause,) = free.causes
    assert (len(cause.nodes), len(cause.downstream), cause.details["dimensions"]) == (1, 2, ["batch"])
    assert free.verdict.text.startswith("Nothing runs on the NPU: `batch` is symbolic")
    assert (free.verdict.level, free.verdict.pin) == ("bad", {"batch": 1})

    pinned = run_of(case("dynamic_batch"), "qnn", dims=free.verdict.pin)
    assert {node.device for node in pinned.nodes} == {"npu"}
    assert pinned.verdict.text == "Everything runs on the NPU."


@qnn
def test_nodes_after_a_data_dependent_shape_are_listed_under_it():
    run = run_of(case("data_dependent_shape"), "qnn")
    (cause,) = run.causes
    assert names(run, cause.nodes) == ["nonzero"]
    assert names(run, cause.downstream) == ["rows", "select", "head", "relu", "total"]


@qnn
def test_gelu_with_symbolic_shapes_blames_the_shapes_and_not_erf(tmp_path):
    path = write_model(
        tmp_path / "gelu.onnx",
        """g (float[n, 8] x) => (float[n, 8] y) <float root = {1.4142135}, float one = {1}, float half = {0.5}> {
            a = Div(x, root)
            b = Erf(a)
            c = Add(b, one)
            d = Mul(x, c)
            y = Mul(d, half)
        }""",
    )
    assert [cause.code for cause in run_of(path, "qnn").causes] == ["dynamic-shape"]
    assert run_of(path, "qnn", dims={"n": 4}).causes == []


@qnn
def test_branches_that_share_a_name_are_refused_as_in_the_users_own_session(tmp_path):
    text = """g (float[4, 8] x, bool flag) => (float[4, 8] y) {{
        y = If(flag) <
            then_branch = a () => (float[4, 8] out) {{ inner = Tanh(x)  out = Relu(inner) }},
            else_branch = b () => (float[4, 8] other) {{ {0} = Sigmoid(x)  other = Neg({0}) }}>
    }}"""
    shared = run_of(write_model(tmp_path / "shared.onnx", text.format("inner")), "qnn")
    assert [cause.code for cause in shared.causes] == ["control-flow"]
    assert "`inner`" in shared.causes[0].text
    distinct = run_of(write_model(tmp_path / "distinct.onnx", text.format("second")), "qnn")
    assert {node.device for node in distinct.nodes} == {"npu"}


@webgpu
def test_one_heavy_node_outranks_many_light_ones(tmp_path):
    path = write_model(
        tmp_path / "ranked.onnx",
        """g (float[4] s, uint8[512, 512] a, uint8[512, 512] b) => (float[4] y, int32[512, 512] z) {
            p = Softsign(s)
            q = Softsign(p)
            y = Softsign(q)
            z = MatMulInteger(a, b)
        }""",
    )
    heavy, light = run_of(path, "webgpu").causes
    assert (heavy.details["op_type"], heavy.flops) == ("MatMulInteger", 2 * 512**3)
    assert len(light.nodes) == 3


@webgpu
def test_shape_arithmetic_is_harmless():
    run = run_of(case("shape_arithmetic"), "webgpu")
    assert [node.name for node in run.nodes if node.path == "host"] == ["pick", "twice", "target"]
    assert (run.verdict.level, run.crossings) == ("good", [])


@webgpu
def test_copies_in_a_loop_count_once_for_each_iteration():
    run = run_of(case("loop_fallback"), "webgpu")
    assert [(crossing.to_device, crossing.bytes, crossing.times) for crossing in run.crossings] == [
        ("cpu", 128, 5),
        ("gpu", 128, 5),
    ]


@pytest.mark.provider("qnn", "webgpu")
def test_partitions_are_counted_alike_for_kernel_and_compiling_providers():
    for run in inspect(Request(case("ping_pong"), ["qnn", "webgpu"])).runs:
        assert (run.summary.device_partitions, len(run.crossings)) == (5, 8)


@webgpu
def test_nodes_forced_onto_the_cpu_say_so():
    run = run_of(case("clean_cnn"), "webgpu", settings=SessionSettings(force_cpu=["n1"]))
    assert [(cause.code, cause.nodes) for cause in run.causes] == [("forced", ["n1"])]


@webgpu
def test_float16_nodes_are_judged_by_their_own_type(tmp_path):
    text = "g (float16[4, 8] x) => (float16[4, 8] y) { a = Relu(x)  b = Softsign(a)  y = Tanh(b) }"
    run = run_of(write_model(tmp_path / "half.onnx", text), "webgpu")
    assert [node.device for node in run.nodes] == ["gpu", "cpu", "gpu"]
    assert [cause.code for cause in run.causes] == ["no-kernel"]


def test_unknown_custom_operator_names_its_node():
    run = run_of(case("custom_op"), "cpu")
    assert names(run, [run.error.node]) == ["mystery"]
    assert "--custom-ops" in run.verdict.text


@webgpu
def test_the_shape_arithmetic_of_an_expanded_operator_is_no_fallback(tmp_path):
    text = """g (float[n, 4, 6, 6] x, float[4] gain, float[4] bias) => (float[n, 4, 6, 6] y) {
        y = GroupNormalization<num_groups = 2>(x, gain, bias)
    }"""
    run = run_of(write_model(tmp_path / "groups.onnx", text, opset=21), "webgpu")
    assert ([node.path for node in run.nodes], run.findings) == (["fast"], [])


@webgpu
def test_an_optional_input_that_is_refused_is_named(tmp_path):
    text = """g (float[1, 4, 8] x, float[8, 24] w, float[24] b, int32[1] mask) => (float[1, 4, 8] y) {
        y = com.microsoft.Attention<num_heads = 2>(x, w, b, mask)
    }"""
    onnx.save(parse(text), tmp_path / "masked.onnx")
    (cause,) = run_of(tmp_path / "masked.onnx", "webgpu").causes
    assert "`mask_index`" in cause.text


@qnn
def test_an_empty_tensor_is_a_cause(tmp_path):
    text = """g (float[2, 8] x) => (float[2, 8] y) <int64[2] sizes = {8, 0}> {
        all, none = Split<axis = 1>(x, sizes)  bent = Tanh(all)  y = Concat<axis = 1>(bent, none)
    }"""
    assert [cause.code for cause in run_of(write_model(tmp_path / "empty.onnx", text), "qnn").causes] == [
        "empty-tensor"
    ]


@qnn
def test_a_shape_that_a_loop_loses_is_blamed_on_the_loop(tmp_path):
    text = """g (float[2, 8] x) => (float[] y) <int64 count = {3}, bool yes = {1}> {
        last = Loop(count, yes, x) <body = b (int64 i, bool go, float[2, 8] h) => (bool on, float[2, 8] next) {
            on = Identity(go)  next = Tanh(h)
        }>
        y = Sigmoid(last)
    }"""
    run = run_of(write_model(tmp_path / "loop.onnx", text), "qnn")
    (cause,) = (each for each in run.causes if each.code == "dynamic-shape")
    assert "cannot work out the shape of what Loop" in cause.text


@qnn
def test_the_quantize_steps_of_a_refused_operator_share_its_cause(tmp_path):
    text = """g (float[n, 2] x) => (float[n, 2] y)
        <int8[2, 2] w = {1, 2, 3, 4}, float s = {0.5}, int8 z = {0}> {
        q = QuantizeLinear(x, s, z)  a = DequantizeLinear(q, s, z)  weights = DequantizeLinear(w, s, z)
        product = MatMul(a, weights)  r = QuantizeLinear(product, s, z)  y = DequantizeLinear(r, s, z)
    }"""
    (cause,) = run_of(write_model(tmp_path / "quantized.onnx", text), "qnn").causes
    assert cause.details["dimensions"] == ["n"]
