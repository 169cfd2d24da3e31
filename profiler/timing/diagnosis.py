"""What limits a whole run, in words, and the findings that follow from its times."""

from collections import defaultdict
from typing import Literal

from ...compiler.results import Device, Finding
from ...model.units import counted, format_bytes, format_flops, format_ms, format_share, listed
from .kernel_groups import leaf_kernels
from .results import Bound, Diagnosis, KernelTime, Timing
from .roofline import budget_sentence

Limit = Literal["transfers", "fallbacks", "launches", "work"]

_MOST_BLAMED = 50
# Launches can be done away with, as the device's work cannot, so they need not be the largest part.
_LAUNCH_BOUND_SHARE = 0.25


def limits_of(timing: Timing, device: Device) -> dict[Limit, float]:
    """The milliseconds of a run that go on each, beginning with the one to blame."""
    parts = defaultdict(float, timing.breakdown_ms)
    times: dict[Limit, float] = {
        "transfers": parts["input_upload"] + parts["output_readback"],
        "fallbacks": parts["cpu_kernels"] + parts["device_copies"] if device != "cpu" else 0,
        "launches": _launching_ms(timing),
        "work": parts["cpu_kernels" if device == "cpu" else "device_work"],
    }
    ranked = sorted(times, key=lambda limit: -times[limit])
    is_left_idle = timing.device_busy_ms and times["launches"] >= _LAUNCH_BOUND_SHARE * timing.median_ms
    if is_left_idle and ranked[0] != "fallbacks":
        ranked.sort(key=lambda limit: limit != "launches")
    return {limit: times[limit] for limit in ranked}


def diagnose(timing: Timing, device: Device) -> Diagnosis | None:
    """None for an emulator, for an unsound measurement, and where the largest part of the run is not told apart."""
    if timing.emulated or timing.contradictions or timing.median_ms <= 0:
        return None
    limit, time_ms = next(iter(limits_of(timing, device).items()))
    if time_ms <= max(*(timing.breakdown_ms.get(part, 0) for part in ("waiting_or_copying", "unexplained")), 0):
        return None
    explain = {"transfers": _transfers, "fallbacks": _fallbacks, "launches": _launches, "work": _work}[limit]
    share = f"{format_share(min(time_ms / timing.median_ms, 1))} of the {format_ms(timing.median_ms)}"
    return explain(timing, device, share)


def _launching_ms(timing: Timing) -> float:
    """Only launches that the device waits for count."""
    parts = defaultdict(float, timing.breakdown_ms)
    is_unknown = not timing.kernels or any(kernel.source == "dispatch" for kernel in leaf_kernels(timing))
    # A device that is far behind when all is queued was at work meanwhile.
    is_hidden = is_unknown and parts["device_work"] > parts["host_dispatch"] / 4
    return parts["call_overhead"] + (0 if is_hidden else parts["host_dispatch"])


def _transfers(timing: Timing, device: Device, share: str) -> Diagnosis:
    moved = [kernel for kernel in timing.kernels if kernel.kind in ("upload", "readback")]
    up, down = (sum(each.bytes or 0 for each in moved if each.kind == kind) for kind in ("upload", "readback"))
    text = (
        f"Bound by transfers: uploading {format_bytes(up)} of inputs and reading back {format_bytes(down)} of outputs "
        f"take {share}."
    )
    advice = f"Keep inputs and outputs on the {device.upper()} with I/O binding"
    if timing.device_io and timing.device_io.median_ms < 0.9 * timing.median_ms:
        advice += f": measured so, a run takes {format_ms(timing.device_io.median_ms)}"
    advice += ". Where they must cross, `onnxscope tune` looks for the fastest way"
    return Diagnosis("transfer", text, f"{advice}.", [kernel.id for kernel in _dearest(moved)])


def _fallbacks(timing: Timing, device: Device, share: str) -> Diagnosis:
    on_cpu = [kernel for kernel in timing.kernels if kernel.device == "cpu" and kernel.kind != "copy"]
    copies = [kernel for kernel in timing.kernels if kernel.kind == "copy"]
    op_of = {node: kernel.op_type for kernel in on_cpu for node in kernel.nodes}
    costs: dict[str, float] = defaultdict(float)
    for kernel in (*on_cpu, *copies):
        if op_type := op_of.get(next(iter(kernel.nodes), "")) if kernel.kind == "copy" else kernel.op_type:
            costs[op_type] += kernel.time_ms
    if len(on_cpu) == 1:
        who, whose = f"`{on_cpu[0].name}` ({on_cpu[0].op_type}) runs", "its"
    else:
        ops = listed(sorted(costs, key=lambda op_type: -costs[op_type]), 3)
        who, whose = f"{counted(len(on_cpu), 'kernel')} ({ops}) run", "their"
    copying_ms, cpu_ms = (timing.breakdown_ms.get(part, 0.0) for part in ("device_copies", "cpu_kernels"))
    text = f"{who} on the CPU, which costs {share}"
    if copies:
        count = counted(sum(copy.calls for copy in copies), "copy", "copies")
        size = format_bytes(sum(copy.bytes or 0 for copy in copies))
        text += f": {format_ms(cpu_ms)} there, and {format_ms(copying_ms)} for {whose} {count}, {size} in all"
    bound: Bound = "transfer" if copying_ms > cpu_ms else "compute"
    advice = f"Replace these nodes by ones that stay on the {device.upper()}: `onnxscope fix` tries that."
    blamed = [kernel.id for kernel in _dearest([*on_cpu, *copies])]
    return Diagnosis(bound, f"Bound by fallbacks: {text}.", advice, blamed)


def _launches(timing: Timing, device: Device, share: str) -> Diagnosis:
    count = counted(sum(each.calls for each in timing.kernels if each.kind == "kernel" and not each.parent), "kernel")
    text = f"Bound by launches: calling the runtime and starting {count} take {share}."
    if timing.device_busy_ms:
        text += f" The {device.upper()} works for {format_ms(timing.device_busy_ms)}."
    if timing.graph_capture and not any(each.kind in ("copy", "control") for each in timing.kernels):
        advice = f"Replay the launches from a captured graph, with `{timing.graph_capture}` and I/O binding"
        return Diagnosis("launch", text, f"{advice}: `onnxscope tune` tries that, and writes the code.")
    advice = f"Give each run a larger batch{'' if device == 'cpu' else ', or pin dimensions so that more is fused'}"
    return Diagnosis("launch", text, f"{advice}. `onnxscope tune` looks for ways to launch less.")


def _work(timing: Timing, device: Device, share: str) -> Diagnosis | None:
    kernels = _working_kernels(timing, device)
    by_bound: dict[Bound, float] = defaultdict(float)
    # A device that is kept busy does not wait for launches, however short its kernels are.
    bounds: list[Bound | None] = [
        ("size" if each.bound == "launch" and device != "cpu" else each.bound) for each in kernels
    ]
    for kernel, bound in zip(kernels, bounds, strict=True):
        if bound:
            by_bound[bound] += kernel.time_ms
    if not by_bound:
        return None
    bound = max(by_bound, key=by_bound.__getitem__)
    blamed = [kernel for kernel, each in zip(kernels, bounds, strict=True) if each == bound]
    ops: dict[str, float] = defaultdict(float)
    for kernel in blamed:
        ops[kernel.op_type] += kernel.time_ms
    title, advice = _WORK_WORDS[bound]
    advice = f"{advice} {_TUNING[device]}"
    text = (
        f"Bound by {title}: the {device.upper()}'s kernels take {share}, {max(ops, key=ops.__getitem__)} most of all."
    )
    if bound in ("size", "neither"):
        why = "are too small to fill the device" if bound == "size" else "stay under 10% of both its roofs"
        text += f" {format_ms(by_bound[bound])} of that goes to kernels that {why}."
    elif bound != "launch" and (roof_ms := sum(kernel.roof_ms or 0 for kernel in blamed)):
        amount = sum((each.flops if bound == "compute" else each.bytes) or 0 for each in blamed)
        rate = (format_flops if bound == "compute" else format_bytes)(amount / by_bound[bound] * 1000)
        reached = f"{format_share(roof_ms / by_bound[bound])} of" if roof_ms < by_bound[bound] else "at least"
        text += f" Those bound by {title} reach {rate}/s, {reached} the rate measured for the device."
    return Diagnosis(bound, text, advice, [kernel.id for kernel in _dearest(blamed)])


_SLOW_ADVICE = "The provider is slow at these shapes. Another provider, layout or batch size may do better."
_TUNING: dict[Device, str] = {
    "cpu": "`onnxscope tune` tries fusions and threads, and `onnxscope quantize` 8 bits.",
    "gpu": "`onnxscope tune --max-error 0.01` tries float16, fusions and layouts.",
    "npu": "`onnxscope tune` tries the provider's options, and `onnxscope quantize` narrower types.",
}
_WORK_WORDS: dict[Bound, tuple[str, str]] = {
    "compute": ("compute", "It takes fewer operations, or a narrower type where there is one, to make it faster."),
    "memory": ("memory", "Narrower types and more fusion move fewer bytes."),
    "launch": ("small kernels", "Each costs little more than starting it does: try a larger batch."),
    "size": ("small kernels", "A larger batch, or more fusion, gives each kernel more to do."),
    "neither": ("slow kernels", _SLOW_ADVICE),
}


def _working_kernels(timing: Timing, device: Device) -> list[KernelTime]:
    return [each for each in leaf_kernels(timing) if each.kind == "kernel" and each.device == device]


def _dearest(kernels: list[KernelTime]) -> list[KernelTime]:
    return sorted(kernels, key=lambda kernel: -kernel.time_ms)[:_MOST_BLAMED]


def busy_sentence(timing: Timing) -> str:
    """Empty where the device's time is not known."""
    if timing.device_busy_ms is None:
        return ""
    causes = sorted((timing.device_idle_ms or {}).items(), key=lambda each: -each[1])
    idle = [f"{format_ms(time)} for {cause}" for cause, time in causes if time >= 0.005 * timing.median_ms]
    share = format_share(min(timing.device_busy_ms / (timing.median_ms or 1), 1))
    text = f"The device works for {format_ms(timing.device_busy_ms)} ({share})"
    return f"{text}, and waits {listed(idle, 3)}." if idle else f"{text}."


def timing_findings(timing: Timing, device: Device) -> list[Finding]:
    if timing.emulated:
        return []
    findings = []
    if timing.budget_ms is not None and timing.median_ms > timing.budget_ms:
        findings.append(Finding("timing-budget", "over-budget", budget_sentence(timing, timing.budget_ms)))
    if timing.contradictions:
        text = f"The measurement is unsound, so there is no diagnosis. {' '.join(timing.contradictions)}"
        advice = "Close other programs that use the device, and measure again for longer."
        return [*findings, Finding("timing-unsound", "unsound", text, advice, "warning"), *_unsteady(timing)]
    if diagnosis := timing.diagnosis:
        blamed = [kernel for kernel in timing.kernels if kernel.id in diagnosis.kernels]
        is_waste = diagnosis.bound == "transfer" or any(kernel.device != device for kernel in blamed)
        nodes = list(dict.fromkeys(node for kernel in _dearest(blamed) for node in kernel.nodes))
        severity = "warning" if is_waste else "note"
        findings.append(
            Finding("timing-bound", f"{diagnosis.bound}-bound", diagnosis.text, diagnosis.advice, severity, nodes)
        )
    return findings + _far_under_the_roof(timing, device) + _unsteady(timing)


def _far_under_the_roof(timing: Timing, device: Device) -> list[Finding]:
    by_op: dict[str, list[KernelTime]] = {}
    for kernel in _working_kernels(timing, device):
        if kernel.bound == "neither":
            by_op.setdefault(kernel.op_type, []).append(kernel)
    findings = []
    for op_type, kernels in by_op.items():
        time_ms, roof_ms = sum(each.time_ms for each in kernels), sum(each.roof_ms or 0 for each in kernels)
        if time_ms > 0.2 * timing.median_ms:
            text = (
                f"{counted(len(kernels), f'{op_type} kernel')} measured {format_ms(time_ms)}, where the device's rates "
                f"would allow {format_ms(roof_ms)}."
            )
            nodes = [node for kernel in _dearest(kernels) for node in kernel.nodes]
            findings.append(Finding(f"timing-slow-{op_type}", "slow-kernel", text, _SLOW_ADVICE, "note", nodes))
    return findings


def _unsteady(timing: Timing) -> list[Finding]:
    latency = timing.host_io
    if latency is None or (latency.stable and latency.uncertainty_ms <= 0.1 * latency.median_ms):
        return []
    text = f"The median is known only to within {format_ms(latency.uncertainty_ms)}."
    text = text if latency.stable else "Runs were still getting faster when the measuring ended."
    return [Finding("timing-unsteady", "unsteady", text, "Close other programs, or measure for longer.", "note")]
