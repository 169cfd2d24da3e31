"""Figures that were measured in different ways, and cannot all be true."""

from ...model.units import counted, format_ms, format_share
from .kernel_groups import leaf_kernels
from .results import DeviceRates, KernelTime, Timing
from .roofline import limits_ms

# The roofs are those of a few probes, which a better kernel can beat by a little.
_ROOF_SLACK = 1.5
_WINOGRAD_SAVING = 4
_LARGEST_CACHE_BYTES, _CACHE_SPEED_UP = 2**28, 20
_MOST_IMPOSSIBLE_SHARE = 0.1
_MOST_EXCESS, _LEAST_COVER = 1.25, 0.5
# Sending work off and hearing of its end take this long, whatever the kernels do.
_WAITING_SLACK_MS = 0.5
_LEAST_SHARE_LED_TO_NODES = 0.9


def contradictions(timing: Timing, device: str, share_led_to_nodes: float) -> list[str]:
    """A sentence for each."""
    if timing.emulated:
        return []
    kernels = [each for each in leaf_kernels(timing) if each.kind == "kernel" and each.device == device]
    found = [_above_the_roof(kernels, timing.rates), _not_adding_up(kernels, timing)]
    if share_led_to_nodes < _LEAST_SHARE_LED_TO_NODES:
        found.append(f"Only {format_share(share_led_to_nodes)} of the device's time could be led back to nodes.")
    return list(filter(None, found))


def _above_the_roof(kernels: list[KernelTime], rates: DeviceRates | None) -> str:
    timed = [each for each in kernels if each.is_timed and each.time_ms]
    impossible = [each for each in timed if rates and each.time_ms < _least_ms(each, rates)]
    roof_ms, time_ms = sum(each.roof_ms or 0 for each in impossible), sum(each.time_ms for each in impossible)
    if roof_ms <= _MOST_IMPOSSIBLE_SHARE * sum(each.time_ms for each in timed):
        return ""
    return (
        f"{counted(len(impossible), 'kernel')} measured {format_ms(time_ms)}, where the rates measured for the device "
        f"allow no less than {format_ms(roof_ms)}."
    )


def _least_ms(kernel: KernelTime, rates: DeviceRates) -> float:
    """Caches beat the memory's rate, and a convolution can do with fewer operations than its shapes suggest."""
    compute_ms, memory_ms = limits_ms(kernel, rates) or (0.0, 0.0)
    if kernel.dtype.removeprefix("u") not in rates.flops or "NBits" in kernel.op_type:  # It may compute in any type.
        compute_ms = 0.0
    compute_ms /= _WINOGRAD_SAVING if "Conv" in kernel.op_type else 1
    memory_ms /= _CACHE_SPEED_UP if (kernel.bytes or 0) < _LARGEST_CACHE_BYTES * kernel.calls else 1
    return max(compute_ms, memory_ms) / _ROOF_SLACK


def _not_adding_up(kernels: list[KernelTime], timing: Timing) -> str:
    # The operators of a fused graph are timed without its fusions, so they need not add up to it.
    if any(each.parent or each.source in ("host", "cycles") for each in kernels):
        return ""
    sum_ms, part_ms = sum(each.time_ms for each in kernels if each.is_timed), timing.breakdown_ms.get("device_work", 0)
    is_whole = all(each.is_timed for each in kernels)
    is_short = is_whole and sum_ms < _LEAST_COVER * part_ms - _WAITING_SLACK_MS and part_ms > timing.median_ms / 4
    if is_short or (sum_ms > _MOST_EXCESS * part_ms and sum_ms - part_ms > timing.median_ms / 10):
        return f"The device's kernels add up to {format_ms(sum_ms)}, but a run leaves {format_ms(part_ms)} for them."
    return ""
