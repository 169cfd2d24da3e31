"""What a change gains or loses on each target, and whether a loss on one is worth the gain on another."""

from collections.abc import Sequence

from ...model.units import format_ms, listed
from .candidates import Health, TargetRun

Change = tuple[TargetRun, TargetRun]
"""One target, before and after."""

NO_CHEAPER = "the estimated cost of what falls back does not drop"
_LEAST_MEASURED_GAIN = 0.03
_LEAST_ESTIMATED_GAIN = 0.001
_LEAST_NOTICEABLE_GAIN = 0.1
# Estimates are good for ranking only, so a loss must be far smaller than the gain that it buys.
_MOST_LOSS_PER_GAIN = 0.25


def may_gain(old: TargetRun, new: TargetRun, is_meant_for_it: bool) -> bool:
    """From placement alone: whether the new version is worth running. Only a run shows that a fault is cured."""
    is_worth_timing = old.run.evidence == "hardware" and new.stray_nodes < old.stray_nodes
    may_be_cured = is_meant_for_it and old.health != Health.RIGHT
    return not new.run.error and (may_be_cured or _is_cheaper(old, new) or is_worth_timing)


def why_no_gain(old: TargetRun, new: TargetRun) -> str:
    """Empty if there is one. Both have been run, and on hardware timed."""
    if error := new.run.error:
        is_same = old.run.error is not None and old.run.error.message == error.message
        return "it still fails" if is_same else f"it fails. {error.message.rstrip('.')}"
    if new.health != old.health:
        return "" if new.health > old.health else f"{new.run.title} then gives wrong outputs"
    is_measured = old.run.evidence == "hardware"
    if is_measured and old.latency and new.latency:
        if saving_ms(old, new) > 0:
            return ""
        if old.health == Health.RIGHT:
            return f"it is no faster: {format_ms(new.latency.median_ms)} against {format_ms(old.latency.median_ms)}"
    return "" if _is_cheaper(old, new) and not is_measured else "the outputs are still wrong"


def is_noticeable(old: TargetRun, new: TargetRun) -> bool:
    """Of all steps together. Small gains may add up, but no new file is worth one that stays small."""
    if _mending(old, new) > 0 or (old.latency and new.latency):
        return _mending(old, new) > 0 or saving_ms(old, new) > 0
    share = 1 - _LEAST_NOTICEABLE_GAIN
    is_cause_gone = len(new.problems()) < len(old.problems())
    return is_cause_gone or new.cost_ms < old.cost_ms * share or new.stray_nodes < old.stray_nodes * share


def is_worse(old: TargetRun, new: TargetRun) -> bool:
    return _mending(old, new) < 0 or saving_ms(old, new) < 0


def why_not_worth_it(changes: Sequence[Change]) -> str:
    """For a step that helps some target. Nothing is worth breaking a target for, and mending one is worth any time."""
    helped = listed([new.label for old, new in changes if _mending(old, new) > 0 or saving_ms(old, new) > 0])
    for old, new in changes:
        if _mending(old, new) < 0:
            how = {Health.FAILS: "then fails", Health.WRONG: "then gives wrong outputs"}.get(new.health, "would fail")
            return f"it helps {helped}, but {new.label} {how}"
    savings = [saving_ms(old, new) for old, new in changes]
    gain, loss = sum(each for each in savings if each > 0), -sum(each for each in savings if each < 0)
    if loss <= gain * _MOST_LOSS_PER_GAIN or any(_mending(old, new) > 0 for old, new in changes):
        return ""
    hurt = listed([new.label for old, new in changes if is_worse(old, new)])
    return f"it saves about {format_ms(gain)} on {helped}, but costs {format_ms(loss)} on {hurt}"


def _mending(old: TargetRun, new: TargetRun) -> int:
    """Above 0 where a failure or a wrong answer is gone, real or foreseen, and below 0 where one has come."""
    return new.health - old.health or len(old.foreseen_faults) - len(new.foreseen_faults)


def saving_ms(old: TargetRun, new: TargetRun) -> float:
    """Measured on hardware and otherwise estimated; 0 within the noise, and where something was mended or broken."""
    if new.health == Health.FAILS or _mending(old, new):
        return 0.0
    if (before := old.latency) and (after := new.latency):
        noise = max(_LEAST_MEASURED_GAIN * before.median_ms, before.uncertainty_ms + after.uncertainty_ms)
        saving = before.median_ms - after.median_ms
    else:
        noise = _LEAST_ESTIMATED_GAIN * old.cost_ms
        saving = old.cost_ms - new.cost_ms if _uses_device(old) or _uses_device(new) else 0.0
    return saving if abs(saving) > noise else 0.0


def _is_cheaper(old: TargetRun, new: TargetRun) -> bool:
    costs_less = new.cost_ms < old.cost_ms * (1 - _LEAST_ESTIMATED_GAIN) and _uses_device(new)
    return costs_less or len(new.foreseen_faults) < len(old.foreseen_faults)


def _uses_device(run: TargetRun) -> bool:
    """While nothing runs on the device, the estimate says only how the CPU's work is spelt."""
    return bool(run.run.summary and run.run.summary.device_nodes) or not run.stray_nodes
