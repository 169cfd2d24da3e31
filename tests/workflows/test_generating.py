"""Generating for real: onnxruntime-genai on tiny folders, and what both engines share."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from onnxscope.model.folders.reader import open_folder
from onnxscope.profiler.generation.engine import Generated
from onnxscope.profiler.generation.genai_config import config_for
from onnxscope.profiler.generation.measuring import bytes_read, measure
from onnxscope.profiler.generation.results import Generation
from onnxscope.report.privacy import Cleaner
from onnxscope.report.sections.generation import generation_section, limit_text
from onnxscope.report.storage import report_json
from onnxscope.runtime.recipes import find_recipe
from onnxscope.runtime.results import SessionSettings
from onnxscope.runtime.targets import resolve_target
from onnxscope.workflows.analysis import Analysis
from onnxscope.workflows.default_provider import with_a_provider
from onnxscope.workflows.generating import engine_for, measure_generation
from onnxscope.workflows.profiling import profile
from onnxscope.workflows.request import Observer, Request
from support import FOLDERS, run_cli

PROMPT = [5, 17, 42, 9]
SHORT = {"prompt_tokens": 8, "new_tokens": 4}
BARE_LOOP = """
import sys, numpy, onnxruntime_genai as og
model = og.Model(sys.argv[1])
generator = og.Generator(model, og.GeneratorParams(model))
generator.append_tokens(numpy.array([5, 17, 42, 9], "int32"))
for _ in range(6):
    generator.generate_next_token()
print(generator.get_sequence(0)[4:].tolist())
"""


def changed(tmp_path, change=lambda config: None, encoding="utf-8", **session_options):
    folder = shutil.copytree(FOLDERS / "genai_cpu", tmp_path / "my model é")
    config = json.loads((folder / "genai_config.json").read_bytes())
    config["model"]["decoder"]["session_options"].update(session_options)
    change(config)
    (folder / "genai_config.json").write_text(json.dumps(config), encoding)
    return folder


def generated(folder, provider="cpu", **asked):
    with Analysis(Request(folder, [provider], **SHORT | asked)) as analysis:
        return measure_generation(analysis, analysis.targets[0], 0.01, checks_tokens=False)


def given_to_genai(folder, spec, is_trusted=False):
    opened = open_folder(folder, is_trusted)
    config = config_for(opened.layout.config, opened.info, resolve_target(spec), SessionSettings())
    return config.content["model"]["decoder"]["session_options"], " ".join(config.notes)


def contents(folder):
    return {each: (each.stat().st_mtime_ns, each.stat().st_nlink) for each in folder.rglob("*")}


@pytest.mark.genai
def test_profile_reports_a_generation_and_keeps_the_prompt_out(tmp_path):
    np.savez(tmp_path / "prompt.npz", input_ids=np.array([[777, 888, 999, 666, 555]]))
    request = Request(FOLDERS / "genai_cpu", ["cpu"], inputs=[str(tmp_path / "prompt.npz")], new_tokens=20)
    report = profile(request, seconds=0.02)

    (generation,) = report.generations
    assert (generation.engine, generation.error, generation.max_length) == ("onnxruntime-genai", None, 256)
    assert (generation.prompt_tokens, generation.new_tokens, len(generation.token_ms)) == (5, 20, 19)
    assert generation.cache_bytes_per_token == 2 * 2 * 2 * 16 * 4
    assert generation.load_ms > 0
    assert generation.prefill_tokens_per_s == pytest.approx(5000 / generation.first_token_ms)
    assert generation.decode_limit_tokens_per_s == generation.bandwidth_bytes / generation.decode_bytes
    assert [each.phase for each in generation.memory if each.host_bytes] == ["loaded", "prefill", "decode"]
    assert all(run.timing.kernels and run.timing.cold_start is None for run in report.runs)
    assert "777,888" not in "".join(report_json(Cleaner(report).report()).split())


@pytest.mark.genai
def test_the_tokens_are_those_of_a_bare_loop_and_any_can_be_forced():
    command = [sys.executable, "-c", BARE_LOOP, str(FOLDERS / "genai_cpu")]
    expected = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    with (
        Analysis(Request(FOLDERS / "genai_cpu", ["cpu"])) as analysis,
        engine_for(analysis, analysis.targets[0]) as engine,
    ):
        assert engine.generate(PROMPT, 6).tokens == expected
        assert engine.generate(PROMPT, 6, expected).tokens == expected
        end_of_text = 2
        forced = engine.generate(PROMPT, 4, [7, end_of_text, 8, 0])
        at_once = engine.generate([*PROMPT, 7, end_of_text, 8], 1, [0])
    assert forced.logits.shape == (4, 1024)
    assert np.linalg.norm(forced.logits[-1] - at_once.logits[0]) < 0.05 * np.linalg.norm(at_once.logits[0])


@pytest.mark.genai
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_nothing_withheld_is_loaded_and_nothing_is_written(tmp_path, encoding):
    writing = {"enable_profiling": "profile", "ep.context_enable": "1"}
    folder = changed(tmp_path, encoding=encoding, custom_ops_library="absent.so", **writing)
    before = contents(folder)
    generation = generated(folder)

    assert generation.error is None
    assert generation.decode_tokens_per_s > 0
    assert "`enable_profiling` and `ep.context_enable`" in generation.notes[0]
    assert contents(folder) == before


@pytest.mark.genai
@pytest.mark.skipif(sys.platform == "win32", reason="symbolic links take a privilege")
def test_a_folder_of_links_generates_as_in_hugging_faces_cache(tmp_path):
    folder = changed(tmp_path, lambda config: config["model"]["decoder"].update(filename="onnx\\model.onnx"))
    (folder / "onnx").mkdir()
    for number, file in enumerate(list(folder.glob("model.*"))):
        (folder / "onnx" / file.name).symlink_to(file.rename(tmp_path / f"blob{number}"))

    assert generated(folder).error is None


def test_a_trusted_config_still_writes_nowhere_outside(tmp_path):
    inner = json.dumps({"NPU": {"CACHE_DIR": str(tmp_path), "PERFORMANCE_HINT": "LATENCY"}})
    options = {"cache_dir": "../cache", "nv_runtime_cache_path": "cache", "load_config": inner}
    folder = changed(tmp_path, provider_options=[{"OpenVINO": options}])

    given, _ = given_to_genai(folder, "openvino", is_trusted=True)
    kept = {"nv_runtime_cache_path": "cache", "load_config": '{"NPU": {"PERFORMANCE_HINT": "LATENCY"}}'}
    assert given["provider_options"] == [{"OpenVINO": kept}]


def test_another_provider_overrides_the_config_and_options_join_its_own(tmp_path):
    folder = changed(tmp_path, provider_options=[{"cuda": {"enable_cuda_graph": "1", "use_tf32": "1"}}])

    given, notes = given_to_genai(folder, "cuda,use_tf32=0,threads=3")
    assert given["provider_options"] == [{"cuda": {"enable_cuda_graph": "1", "use_tf32": "0"}}]
    assert (given["intra_op_num_threads"], notes) == (3, "")
    given, notes = given_to_genai(folder, "webgpu")
    assert given["provider_options"] == [{"WebGPU": {}}]
    assert "asks for `cuda`" in notes
    assert given_to_genai(folder, "cpu")[0]["provider_options"] == []


@pytest.mark.genai
@pytest.mark.provider("webgpu")
def test_a_plugin_generates_and_an_emulator_claims_no_speed():
    generation = generated(FOLDERS / "genai_cpu", "webgpu")

    assert (generation.engine, generation.error) == ("onnxruntime-genai", None)
    assert "This ran on WebGPU instead." in generation.notes[0]
    text = str(generation_section(replace(generation, evidence="emulated")).blocks)
    assert "speed is not known" in text
    assert "tokens/s" not in text


@pytest.mark.genai
def test_a_config_that_genai_refuses_fails_the_command_and_keeps_the_stages(tmp_path):
    folder = changed(tmp_path, lambda config: config["model"]["decoder"].update(novelty=1))
    done = run_cli("profile", folder, "--seconds", "0.02", "--prompt-tokens", 4, "--json")

    report = json.loads(done.stdout)
    error = report["generations"][0]["error"]
    assert (done.returncode, error["blame"]) == (3, "file")
    assert error["message"].endswith('refuses genai_config.json: model:decoder: Unknown value "novelty".')
    assert [(run["provider"], bool(run["timing"])) for run in report["runs"]] == [("cpu", True)] * 2


def test_a_cache_beyond_the_machines_memory_is_not_allocated(tmp_path):
    def lengthen(config):
        config["search"]["max_length"] = config["model"]["context_length"] = 2**30

    error = generated(changed(tmp_path, lengthen)).error
    assert error.blame == "settings"
    assert "--max-length" in error.blame_reason


def test_without_genai_our_own_loop_runs_and_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr("onnxscope.workflows.generating.genai_version", lambda packages: "")
    generation = generated(FOLDERS / "genai_cpu")

    assert (generation.engine, generation.error) == ("onnxscope", None)
    assert "[genai]" in generation.notes[0]
    assert "onnxscope's own" in str(generation_section(generation).blocks)


def test_speech_gets_the_encoders_time_and_a_real_time_factor():
    generation = generated(FOLDERS / "optimum_whisper", prompt_tokens=None)

    assert 0 < generation.encoder_ms <= generation.first_token_ms
    assert (generation.sound_s, generation.prefill_tokens_per_s) == (1, None)
    assert generation.real_time_factor == pytest.approx((generation.first_token_ms + sum(generation.token_ms)) / 1000)


@pytest.mark.parametrize(
    ("named", "chosen"),
    [([], "cpu"), pytest.param([{"webgpu": {}}], "webgpu", marks=pytest.mark.provider("webgpu"))],
)
def test_with_no_provider_given_the_config_chooses(tmp_path, named, chosen):
    request = Request(changed(tmp_path, provider_options=named), [])
    assert with_a_provider(lambda request, observer: request.providers, request, Observer()) == [chosen]


@pytest.mark.provider("webgpu")
@pytest.mark.parametrize(("folder", "options"), [("genai_cpu", ""), ("optimum_t5", ""), ("genai_cpu", ",io_binding=1")])
def test_a_timed_step_leaves_its_cache_on_the_device(folder, options):
    request = Request(FOLDERS / folder, [f"webgpu{options}"], part="decoder", phase="decode", **SHORT)
    report = profile(request, seconds=0.02, isolate=False)

    (run,) = report.runs
    moved = [each.name for each in run.timing.kernels if each.op_type in ("Upload", "Read back")]
    assert (run.error, report.generations) == (None, None)
    assert "logits" in moved
    assert not [name for name in moved if name.startswith(("past", "present", "encoder"))]


def test_the_cold_generation_stays_out_of_the_medians():
    class Scripted:
        runs = iter([[1.0, 0.5, 0.001, 0.001], *([0.01 * n, 0.002, 0.004, 0.008] for n in (3, 1, 2))])

        def load(self):
            return 2.0

        def generate(self, prompt, new_tokens):
            return Generated([0] * new_tokens, next(self.runs, [0.02, 0.002, 0.004, 0.008]))

        def repeat(self, prompt, new_tokens, count):
            return [self.generate(prompt, new_tokens) for _ in range(count)]

    generation = Generation("cpu", 10, 4, evidence="hardware")
    measure(Scripted(), generation, range(10), 1.0, lambda stage: None)
    assert (generation.load_ms, generation.cold_first_token_ms, generation.first_token_ms) == (2000, 1000, 20)
    assert (generation.prefill_tokens_per_s, generation.decode_tokens_per_s) == (500, 250)
    assert (generation.token_ms, generation.first_token_range_ms) == ([2, 4, 8], (10, 30))


def test_a_step_reads_the_matrices_and_the_cache_but_only_a_row_of_the_embedding():
    with Analysis(Request(FOLDERS / "optimum_llama", [], phase="decode", **SHORT)) as analysis:
        read = bytes_read(analysis.model.graph)
    matrices, cache = 4 * (2 * (5 * 32 * 32 + 2 * 32 * 16) + 32 * 128), 4 * 2 * 2 * 16 * 8
    assert matrices + cache < read < matrices + cache + 4 * 32 * 128 / 2


@pytest.mark.parametrize(("rate", "words"), [(80, "80% of that, so smaller"), (20, "20% of that."), (150, "no limit")])
def test_the_rate_is_set_beside_the_limit(rate, words):
    limited = {"decode_limit_tokens_per_s": 100, "decode_bytes": 10**9, "bandwidth_bytes": 1e11}
    assert words in limit_text(Generation("cpu", 1, 2, decode_tokens_per_s=rate, **limited))


@pytest.mark.skipif(os.name != "posix" or sys.platform == "darwin", reason="these runtimes exist for Linux")
def test_a_managed_runtime_gets_the_build_that_fits_its_own():
    assert find_recipe("cuda").genai_requirements("1.30.1") == ["onnxruntime-genai-cuda", "onnxruntime-gpu<1.31"]
    assert find_recipe("webgpu").genai_requirements("1.27.0") == ["onnxruntime-genai", "onnxruntime<1.28"]
