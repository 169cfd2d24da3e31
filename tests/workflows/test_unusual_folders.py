"""Folders as people download and save them, and models whose caches and lengths are not the usual ones."""

import json
import shutil

import onnx
import pytest
from folder_support import configured, with_fixed_cache, with_window
from onnxscope.model.errors import InputError
from onnxscope.workflows import api, profiling
from onnxscope.workflows.analysis import Analysis
from onnxscope.workflows.request import Request
from onnxscope.workflows.stages import stages_of
from support import FOLDERS


def copied(tmp_path, name, without=(), **config):
    folder = shutil.copytree(FOLDERS / name, tmp_path / name, ignore=shutil.ignore_patterns(*without))
    if config:
        (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | config))
    return folder


def fit_of(folder, **asked):
    with Analysis(Request(folder, **asked)) as analysis:
        analysis.stages()
        return analysis.report.folder.fits[0]


def test_a_sliding_cache_runs_in_both_phases_and_does_not_grow(tmp_path):
    folder = with_window(copied(tmp_path, "genai_cpu"), 8, slides=True)
    report = profiling.profile(Request(folder, ["cpu"], prompt_tokens=40, new_tokens=2), seconds=0.001)
    assert [run.error for run in report.runs] == [None, None]
    assert [len(run.accuracy.outputs) for run in report.runs] == [3, 3]  # The window's spare places are no answer.
    assert report.generations[0].agreement.verdict == "match"
    layer = 2 * 2 * 16 * 4
    assert report.generations[0].cache_bytes_per_token == layer
    assert report.folder.fits[0].points[-1].cache_bytes == layer * (256 + 8 + 16)


def test_float16_with_int8_products_as_built_for_webgpu_is_held_to_a_sound_reference(tmp_path):
    model = onnx.load(file := copied(tmp_path, "genai_dml") / "model.onnx", load_external_data=False)
    for node in (node for node in model.graph.node if node.op_type == "MatMulNBits"):
        others = [each for each in node.attribute if each.name != "accuracy_level"]
        del node.attribute[:]
        node.attribute.extend([*others, onnx.helper.make_attribute("accuracy_level", 4)])
    onnx.save(model, file)
    (run,) = profiling.profile(Request(file.parent, ["cpu"], phase="prefill", prompt_tokens=4), seconds=0.001).runs
    assert run.accuracy.verdict == "match"


def test_no_max_length_below_a_sliding_window_is_advised_or_taken(tmp_path):
    folder = with_window(copied(tmp_path, "genai_cpu"), 100, slides=True)
    advice = {each.code: each.advice for each in api.inspect(Request(folder, ["cpu"], phase="decode")).runs[0].findings}
    assert "--max-length 100`" in advice["cache-for-whole-context"]
    with pytest.raises(InputError, match="needs at least the 100 tokens"):
        stages_of(Request(folder, max_length=99))
    stages = stages_of(Request(with_window(configured(tmp_path / "short", "genai_cpu", max_length=50), 100, True)))
    assert stages.lengths.max_length == 100 and "Raise that" in stages.opened.info.refusals[0]


def test_a_text_encoder_hands_on_its_pooled_output_too(tmp_path):
    folder = copied(tmp_path, "diffusion")
    encoder, unet = (onnx.load(folder / each / "model.onnx") for each in ("text_encoder", "unet"))
    encoder.graph.node.append(onnx.helper.make_node("Identity", ["pooler_output"], ["text_embeds"]))
    for values in (encoder.graph.output, unet.graph.input):
        values.append(onnx.helper.make_tensor_value_info("text_embeds", 1, ["batch_size", 8]))
    onnx.save(encoder, folder / "text_encoder" / "model.onnx")
    onnx.save(unet, folder / "unet" / "model.onnx")
    stages = stages_of(Request(folder))
    assert [taker for _, taker in stages.opened.info.flows[0].tensors] == ["encoder_hidden_states", "text_embeds"]
    assert list(stages.workload(stages.main).feeds.values())[-1].shape == (2, 8)


def test_a_cache_of_fixed_length_is_the_context(tmp_path):
    folder = with_fixed_cache(copied(tmp_path, "genai_cpu"), 40)
    stages = stages_of(Request(folder))
    assert (stages.opened.info.context_length, stages.lengths.prompt, stages.lengths.new) == (40, 20, 20)
    assert [each.shape for each in stages.workload(stages.main).feeds.values()][:2] == [(1, 1), (1, 21)]
    with pytest.raises(InputError, match="A prompt of 40 and 1 new token are more than the 40 that fit"):
        stages_of(Request(folder, prompt_tokens=40))


def test_without_a_cache_the_working_memory_grows_with_the_text(tmp_path):
    first, *_, last = fit_of(copied(tmp_path, "optimum_t5", ["*merged*", "*past*"], n_positions=512)).points
    assert last.cache_bytes == 0
    assert last.working_bytes - first.working_bytes > (last.context - first.context) * 128 * 4


def test_an_encoders_prompt_is_limited_by_its_own_positions_alone(tmp_path):
    free = copied(tmp_path / "free", "optimum_t5", n_positions=64)
    assert stages_of(Request(free, new_tokens=60)).lengths.prompt == 128
    limited = copied(tmp_path, "optimum_t5", max_position_embeddings=64)
    assert stages_of(Request(limited)).lengths.prompt == 64
    with pytest.raises(InputError, match="The prompt has 65 tokens, but the encoder takes 64 at most"):
        stages_of(Request(limited, prompt_tokens=65))


def test_a_decoder_after_an_encoder_is_sized_as_its_configs_say(tmp_path):
    config = {"max_target_positions": None, "decoder": {"n_positions": 48}, "no_timestamps_token_id": 9}
    stages = stages_of(Request(copied(tmp_path, "optimum_whisper", **config)))
    assert (stages.opened.info.context_length, stages.lengths.prompt, stages.prompt()) == (48, 2, [5, 9])


def test_what_genai_would_refuse_in_a_config_is_said_and_worked_around(tmp_path):
    folder = configured(tmp_path, "genai_cpu", max_length=1000.0)
    (config := folder / "genai_config.json").write_text(config.read_text(), encoding="utf-8-sig")
    runs = api.inspect(Request(folder, ["cpu"])).runs
    (found,) = (each for run in runs for each in run.findings if each.code == "config-refused")
    assert "byte order mark" in found.advice and "`max_length` is 1,000" in found.advice
    assert stages_of(Request(folder)).lengths.max_length == 256
    assert not stages_of(Request(FOLDERS / "genai_cpu")).opened.info.refusals


def test_a_number_in_quotes_is_not_passed_over_in_silence(tmp_path):
    refusals = stages_of(Request(configured(tmp_path, "genai_cpu", max_length="100"))).opened.info.refusals
    assert refusals == ["Take the quotation marks off the number in `max_length`."]


def test_generating_names_a_missing_file_of_weights(tmp_path):
    (generation,) = api.profile(Request(copied(tmp_path, "genai_cpu", ["*.data"]), ["cpu"])).generations
    assert generation.error.blame == "file" and "model.onnx.data is missing" in generation.error.message


def test_the_precision_that_was_downloaded_is_taken_before_a_pointer(tmp_path):
    folder = copied(tmp_path, "optimum_llama")
    (folder / "onnx").mkdir()
    (folder / "model.onnx").rename(folder / "onnx" / "model_q4.onnx")
    (folder / "onnx" / "model.onnx").write_text("version https://git-lfs.github.com/spec/v1\nsize 1234\n")
    assert [part.file for part in stages_of(Request(folder)).opened.info.parts] == ["onnx/model_q4.onnx"]


def test_a_download_with_a_folder_for_each_device_lists_them(tmp_path):
    copied(tmp_path / "cpu", "genai_cpu")
    copied(tmp_path, "genai_dml")
    with pytest.raises(InputError, match="Open a folder in it: cpu/genai_cpu and genai_dml"):
        stages_of(Request(tmp_path))
