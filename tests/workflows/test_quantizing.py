"""Quantizing tiny models, each of which has one of the known traps."""

import json
import re

import numpy as np
import onnx
import pytest
from onnxruntime.quantization import quantize_dynamic
from onnxscope.compiler.quantization.results import QuantizeChoices
from onnxscope.profiler.sensitivity import shares
from onnxscope.report.exports.markdown import render
from onnxscope.runtime.providers.dml_predicted import PredictedDirectMl
from onnxscope.workflows import api
from onnxscope.workflows.fixing import save_draft
from onnxscope.workflows.quantizing.quantizer import quantize
from onnxscope.workflows.request import Observer
from quantizing_support import GPU, error, folder_of, normal, rows, saved
from support import run_cli

LAYERS = """m (float[4,32] x) => (float[4,32] y) {
    [first] a = MatMul(x, w1)
    [bend] b = Relu(a)
    [touchy] c = MatMul(b, w2)
    [last] y = MatMul(c, w3)
}"""
DETECTOR = """m (float[1,8,50] x) => (float[1,7,50] y) <float side = {640}> {
    box = Conv(x, w1)
    unit = Sigmoid(box)
    boxes = Mul(unit, side)
    score = Conv(x, w2)
    scores = Sigmoid(score)
    [join] y = Concat<axis = 1>(boxes, scores)
}"""
ATTENTION = """m (float[1,length,16] x, int64[1,length] mask) => (float[1,length,16] y)
<float one = {1}, float two = {2}, float huge = {-3.4e38}, float tiny = {1e-5}> {
    kept = Cast<to = 1>(mask)
    padding = Sub(one, kept)
    bias = Mul(padding, huge)
    q = MatMul(x, w1)
    k = Transpose<perm = [0, 2, 1]>(x)
    scores = MatMul(q, k)
    masked = Add(scores, bias)
    shares = Softmax<axis = 2>(masked)
    mixed = MatMul(shares, x)
    mean = ReduceMean<axes = [-1]>(mixed)
    centred = Sub(mixed, mean)
    squares = Pow(centred, two)
    variance = ReduceMean<axes = [-1]>(squares)
    safe = Add(variance, tiny)
    deviation = Sqrt(safe)
    normal = Div(centred, deviation)
    scaled = Mul(normal, gain)
    y = Add(scaled, shift)
}"""


def names(report, ids):
    return [report.graph.label(each) for each in ids]


@pytest.fixture(scope="module")
def layers(tmp_path_factory):
    """One row of the weights of `touchy` is huge and meets only zeros, so rounding wipes out the others."""
    folder = tmp_path_factory.mktemp("layers")
    w1, w2, w3 = (normal(32, 32, seed=seed) for seed in range(3))
    w1[:, 0], w2[0] = 0, 150
    return saved(folder / "m.onnx", LAYERS, external=True, w1=w1, w2=w2, w3=w3), folder_of(folder / "data", rows(16))


@pytest.fixture(scope="module")
def quantized(layers):
    model, data = layers
    output = model.with_name("small.onnx")
    return api.quantize(api.Request(model, GPU), output, to="w8a8", data=data), output


def test_the_one_layer_that_cannot_take_it_is_found_and_promoted(layers, quantized):
    report, output = quantized
    outcome, worst = report.quantization, report.quantization.sensitivity[0]

    assert names(report, [worst.node]) == names(report, outcome.promoted) == ["touchy"]
    assert worst.weights > 0.2 > 0.02 > worst.activations and worst.share > 0.95
    assert [each.is_chosen for each in outcome.tried] == [False, True] and outcome.tried[0].error > 0.2
    assert (outcome.calibration_samples, outcome.judging_samples) == (12, 4)
    assert outcome.error == pytest.approx(error(layers[0], output, rows(16)[3::4]), rel=1e-3)
    assert error(layers[0], output, rows(8, first=100)) < 0.05
    assert outcome.file_bytes == pytest.approx(output.stat().st_size, rel=0.05)
    onnx.checker.check_model(output, full_check=True)


def test_the_report_is_shown_saved_and_read_again(quantized, tmp_path):
    report = quantized[0]
    api.export(report, tmp_path / "report.json")

    assert api.load_report(tmp_path / "report.json").quantization == report.quantization
    assert re.search(r"touchy.*MatMul.*float", render(report))


def test_a_demoted_layer_stands_in_the_way_and_is_not_measured_again(layers, quantized, tmp_path, monkeypatch):
    (model, data), (output, draft) = layers, (tmp_path / "out.onnx", tmp_path / "draft")
    monkeypatch.setattr(shares.Switchboard, "error", None)
    choices = QuantizeChoices("w8a8", data, promote=["last"], demote=["touchy"], search=False)

    report = quantize(api.Request(model, GPU), output=output, choices=choices, draft=draft)

    outcome = report.quantization
    assert not output.exists() and not outcome.output and "over the budget" in outcome.text
    assert names(report, outcome.promoted) == ["last"] and names(report, outcome.obstacles[0].nodes) == ["touchy"]
    assert outcome.sensitivity == quantized[0].quantization.sensitivity
    save_draft(model, report.model.sha256, draft, output)
    assert error(model, output, rows(16)[3::4]) == pytest.approx(outcome.error, rel=1e-3)


def test_a_promotion_that_falls_back_is_taken_back(layers, quantized, tmp_path, monkeypatch):
    monkeypatch.setattr(PredictedDirectMl, "number_forms", ("w8a8", "w8a16"))

    outcome = api.quantize(api.Request(layers[0], GPU), tmp_path / "out.onnx", data=layers[1]).quantization

    _, refused, chosen = outcome.tried
    assert refused.error < 0.05 and refused.cpu_nodes and "on the CPU" in refused.objection
    assert chosen.is_chosen and chosen.cpu_nodes == 0 and outcome.promotions[0].weights == "float"


def test_a_cancel_keeps_the_best_so_far(layers, quantized, tmp_path):
    class Impatient(Observer):
        def publish(self, report):
            if report.quantization and report.quantization.is_within_budget:
                raise KeyboardInterrupt

    output = tmp_path / "out.onnx"
    outcome = quantize(
        api.Request(layers[0], GPU), Impatient(), output, QuantizeChoices("w8a8", layers[1])
    ).quantization

    assert not outcome.is_complete and "stopped early" in outcome.text
    assert error(layers[0], output, rows(4)) < 0.05


@pytest.mark.parametrize("max_error", [0.05, 1e-7])
def test_a_cancel_keeps_the_float16_model_that_was_measured(layers, tmp_path, max_error):
    class Impatient(Observer):
        def progress(self, stage, fraction=None):
            if stage.startswith("Finding the nodes that lose most"):
                raise KeyboardInterrupt

    output, draft = tmp_path / "out.onnx", tmp_path / "draft.onnx"
    choices = QuantizeChoices("fp16", layers[1], max_error=max_error)
    outcome = quantize(api.Request(layers[0], GPU), Impatient(), output, choices, draft).quantization

    assert not outcome.is_complete and "stopped early" in outcome.text
    assert 0 < error(layers[0], draft, rows(4)) < 0.05
    assert output.exists() == (max_error == 0.05)


def test_a_model_that_was_quantized_elsewhere_is_measured_in_its_own_nodes(layers, tmp_path):
    (model, data), theirs = layers, tmp_path / "theirs.onnx"
    quantize_dynamic(onnx.load(model), theirs, per_channel=True)

    report = api.measure_quantized(api.Request(theirs, GPU), model, data=data)

    outcome, worst = report.quantization, report.quantization.sensitivity[0]
    assert (report.graph.node[worst.node].op_type, report.graph.label(worst.node)) == ("MatMulInteger", "touchy_quant")
    assert worst.weights == pytest.approx(outcome.error, rel=0.2) and not outcome.unchecked
    assert sum(bool(each.activations) for each in outcome.sensitivity) == 3
    with pytest.raises(api.InputError, match=r"quantized already.*--original"):
        api.quantize(api.Request(theirs, GPU), tmp_path / "again.onnx")


def test_with_few_runs_to_spare_only_the_worst_groups_are_taken_apart(tmp_path, monkeypatch):
    steps = " ".join(f"[step{at}] t{at + 1} = MatMul(t{at}, w{at})" for at in range(12))
    weights = {f"w{at}": np.linalg.qr(normal(32, 32, seed=at))[0] for at in range(12)}
    weights["w6"][:, 0], weights["w7"][0] = 0, 40
    model = saved(tmp_path / "m.onnx", f"m (float[4,32] t0) => (float[4,32] t12) {{ {steps} }}", **weights)
    quantize_dynamic(model, tmp_path / "theirs.onnx", per_channel=True)
    monkeypatch.setattr(shares, "_BUDGET_FLOPS", 0)
    monkeypatch.setattr(shares, "_LEAST_RUNS", 16)

    report = api.measure_quantized(api.Request(tmp_path / "theirs.onnx", GPU), model)

    worst, *others = (each for each in report.quantization.sensitivity if each.weights)
    assert names(report, [worst.node]) == ["step7_quant"] and not worst.is_estimated
    assert len(others) == 11 and sum(each.is_estimated for each in others) == 8


def test_a_weight_that_two_nodes_read_is_promoted_for_both(tmp_path):
    text = """m (float[4,80] x) => (float[4,80] y) {
        a = MatMul(x, w1) b = MatMul(a, shared) c = MatMul(b, w1) y = MatMul(c, shared)
    }"""
    w1, shared = (np.linalg.qr(normal(80, 80, seed=seed))[0] for seed in range(2))
    w1[:, 0], shared[0] = 0, 20
    model, output = saved(tmp_path / "m.onnx", text, w1=w1, shared=shared), tmp_path / "out.onnx"
    samples = [{"x": normal(4, 80, seed=seed)} for seed in range(8)]

    report = api.quantize(api.Request(model, GPU), output, to="w8a8", data=folder_of(tmp_path / "data", samples))

    assert report.quantization.tried[0].error > 0.2 and len(report.quantization.promoted) == 1
    assert error(model, output, samples) < 0.05


def test_scores_beside_boxes_are_kept(tmp_path):
    model = saved(tmp_path / "m.onnx", DETECTOR, w1=normal(4, 8, 1) / 3, w2=normal(3, 8, 1) / 3)
    samples = [{"x": normal(1, 8, 50, seed=seed)} for seed in range(12)]
    output = tmp_path / "out.onnx"

    report = api.quantize(api.Request(model, GPU), output, to="w8a8", data=folder_of(tmp_path / "data", samples[:8]))

    assert names(report, report.quantization.promoted) == ["join"]
    assert report.quantization.outputs[0].channels == "4 to 6 of axis 1"
    assert max(error(model, output, samples[8:], part) for part in (slice(4), slice(4, 7))) < 0.05


@pytest.mark.parametrize("first", ["Tanh", "Neg"], ids=["one tensor", "every tensor"])
def test_an_outlier_is_left_out_of_the_ranges(tmp_path, first):
    text = f"m (float[4,32] x) => (float[4,32] y) {{ a = {first}(x) y = MatMul(a, w) }}"
    model, samples = saved(tmp_path / "m.onnx", text, w=normal(32, 32)), rows(12)
    samples[1]["x"][0, 0] = 500

    data = folder_of(tmp_path / "data", samples)
    outcome = api.quantize(api.Request(model, GPU), tmp_path / "out.onnx", to="w8a8", data=data).quantization

    assert outcome.tried[0].error > 0.3 and outcome.error < 0.05 and not outcome.promoted
    [step] = outcome.steps
    assert step.id == "clip-outliers" and ("01.npz" in step.text) == (first == "Neg")


def test_weights_behind_other_nodes_are_quantized_too(tmp_path):
    text = """m (float[1,8,9,9] x) => (float[1,16,9,9] y) {
        turned = Transpose<perm = [1, 0, 2, 3]>(w)
        [conv] a = Conv(x, turned)
        y = BatchNormalization(a, gain, shift, mean, variance)
    }"""
    statistics = {"gain": normal(16), "shift": normal(16, seed=1), "mean": normal(16, seed=2)}
    model = saved(tmp_path / "m.onnx", text, 9, w=normal(8, 16, 1, 1), variance=np.exp(normal(16)), **statistics)
    sample, output = {"x": normal(1, 8, 9, 9)}, tmp_path / "out.onnx"
    np.savez(tmp_path / "x.npz", **sample)

    report = api.quantize(api.Request(model, GPU, inputs=[tmp_path / "x.npz"]), output, to="w8a8")

    assert {node.op_type for node in onnx.load(output).graph.node} == {"Conv", "QuantizeLinear", "DequantizeLinear"}
    assert names(report, [each.node for each in report.quantization.sensitivity if each.weights]) == ["conv"]
    assert error(model, output, [sample]) < 0.05 and "One sample" in report.quantization.caution


@pytest.mark.provider("qnn")
def test_an_old_transformer_with_a_huge_mask_runs_wholly_on_the_npu(tmp_path):
    weights = {"w1": normal(16, 16) / 16, "gain": 1 + normal(16) / 4, "shift": normal(16, seed=1)}
    model, output = saved(tmp_path / "m.onnx", ATTENTION, opset=11, **weights), tmp_path / "out.onnx"
    unpadded = [{"x": normal(1, 6, 16, seed=seed), "mask": np.ones((1, 6), np.int64)} for seed in range(12)]

    outcome = api.quantize(api.Request(model, ["qnn"]), output, data=folder_of(tmp_path / "d", unpadded)).quantization

    assert (outcome.form, outcome.promoted, outcome.obstacles, outcome.tried[-1].cpu_nodes) == ("w8a16", [], [], 0)
    assert outcome.provider_error < 0.05
    assert outcome.tried[0].cpu_nodes and outcome.steps[-1].id == "plain-weights"
    assert "LayerNormalization" in {node.op_type for node in onnx.load(output).graph.node}
    assert error(model, output, [each | {"mask": np.array([[1, 1, 1, 0, 0, 0]])} for each in unpadded]) < 0.05
    advice = api.inspect(api.Request(output, GPU)).runs[0].causes[0].advice
    assert "`onnxscope quantize FLOAT.onnx -p dml-predicted -o OUT.onnx --data SAMPLES --to w8a8`" in advice


def test_a_sample_of_another_size_than_the_pinned_one_is_named(tmp_path):
    model = saved(tmp_path / "m.onnx", "m (float[n,32] x) => (float[n,32] y) { y = MatMul(x, w) }", w=normal(32, 32))
    data = folder_of(tmp_path / "data", [*rows(2), {"x": normal(5, 32)}])

    with pytest.raises(api.InputError, match=r"sample 02\.npz does not fit"):
        api.quantize(api.Request(model, GPU, dims={"n": 4}), tmp_path / "out.onnx", data=data)


def test_the_cpus_integer_kernels_are_right_and_each_try_is_timed(tmp_path):
    """Without VNNI, they saturate on signed weights that are all near their largest."""
    text = "m (float[4,32] x) => (float[4,32] y) { y = MatMul(x, w) }"
    model = saved(tmp_path / "m.onnx", text, w=np.sign(normal(32, 32)))

    outcome = api.quantize(api.Request(model, ["cpu"]), tmp_path / "out.onnx").quantization

    assert outcome.form == "w8a8" and outcome.provider_error == pytest.approx(outcome.error, abs=0.002)
    assert outcome.output and outcome.before.median_ms and outcome.tried[0].median_ms


def test_without_data_the_command_says_what_the_model_is_fit_for(layers, tmp_path):
    output = tmp_path / "out.onnx"

    done = run_cli("quantize", layers[0], "-p", *GPU, "-o", output, "--json")

    outcome, written = json.loads(done.stdout)["quantization"], onnx.load(output)
    assert (done.returncode, outcome["form"]) == (0, "fp16") and 0 < outcome["error"] < 0.01
    assert "placement and timing only" in outcome["caution"] and outcome["sensitivity"]
    assert {each.key: each.value for each in written.metadata_props}["onnxscope.caution"] == outcome["caution"]
    assert {each.data_type for each in written.graph.initializer} == {onnx.TensorProto.FLOAT16}


@pytest.mark.parametrize(
    ("odd", "flags", "message"),
    [
        ({"x": normal(4, 31)}, {}, "sample 02.npz does not fit"),
        ({"x": np.full((4, 32), np.nan, np.float32)}, {}, "sample 02.npz .* holds NaN"),
        (rows(1)[0], {"promote": "nobody"}, "none called nobody"),
        (rows(1)[0], {"promote": "last", "demote": "last"}, "both promoted and demoted"),
        (rows(1)[0], {"max_error": 5}, "such as 0.05"),
        (rows(1)[0], {"to": "int4"}, "'w8a8'"),
    ],
)
def test_bad_input_is_named(layers, tmp_path, odd, flags, message):
    data = folder_of(tmp_path / "data", [*rows(2), odd])

    with pytest.raises(api.InputError, match=message):
        api.quantize(api.Request(layers[0], GPU), tmp_path / "out.onnx", data=data, **flags)
