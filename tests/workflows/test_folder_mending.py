"""`fix` and `tune` on folders."""

import json
import shutil

import onnx
import pytest
import rig
from folder_support import CAPTURE, configured, tokens_on_the_cpu
from onnxscope.compiler.rewrites.results import FixChoices
from onnxscope.compiler.tuning.results import TuneChoices
from onnxscope.model.errors import InputError
from onnxscope.model.folders import writing
from onnxscope.model.folders.reader import open_folder
from onnxscope.model.folders.writing import FolderChanges, write_folder
from onnxscope.workflows.fixing import fix, save_draft
from onnxscope.workflows.inspection import inspect
from onnxscope.workflows.request import Request
from onnxscope.workflows.tuning.tuner import tune
from support import FOLDERS


def request(folder, provider="dml-predicted", **asked):
    return Request(FOLDERS / folder, [provider], prompt_tokens=6, **asked)


def contents(folder):
    return {each.relative_to(folder): each.read_bytes() for each in folder.rglob("*") if each.is_file()}


def config_of(folder):
    config = json.loads((folder / "genai_config.json").read_text())
    return config["model"]["decoder"]["session_options"], config["search"]


def interface(file):
    graph = onnx.load(file, load_external_data=False).graph
    return list(graph.input), [(each.name, each.type.tensor_type.elem_type) for each in graph.output]


@pytest.fixture(scope="module")
def fixed(tmp_path_factory):
    """The folder for DirectML, with a tokenizer, and all that fixing it left."""
    place = tmp_path_factory.mktemp("fixed")
    original = shutil.copytree(FOLDERS / "genai_dml", place / "original")
    (original / "tokenizer.json").write_text("{}")
    before = contents(original)
    report = fix(request(original), output=place / "new", draft=place / "draft")
    assert contents(original) == before
    return place, report


def test_the_fixed_folder_is_whole_and_holds_at_both_phases(fixed):
    place, report = fixed
    assert [(each.id, each.part) for each in report.fix.steps] == [("block-gather:GatherBlockQuantized", "decoder")]
    assert [(x.after.phase, x.before.faults, x.after.faults) for x in report.fix.stages] == [
        ("prefill", 1, 0), ("decode", 1, 0),
    ]  # fmt: skip
    assert (report.fix.output, report.fix.offers, report.fix.python) == ("new", [], "")
    for name in ("genai_config.json", "tokenizer.json"):
        assert (place / "new" / name).read_bytes() == (place / "original" / name).read_bytes()
    assert interface(place / "new/model.onnx") == interface(place / "original/model.onnx")


@pytest.mark.genai
def test_the_fixed_folder_generates_the_same_tokens(fixed):
    old, new = tokens_on_the_cpu(fixed[0] / "original", fixed[0] / "new")
    assert old == new and len(old) == 24


@pytest.mark.rig
def test_the_fixed_folder_loads_on_directml_with_capture_on(fixed):
    [run] = inspect(request(fixed[0] / "new", rig.dml(), phase="decode")).runs
    assert (run.error, run.settings.options[CAPTURE], run.summary.fallback_nodes) == (None, "1", 0)


def test_a_draft_gives_the_same_folder_unless_the_original_has_changed(fixed, tmp_path):
    place, report = fixed
    saved = save_draft(place / "original", report.model.sha256, place / "draft", tmp_path / "saved")
    assert (saved / "model.onnx").read_bytes() == (place / "new/model.onnx").read_bytes()
    with pytest.raises(InputError, match="has changed"):
        save_draft(FOLDERS / "genai_cpu", report.model.sha256, place / "draft", tmp_path / "other")


def test_the_config_gets_its_provider_a_shared_cache_and_the_length(tmp_path):
    folder = configured(tmp_path, "genai_cpu", past_present_share_buffer=False)
    outcome = fix(request(folder, max_length=40), output=tmp_path / "new").fix
    session, search = config_of(tmp_path / "new")
    assert [name for each in session["provider_options"] for name in each] == ["dml"]
    assert (search["past_present_share_buffer"], search["max_length"]) == (True, 40)
    assert len(outcome.config_changes) == 3 and "plain-attention:GroupQueryAttention" in [x.id for x in outcome.steps]
    assert not {"config-on-cpu", "cache-not-shared"} & {each.code for each in outcome.remaining}
    assert inspect(request(tmp_path / "new", phase="decode")).runs[0].verdict.level != "bad"


def test_capture_is_turned_off_where_its_blocker_stays(tmp_path):
    fix(request("genai_dml"), output=tmp_path / "new", choices=FixChoices(skip=["block-gather"]))
    assert config_of(tmp_path / "new")[0]["provider_options"] == [{"dml": {"enable_graph_capture": "0"}}]
    assert (tmp_path / "new/model.onnx").read_bytes() == (FOLDERS / "genai_dml/model.onnx").read_bytes()


def test_one_part_may_be_pinned_but_never_a_decoder_to_one_step(tmp_path):
    with pytest.raises(InputError, match="stop the decoder from generating"):
        fix(request("genai_dml", dims={"past_sequence_length": 6}), output=tmp_path / "new")
    original, new = FOLDERS / "optimum_whisper", tmp_path / "new"
    fix(Request(original, ["dml-predicted"], {"batch_size": 1}, part="encoder"), output=new)
    assert interface(new / "encoder_model.onnx")[0][0].type.tensor_type.shape.dim[0].dim_value == 1
    assert (new / "decoder_model_merged.onnx").read_bytes() == (original / "decoder_model_merged.onnx").read_bytes()
    assert (new / "preprocessor_config.json").exists() and not (new / "decoder_model.onnx").exists()


def test_tuning_hands_over_a_config_and_only_moves_that_genai_can_keep(tmp_path):
    tuning = tune(request("genai_dml"), output=tmp_path / "new").tuning
    reasons = {each.id: each.reason for each in tuning.untested}
    assert "no way to set it" in reasons["option:disable_metacommands"] and "cache" in reasons["float16"]
    assert (tuning.code, tuning.offers, tuning.output) == ({}, [], "new")


@pytest.mark.genai
def test_a_tuned_setting_goes_into_the_config_where_genai_reads_it(tmp_path):
    choices = TuneChoices(keep=["option:session.intra_op.allow_spinning"], skip=["option:threads", "fuse-norms"])
    tuning = tune(request("genai_cpu", "cpu"), output=tmp_path / "new", choices=choices).tuning
    assert tuning.config_changes == ['model.decoder.session_options.session.intra_op.allow_spinning: "1"']
    old, new = tokens_on_the_cpu(FOLDERS / "genai_cpu", tmp_path / "new")
    assert old == new


def test_only_an_untouched_earlier_output_is_replaced(tmp_path):
    original = shutil.copytree(FOLDERS / "genai_cpu", tmp_path / "original")
    opened, new = open_folder(original), tmp_path / "new"
    for number in (1, 2):
        write_folder(opened, FolderChanges(config={"number": number}), new)
    assert json.loads((new / "genai_config.json").read_text()) == {"number": 2}
    (new / "notes.txt").write_text("mine")
    before = contents(tmp_path)
    refusals = {new: "notes.txt", original: "original", original / "inner": "original", tmp_path: "original"}
    refusals |= {tmp_path / "x.onnx": "is a folder", new / "notes.txt": "is a folder", tmp_path / "a/b": "not exist"}
    for output, words in refusals.items():
        with pytest.raises(InputError, match=words):
            fix(request(original), output=output)
    assert contents(tmp_path) == before


def test_a_write_that_fails_leaves_the_earlier_output_and_nothing_else(tmp_path, monkeypatch):
    opened = open_folder(FOLDERS / "genai_cpu")
    write_folder(opened, FolderChanges(config={"number": 1}), tmp_path / "new")
    before = contents(tmp_path)

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(writing, "save_model", full)
    with pytest.raises(InputError, match="No space"):
        write_folder(opened, FolderChanges({"decoder": opened.models["decoder"].proto}), tmp_path / "new")
    assert contents(tmp_path) == before and [each.name for each in tmp_path.iterdir()] == ["new"]


def test_a_damaged_folder_is_not_copied(tmp_path):
    folder = shutil.copytree(FOLDERS / "optimum_t5", tmp_path / "t5")
    (folder / "encoder_model.onnx").unlink()
    with pytest.raises(InputError, match=r"encoder_model\.onnx is missing"):
        fix(Request(folder, ["cpu"]), output=tmp_path / "new")


def test_a_download_cache_of_links_gives_a_folder_of_files(tmp_path):
    (snapshot := tmp_path / "snapshot").mkdir()
    for number, file in enumerate((FOLDERS / "genai_dml").iterdir()):
        try:
            (snapshot / file.name).symlink_to(shutil.copy(file, tmp_path / f"blob{number}"))
        except OSError:
            pytest.skip("this account cannot make links")
    write_folder(open_folder(snapshot), FolderChanges(), tmp_path / "copy")
    assert contents(tmp_path / "copy").items() >= contents(FOLDERS / "genai_dml").items()
    assert fix(request(snapshot), output=tmp_path / "new").fix.output == "new"
    for written in (tmp_path / "copy", tmp_path / "new"):
        assert not any(each.is_symlink() or "blob" in each.name for each in written.iterdir())
        assert not open_folder(written).models["decoder"].info.problems


def test_tuning_can_give_genai_the_cores_that_it_leaves_idle(tmp_path, monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    monkeypatch.setattr("psutil.cpu_count", lambda logical=True: 2)
    choices = TuneChoices(keep=["option:threads"], skip=["option:session.intra_op.allow_spinning", "fuse-norms"])
    tuning = tune(request("genai_cpu", "cpu"), output=tmp_path / "new", choices=choices).tuning
    assert tuning.config_changes == ["model.decoder.session_options.intra_op_num_threads: 2"]
