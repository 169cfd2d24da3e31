"""Our own generation loop gives the tokens that transformers gave, in `expected.json`."""

import json
import shutil
from contextlib import contextmanager

import numpy as np
import onnx
import pytest
import rig
from folder_support import with_fixed_cache, with_window
from onnxscope.model.errors import InputError
from onnxscope.runtime.results import ProviderError
from onnxscope.workflows.analysis import Analysis
from onnxscope.workflows.own_loop import own_loop
from onnxscope.workflows.request import Request
from onnxscope.workflows.stages import stages_of
from support import FOLDERS

PROVIDERS = [
    "cpu",
    pytest.param("webgpu", marks=pytest.mark.provider("webgpu")),
    pytest.param("dml", marks=pytest.mark.rig),
]
MERGED, WITH_PAST = "decoder_model_merged.onnx", "decoder_with_past_model.onnx"


def copied(tmp_path, name, without=()):
    return shutil.copytree(FOLDERS / name, tmp_path / name, ignore=shutil.ignore_patterns(*without))


@contextmanager
def loop_on(folder, provider="cpu", **asked):
    sound = [str(each) for each in folder.glob("sound.npz")]
    request = Request(folder, [rig.dml() if provider == "dml" else provider], inputs=sound, **asked)
    with Analysis(request) as analysis, own_loop(analysis, analysis.targets[0]) as loop:
        yield loop


def assert_gives_expected(folder, provider="cpu"):
    expected = json.loads((folder / "expected.json").read_text())
    with loop_on(folder, provider) as loop:
        if provider == "cpu":
            loop.generate([3, 4], 2)  # Nothing of an earlier text may stay behind.
        generated = loop.generate(expected["prompt"], len(expected["tokens"]))
    assert generated.tokens == expected["tokens"]
    return generated


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize(
    ("name", "without"), [("optimum_llama", []), ("optimum_t5", []), ("optimum_whisper", [MERGED])]
)
def test_it_gives_the_tokens_that_transformers_gives(tmp_path, provider, name, without):
    generated = assert_gives_expected(copied(tmp_path, name, without), provider)
    assert len(generated.step_s) == 8
    assert (generated.encoder_s is None) == (name == "optimum_llama")
    assert generated.step_s[0] > (generated.encoder_s or 0)


@pytest.mark.parametrize(
    ("name", "without"), [("optimum_whisper", []), ("optimum_t5", [MERGED]), ("optimum_t5", [MERGED, WITH_PAST])]
)
def test_every_form_of_decoder_gives_the_same(tmp_path, name, without):
    assert_gives_expected(copied(tmp_path, name, without))


def test_an_embedding_can_be_a_part_of_its_own(tmp_path):
    folder = copied(tmp_path, "optimum_llama", ["*.onnx"])
    model = onnx.load(FOLDERS / "optimum_llama" / "model.onnx")
    graph = model.graph
    lookup = next(node for node in graph.node if node.op_type == "Gather" and node.input[1] == "input_ids")
    table, ids = next(each for each in graph.initializer if each.name == lookup.input[0]), graph.input[0]
    embeds = onnx.helper.make_tensor_value_info("inputs_embeds", 1, ["batch_size", "sequence_length", 32])
    alone = onnx.helper.make_node("Gather", lookup.input, [embeds.name])
    embedding = onnx.helper.make_graph([alone], "embedding", [ids], [embeds], [table])
    embedding = onnx.helper.make_model(embedding, opset_imports=model.opset_import, ir_version=model.ir_version)
    onnx.save(embedding, folder / "embed_tokens.onnx")
    lookup.CopyFrom(onnx.helper.make_node("Identity", [embeds.name], lookup.output))
    ids.CopyFrom(embeds)
    onnx.save(model, folder / MERGED)
    assert_gives_expected(folder)


@pytest.mark.parametrize("provider", PROVIDERS[::2])
def test_a_shared_cache_gives_the_logits_of_reading_the_whole_text(provider):
    prompt, forced = [5, 17, 42], [900, 31, 7, 64]
    with loop_on(FOLDERS / "genai_dml", provider) as loop:
        stepwise = loop.generate(prompt, 4, forced).logits[[0, 3]]
        whole = [loop.generate(prompt + forced[:step], 1, [0]).logits[0] for step in (0, 3)]
    assert np.abs(stepwise - whole).max() < 0.03 * np.abs(whole).max()


def test_a_steps_inputs_are_those_of_the_forced_text():
    with loop_on(FOLDERS / "optimum_llama") as loop:
        feeds = loop.inputs_at([5, 17], [9, 8, 7], 2)["decoder", "decode"]
        named = {loop.wiring.later[0].model.graph.tensors[name].name: value for name, value in feeds.items()}
    assert (named["input_ids"].tolist(), named["position_ids"].tolist()) == ([[8]], [[3]])
    assert named["past_key_values.1.key"].shape == (1, 2, 3, 8)


def test_a_cache_that_cannot_grow_is_refused_with_what_to_do(tmp_path):
    for folder, dims, cure in [
        (FOLDERS / "optimum_llama", {"past_sequence_length": 16}, "--dim pins .* to 16, .* Leave that out"),
        (with_fixed_cache(copied(tmp_path, "optimum_llama"), 16), {}, "exported with .* 16, .* with dynamic axes"),
    ]:
        with loop_on(folder, dims=dims) as loop, pytest.raises(ProviderError, match=cure):
            loop.load()


def logits_of(folder, provider="cpu"):
    with loop_on(folder, provider) as loop:
        loop.generate([3, 4], 2)
        return loop.generate(list(range(5, 35)), 6, [900, 31, 7, 64, 8, 2]).logits


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_cache_of_fixed_length_that_attention_fills_gives_the_same(tmp_path, provider):
    fixed = with_fixed_cache(copied(tmp_path, "genai_dml"), 40)
    expected = logits_of(FOLDERS / "genai_dml", provider)
    assert np.abs(logits_of(fixed, provider) - expected).max() < 0.03 * np.abs(expected).max()


def test_a_cache_that_slides_gives_what_the_whole_cache_gives(tmp_path):
    whole, sliding = (with_window(copied(tmp_path / str(each), "genai_cpu"), 8, each) for each in (False, True))
    expected = logits_of(whole)
    assert np.abs(logits_of(sliding) - expected).max() < 0.03 * np.abs(expected).max()


def test_the_text_starts_from_an_empty_cache_whatever_size_a_stage_is_timed_at():
    expected = json.loads((FOLDERS / "optimum_llama" / "expected.json").read_text())
    with loop_on(FOLDERS / "optimum_llama", run_dims={"past_sequence_length": 50}) as loop:
        assert loop.generate(expected["prompt"], 8).tokens == expected["tokens"]


def test_a_recurrent_layers_state_starts_as_zeros_and_is_handed_on(tmp_path):
    folder = copied(tmp_path, "optimum_llama")
    model = onnx.load(folder / "model.onnx")
    model.graph.input.append(onnx.helper.make_tensor_value_info("past_conv.0", 1, ["batch_size", 4, 3]))
    model.graph.output.append(onnx.helper.make_tensor_value_info("present_conv.0", 1, ["batch_size", 4, 3]))
    model.graph.node.append(onnx.helper.make_node("Cos", ["past_conv.0"], ["present_conv.0"]))
    onnx.save(model, folder / "model.onnx")
    with loop_on(folder) as loop:
        feeds = loop.inputs_at([5, 17], [9, 8, 7], 2)["decoder", "decode"]
        state = feeds[loop.wiring.later[0].model.graph.inputs[-1]]
    np.testing.assert_allclose(state, np.full((1, 4, 3), np.cos(1)), rtol=1e-4)


def test_speech_starts_as_its_config_says_and_never_chooses_a_suppressed_token(tmp_path):
    folder = copied(tmp_path, "optimum_whisper")
    config = {"forced_decoder_ids": [[1, None], [2, 42]], "lang_to_id": {"<|en|>": 17}, "no_timestamps_token_id": 9}
    config |= {"suppress_tokens": [50, 10**6], "begin_suppress_tokens": [27]}
    (folder / "generation_config.json").write_text(json.dumps(config))
    assert stages_of(Request(folder)).prompt() == [5, 17, 42, 9]
    with loop_on(folder) as loop:
        tokens = loop.generate([5, 17, 42, 9], 8).tokens
    assert tokens[:3] == [64, 27, 64]
    assert 50 not in tokens


def test_supplied_tokens_are_the_prompt_without_their_padding(tmp_path):
    np.savez(path := tmp_path / "prompt.npz", input_ids=[[0, 5, 17, 42]], attention_mask=[[0, 1, 1, 1]])
    for name in ("optimum_llama", "optimum_t5"):
        stages = stages_of(Request(FOLDERS / name, inputs=[str(path)]))
        assert (stages.prompt(), stages.lengths.prompt) == ([5, 17, 42], 3)
    with pytest.raises(InputError, match="--prompt-tokens is 9, but the supplied input_ids hold 3"):
        stages_of(Request(FOLDERS / "optimum_t5", inputs=[str(path)], prompt_tokens=9))
    seeded = [stages_of(Request(FOLDERS / "optimum_llama", prompt_tokens=6, seed=seed)).prompt() for seed in (0, 0, 1)]
    assert seeded[0] == seeded[1] != seeded[2]
