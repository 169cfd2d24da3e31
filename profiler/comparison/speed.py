"""Telling a difference in speed from noise."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from ...model.units import format_ms, listed
from ..generation.results import Generation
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


@dataclass
class Pace:
    """How long a piece of work takes, and by how much its fast and its slow repeats stray from that."""

    median_ms: float
    below_ms: float = 0.0
    above_ms: float = 0.0
    emulated: bool = False


def pace_of(timing: Timing | Pace) -> Pace:
    if isinstance(timing, Pace):
        return timing
    middle = timing.host_io.median_ms if timing.host_io else 0.0
    low, high = spread(timing) or (middle, middle)
    return Pace(timing.median_ms, abs(middle - low), abs(high - middle), timing.emulated)


def pace_of_tokens(generation: Generation | None) -> Pace | None:
    """That of one token after the first."""
    if not (generation and generation.decode_tokens_per_s) or generation.error:
        return None
    rates = generation.decode_range_tokens_per_s or ()
    times = [1000 / each for each in rates if each] if generation.repeats > 1 else generation.token_ms
    return _pace_among(1000 / generation.decode_tokens_per_s, times, generation)


def pace_of_first_token(generation: Generation | None) -> Pace | None:
    """None unless it was repeated: a cold one says little."""
    if not (generation and generation.first_token_ms) or generation.error or generation.repeats < 2:
        return None
    return _pace_among(generation.first_token_ms, generation.first_token_range_ms or (), generation)


def _pace_among(median: float, times: Sequence[float], generation: Generation) -> Pace:
    ordered = sorted(times) or [median]
    low, high = ordered[len(ordered) // 10], ordered[-1 - len(ordered) // 10]
    return Pace(median, abs(median - low), abs(high - median), generation.evidence != "hardware")


def is_clearly_faster(fast: Timing | Pace, slow: Timing | Pace) -> bool:
    """By more than sessions differ, and by more than the slow runs of one and the fast runs of the other reach."""
    fast, slow = pace_of(fast), pace_of(slow)
    gap = slow.median_ms - fast.median_ms
    return gap > max(fast.above_ms + slow.below_ms, _LEAST_GAP_MS) and slow.median_ms > _LEAST_RATIO * fast.median_ms


def find_winner(
    entries: Sequence[Entry], timings: Sequence[Timing | Pace | None], per: str = ""
) -> tuple[int | None, str]:
    """The index of the fastest, if there is one beyond doubt, and the sentence that says so.

    `per` says what the times are for, as ' a token' does.
    """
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
    time = format_ms(best.median_ms) + per
    if level := [index for index in others if not is_clearly_faster(best, racing[index])]:
        names = listed([f"`{entries[index].label}`" for index in (first, *level)])
        return None, f"No winner: {names} are within the noise of each other, near {time}.{rest}"
    second = racing[others[0]].median_ms
    if (against := entries[first].against_first) and against.verdict == "differs":
        return None, (
            f"No winner: `{label}` takes {time} against {format_ms(second)} for "
            f"`{entries[others[0]].label}`, but its outputs differ.{rest}"
        )
    return first, (
        f"`{label}` is fastest: {time} against {format_ms(second)} for "
        f"`{entries[others[0]].label}`, {second / max(best.median_ms, 1e-9):.1f} times as fast.{rest}"
    )


def _why_not_racing(entry: Entry, timing: Timing | Pace | None) -> str:
    if entry.failure:
        return "failed"
    if entry.accuracy == "differs":
        return "gave a wrong answer"
    if entry.evidence in ("predicted", "compiled"):
        return "did not run"
    if timing is None:
        return "went untimed"
    return "ran on an emulator" if entry.evidence != "hardware" or timing.emulated else ""
