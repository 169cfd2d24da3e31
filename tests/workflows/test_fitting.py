"""The memory that a language model is foreseen to take."""

import json

import psutil
import pytest
from folder_support import configured
from onnxscope.model.folders.results import MemoryNeeds
from onnxscope.model.units import parse_bytes
from onnxscope.report.sections.fit import fit_headline, fit_note
from onnxscope.workflows import api
from onnxscope.workflows.analysis import Analysis
from onnxscope.workflows.request import Request
from support import FOLDERS, run_cli


def foreseen(name, providers=(), **asked):
    with Analysis(Request(FOLDERS / name, list(providers), **asked)) as analysis:
        analysis.stages()
        assert not analysis.report.runs
        return analysis.report.folder


@pytest.mark.parametrize(
    ("name", "layers", "heads", "head_bytes", "encoder_states"),
    [("genai_cpu", 2, 2, 16 * 4, 0), ("genai_dml", 2, 2, 16 * 2, 0), ("optimum_whisper", 1, 2, 8 * 4, 50)],
)
def test_the_cache_holds_a_key_and_a_value_for_each_layer_head_and_token(
    name, layers, heads, head_bytes, encoder_states
):
    folder, each = foreseen(name), 2 * layers * heads * head_bytes
    last = folder.fits[0].points[-1]
    assert (folder.cache_bytes_per_token, last.context) == (each, folder.context_length)
    assert last.cache_bytes == each * (last.context + encoder_states)


def test_working_memory_holds_the_prompts_logits():
    short, long = (foreseen("genai_cpu", prompt_tokens=count).fits[0] for count in (10, 110))
    assert 100 * 1024 * 4 < long.points[0].working_bytes - short.points[0].working_bytes < 2 * 100 * 1024 * 4
    assert short.full_prompt_bytes > long.full_prompt_bytes > 145 * 1024 * 4


def test_a_cache_that_is_not_shared_is_held_twice():
    points = foreseen("optimum_llama", prompt_tokens=1).fits[0].points
    assert points[-1].working_bytes - points[-2].working_bytes == points[-1].cache_bytes - points[-2].cache_bytes > 0


def test_the_longest_context_is_the_last_that_fits():
    point = foreseen("genai_cpu").fits[0].points[3]
    for room, longest, tone in [
        (point.total_bytes, point.context, "warning"),
        (point.total_bytes - 1, point.context - 1, "warning"),
        (1000, 0, "bad"),
        (10**9, 256, "good"),
    ]:
        fit = foreseen("genai_cpu", memory_bytes=room).fits[0]
        assert (fit.longest_context, fit_headline(fit).tone) == (longest, tone)


def test_a_size_chosen_later_gives_what_it_gives_when_asked_for_at_once():
    """The curve bends where the cache's copy outgrows the prompt's logits, so no straight line would do."""
    fit = foreseen("optimum_llama", prompt_tokens=100).fits[0]
    for context in (102, 195, 201, 207, 255):
        room = fit.needs.at(context).total_bytes
        assert fit.within(room) == foreseen("optimum_llama", prompt_tokens=100, memory_bytes=room).fits[0]
        assert (fit.within(room).longest_context, fit.within(room - 1).longest_context) == (context, context - 1)
    fit.needs = None
    assert fit.within(fit.points[3].total_bytes - 1).longest_context == fit.points[2].context


def test_each_beam_has_a_cache_of_its_own_which_is_not_shared(tmp_path):
    one, four = (
        foreseen(each, prompt_tokens=1) for each in ("genai_cpu", configured(tmp_path, "genai_cpu", num_beams=4))
    )
    assert (one.shares_cache, four.shares_cache) == (True, False)
    alone, (*_, before, last) = one.fits[0].points[-1], four.fits[0].points
    assert (last.weight_bytes, last.cache_bytes) == (alone.weight_bytes, 4 * alone.cache_bytes)
    assert last.working_bytes - before.working_bytes == last.cache_bytes - before.cache_bytes
    assert four.fits[0].full_prompt_bytes == 4 * one.fits[0].full_prompt_bytes
    assert "4 beams" in fit_note(four.fits[0])


def test_only_real_hardware_has_room():
    real, predicted = foreseen("genai_dml", ["cpu", "dml-predicted"]).fits
    assert real.room_bytes == pytest.approx(psutil.virtual_memory().total, rel=0.05)
    assert (predicted.room_bytes, predicted.longest_context) == (None, None)


def test_a_pipeline_has_no_context():
    assert api.inspect(Request(FOLDERS / "diffusion", ["cpu"], part="text_encoder")).folder.fits == []


def test_a_size_is_given_with_its_unit():
    assert list(map(parse_bytes, ("8GB", "1.5 gib", "512M", "8", "-1GB"))) == [8e9, 1.5 * 2**30, 512e6, None, None]
    report = json.loads(run_cli("inspect", FOLDERS / "genai_cpu", "-p", "cpu", "--memory", "2GB", "--json").stdout)
    assert report["folder"]["fits"][0]["room_bytes"] == 2e9
    assert "such as 8GB" in run_cli("inspect", FOLDERS / "genai_cpu", "--memory", "8").stderr


@pytest.mark.parametrize(
    ("weight_bytes", "context", "measured"),
    [(2_204e6, 4096, 4_066e6), (2_204e6, 32_768, 5_008e6), (717e6, 4096, 1_919e6)],
)
def test_a_gpu_holds_whole_regions_of_its_arenas(weight_bytes, context, measured):
    """The figures are those of a 1.1 B Llama on CUDA, with a prompt of 128 tokens."""
    needs = MemoryNeeds(int(weight_bytes), 22_528, 0, True, 6_500_000, 8_192_000)
    needs.runtime_bytes, needs.holds_whole_arenas = 700_000_000, True
    assert needs.at(context).total_bytes == pytest.approx(measured, rel=0.02)


def test_weights_inside_the_file_count_once_and_loading_them_is_stated_apart():
    folder, file = foreseen("optimum_llama", ["cpu"]), FOLDERS / "optimum_llama" / "model.onnx"
    assert folder.fits[0].points[0].weight_bytes == folder.parts[0].weight_bytes
    assert (folder.fits[0].loading_bytes, foreseen("genai_cpu").fits[0].loading_bytes) == (file.stat().st_size, 0)


def test_weights_that_the_cpu_holds_twice_are_explained():
    folder = foreseen("genai_cpu", ["cpu", "dml-predicted"])
    on_cpu, on_gpu = folder.fits
    assert on_cpu.points[0].weight_bytes - on_cpu.repacked_bytes == on_gpu.points[0].weight_bytes
    assert ["into its own layout" in fit_note(fit) for fit in folder.fits] == [True, False]
