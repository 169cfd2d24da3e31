"""Opening the folder of a language model or a pipeline."""

import json
import shutil
import zipfile

import pytest
from onnxscope.model.errors import InputError
from onnxscope.model.folders.reader import open_folder
from onnxscope.report.exports import formats
from onnxscope.report.stages import stage_reports
from onnxscope.workflows import api
from onnxscope.workflows.analysis import Analysis
from onnxscope.workflows.request import Request
from support import FOLDERS, case, run_cli


@pytest.fixture
def copy(tmp_path):
    return lambda name: shutil.copytree(FOLDERS / name, tmp_path / name)


def edit_config(folder, change, encoding="utf-8"):
    path = folder / "genai_config.json"
    config = json.loads(path.read_text())
    change(config["model"]["decoder"])
    path.write_text(json.dumps(config), encoding)


def feeds_by_stage(folder, **asked):
    with Analysis(Request(folder, **asked)) as analysis:
        return {
            (stage.report.part, stage.report.phase): {
                stage.model.graph.tensors[name].name: value for name, value in stage.workload.feeds.items()
            }
            for stage in analysis.stages()
        }


@pytest.mark.parametrize("name", ["genai_dml", "genai_dml/genai_config.json", "optimum_llama"])
def test_a_decoder_has_an_empty_cache_at_prefill_and_the_prompts_at_decode(name):
    feeds = feeds_by_stage(FOLDERS / name, prompt_tokens=12)
    prefill, decode = feeds["decoder", "prefill"], feeds["decoder", "decode"]
    assert (prefill["input_ids"].shape, prefill["past_key_values.1.value"].shape[:3]) == ((1, 12), (1, 2, 0))
    assert (decode["input_ids"].shape, decode["past_key_values.1.value"].shape[:3]) == ((1, 1), (1, 2, 12))
    assert (prefill["attention_mask"].shape, decode["attention_mask"].shape) == ((1, 12), (1, 13))
    assert (prefill["position_ids"].tolist(), decode["position_ids"].tolist()) == ([list(range(12))], [[12]])


def test_a_merged_decoder_takes_the_encoders_states_and_one_branch_in_each_phase():
    feeds = feeds_by_stage(FOLDERS / "optimum_t5", prompt_tokens=7)
    assert feeds["encoder", None]["input_ids"].shape == (1, 7)
    for phase, uses_cache in (("prefill", False), ("decode", True)):
        given = feeds["decoder", phase]
        assert given["encoder_hidden_states"].shape == (1, 7, 16)
        assert given["past_key_values.0.encoder.key"].shape == (1, 2, 7, 8)
        assert (given["input_ids"].shape, given["use_cache_branch"].tolist()) == ((1, 1), [uses_cache])
    _, prefill, decode = stage_reports(api.inspect(Request(FOLDERS / "optimum_t5", ["cpu"])))
    assert prefill.model.flops > 3 * decode.model.flops  # Only the first step projects the encoder's states.
    assert not decode.model.faults


def test_separate_decoders_each_have_one_phase(copy):
    folder = copy("optimum_whisper")
    (folder / "decoder_model_merged.onnx").unlink()
    feeds = feeds_by_stage(folder, prompt_tokens=4)
    assert list(feeds) == [("encoder", None), ("decoder", "prefill"), ("decoder_with_past", "decode")]
    later = feeds["decoder_with_past", "decode"]
    assert [later[f"past_key_values.0.{side}.key"].shape[2] for side in ("decoder", "encoder")] == [4, 50]


def test_a_pipelines_parts_are_sized_by_those_before_them():
    feeds = feeds_by_stage(FOLDERS / "diffusion", run_dims={"height": 12})
    assert feeds["unet", None]["encoder_hidden_states"].shape == (2, 77, 8)
    assert feeds["vae_decoder", None]["latent_sample"].shape == (1, 4, 12, 8)
    with pytest.raises(InputError, match="no dimension called hieght"):
        feeds_by_stage(FOLDERS / "diffusion", run_dims={"hieght": 12})


def test_models_of_another_precision_are_listed_and_left(copy):
    folder = copy("optimum_t5")
    (folder / "onnx").mkdir()
    for file in list(folder.glob("*.onnx")):
        shutil.copy(file, folder / "onnx" / f"{file.stem}_fp16.onnx")
        file.rename(folder / "onnx" / file.name)
    for path in (folder, folder / "onnx"):
        info = open_folder(path).info
        assert [part.file.removeprefix("onnx/") for part in info.parts] == [
            "encoder_model.onnx",
            "decoder_model_merged.onnx",
        ]
        assert (len(info.unused), info.model_type) == (6, "t5")


@pytest.mark.parametrize(
    ("name", "lost", "left"),
    [("optimum_t5", "encoder_model.onnx", {"decoder"}), ("diffusion", "unet/model.onnx", {"text_encoder"})],
)
def test_a_missing_part_is_named_and_the_rest_opens(copy, name, lost, left):
    ((folder := copy(name)) / lost).unlink()
    result = run_cli("inspect", folder, "-p", "cpu", "--json")
    report = json.loads(result.stdout)
    assert result.returncode == 2
    assert [f"{lost} is missing" in each for each in report["folder"]["problems"]] == [True]
    assert left <= {run["part"] for run in report["runs"] if run["summary"]}


@pytest.mark.parametrize(
    ("name", "config"),
    [("genai_cpu", "genai_config.json"), ("optimum_t5", "config.json"), ("diffusion", "model_index.json")],
)
@pytest.mark.parametrize("text", ['{"model": {', "[]", ""])
def test_a_damaged_config_is_named_and_the_models_open(copy, name, config, text):
    ((folder := copy(name)) / config).write_text(text)
    info, whole = open_folder(folder).info, open_folder(FOLDERS / name).info
    assert info.problems[0].startswith(f"{config} is damaged")
    assert info.stages == whole.stages


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_as_windows_saves_it_is_the_same(copy, encoding):
    edit_config(folder := copy("genai_dml"), lambda _: None, encoding)
    info = open_folder(folder).info
    assert "plain UTF-8" in info.refusals.pop()
    assert info == open_folder(FOLDERS / "genai_dml").info


def test_what_a_config_names_outside_its_folder_waits_for_the_users_word(copy, tmp_path):
    folder, outside = copy("genai_cpu"), shutil.copytree(FOLDERS / "genai_cpu", tmp_path / "elsewhere")
    options = {"backend_path": "Backend.dll", "load_config": json.dumps({"CACHE": "C:\\cache"}), "mode": "burst"}

    def change(decoder):
        decoder["pipeline"] = [{"own": {"filename": "model.onnx"}, "other": {"filename": "../elsewhere/model.onnx"}}]
        decoder["session_options"] = {"custom_ops_library": "ops", "provider_options": [{"QNN": options}]}
        decoder["outputs"]["logits"] = "/head/logits"

    edit_config(folder, change)
    opened = open_folder(folder)
    assert set(opened.info.withheld) == {"ops", "Backend.dll", "C:\\cache", "../elsewhere/model.onnx"}
    assert (opened.info.provider_options, list(opened.models)) == ({"mode": "burst"}, ["own"])
    assert "--trust-config" in opened.info.problems[0]
    trusted = open_folder(folder, is_trusted=True)
    assert trusted.models["other"].path.samefile(outside / "model.onnx")
    assert (trusted.info.withheld, trusted.info.provider_options) == ([], options)


@pytest.mark.parametrize(
    ("model", "asked", "said"),
    [
        (FOLDERS / "optimum_t5", {"part": "decodr"}, "It has encoder and decoder"),
        (FOLDERS / "optimum_t5", {"part": "encoder", "phase": "decode"}, "has no decode phase"),
        (FOLDERS / "genai_cpu", {"prompt_tokens": 250, "new_tokens": 7}, "more than the 256 that fit"),
        (FOLDERS / "genai_cpu", {"max_length": 257}, "256 tokens"),
        (case("clean_cnn"), {"prompt_tokens": 3}, "--prompt-tokens is for a folder"),
        (case("clean_cnn").parent, {}, "is a folder. Open a model in it"),
    ],
)
def test_what_cannot_be_asked_is_refused(model, asked, said):
    with pytest.raises(InputError, match=said):
        api.inspect(Request(model, ["cpu"], **asked))


def test_every_form_of_report_holds_a_folder(copy, tmp_path):
    report = api.inspect(Request(copy("optimum_t5"), ["cpu", "dml-predicted"]))
    stages = [("encoder", None), ("decoder", "prefill"), ("decoder", "decode")]
    assert [(run.part, run.phase) for run in report.runs] == [stage for stage in stages for _ in range(2)]
    assert len({run.key for run in report.runs}) == 6
    for form in (each for each in formats() if each.suffix != ".trace.json"):
        api.export(report, tmp_path / f"report{form.suffix}")
    assert api.load_report(tmp_path / "report.json").model_dump() == report.model_dump()
    assert [each.part for each in stage_reports(api.load_report(tmp_path / "report.zip"))] == [s[0] for s in stages]
    for suffix in ("html", "md", "csv"):
        assert all(word in (tmp_path / f"report.{suffix}").read_text() for word in ("encoder", "prefill", "decode"))
    with zipfile.ZipFile(tmp_path / "report.zip") as bundle:
        assert not any(str(tmp_path).encode() in bundle.read(name) for name in bundle.namelist())
    with pytest.raises(InputError, match="would overwrite"):
        api.export(report, tmp_path / "optimum_t5" / "config.json")


def test_a_report_whose_runs_and_stages_do_not_match_is_damaged(tmp_path):
    api.export(api.inspect(Request(FOLDERS / "optimum_t5", ["cpu"])), path := tmp_path / "report.json")
    saved = json.loads(path.read_text())
    path.write_text(json.dumps(saved | {"stages": saved["stages"][1:]}))
    with pytest.raises(InputError, match="a run is of a stage that is not in it"):
        api.load_report(path)


def test_a_folder_that_was_never_exported_says_how(tmp_path):
    for name in ("config.json", "model.safetensors"):
        (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match=r"holds no \.onnx file\. Export its PyTorch weights"):
        open_folder(tmp_path)
