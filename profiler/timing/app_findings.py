"""What an app will meet that a tight loop hides: pauses, new sizes, its start, and memory."""

import statistics
from collections.abc import Iterator

from ...compiler.results import Finding
from ...model.units import format_bytes, format_ms, format_share, format_sizes, listed
from ...runtime.providers.base import Provider
from .results import Memory, Timing

_SLOWER_PAUSED, _LEAST_PAUSE_COST_MS = 1.2, 0.2
_SLOWER_AT_NEW_SIZE, _LEAST_NEW_SIZE_COST_MS = 2.0, 5.0
_SLOW_START_MS, _RUNS_IN_A_SLOW_START = 1000.0, 10
_NEARLY_FULL = 0.9


def app_findings(timing: Timing, provider: Provider) -> list[Finding]:
    findings = list(_failing_sizes(timing))
    if not timing.emulated:
        findings += [*_pauses(timing, provider), *_new_sizes(timing, provider), *_slow_start(timing, provider)]
        findings += [*_growth(timing.memory), *_budget(timing.memory)] if timing.memory else []
    return findings


def _failing_sizes(timing: Timing) -> Iterator[Finding]:
    if failed := [f"`{format_sizes(each.sizes)}`" for each in timing.sizes if each.failure]:
        advice = "Profile it with that size alone, to find out what is to blame."
        yield Finding("timing-size-fails", "size-fails", f"It did not run at {listed(failed)}.", advice)


def _pauses(timing: Timing, provider: Provider) -> Iterator[Finding]:
    if (paused := timing.paused) is None:
        return
    median_ms, budget_ms = paused.latency.median_ms, timing.budget_ms
    cost_ms = median_ms - paused.unpaused_ms
    is_real = cost_ms > paused.latency.uncertainty_ms and median_ms > timing.median_ms
    breaks_budget = budget_ms is not None and timing.median_ms <= budget_ms < median_ms
    if is_real and (
        breaks_budget or (median_ms > _SLOWER_PAUSED * paused.unpaused_ms and cost_ms > _LEAST_PAUSE_COST_MS)
    ):
        text = (
            f"After a pause of {format_ms(paused.pause_ms)}, a run was measured at {format_ms(median_ms)}: "
            f"{format_share(cost_ms / paused.unpaused_ms)} longer than in a tight loop"
            f"{', and over the budget' * breaks_budget}."
        )
        capture = provider.graph_capture
        capturing = (
            capture and f"Graph capture (`{capture}`, with I/O binding) leaves less to a CPU that has just woken."
        )
        cures = ("Plan for this time, or gather work into fewer, larger runs.", capturing, provider.cure_for_pauses)
        advice = " ".join(filter(None, cures))
        yield Finding("timing-pause", "slow-after-pause", text, advice, cost_ms=cost_ms)


def _new_sizes(timing: Timing, provider: Provider) -> Iterator[Finding]:
    times = [(each.first_run_ms, each.median_ms) for each in timing.sizes[1:] if each.first_run_ms and each.median_ms]
    slow = [
        (first, later)
        for first, later in times
        if first > _SLOWER_AT_NEW_SIZE * later and first - later > _LEAST_NEW_SIZE_COST_MS
    ]
    # One slow run among many sizes may be the machine's doing.
    if slow and 2 * len(slow) >= len(times):
        first_ms, later_ms = map(statistics.median, zip(*times, strict=True))
        text = (
            f"The first run at a new size was measured at {format_ms(first_ms)}, against {format_ms(later_ms)} for "
            "later ones."
        )
        advice = f"Pad inputs to a few fixed sizes, and run each once at start-up. {provider.cure_for_new_sizes}"
        yield Finding("timing-new-size", "slow-new-shape", text, advice.strip(), cost_ms=first_ms - later_ms)


def _slow_start(timing: Timing, provider: Provider) -> Iterator[Finding]:
    if (start := timing.cold_start) is None:
        return
    warming_ms = start.first_run_ms - timing.median_ms
    if start.creation_ms + warming_ms < max(_SLOW_START_MS, _RUNS_IN_A_SLOW_START * timing.median_ms):
        return
    text = f"The first result comes {format_ms(start.total_ms)} after a cold start: "
    if start.creation_ms > warming_ms:
        text += f"creating the session takes {format_ms(start.creation_ms)}."
        advice = f"Create it once, in the background. {provider.cure_for_slow_loading}"
    else:
        text += f"the first run takes {format_ms(start.first_run_ms)}."
        advice = "Run the model once in the background at start-up, on inputs of the real size."
    yield Finding("timing-cold-start", "slow-start", text, advice, "note")


def _growth(memory: Memory) -> Iterator[Finding]:
    for side, growth in (("host", memory.host_growth_bytes), ("device", memory.device_growth_bytes)):
        if growth:
            is_shared = side == "device" and memory.is_whole_device
            text = f"{side.capitalize()} memory grows by {format_bytes(growth)} with every run, and does not settle."
            text += " The counter is for the whole device, so another program may be the cause." * bool(is_shared)
            advice = (
                "The provider or a custom operator keeps what it allocates. Try a newer one, and report it. "
                "Until then, make a new session from time to time."
            )
            yield Finding(f"timing-{side}-growth", "memory-growth", text, advice, bytes=growth)


def _budget(memory: Memory) -> Iterator[Finding]:
    peak, budget = memory.device_peak_bytes, memory.device_budget_bytes
    if peak and budget and peak > _NEARLY_FULL * budget:
        text = f"It takes {format_bytes(peak)} of the device's memory, where {format_bytes(budget)} is to be had."
        advice = (
            "Beyond that, runs fail or slow down as memory is moved to the host. Use smaller sizes or narrower weights."
        )
        yield Finding("timing-memory-budget", "memory-budget", text, advice, bytes=peak)
