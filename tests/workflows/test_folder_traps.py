"""The traps of a folder: its config's settings, what they cost, and advice that keeps it generating."""

import pytest
import rig
from folder_support import CAPTURE, configured
from onnxscope.profiler.accuracy import trial
from onnxscope.report.stages import stage_reports
from onnxscope.runtime.results import Failure, ProviderError, SessionSettings
from onnxscope.workflows.accuracy import check_accuracy
from onnxscope.workflows.analysis import Analysis
from onnxscope.workflows.inspection import inspect
from onnxscope.workflows.request import Request
from support import FOLDERS

BLOCKER = "GatherBlockQuantized `/model/embed_tokens/GatherBlockQuantized`"


def decoding(folder, provider, **asked):
    return inspect(Request(folder, [provider], phase="decode", **asked)).runs[0]


def findings(run):
    return {each.code: each for each in run.findings}


def test_the_configs_options_are_for_its_provider_and_the_users_win(tmp_path):
    session = {"intra_op_num_threads": 3, "graph_optimization_level": "ORT_ENABLE_BASIC", "session.a": "1"}
    session |= {"session.b": "1", "ep.context_enable": "1", "provider_options": [{"DML": {"luid": "1:2"}}]}
    folder, own = configured(tmp_path, "genai_dml", session), SessionSettings({"session.b": "0"})
    with Analysis(Request(folder, ["dml-predicted", "cpu", f"dml-predicted,{CAPTURE}=0"], settings=own)) as analysis:
        named, other, overruled = (target.settings for target in analysis.targets)
    assert (named.options, named.level) == ({CAPTURE: "1", "threads": "3", "session.a": "1", "session.b": "0"}, "basic")
    assert (other.options, other.level) == ({"session.b": "0"}, "all")
    assert overruled.options[CAPTURE] == "0"


@pytest.mark.parametrize("provider", ["dml-predicted", pytest.param("dml", marks=pytest.mark.rig)])
def test_the_node_that_stops_capture_ranks_first_and_makes_the_verdict(provider):
    run = decoding(FOLDERS / "genai_dml", rig.dml() if provider == "dml" else provider)
    assert run.verdict.level == "bad" and BLOCKER in run.verdict.text and not run.verdict.pin
    assert "`onnxscope fix` tries that" in run.verdict.next_step
    assert [each.code for each in run.causes] == ["no-kernel", "shape-arithmetic"]
    assert provider != "dml" or run.error.node == run.causes[0].nodes[0]


def test_a_config_that_names_no_provider_or_another_is_no_good_news(tmp_path):
    on_cpu = decoding(configured(tmp_path, "genai_dml", {"provider_options": []}), "cpu")
    assert on_cpu.verdict.level == "warning" and "names no provider" in on_cpu.verdict.text
    assert (
        "silently runs on the CPU" in findings(decoding(FOLDERS / "genai_cpu", "dml-predicted"))["config-on-cpu"].text
    )
    assert "built for `dml`" in decoding(FOLDERS / "genai_dml", "cpu").verdict.text
    assert decoding(FOLDERS / "genai_cpu", "cpu").verdict.level == "good"


def test_a_cache_for_the_whole_context_is_sized_until_a_length_is_chosen(tmp_path):
    layers, heads, width, context = 2, 2, 16, 256
    trap = findings(decoding(FOLDERS / "genai_cpu", "cpu"))["cache-for-whole-context"]
    assert trap.bytes == 2 * layers * heads * width * 4 * context
    assert "cache-for-whole-context" not in findings(decoding(configured(tmp_path, "genai_cpu", max_length=200), "cpu"))


def test_capture_without_a_shared_cache_is_an_error(tmp_path):
    trap = findings(decoding(configured(tmp_path, "genai_dml", past_present_share_buffer=False), "dml-predicted"))
    assert trap["cache-not-shared"].severity == "error" and "cache-for-whole-context" not in trap


@pytest.mark.provider("webgpu")
def test_attention_on_the_cpu_takes_the_cache_through_the_host():
    with Analysis(Request(FOLDERS / "genai_cpu", phase="decode")) as analysis:
        attention = [node.id for node in analysis.model.graph.nodes if node.op_type == "GroupQueryAttention"]
    assert "cache-through-host" not in findings(decoding(FOLDERS / "genai_cpu", "webgpu"))
    run = decoding(FOLDERS / "genai_cpu", "webgpu", settings=SessionSettings(force_cpu=attention[:1]))
    assert findings(run)["cache-through-host"].nodes == attention[:1]


def test_outputs_are_unknown_where_the_cache_cannot_be_bound_as_the_app_does(monkeypatch):
    def fail(*_):
        raise ProviderError(Failure("run", "Out of memory."))

    monkeypatch.setattr(trial, "caches_to_share", lambda *_: ["a cache"])
    monkeypatch.setattr(trial, "run_in_place", fail)
    with Analysis(Request(FOLDERS / "genai_cpu", ["cpu"])) as analysis:
        check_accuracy(analysis, run := analysis.add_run(analysis.targets[0]).place())
    assert run.result.accuracy.verdict == "not-comparable"


@pytest.mark.provider("qnn")
def test_an_npu_is_told_what_to_export_and_not_what_to_pin():
    verdict = decoding(FOLDERS / "genai_cpu", "qnn").verdict
    assert "the cache grows" in verdict.text and "cache of a fixed size" in verdict.next_step and not verdict.pin


def test_a_merged_decoder_is_never_pinned_and_pays_for_one_branch():
    encoder, *phases = stage_reports(inspect(Request(FOLDERS / "optimum_whisper", ["dml-predicted"])))
    assert encoder.runs[0].verdict.pin == {"batch_size": 1}
    for stage in phases:
        [run], [skipped] = stage.runs, [body.id for body in stage.graph.bodies if body.is_skipped]
        idle = {node.id for node in stage.graph.nodes if node.graph == skipped}
        assert run.summary.skipped_nodes == len(idle) > 0
        assert idle.isdisjoint(node for cause in run.causes for node in (*cause.nodes, *cause.downstream))
        assert not run.verdict.pin and not any(
            "--dim" in each.advice or "pinning" in each.advice for each in run.causes
        )
    assert "I/O binding" in findings(phases[1].runs[0])["cache-through-host"].advice


@pytest.mark.parametrize(("logical", "threads"), [(1, 1), (12, 6), (64, 16)])
def test_stages_on_the_cpu_have_as_many_threads_as_genai_takes(monkeypatch, logical, threads):
    monkeypatch.setattr("os.cpu_count", lambda: logical)
    for name, expected in {"genai_cpu": [threads, 3], "optimum_llama": [0, 3]}.items():
        with Analysis(Request(FOLDERS / name, ["cpu", "cpu,threads=3"])) as analysis:
            for stage in analysis.stages():
                assert [target.session_spec().threads for target in stage.targets] == expected
