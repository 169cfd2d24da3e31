"""Telling a difference in speed from noise."""

import statistics
from collections.abc import Sequence

from ...model.units import format_ms, listed
from ..timing.results import Timing
from .results import Entry

# Two sessions of one model differ by this much, through memory layout and clock speed, however long each is timed.
_LEAST_RATIO = 1.1
_LEAST_GAP_MS = 0.02


def spread(timing: Timing) -> tuple[float, float] | None:
    """The 10th and 90th percentiles."""
    samples = timing.host_io.samples_ms if timing.host_io else []
    if len(samples) < 2:
        return None
    deciles = statistics.quantiles(samples, n=10, method="inclusive")
    return deciles[0], deciles[-1]


def is_clearly_faster(fast: Timing, slow: Timing) -> bool:
    """By more than sessions differ, and by more than the slow runs of one and the fast runs of the other reach."""
    noise = 0.0
    for timing, side in ((fast, 1), (slow, 0)):
        if timing.host_io and (ends := spread(timing)):
            noise += abs(ends[side] - timing.host_io.median_ms)
    gap = slow.median_ms - fast.median_ms
    return gap > max(noise, _LEAST_GAP_MS) and slow.median_ms > _LEAST_RATIO * fast.median_ms


def find_winner(entries: Sequence[Entry], timings: Sequence[Timing | None]) -> tuple[int | None, str]:
    """The index of the fastest, if there is one beyond doubt, and the sentence that says so."""
    racing, left_out = {}, dict[str, list[str]]()
    for index, (entry, timing) in enumerate(zip(entries, timings, strict=True)):
        if reason := _why_not_racing(entry, timing):
            left_out.setdefault(reason, []).append(f"`{entry.label}`")
        elif timing:
            racing[index] = timing
    if not any(entry.failure or timing for entry, timing in zip(entries, timings, strict=True)):
        return None, "No winner: nothing was timed."
    reasons = "; ".join(f"{listed(labels)} {reason}" for reason, labels in left_out.items())
    if len(racing) < 2:
        return None, f"No winner: {reasons or 'there is only one run'}."
    rest = f" Left out: {reasons}." if reasons else ""
    first, *others = sorted(racing, key=lambda index: racing[index].median_ms)
    best, label = racing[first], entries[first].label
    if level := [index for index in others if not is_clearly_faster(best, racing[index])]:
        names = listed([f"`{entries[index].label}`" for index in (first, *level)])
        return None, f"No winner: {names} are within the noise of each other, near {format_ms(best.median_ms)}.{rest}"
    second = racing[others[0]].median_ms
    if (against := entries[first].against_first) and against.verdict == "differs":
        return None, (
            f"No winner: `{label}` takes {format_ms(best.median_ms)} against {format_ms(second)} for "
            f"`{entries[others[0]].label}`, but its outputs differ.{rest}"
        )
    return first, (
        f"`{label}` is fastest: {format_ms(best.median_ms)} against {format_ms(second)} for "
        f"`{entries[others[0]].label}`, {second / max(best.median_ms, 1e-9):.1f} times as fast.{rest}"
    )


def _why_not_racing(entry: Entry, timing: Timing | None) -> str:
    if entry.failure:
        return "failed"
    if entry.accuracy == "differs":
        return "gave a wrong answer"
    if entry.evidence in ("predicted", "compiled"):
        return "did not run"
    if timing is None:
        return "went untimed"
    return "ran on an emulator" if entry.evidence != "hardware" or timing.emulated else ""
