"""Holding measured times against limits: the rates that the device reaches, its advertised rate, and a budget."""

from ...model.units import format_ms, format_share
from .kernel_groups import leaf_kernels
from .results import PART_TITLES, Bound, DeviceRates, KernelTime, Promise, Timing

# No kernel shows shorter than this in a profile.
_LEAST_LAUNCH_MS = 0.003
_FAR_UNDER_THE_ROOF = 0.1
# A device needs about this much work, at its full rate, to have all its units busy.
_FILLING_MS = 0.025


def limits_ms(kernel: KernelTime, rates: DeviceRates | None) -> tuple[float, float] | None:
    """The least times that its operations, and its bytes, allow."""
    if not (rates and rates.flops and rates.memory_bytes) or kernel.flops is None or kernel.bytes is None:
        return None
    return kernel.flops / rates.flops_for(kernel.dtype) * 1000, kernel.bytes / rates.memory_bytes * 1000


def roof_ms(kernel: KernelTime, rates: DeviceRates | None) -> float | None:
    limits = limits_ms(kernel, rates)
    return None if limits is None else max(limits)


def bound_of(kernel: KernelTime, rates: DeviceRates | None) -> Bound | None:
    """`rates` are those of the device that ran it."""
    if kernel.kind in ("copy", "upload", "readback"):
        return "transfer"
    limits = limits_ms(kernel, rates)
    if rates is None or limits is None or not kernel.is_timed or not kernel.time_ms:
        return None
    # On a device with a queue, `launch_ms` is the host's pace, which a time on the device does not include.
    is_device_time = kernel.source in ("timestamps", "isolated")
    launch_ms = max(0 if is_device_time else rates.launch_ms or 0, _LEAST_LAUNCH_MS) * kernel.calls
    if max(limits) < launch_ms and kernel.time_ms < 2 * launch_ms:
        return "launch"
    if max(limits) < _FAR_UNDER_THE_ROOF * kernel.time_ms:
        return "size" if max(limits) < _FILLING_MS * kernel.calls else "neither"
    return "compute" if limits[0] >= limits[1] else "memory"


BUDGETS_MS = {"2 ms": 2.0, "A frame at 120 Hz": 1000 / 120, "A frame at 60 Hz": 1000 / 60}


def budget_sentence(timing: Timing, budget_ms: float) -> str:
    budget = f"the budget of {format_ms(budget_ms)}"
    if timing.emulated:
        return f"Emulated times cannot be held against {budget}."
    median = format_ms(timing.median_ms)
    if timing.median_ms > budget_ms:
        text = f"The median of {median} is {timing.median_ms / budget_ms:.3g} times {budget}."
        if (resident := timing.device_io) and resident.median_ms <= budget_ms:
            text += f" With inputs and outputs kept on the device it fits, at {format_ms(resident.median_ms)}."
        return text
    samples = timing.host_io.samples_ms if timing.host_io else []
    late = sum(sample > budget_ms for sample in samples)
    misses = f", but {format_share(late / len(samples))} of the runs do not" if late else ""
    return f"The median of {median} fits {budget}{misses}."


def promise_of(timing: Timing, tops: float) -> Promise | None:
    """None for emulated times, and for a model with nothing to count."""
    if timing.emulated or not timing.flops or tops <= 0:
        return None
    promised_ms = timing.flops / (tops * 1e9)
    parts = dict(timing.breakdown_ms)
    work = "device_work" if "device_work" in parts else "cpu_kernels"
    gap = _split_work(timing, parts.pop(work, 0.0), promised_ms, on_cpu=work == "cpu_kernels")
    gap.update((PART_TITLES.get(part, part), time) for part, time in parts.items())
    return Promise(tops, promised_ms, {cause: time for cause, time in gap.items() if time})


def _split_work(timing: Timing, work_ms: float, promised_ms: float, on_cpu: bool) -> dict[str, float]:
    """Each step allows for one more fact about the device, so the steps add up to the time that it worked."""
    rates = timing.rates
    if rates is None or not rates.flops or work_ms <= promised_ms:
        return {"Kernels against the advertised rate": work_ms - promised_ms}
    kernels = [each for each in leaf_kernels(timing) if each.kind == "kernel" and (each.device == "cpu") == on_cpu]
    compute_ms = sum((kernel.flops or 0) / rates.flops_for(kernel.dtype) * 1000 for kernel in kernels)
    at_reachable_rate = min(max(compute_ms, promised_ms), work_ms)
    at_roof = min(max(sum(kernel.roof_ms or 0 for kernel in kernels), at_reachable_rate), work_ms)
    return {
        "The provider's best rate is under the advertised one": at_reachable_rate - promised_ms,
        "Memory bandwidth": at_roof - at_reachable_rate,
        "Kernels that stay under the roof": work_ms - at_roof,
    }
