from onnxscope.compiler.results import Finding
from onnxscope.model.graph import FreeDimension
from onnxscope.report.storage import load_report
from onnxscope.report.verdict import verdict_for
from onnxscope.resources.samples import SAMPLES_FOLDER
from onnxscope.runtime.results import Failure


def test_a_measured_fallback_states_its_share_of_the_run_unless_emulated():
    report = load_report(SAMPLES_FOLDER / "upscaler_540p.json")
    (run,) = report.runs
    assert verdict_for(run, report.model).text.endswith("take 83% of the 100 ms measured.")
    run.timing.emulated = True
    assert verdict_for(run, report.model).text.endswith("no kernel for Selu.")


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
    assert (verdict.level, verdict.text) == ("warning", "Everything runs on the GPU. It fails on Reshape.")
