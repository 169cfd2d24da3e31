import pytest
from onnxscope.compiler.results import Finding
from onnxscope.model.graph import FreeDimension
from onnxscope.profiler.timing.results import Diagnosis
from onnxscope.report.sections.placement import share_of_run
from onnxscope.report.storage import load_report
from onnxscope.report.verdict import verdict_for
from onnxscope.resources.samples import SAMPLES_FOLDER
from onnxscope.runtime.results import Failure
from onnxscope.workflows.inspection import inspect
from onnxscope.workflows.request import Request
from support import write_model


def test_a_measured_fallback_states_its_share_of_the_run_unless_emulated():
    report = load_report(SAMPLES_FOLDER / "upscaler_540p.json")
    (run,) = report.runs
    assert run.verdict == verdict_for(run, report.model)
    assert verdict_for(run, report.model).text == "Selu falls back to the CPU, which takes 83% of the 100 ms run."
    assert verdict_for(run, report.model).detail == "This provider has no kernel for Selu."
    share, words = share_of_run(run)
    assert (round(share.on_device, 2), words) == (0.17, "83% of the time goes to the CPU and its copies")
    run.timing.emulated = True
    assert verdict_for(run, report.model).text.endswith("cutting the GPU's work into 2 pieces.")
    assert share_of_run(run)[1] == "Over 99% of the compute on the GPU, from shapes"
    run.summary.device_partitions = 1
    assert verdict_for(run, report.model).text.endswith("with little to compute but 133 MB to copy.")


def test_a_fallback_that_costs_little_gives_way_to_the_larger_cost():
    report = load_report(SAMPLES_FOLDER / "upscaler_540p.json")
    (run,) = report.runs
    run.timing.breakdown_ms = {"cpu_kernels": 1, "device_copies": 2, "output_readback": 97}
    run.timing.diagnosis = Diagnosis("transfer", "Reading `a. B` back takes 97%. It is 25 MB.", "Bind it.")
    verdict = verdict_for(run, report.model)
    assert (verdict.text, verdict.next_step) == ("Reading `a. B` back takes 97%.", "Bind it.")
    assert verdict.detail.startswith("It is 25 MB. Selu falls back")


def test_a_model_that_was_not_run_is_not_called_sound():
    report = load_report(SAMPLES_FOLDER / "upscaler_540p.json")
    run = report.runs[0].model_copy(update={"causes": [], "findings": [], "timing": None, "accuracy": None})
    assert "has not been run" in verdict_for(run, report.model).detail


@pytest.mark.provider("webgpu")
def test_the_cause_with_most_of_an_islands_work_leads():
    run = inspect(Request(SAMPLES_FOLDER / "int8_classifier.onnx", ["webgpu"])).runs[0]
    assert [cause.details["op_types"] for cause in run.causes] == [["MatMulInteger"], ["DynamicQuantizeLinear"]]
    assert run.verdict.text == "2 MatMulInteger and 2 other nodes fall back to the CPU, with 97% of the compute."


def test_an_npu_that_cannot_load_a_model_is_offered_its_free_dimensions_pinned():
    report = load_report(SAMPLES_FOLDER / "upscaler_540p.json")
    report.model.dimensions = [FreeDimension("batch", 1)]
    run = report.runs[0].model_copy(update={"error": Failure("load", "No graph inputs.")})
    assert verdict_for(run, report.model).pin == {}
    assert verdict_for(run.model_copy(update={"device": "npu"}), report.model).pin == {"batch": 1}


def test_a_foreseen_fault_spoils_a_good_verdict_until_the_model_has_run():
    report = load_report(SAMPLES_FOLDER / "upscaler_540p.json")
    fault = Finding("known-fault-0", "known-fault", "It fails on Reshape.", "Rewrite it.")
    run = report.runs[0].model_copy(update={"causes": [], "findings": [fault]})
    assert verdict_for(run, report.model).text.count("It fails") == 0
    verdict = verdict_for(run.model_copy(update={"timing": None, "accuracy": None}), report.model)
    assert (verdict.level, verdict.text) == ("warning", "It fails on Reshape.")
    assert verdict.detail == "Everything runs on the GPU."


def test_a_slow_path_is_told_in_the_share_and_many_dimensions_are_counted(tmp_path):
    text = "g (float[a, b, c] x) => (float[a, b, c] y) { t = Tanh(x)\n y = Sigmoid(t) }"
    (run,) = inspect(Request(write_model(tmp_path / "m.onnx", text), ["dml-predicted"])).runs
    assert run.verdict.text == "Predicted: 2 nodes are off the GPU's fast path: 3 dimensions are symbolic."
    assert run.verdict.detail.startswith("`a`, `b` and `c` are symbolic")
    share, words = share_of_run(run)
    assert (share.slow, words) == (1, "100% of the compute on the GPU, but all of it on a slow path, predicted")
