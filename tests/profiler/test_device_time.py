"""The device's own time, on what CUPTI and ONNX Runtime recorded of a small model with a fallback on an NVIDIA H200."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from onnxscope.model.reader import read_model
from onnxscope.model.shapes import with_dimensions
from onnxscope.profiler.timing.activity import add_activity
from onnxscope.profiler.timing.assembly import fill_in
from onnxscope.profiler.timing.breakdown import of_samples
from onnxscope.profiler.timing.diagnosis import diagnose, timing_findings
from onnxscope.profiler.timing.importing import subject_of
from onnxscope.profiler.timing.kernel_groups import group_kernels
from onnxscope.profiler.timing.kernels import KernelTable
from onnxscope.profiler.timing.ort_profile import parse_profile
from onnxscope.profiler.timing.repeating import Repeater, Timed
from onnxscope.profiler.timing.results import DeviceRates, KernelTime, Timing
from onnxscope.profiler.timing.roofline import bound_of, roof_ms
from onnxscope.profiler.timing.soundness import contradictions
from onnxscope.runtime.providers import known_providers
from onnxscope.runtime.results import Failure, ProviderError
from onnxscope.runtime.worker.messages import Pace

RECORDINGS = Path(__file__).parent / "recordings"
ACTIVITY = json.loads((RECORDINGS / "hardmax.cupti.json").read_text())
RATES = DeviceRates({"float32": 400e12}, 4e12, launch_ms=0.017)
# PyTorch's profiler read this from CUPTI, in another process.
KERNELS_MS = 0.0335


def recorded(median_ms=0.956, activity=ACTIVITY):
    runs = parse_profile((RECORDINGS / "hardmax.cuda.json").read_text()).runs
    add_activity(runs, json.dumps(activity))
    graph, runs = with_dimensions(read_model(RECORDINGS / "hardmax.onnx"), {}).graph, runs[1:]
    table = KernelTable(subject_of(graph, runs, known_providers()["cuda"]), runs)
    timing, samples = Timing(median_ms, {}, rates=RATES), {"plain": [[median_ms]], "empty": [[0.011]]}
    fill_in(timing, table, runs, lambda layouts, device_ms: of_samples(samples, layouts, 0.0, device_ms))
    return timing


def lanes(iteration):
    return {lane.kind: lane for lane in iteration.lanes}


def test_all_of_the_gpu_s_time_is_led_back_to_nodes():
    timing = recorded()
    on_gpu = [each for each in timing.kernels if each.kind == "kernel" and each.device == "gpu"]
    assert all(each.source == "timestamps" and each.nodes and each.time_ms > 0 for each in on_gpu)
    assert sum(each.time_ms for each in on_gpu) == pytest.approx(KERNELS_MS, rel=0.1)
    assert timing.device_busy_ms == pytest.approx(KERNELS_MS, rel=0.1)
    assert all(each.time_ms > 0.004 for each in on_gpu if each.op_type == "Conv")


def test_kernels_follow_their_launches_and_copies_find_their_rows():
    timing = recorded()
    for lane in map(lanes, timing.iterations):
        queued = dict(zip(lane["host"].kernel, lane["host"].start_ms, strict=True))
        assert all(
            queued[row] <= start for row, start in zip(lane["device"].kernel, lane["device"].start_ms, strict=True)
        )
        copied = [timing.kernels[row].op_type for row in lane["copying"].kernel]
        assert copied == ["Upload", "MemcpyToHost", "MemcpyFromHost", "Read back"]


def test_each_gap_has_a_cause_and_they_make_up_the_run():
    timing = recorded()
    assert timing.device_busy_ms + sum(timing.device_idle_ms.values()) == pytest.approx(timing.median_ms)
    assert max(timing.device_idle_ms, key=timing.device_idle_ms.get) == "fallbacks"
    lane = lanes(timing.iterations[timing.typical_iteration])
    gaps = sorted(zip(lane["idle"].duration_ms, lane["idle"].start_ms, lane["idle"].cause, strict=True))
    assert gaps[-1] == pytest.approx((*lane["cpu"].duration_ms, *lane["cpu"].start_ms, "fallbacks"), abs=1e-3)
    assert set(lane["idle"].cause) == {"launches", "copies", "fallbacks"}


def test_gaps_shrink_to_a_plain_run_s_and_kernels_keep_their_length():
    slowed, real = recorded(median_ms=0.5), recorded(median_ms=5)
    short, long = (each.iterations[each.typical_iteration] for each in (slowed, real))
    assert short.duration_ms == pytest.approx(0.5, rel=0.05)
    assert short.profiled_ms == pytest.approx(long.duration_ms)
    for kind in ("device", "copying"):
        assert lanes(short)[kind].duration_ms == pytest.approx(lanes(long)[kind].duration_ms, abs=2e-4)


def test_work_that_finds_no_node_makes_the_measurement_unsound():
    timing = recorded(activity=[[kind, start, end, None] for kind, start, end, _ in ACTIVITY])
    assert (timing.diagnosis, timing.device_busy_ms) == (None, None)
    assert [each.code for each in timing_findings(timing, "gpu")] == ["unsound"]


def kernel(time_ms, flops=10**9, size=10**6, source="timestamps", op_type="MatMul"):
    row = KernelTime("k", "k", op_type, "gpu", time_ms=time_ms, source=source, flops=flops, bytes=size, dtype="float32")
    row.roof_ms, row.bound = roof_ms(row, RATES), bound_of(row, RATES)
    return row


def run_of(rows, busy_ms=None, **parts):
    return Timing(sum(parts.values()), parts, rates=RATES, kernels=rows, device_busy_ms=busy_ms)


@pytest.mark.parametrize(
    ("time_ms", "flops", "bound"),
    [(0.004, 10**8, "launch"), (0.02, 10**9, "compute"), (0.03, 10**9, "size"), (30.0, 10**12, "neither")],
)
def test_a_kernel_far_under_both_roofs_is_bound_by_neither(time_ms, flops, bound):
    assert kernel(time_ms, flops).bound == bound


@pytest.mark.parametrize(
    ("row", "work_ms", "words"),
    [
        (kernel(1.0, 10**12), 1.0, "allow no less than 2.5 ms"),
        (kernel(0.1, 0, 10**9), 0.1, "allow no less than 250 µs"),
        (kernel(3.0), 1.0, "add up to 3 ms"),
        (kernel(1.0), 9.0, "add up to 1 ms"),
        (kernel(1.0, 10**12, op_type="Conv"), 1.0, None),
        (kernel(0.001, 0, 10**7), 0.001, None),
        (kernel(3.0, source="upper-bound"), 1.0, None),
    ],
)
def test_figures_that_cannot_all_be_true_are_named(row, work_ms, words):
    found = contradictions(run_of([row], device_work=work_ms), "gpu", 1.0)
    assert [words in each for each in found] == ([True] if words else [])


@pytest.mark.parametrize(("launches_ms", "bound"), [(0.5, "launch"), (0.1, "size")])
def test_launches_are_blamed_once_they_leave_the_device_idle_for_long(launches_ms, bound):
    timing = run_of([kernel(0.004, 10**8)] * 250, 1.0, device_work=1.0, host_dispatch=launches_ms)
    assert diagnose(timing, "gpu").bound == bound


def test_queuing_that_the_device_s_work_hides_is_not_blamed():
    assert diagnose(run_of([kernel(4.0, source="dispatch")], host_dispatch=4.0, device_work=3.0), "gpu") is None


def test_an_upper_bound_stays_out_of_sums_and_verdicts():
    rows = [kernel(1.0), kernel(0.02, source="upper-bound")]
    (group,) = group_kernels(run_of(rows, device_work=1.0), "op_type")
    assert (group.time_ms, group.at_most_ms, rows[1].bound) == (1.0, 0.02, None)


class Device:
    """A session whose host takes 15 µs to queue a kernel and 100 µs to replay a graph. A model is a count."""

    def __init__(self, kernel_ms, replay):
        self.kernel_ms, self.replay = kernel_ms, replay
        self.provider, self.worker = SimpleNamespace(replays_single_kernels=bool(replay)), SimpleNamespace(stop=dict)

    def with_model(self, count):
        self.count = count
        return self

    def time_on_device(self, operands, seconds, captured=False):
        if captured and self.replay == "fails":
            raise ProviderError(Failure("run", "It cannot be captured."))
        if captured and self.replay == "does nothing":
            return Pace(0.01, 0.005)
        host_ms = 0.1 if captured else 0.015 * self.count
        return Pace(max(host_ms, self.kernel_ms * self.count), host_ms)


@pytest.mark.parametrize(
    ("kernel_ms", "replay", "timed"),
    [
        (0.05, None, Timed(0.05)),
        (0.002, None, Timed(0.015, is_upper_bound=True)),
        (0.008, "works", Timed(0.008)),
        (0.002, "works", Timed(0.002)),
        (0.002, "fails", Timed(0.015, is_upper_bound=True)),
        (0.002, "does nothing", Timed(0.015, is_upper_bound=True)),
    ],
)
def test_the_host_s_pace_is_never_passed_off_as_a_kernel_s_time(kernel_ms, replay, timed):
    for plans in (False, True):
        assert Repeater(Device(kernel_ms, replay), is_emulated=False).time(int, {}, 0.0, True, plans) == timed


@pytest.mark.parametrize(("kernel_ms", "copies"), [(0.02, 8), (0.008, 32), (0.002, 128), (0.0005, 128)])
def test_a_kernel_that_plans_gets_no_more_copies_than_it_needs(kernel_ms, copies):
    device = Device(kernel_ms, "works")
    Repeater(device, is_emulated=False).time(int, {}, 0.0, may_replay=True, plans=True)
    assert device.count == copies
