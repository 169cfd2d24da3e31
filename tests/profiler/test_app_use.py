"""Memory, energy, pauses and sizes. Nothing here depends on how fast the machine is."""

import json
import sys

import numpy as np
import onnx
import pytest
import rig
from onnxscope.model.errors import InputError
from onnxscope.profiler.timing import footprint
from onnxscope.profiler.timing.app_findings import app_findings
from onnxscope.profiler.timing.energy import add_energy
from onnxscope.profiler.timing.latency import latency_of
from onnxscope.profiler.timing.results import ColdStart, Memory, Paused, SizeTime, Timing
from onnxscope.report.sections import run_sections
from onnxscope.runtime.app_session import AppSession
from onnxscope.runtime.providers import known_providers
from onnxscope.runtime.runtimes import Runtime, save_runtime
from onnxscope.runtime.worker.messages import EnergyTicks, MemoryReading
from onnxscope.workflows import api
from onnxscope.workflows.analysis import Analysis
from onnxscope.workflows.profiling import profile
from onnxscope.workflows.request import Request
from support import run_cli, write_model

BRIEFLY, MB = 0.05, 10**6
PAIRS = """g (float[n, m] x, float[k] other) => (float[a, 2] y, float[k] z) {
    shape = Constant <value = int64[2] {-1, 2}> ()
    [pairing] y = Reshape(x, shape)
    z = Neg(other)
}"""
LEAKING = """
import runpy, sys, onnxruntime
kept, run = [], onnxruntime.InferenceSession.run
onnxruntime.InferenceSession.run = lambda *given: kept.append(b"x" * 20_000) or run(*given)
runpy.run_path(sys.argv[1], run_name="__main__")
"""


@pytest.fixture
def pairs(tmp_path):
    """It runs only on an even number of values."""
    return write_model(tmp_path / "pairs.onnx", PAIRS)


def weighty(path):
    """It has 40 MB of weights."""
    model = onnx.load(write_model(path, "g (float[n, 2500] x) => (float[n, 4000] y) { y = MatMul(x, w) }"))
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((2500, 4000), np.float32), "w"))
    onnx.save(model, path)
    return path


def test_the_command_times_pauses_and_sizes_and_goes_on_after_one_fails(pairs):
    sizes = ("--run-dim", "n=2,3,4,2,6", "--run-dim", "m=1,1,3,1,5", "--run-dim", "k=7")
    done = run_cli("profile", pairs, "-p", "cpu", "--seconds", BRIEFLY, "--pause-ms", 2, *sizes, "--json")
    assert done.returncode == 0, done.stderr
    (run,) = json.loads(done.stdout)["runs"]
    timing = run["timing"]
    assert run["sizes"] == {"n": 2, "m": 1, "k": 7}
    assert [tuple(each["sizes"].values()) for each in timing["sizes"]] == [(2, 1), (3, 1), (4, 3), (6, 5)]
    first, failed, *others = timing["sizes"]
    assert first["median_ms"] == timing["median_ms"]
    assert timing["new_shape_ms"] == pytest.approx(np.mean([each["first_run_ms"] for each in others]))
    assert "at Reshape `pairing`" in failed["failure"] and "median_ms" not in failed
    assert "`n=3, m=1`" in next(each["text"] for each in run["findings"] if each["code"] == "size-fails")
    assert timing["paused_median_ms"] == timing["paused"]["latency"]["median_ms"] > 0
    assert timing["paused"]["pause_ms"] == 2
    assert "device_peak_bytes" not in timing["memory"]


def test_memory_is_measured_in_a_process_that_earlier_sessions_have_not_touched(tmp_path):
    report = profile(Request(weighty(tmp_path / "m.onnx"), ["cpu"], dims={"n": 2}), seconds=BRIEFLY)
    (run,) = report.runs
    memory, start = run.timing.memory, run.timing.cold_start
    assert [phase.name for phase in memory.phases] == ["started", "loaded", "first_run", "steady"]
    started, loaded = memory.phases[:2]
    assert started.host_peak_bytes < started.host_bytes + 10 * MB
    assert loaded.host_bytes - started.host_bytes > memory.weight_bytes == 40 * MB
    assert memory.host_peak_bytes >= max(memory.tracks[0].values) >= loaded.host_bytes * 0.99
    assert start.total_ms == pytest.approx(start.import_ms + start.creation_ms + start.first_run_ms)
    assert (memory.host_growth_bytes, run.skipped) == (None, [])
    assert not {"paused_median_ms", "new_shape_ms"} & report.model_dump()["runs"][0]["timing"].keys()
    (section,) = (each for each in run_sections(report, run) if each.title == "Memory")
    assert section.blocks[0].rows[0].label == "Peak on the host"


@pytest.mark.parametrize("pinned", ["n", "x:0"])
def test_the_cold_session_has_the_pins(tmp_path, pinned):
    path = write_model(
        tmp_path / "m.onnx", f"g (float[{pinned.replace('x:0', '?')}] x) => (float[?] y) {{ y = Neg(x) }}"
    )
    with Analysis(Request(path, ["cpu"], dims={pinned: 3})) as analysis:
        with AppSession(analysis.session(analysis.targets[0]), analysis.model) as session:
            ((name, value),) = analysis.workload.feeds.items()
            assert len(session.time_size({name: value}, 0)) == 3
            assert session.needs_edits == (pinned != "n")
            with pytest.raises(Exception, match="invalid dimensions"):
                session.time_size({name: value[:2]}, 0)
        assert path.exists()


def test_a_kept_session_can_be_read_between_its_phases(tmp_path):
    with Analysis(Request(weighty(tmp_path / "m.onnx"), ["cpu"])) as analysis:
        session = analysis.session(analysis.targets[0])
        before = session.read_memory()
        with session:
            session.run(analysis.workload.feeds)
            assert session.read_memory().host_bytes > before.host_bytes + 40 * MB


def test_a_runtime_that_leaks_is_found_out(pairs, home):
    save_runtime(Runtime("leaking", [sys.executable, "-c", LEAKING]))
    (run,) = profile(Request(pairs, ["cpu@leaking"], run_dims={"n": 2}), seconds=1).runs
    assert run.timing.memory.host_growth_bytes == pytest.approx(20_000, rel=0.2)
    assert "memory-growth" in [finding.code for finding in run.findings]


@pytest.mark.parametrize(
    ("level", "growth"),
    [
        (lambda run: run * MB, MB),
        (lambda run: run // 8 * 8 * MB, pytest.approx(MB, rel=0.1)),
        (lambda run: min(run, 30) * MB, None),
        (lambda run: 100 * MB * ((run > 25) + (run > 70)), None),
        (lambda run: run % 7 * 50 * MB, None),
        (lambda run: run * 100, None),
    ],
    ids=["a leak", "a leak in blocks", "settles", "an arena's steps", "comes and goes", "a trifle"],
)
def test_only_growth_that_goes_on_counts(level, growth):
    memory = Memory(0)
    footprint.add_growth(memory, [MemoryReading(run, 5 * MB, device_bytes=level(run)) for run in range(100)])
    assert (memory.host_growth_bytes, memory.device_growth_bytes) == (None, growth)


def test_energy_is_the_power_above_idle_over_a_run():
    def counted(idle_watts, running_watts, ticks=4):
        lines = ([[37 + 100 * n, 9e9 + 100 * n * watts] for n in range(ticks)] for watts in (idle_watts, running_watts))
        add_energy(timing := Timing(2, {}), EnergyTicks("the board", *lines, run_ms=2))
        return timing.energy_mj

    assert counted(100, 160) == pytest.approx(120)
    assert (counted(100, 99), counted(100, 160, ticks=1)) == (None, None)


def test_a_tick_that_is_noticed_late_does_not_change_the_power():
    idle, running = ([[100 * n, 100 * n * watts] for n in range(count)] for watts, count in ((131, 4), (142, 8)))
    idle[-1][0] += 12
    add_energy(timing := Timing(2, {}), EnergyTicks("the board", idle, running, run_ms=2))
    assert timing.energy_mj == pytest.approx(22, rel=0.02)


def timing_with(factor):
    timing = Timing(2, {}, cold_start=ColdStart(300 * factor, 100, 100 * factor, 100))
    timing.paused = Paused(16, latency_of([2 * factor] * 9), 2)
    timing.sizes = [SizeTime({"n": n}, 3 * factor, 3) for n in (1, 2, 3)]
    timing.memory = Memory(0, device_peak_bytes=factor * 5 * MB, device_budget_bytes=100 * MB)
    return timing


def test_findings_come_with_the_providers_cures_when_they_matter_and_never_on_an_emulator():
    provider, slow = known_providers()["cuda"], timing_with(20)
    assert app_findings(timing_with(1.1), provider) == []
    found = {finding.code: finding.advice for finding in app_findings(slow, provider)}
    assert list(found) == ["slow-after-pause", "slow-new-shape", "slow-start", "memory-budget"]
    assert provider.graph_capture in found["slow-after-pause"]
    assert found["slow-new-shape"].endswith(provider.cure_for_new_sizes)
    slow.emulated = True
    assert app_findings(slow, provider) == []


@pytest.mark.parametrize(
    ("asked", "arguments", "words"),
    [
        ({"dims": {"n": 2}}, {"sizes": {"x:0": [2, 4]}}, "is pinned"),
        ({"inputs": ["x=x.npy"]}, {"sizes": {"n": np.array([2, 4])}}, "supplied inputs fix"),
        ({}, {"sizes": {"n": [2, 4], "m": [1, 2, 3]}}, "equally long"),
        ({}, {"sizes": {"n": []}}, "from 1 to"),
        ({}, {"sizes": {"n": [2, -1]}}, "must be from 0"),
        ({}, {"sizes": {"q": [2, 4]}}, "no dimension called q"),
        ({}, {"sizes": {"n": 2}}, "sizes.n"),
        ({}, {"pause_ms": -1}, "positive"),
        ({}, {"pause_ms": 1e9}, "at most"),
    ],
)
def test_what_cannot_be_timed_is_refused(pairs, monkeypatch, asked, arguments, words):
    monkeypatch.chdir(pairs.parent)
    np.save("x.npy", np.ones((2, 2), np.float32))
    with pytest.raises(InputError, match=words):
        api.profile(Request(pairs, ["cpu"], **asked), **arguments)


def test_other_commands_refuse_a_list_of_sizes(pairs):
    done = run_cli("inspect", pairs, "--run-dim", "n=2,4")
    assert (done.returncode, "Only `profile --run-dim` takes several" in done.stderr) == (2, True)


@pytest.mark.rig
def test_directml_has_a_counter_of_device_memory(pairs):
    request = Request(pairs, [rig.dml()], run_dims={"n": 2})
    with Analysis(request) as analysis, analysis.session(analysis.targets[0]) as session:
        session.read_memory()
        session.run(analysis.workload.feeds)
        reading = session.read_memory()
    assert reading.device_counter == "DXGI" and 0 <= reading.device_bytes < reading.device_budget_bytes
    assert 10 * MB < reading.host_bytes <= reading.host_peak_bytes
