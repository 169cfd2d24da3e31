"""The whole loop, on the real providers."""

import json
import subprocess
import sys

import numpy as np
import onnx
import pytest
import rig
from onnxscope.compiler.rewrites.results import FixChoices
from onnxscope.model.errors import InputError
from onnxscope.profiler.timing.latency import latency_of
from onnxscope.runtime.providers.base import BoundDevice
from onnxscope.runtime.providers.webgpu import WebGpu
from onnxscope.workflows.fixing import fix
from onnxscope.workflows.request import Request
from rewriting import ops, parse, run
from support import EXPECTED, case, case_inputs, run_cli

PINS = {"dynamic_batch": {"batch": 1}, "shape_arithmetic": {"batch": 2, "tokens": 6}}
FROZEN = {"runtime_parameter": ["pads"]}


def on(provider, *values):
    return pytest.param(*values, provider, marks=pytest.mark.provider(provider))


def fixed(name, provider, output=None, dims=None, **choices):
    request = Request(case(name), [provider], dims or {}, inputs=case_inputs(name))
    return fix(request, output=output, choices=FixChoices(**choices)).fix


# One provider for each case; benchmarks/fixes.py runs every pair.
CURABLE = {
    name: provider
    for name, facts in EXPECTED.items()
    for provider in ("qnn", "webgpu")
    if facts[provider].get("twin_removes_fallback")
}


@pytest.mark.parametrize(("name", "provider"), [on(provider, name) for name, provider in CURABLE.items()])
def test_cases_with_a_twin_end_with_no_fallback(name, provider, tmp_path):
    output = tmp_path / "fixed.onnx"
    outcome = fixed(name, provider, output, PINS.get(name), allow_approximate=True, freeze=FROZEN.get(name, []))
    assert outcome.steps and not outcome.remaining
    assert outcome.after.summary.fallback_nodes == outcome.after.summary.host_nodes == 0
    assert outcome.after.accuracy == "match"
    onnx.checker.check_model(output, full_check=True)


@pytest.mark.parametrize(
    ("name", "step", "provider"),
    [
        on("webgpu", "accepted_then_fails", "ungroup-conv:Conv"),
        on("webgpu", "fp16_overflow", "keep-float32:Mul"),
        on("qnn", "grouped_conv_transpose", "conv-transpose:ConvTranspose"),
    ],
)
def test_failures_and_wrong_results_are_worked_round(name, step, provider):
    outcome = fixed(name, provider)
    assert outcome.before.failure or outcome.before.accuracy == "differs"
    assert [each.id for each in outcome.steps] == [step]
    assert (outcome.after.failure, outcome.after.accuracy) == ("", "match")


@pytest.mark.rig
def test_directml_loads_what_it_refused():
    outcome = fixed("matmul_5d", rig.dml())
    if not outcome.before.failure:
        pytest.skip("this DirectML does not have the fault")
    assert (outcome.after.failure, outcome.after.accuracy, outcome.changes_model) == ("", "match", True)


@pytest.mark.provider("qnn")
def test_changes_that_help_only_together_are_found():
    outcome = fixed("loop_fallback", "qnn")
    assert {step.id for step in outcome.steps} == {"unroll-loop:Loop", "function-body:Shrink"}
    assert outcome.after.summary.fallback_nodes == 0


@pytest.mark.provider("webgpu")
def test_an_approximate_rewrite_is_only_offered_without_consent(tmp_path):
    outcome = fixed("dynamic_quantization", "webgpu", tmp_path / "fixed.onnx")
    (offer,) = outcome.offers
    assert not outcome.steps and not list(tmp_path.iterdir())
    assert offer.approximate and 0 < offer.steps[0].error.relative < 0.05


@pytest.mark.provider("qnn")
def test_dimensions_are_only_pinned_when_asked():
    outcome = fixed("dynamic_batch", "qnn")
    assert not outcome.steps
    assert [offer.pin for offer in outcome.offers] == [{"batch": 1}]
    assert "Input `x` is now 1 × 4 × 8 × 8" in outcome.offers[0].steps[0].interface_changes[0]


@pytest.mark.provider("webgpu")
def test_narrowing_that_corrupts_the_inputs_is_rejected_even_with_consent():
    outcome = fixed("int64_truncation", "webgpu", allow_approximate=True)
    (problem,) = outcome.remaining
    assert not outcome.steps
    assert any("moves the outputs" in attempt.reason for attempt in problem.attempts)
    assert "source model" in problem.advice


@pytest.mark.provider("qnn")
def test_an_option_is_preferred_to_changing_the_model(tmp_path):
    outcome = fixed("qdq_cnn", "qnn", tmp_path / "fixed.onnx")
    assert outcome.settings.options == {"offload_graph_io_quantization": "0"}
    assert not outcome.changes_model and not list(tmp_path.iterdir())
    assert all('["offload_graph_io_quantization"] = "0"' in outcome.code[each] for each in ("csharp", "cpp"))
    script = f"{outcome.python}\nprint(session.get_providers()[0])"
    done = subprocess.run([sys.executable, "-c", script], cwd=case("qdq_cnn").parent, capture_output=True, text=True)
    assert "QNNExecutionProvider" in done.stdout, done.stderr


@pytest.mark.provider("webgpu", "qnn")
def test_the_command_writes_a_model_that_stands_alone(tmp_path):
    output = tmp_path / "fixed.onnx"
    done = run_cli(
        "fix", case("external_data"), "-p", "webgpu", "-p", "qnn", "-o", output, "--skip", "function-body", "--json"
    )
    section = json.loads(done.stdout)["fix"]
    assert done.returncode == 0
    assert [step["id"] for step in section["steps"]] == ["activations:Shrink"]
    assert section["other_providers"][0]["after"]["summary"]["fallback_nodes"] == 0
    original, result = onnx.load(case("external_data")), onnx.load(output)
    assert {node.name for node in original.graph.node} <= {node.name for node in result.graph.node}
    feeds = {"x": np.random.default_rng(0).standard_normal((1, 4, 8, 8))}
    np.testing.assert_allclose(run(result, feeds)[0], run(original, feeds)[0], atol=1e-5)


def test_nothing_to_fix_is_status_1(tmp_path):
    done = run_cli("fix", case("clean_cnn"), "-p", "cpu", "-o", tmp_path / "fixed.onnx")
    assert done.returncode == 1
    assert "nothing to fix" in done.stdout and "No model was written" in done.stdout


def test_a_model_that_the_cpu_has_no_kernel_for_is_narrowed(tmp_path):
    model = parse("g (double[1, 1, 5] x) => (double[1, 1, 3] y) { y = Conv(x, w) }", w=np.ones((1, 1, 3)))
    onnx.save(model, tmp_path / "double.onnx")
    request, output = Request(tmp_path / "double.onnx", ["cpu"]), tmp_path / "fixed.onnx"
    outcome = fix(request, output=output, choices=FixChoices(allow_approximate=True)).fix
    assert outcome.before.failure and outcome.after.median_ms > 0
    assert ops(onnx.load(output)) == ["Cast", "Conv", "Cast"]


@pytest.mark.parametrize(
    ("output", "choices", "message"),
    [
        (case("external_data"), {}, "overwrite the original"),
        (case("external_data").with_suffix(".onnx.data"), {}, "overwrite the original"),
        (case("missing") / "fixed.onnx", {}, "folder that exists"),
        (case("report").with_suffix(".json"), {}, "should end in .onnx"),
        (None, {"freeze": ["x"]}, "needs its value"),
        (None, {"freeze": ["y"]}, "no input called y"),
        (None, {"skip": ["magic"]}, "no step called magic"),
    ],
)
def test_bad_requests_are_refused_before_any_work(output, choices, message):
    with pytest.raises(InputError, match=message):
        fixed("external_data", "cpu", output, **choices)


@pytest.mark.provider("webgpu")
@pytest.mark.parametrize(("gain", "is_kept"), [(0.5, True), (0.01, False)])
def test_on_hardware_only_the_clock_decides(monkeypatch, gain, is_kept):
    """The provider is real. Its evidence and times are set, since a software adapter's say nothing."""

    def latencies(subjects, seconds):
        return [latency_of([ms] * 9) for ms in (10.0, 10.0 * (1 - gain))[: len(subjects)]]

    monkeypatch.setattr(WebGpu, "identify", lambda *_: BoundDevice("hardware", "GPU"))
    monkeypatch.setattr("onnxscope.workflows.search.judging.measure_latencies", latencies)
    outcome = fixed("opset_gap", "webgpu", only=["change-opset"])
    assert bool(outcome.steps) == is_kept
    assert outcome.after.median_ms == (5.0 if is_kept else 10.0)
    assert is_kept or "no faster" in outcome.remaining[0].attempts[0].reason


@pytest.mark.provider("qnn")
def test_a_step_is_refused_if_the_device_is_then_wrong_in_the_branch_that_a_flag_does_not_take(tmp_path):
    text = """g (float[4,64] x, bool flag) => (float[4,64] y) {
        p = MatMul(x, w)
        c = If(flag) <then_branch = tame () => (float[4,64] a) { a = MatMul(p, w) },
                      else_branch = wild () => (float[4,64] b) { l = Mul(p, k)  m = MatMul(l, w)  b = Div(m, k) }>
        y = MatMul(c, w) }"""
    weight = np.random.default_rng(0).normal(0, 0.2, (64, 64)).astype("f")
    onnx.save(parse(text, w=weight, k=np.float32(3e5)), tmp_path / "m.onnx")
    outcome = fix(Request(tmp_path / "m.onnx", ["qnn"]), output=tmp_path / "out.onnx").fix
    reasons = {each.id: each.reason for problem in outcome.remaining for each in problem.attempts}
    assert not outcome.steps and "wrong in the other branch" in reasons["select-branches:If"]
