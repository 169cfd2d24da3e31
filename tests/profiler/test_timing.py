"""Profiling on the real providers. Nothing here depends on how fast the machine is."""

import json

import pytest
import rig
from onnxscope.model.errors import InputError
from onnxscope.profiler.timing.latency import measure_latencies
from onnxscope.profiler.timing.rates import device_rates
from onnxscope.runtime.results import SessionSettings
from onnxscope.workflows.analysis import Analysis
from onnxscope.workflows.profiling import profile, time_run
from onnxscope.workflows.request import Request
from support import case, case_inputs, run_cli, write_model

BRIEFLY = 0.05


def timed(path, provider, isolate=False, **request):
    with Analysis(Request(path, [provider], **request)) as analysis:
        run = analysis.add_run(analysis.targets[0]).place()
        time_run(run, BRIEFLY, isolate, budget_ms=1e-6, tops=10)
    return run.result


def lanes(timing):
    return {lane.kind: lane for lane in timing.iterations[timing.typical_iteration].lanes}


def assert_is_not_judged(run):
    timing = run.timing
    assert timing.emulated
    assert (timing.diagnosis, timing.promise) == (None, None)
    assert not any(kernel.bound for kernel in timing.kernels)
    assert not any(finding.id.startswith("timing") for finding in run.findings)


def test_the_command_reports_latency_breakdown_and_accuracy():
    done = run_cli("profile", case("clean_cnn"), "-p", "cpu", "--seconds", BRIEFLY, "--budget-ms", 1e-6, "--json")
    assert done.returncode == 0, done.stderr
    (run,) = json.loads(done.stdout)["runs"]
    timing, latency = run["timing"], run["timing"]["host_io"]
    assert 0 < timing["median_ms"] == latency["median_ms"] <= latency["p90_ms"] <= latency["p99_ms"]
    assert set(timing["breakdown_ms"]) == {"cpu_kernels", "call_overhead", "unexplained"}
    assert sum(timing["breakdown_ms"].values()) == pytest.approx(timing["median_ms"])
    assert timing["device_io"] is None
    assert timing["rates"]["flops"]["float32"] > 0
    assert sum(kernel["flops"] for kernel in timing["kernels"]) == timing["flops"]
    assert "over-budget" in [finding["code"] for finding in run["findings"]]
    assert run["accuracy"]["verdict"] == "match"


@pytest.mark.provider("webgpu")
def test_fallbacks_show_with_their_copies_and_device_kernels_are_isolated():
    run = timed(case("ping_pong"), "webgpu", isolate=True)
    timing = run.timing
    assert {"host", "device", "cpu", "transfer"} <= lanes(timing).keys()
    moved = [timing.kernels[index] for index in lanes(timing)["transfer"].kernel]
    assert [kernel.kind for kernel in moved] == ["upload", *["copy"] * 8, "readback"]
    assert {kernel.bytes for kernel in moved} == {4 * 8 * 8 * 4}
    fallbacks = {node.id for node in run.nodes if node.path == "fallback"}
    assert {node for kernel in moved[1:-1] for node in kernel.nodes} == fallbacks
    on_device = [kernel for kernel in timing.kernels if kernel.kind == "kernel" and kernel.device == "gpu"]
    assert {kernel.op_type for kernel in on_device} == {"Conv", "Transpose"}
    assert all(kernel.isolated_ms > 0 for kernel in on_device)
    assert timing.device_io.median_ms > 0
    assert timing.rates.readback_bytes > 0
    if run.evidence == "emulated":
        assert_is_not_judged(run)


@pytest.mark.provider("webgpu")
def test_a_kernel_is_isolated_with_the_sizes_that_it_is_really_given(tmp_path):
    path = write_model(
        tmp_path / "tiled.onnx",
        """g (float[n, 4] x) => (float[n, 8, 4] y) <int64[1] axis = {1}, int64[3] times = {1, 8, 1}> {
            column = Unsqueeze(x, axis)
            shape = Shape(column)
            wanted = Mul(shape, times)
            y = Expand(column, wanted)
        }""",
    )
    kernels = timed(path, "webgpu", isolate=True, run_dims={"n": 3}).timing.kernels
    assert next(kernel for kernel in kernels if kernel.op_type == "Expand").isolated_ms > 0


@pytest.mark.provider("qnn")
def test_cycles_open_up_each_partition():
    run = timed(case("ping_pong"), "qnn")
    kernels = run.timing.kernels
    partitions = [kernel for kernel in kernels if kernel.op_type == "Partition"]
    assert len(partitions) == 5
    for partition in partitions:
        inside = [kernel for kernel in kernels if kernel.parent == partition.id]
        assert sum(kernel.time_ms for kernel in inside) == pytest.approx(partition.time_ms)
        assert [kernel.nodes for kernel in inside if kernel.op_type == "Conv" and kernel.cycles] == [partition.nodes]
    if run.evidence == "emulated":
        assert_is_not_judged(run)


@pytest.mark.rig
def test_the_operators_of_a_fused_graph_are_timed_on_directml():
    run = timed(case("clean_cnn"), rig.dml(), isolate=True)
    (fused,) = (kernel for kernel in run.timing.kernels if kernel.op_type == "DmlFusedGraph")
    inside = [kernel for kernel in run.timing.kernels if kernel.parent == fused.id]
    assert sorted(node for kernel in inside for node in kernel.nodes) == sorted(fused.nodes)
    assert all(kernel.source == "isolated" and kernel.time_ms > 0 for kernel in inside)
    assert run.timing.device_io.median_ms > 0


def test_a_loop_body_counts_once_for_each_trip():
    timing = timed(case("loop_fallback"), "cpu").timing
    (loop,) = lanes(timing)["control"].kernel
    assert timing.kernels[loop].op_type == "Loop"
    assert max(kernel.calls for kernel in timing.kernels) > 1
    assert len(lanes(timing)["cpu"].kernel) == sum(each.calls for each in timing.kernels if each.kind == "kernel")


def test_sizes_that_data_decides_come_from_the_run():
    timing = timed(case("data_dependent_shape"), "cpu").timing
    assert not timing.uncounted_ops
    assert all(kernel.bytes is not None for kernel in timing.kernels)


@pytest.mark.provider("webgpu")
def test_a_model_whose_inputs_cannot_be_bound_is_still_timed():
    run = timed(case("string_input"), "webgpu", inputs=case_inputs("string_input"))
    assert run.error is None
    assert run.timing.device_io is None
    assert run.timing.iterations


def test_a_run_that_never_ends_is_a_timeout_that_keeps_the_placement():
    run = timed(case("never_finishes"), "cpu", timeout=3)
    assert (run.error.stage, run.error.kind) == ("run", "timeout")
    assert run.timing is None
    assert all(node.path for node in run.nodes)


def test_candidates_take_turns_and_rates_are_measured_once():
    with Analysis(Request(case("clean_cnn"), ["cpu"])) as analysis:
        run = analysis.add_run(analysis.targets[0]).place()
        rivals = [(run.session, run.workload.feeds)] * 2
        assert all(len(each.samples_ms) > 1 for each in measure_latencies(rivals, BRIEFLY))
        first, again = (device_rates(run.session, run.result.environment, set()) for _ in range(2))
        assert first == again
        alone = run.session.with_settings(SessionSettings({"threads": "1"}))
        assert device_rates(alone, run.result.environment, set()) != first, "fewer threads have a roof of their own"


@pytest.mark.parametrize("number", [0, -1, float("nan"), float("inf")])
def test_a_budget_must_be_a_positive_number(number):
    with pytest.raises(InputError, match="--budget-ms"):
        profile(Request(case("clean_cnn"), ["cpu"]), budget_ms=number)
