"""One model for several targets, and which advice comes first."""

import onnx
import pytest
from onnxscope.compiler.rewrites.results import FixChoices
from onnxscope.profiler.timing.latency import latency_of
from onnxscope.report.exports.terminal import print_report
from onnxscope.runtime.providers.base import BoundDevice
from onnxscope.runtime.providers.webgpu import WebGpu
from onnxscope.runtime.results import SessionSettings
from onnxscope.workflows import api
from onnxscope.workflows.fixing import fix
from onnxscope.workflows.request import Request
from rewriting import ops
from support import case, write_model

CONV = "<float[4,4,1,1] w = {0.1, 0.2, 0.3, 0.4, 0.1, 0.2, 0.3, 0.4, 0.4, 0.2, 0.3, 0.1, 0.1, 0.2, 0.3, 0.4}>"


def between_convolutions(tmp_path, *operators, opset=17):
    body = " ".join(f"a{n} = {op}(c{n}) c{n + 1} = Conv(a{n}, w)" for n, op in enumerate(operators))
    text = f"g (float[1,4,8,8] x) => (float[1,4,8,8] c{len(operators)}) {CONV} {{ c0 = Conv(x, w) {body} }}"
    return write_model(tmp_path / "model.onnx", text, opset)


def for_all(model, *providers, **choices):
    return fix(Request(model, list(providers)), choices=FixChoices(for_all=True, **choices)).fix


@pytest.mark.provider("webgpu", "qnn")
def test_each_target_is_cured_of_its_own_faults_in_one_model(tmp_path):
    model, output = between_convolutions(tmp_path, "Selu", "Celu", opset=22), tmp_path / "fixed.onnx"
    outcome = api.fix(Request(model, ["dml-predicted", "webgpu", "qnn"]), output, for_all=True).fix
    assert all(each.before.summary.fallback_nodes and not each.after.summary.fallback_nodes for each in outcome.targets)
    assert [each.after.accuracy for each in outcome.targets] == [None, "match", "match"]
    assert "better on 3 of 3 targets, and worse on none" in outcome.text
    assert not any(step.harm for step in outcome.steps)
    assert {"Selu", "Celu"}.isdisjoint(ops(onnx.load(output)))


@pytest.mark.provider("qnn")
def test_a_setting_is_for_one_target_and_one_that_does_not_start_costs_nothing(home):
    given = SessionSettings(level="extended")
    outcome = for_all(case("qdq_cnn"), "vitisai", "cpu", "qnn", settings={"cpu": given})
    absent, cpu, npu = outcome.targets
    assert absent.after.failure and not absent.is_worse
    assert (cpu.settings, cpu.python) == (given, "")
    assert npu.settings.options == {"offload_graph_io_quantization": "0"} and "offload" in npu.python
    assert [step.text.endswith("for Qualcomm NPU") for step in outcome.steps] == [True]


@pytest.mark.provider("webgpu")
def test_a_target_that_keeps_failing_is_named():
    skip = ["ungroup-conv", "keep-on-cpu", "level", "option"]
    outcome = for_all(case("accepted_then_fails"), "cpu", "webgpu", skip=skip)
    assert outcome.targets[1].after.failure
    assert [(each.code, each.providers) for each in outcome.remaining] == [("fails", ["webgpu"])]


@pytest.mark.provider("webgpu")
@pytest.mark.parametrize(("slower_ms", "is_kept"), [(0.01, True), (5.0, False)])
def test_a_loss_on_one_target_must_be_small_and_is_said(monkeypatch, tmp_path, slower_ms, is_kept):
    """An older opset helps DirectML. WebGPU is real, but its evidence and times are set, so that it loses by it."""

    def latencies(subjects, seconds):
        return [latency_of([ms] * 9) for ms in (0.1, 0.1 + slower_ms)[: len(subjects)]]

    monkeypatch.setattr(WebGpu, "identify", lambda *_: BoundDevice("hardware", "GPU"))
    monkeypatch.setattr("onnxscope.workflows.search.judging.measure_latencies", latencies)
    model = between_convolutions(tmp_path, "Abs", "Abs", opset=22)
    outcome = for_all(model, "dml-predicted", "webgpu", only=["change-opset"])
    assert [each.is_worse for each in outcome.targets] == [False, is_kept]
    if is_kept:
        assert "It is worse on WebGPU." in outcome.text and outcome.steps[0].harm == "It is worse on WebGPU."
    else:
        assert not outcome.steps and "but costs 5 ms on WebGPU" in outcome.remaining[0].attempts[0].reason


def with_free_batch(tmp_path, extra):
    chain = " ".join(f"t{n + 1} = Tanh(t{n})" for n in range(30))
    text = f"g (float[batch,8] x) => (float[batch,8] t30) {{ {extra} {chain} }}"
    return Request(write_model(tmp_path / "model.onnx", text, 22), ["dml-predicted"])


def test_the_offer_that_gains_most_is_the_first_advice(tmp_path, capsys):
    report = fix(with_free_batch(tmp_path, "t0 = Softsign(x)"))
    assert report.fix.steps and report.fix.best_offer.pin == {"batch": 1}
    assert report.fix.text.startswith("What helps most")
    print_report(report)
    text = capsys.readouterr().out.partition("Fix for")[2]
    assert text.index("--dim batch=1") < text.index("Changes")


def test_a_change_that_gains_next_to_nothing_is_no_fix(tmp_path):
    width = "s = Shape(x) one = Constant <value = int64[1] {1}> () n = Gather(s, one) f = Cast <to = 1> (n)"
    outcome = fix(
        with_free_batch(tmp_path, f"{width} r = Expand(f, n) e = Exp(r) t0 = Div(x, e)"), output=tmp_path / "o.onnx"
    ).fix
    assert not outcome.steps and not outcome.output
    assert outcome.best_offer.pin == {"batch": 1}
    assert "it gains next to nothing" in [each.reason for each in outcome.remaining[0].attempts]
