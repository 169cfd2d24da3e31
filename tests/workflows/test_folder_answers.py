"""Whether a folder's tokens are right, and checking and comparing folders."""

import json
import shutil
import zipfile

import numpy as np
import onnx
import pytest
import rig
from onnxscope.model.errors import InputError
from onnxscope.profiler.accuracy.precision import FLOAT16, FLOAT32
from onnxscope.profiler.generation.agreement import judge_tokens
from onnxscope.report.sections.comparison import summary_table
from onnxscope.report.sections.pipeline import pipeline_section
from onnxscope.workflows import api
from onnxscope.workflows.checking import is_failure
from onnxscope.workflows.comparing import compare
from onnxscope.workflows.profiling import profile
from onnxscope.workflows.request import Request
from support import FOLDERS, run_cli

LLAMA = FOLDERS / "optimum_llama"
BRIEFLY = {"prompt_tokens": 4, "new_tokens": 6}
# It scales the logits by 1, through a product that passes float16's 65,504 from position 6 on.
OVERFLOW = """
<ir_version: 8, opset_import: ["": 17]>
planted (int64[b, n] position_ids, float[b, n, v] sound_logits) => (float[b, n, v] logits) {
    one = Constant<value = float {1}>()
    large = Constant<value = float {10000}>()
    last = Constant<value = int64[1] {2}>()
    wide = Cast<to = 1>(position_ids)
    counted = Add(wide, one)
    narrow = Cast<to = 10>(counted)
    factor = Cast<to = 10>(large)
    [overflowing] product = Mul(narrow, factor)
    back = Div(product, factor)
    ratio = Div(back, narrow)
    wide_ratio = Cast<to = 1>(ratio)
    scale = Unsqueeze(wide_ratio, last)
    logits = Mul(sound_logits, scale)
}
"""


def edited(tmp_path, change, name="edited"):
    folder = shutil.copytree(LLAMA, tmp_path / name)
    change((model := onnx.load(folder / "model.onnx")).graph)
    onnx.save(model, folder / "model.onnx")
    return folder


def plant_overflow(graph):
    next(node for node in graph.node if "logits" in node.output).output[0] = "sound_logits"
    graph.node.extend(onnx.parser.parse_model(OVERFLOW).graph.node)


def spoil_a_weight(graph):
    negate(graph, next(node for node in graph.node if node.name == "/model/layers.1/mlp/down_proj/MatMul"))


def negate(graph, node):
    weight = next(each for each in graph.initializer if each.name == node.input[1])
    weight.CopyFrom(onnx.numpy_helper.from_array(-onnx.numpy_helper.to_array(weight), weight.name))


def findings(report):
    return {finding.id: finding for run in report.runs for finding in run.findings}


def test_a_near_tie_is_no_divergence_and_a_clear_other_choice_is():
    expected = np.tile(np.linspace(-10, 9, 1000, dtype=np.float32), (3, 1))
    expected[:, :2] = [[10, 9], [10, 9.99], [10, 9.5]]
    actual = expected.copy()
    actual[1, :2] = 9.99, 10
    tie = judge_tokens(expected, actual, FLOAT16)
    assert (tie.verdict, tie.same_tokens, tie.first_divergent_step) == ("match", 2, None)
    actual[2, :2] = 9.5, 10
    assert judge_tokens(expected, actual, FLOAT16).first_divergent_step == 2
    actual[0, 5] = np.nan
    assert judge_tokens(expected, actual, FLOAT32).first_divergent_step == 0


@pytest.mark.provider("webgpu")
def test_an_overflow_at_a_later_token_is_led_to_its_node(tmp_path):
    report = api.check(Request(edited(tmp_path, plant_overflow), ["webgpu"], **BRIEFLY))
    assert [run.accuracy.verdict for run in report.runs] == ["match", "match"]
    agreement = report.generations[0].agreement
    assert (agreement.verdict, agreement.first_divergent_step, agreement.phase) == ("differs", 3, "decode")
    assert report.graph.node[agreement.node].name == "overflowing"
    assert "`overflowing` overflows" in agreement.text
    assert [each.nodes for each in findings(report).values() if is_failure(each)] == [[agreement.node]]


@pytest.mark.provider("webgpu")
def test_reducing_a_folder_starts_from_the_token_that_goes_wrong(tmp_path):
    report = api.reduce(Request(edited(tmp_path, plant_overflow), ["webgpu"], **BRIEFLY), tmp_path / "small.onnx")
    assert report.reduction.fault == "wrong-answer"
    assert "overflowing" in [report.graph.node[node].name for node in report.reduction.nodes]


def test_commands_for_one_graph_say_which_part_they_take(tmp_path):
    t5 = FOLDERS / "optimum_t5"
    with pytest.raises(InputError, match=r"That is in decoder\. For encoder, add --part"):
        api.split(Request(t5, ["cpu"]), tmp_path / "parts", at=["/block.0/layer.0/Add"])
    np.savez(path := tmp_path / "prompt.npz", input_ids=[[5, 17]])
    with pytest.raises(InputError, match="Add --part encoder to take the first"):
        api.quantize(Request(t5, ["cpu"], inputs=[str(path)]), tmp_path / "small.onnx")
    result = run_cli("passes", t5, "-p", "cpu", "--part", "encoder", "--python")
    assert repr(str(t5 / "encoder_model.onnx"))[1:-1] in result.stdout


@pytest.mark.rig
def test_a_shared_cache_on_directml_is_no_wrong_answer():
    uncaptured = api.SessionSettings({"ep.dml.enable_graph_capture": "0"})
    report = api.check(Request(FOLDERS / "genai_dml", [rig.dml()], settings=uncaptured, phase="decode", **BRIEFLY))
    assert [run.accuracy.verdict for run in report.runs] == ["match"]


def test_check_covers_every_stage_and_holds_a_token_to_the_budget(tmp_path, monkeypatch):
    monkeypatch.setattr("onnxscope.workflows.generating.DEFAULT_SECONDS", 0.05)
    report = api.check(Request(FOLDERS / "optimum_t5", ["cpu"], **BRIEFLY), budget_ms=0.0001)
    assert [each.text[:22] for each in findings(report).values() if is_failure(each)] == ["The median token takes"]
    assert [run.accuracy.verdict for run in report.runs] == ["match"] * 3
    api.export(report, saved := tmp_path / "baseline.json")
    assert findings(report)["check-tokens-folder"].severity == "note"

    content = json.loads(saved.read_text())
    content["generations"][0] |= {"decode_tokens_per_s": 1e7, "decode_range_tokens_per_s": [1e7, 1e7], "repeats": 5}
    content["runs"] = [run for run in content["runs"] if run["part"] != "encoder"]
    saved.write_text(json.dumps(content))
    found = findings(report := api.check(Request(FOLDERS / "optimum_t5", ["cpu"], **BRIEFLY), baseline=saved))
    assert found["check-baseline-later-folder"].text.startswith("Regression: a token takes")
    held = {run.phase: each.severity for run in report.runs for each in run.findings if each.id == "check-baseline"}
    assert held == {None: "warning", "prefill": "note", "decode": "note"}


def test_a_folder_that_no_loop_can_drive_is_not_judged():
    result = run_cli("check", LLAMA, "-p", "cpu", "--dim", "past_sequence_length=4", "--prompt-tokens", "4")
    assert result.returncode == 0
    assert "NOT JUDGED on cpu: The tokens were not checked. --dim pins the length of" in result.stderr


def test_a_pipelines_time_is_the_sum_of_its_parts(tmp_path):
    report = profile(Request(FOLDERS / "diffusion", ["cpu"], steps=7), seconds=0.01, isolate=False)
    (pipeline,), times = report.pipelines, {run.part: run.timing.median_ms for run in report.runs}
    assert all(run.summary for run in report.runs)
    assert pipeline.total_ms == pytest.approx(2 * times["text_encoder"] + 7 * times["unet"] + times["vae_decoder"])
    assert (pipeline_section(pipeline).tag, pipeline.step_ms) == ("sum", times["unet"])
    with pytest.raises(InputError, match="--steps is for a diffusion pipeline"):
        api.inspect(Request(LLAMA, ["cpu"], steps=7))


def test_two_language_models_are_forced_through_one_text(tmp_path):
    (data := tmp_path / "prompts").mkdir()
    for name, prompt in (("a", [5, 17, 42]), ("b", [9, 1])):
        np.savez(data / f"{name}.npz", input_ids=[prompt])
    others = [edited(tmp_path, spoil_a_weight, "spoilt-1.5")]
    report = compare(Request(LLAMA, ["cpu"], **BRIEFLY), others=others, seconds=0.01, data=data)
    _, spoilt = report.comparison.entries
    assert (spoilt.label, spoilt.against_first.verdict) == ("spoilt-1.5: CPU", "differs")
    assert spoilt.against_first.outputs[0].same_top_classes < spoilt.against_first.outputs[0].top_classes == 12
    assert spoilt.other.graph.node[spoilt.against_first.parting.node].name == "/model/layers.1/mlp/down_proj/MatMul"
    rows = {row[0]: row[1:] for row in summary_table(report.comparison).rows}
    assert rows["Same tokens as the CPU"] == ("6 of 6",) * 2
    assert {"First token", "Decode, tokens/s", "One run of decoder, prefill"} <= rows.keys()

    api.export(report, saved := tmp_path / "two.json")
    again = compare(Request(saved), others=[saved]).comparison.entries
    assert [each.generation.decode_tokens_per_s for each in again] == [
        each.decode_tokens_per_s for each in report.generations
    ] * 2


def test_two_pipelines_differ_if_any_part_does(tmp_path):
    folders = [tmp_path / "before", tmp_path / "after"]
    for folder in folders:
        shutil.copytree(FOLDERS / "diffusion", folder, ignore=shutil.ignore_patterns("*encoder"))
        (folder / "model_index.json").write_text("{}")
    model = onnx.load(path := folders[1] / "vae_decoder" / "model.onnx")
    negate(model.graph, model.graph.node[-1])
    onnx.save(model, path)
    comparison = compare(Request(folders[0], ["cpu"], steps=3), others=folders[1:], seconds=0.01).comparison
    against = comparison.entries[1].against_first
    assert (against.verdict, against.outputs[0].error, comparison.winner in (None, 0)) == ("differs", 0, True)
    assert "`vae_decoder`" in against.text
    assert [each.pipeline.steps for each in comparison.entries] == [3, 3]


def test_placement_alone_is_compared_for_a_folder_and_its_saved_report(tmp_path):
    report = api.compare(Request(FOLDERS / "optimum_t5", ["dml-predicted"]), no_run=True)
    assert (len(report.runs), len(report.comparison.entries), report.generations) == (6, 2, None)
    api.export(report, saved := tmp_path / "saved.json")
    both = compare(Request(saved), others=[saved])
    api.export(both, saved := tmp_path / "both.json")
    assert [(run.part, run.phase) for run in api.load_report(saved).runs] == [("decoder", "decode")] * 4


def test_no_report_holds_the_prompt_or_the_text(tmp_path):
    prompt = [937, 613, 859, 727]
    np.savez(path := tmp_path / "prompt.npz", input_ids=[prompt])
    report = api.check(Request(FOLDERS / "genai_cpu", ["cpu"], inputs=[str(path)], new_tokens=6))
    assert (report.generations[0].prompt_tokens, report.generations[0].agreement.same_tokens) == (4, 6)
    api.export(report, tmp_path / "bundle.zip")

    def lists(value):
        if isinstance(value, list):
            yield value
        for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
            yield from lists(each)

    with zipfile.ZipFile(tmp_path / "bundle.zip") as bundle:
        saved = json.loads(bundle.read("report.json"))
        texts = [bundle.read(name).decode().replace(" ", "") for name in bundle.namelist()]
    assert not any("937,613" in text or "937613" in text for text in texts)
    assert not [each for each in lists(saved["generations"]) if each and all(type(x) is int for x in each)]
    np.savez(path, input_ids=[[5, 40_000]])
    with pytest.raises(InputError, match="go beyond this model's 1,024 tokens"):
        api.check(Request(FOLDERS / "genai_cpu", ["cpu"], inputs=[str(path)]))
