"""A run's headline: one short sentence with its largest real cost. The fuller account goes into `detail`."""

import re
from collections import Counter, defaultdict

from ..compiler.results import CONFIG_ON_CPU, OTHER_PROVIDER, UNCHECKED, Cause, PlacementSummary
from ..model.graph import ModelInfo
from ..model.pinning import offered_pins, pin_caution
from ..model.units import counted, format_bytes, format_ms, format_share, listed
from ..profiler.timing.results import Timing
from .document import Run, Verdict

# Other sentences may open with a name, which keeps its capital after a colon.
_PLAIN_OPENINGS = ("This ", "The ", "These ", "Tensors ")
# A full stop in a name from the model, which stands between backticks, ends nothing.
_FIRST_SENTENCE = re.compile(r"((?:`[^`]*`|[^`])*?\.)\s+(?=[A-Z`])(.*)", re.DOTALL)
_MINOR_SHARE, _TRIFLING_SHARE = 0.1, 0.01
_MOST_NAMED_DIMENSIONS = 2


def verdict_for(run: Run, model: ModelInfo) -> Verdict | None:
    if verdict := _verdict(run, model):
        pinned = [each.name for each in model.dimensions if each.pinned]
        verdict.pin_caution = pin_caution(model.dimensions, [*verdict.pin, *pinned])
    return verdict


def is_providers_fault(run: Run, model: ModelInfo) -> bool:
    """Whether there is something to report to the provider's makers."""
    if run.error:
        return run.error.blame == "provider"
    is_kernel_wrong = run.accuracy is not None and run.accuracy.fault in ("wrong-kernel", "fusion")
    return is_kernel_wrong and not any(each.breaks_run for each in model.faults)


def fallback_share_of_time(run: Run) -> float | None:
    """What the CPU's kernels and the copies for them take of a run. None where no real device was timed."""
    timing = run.timing
    if timing is None or timing.emulated or timing.median_ms <= 0 or run.device == "cpu":
        return None
    # Without a split, the wait before a copy may be the device's own work.
    if timing.breakdown_ms.get("waiting_or_copying", 0) > _MINOR_SHARE * timing.median_ms:
        return None
    return _share_of(timing, "cpu_kernels", "device_copies")


def _share_of(timing: Timing, *parts: str) -> float:
    return min(sum(timing.breakdown_ms.get(part, 0) for part in parts) / timing.median_ms, 1)


def _verdict(run: Run, model: ModelInfo) -> Verdict | None:
    fault = next((each for each in model.faults if each.breaks_run), None)
    if fault and run.evidence and (run.error is None or run.error.blame == "file") and not model.problems:
        return _led_by(fault.text, "bad", fault.advice)
    if run.error:
        # It stays whole: a second sentence says what to do.
        verdict = Verdict(text=run.error.message, level="bad", next_step=run.error.blame_reason)
        # An NPU's compiler often fails on a model with free dimensions, in words that do not mention them.
        may_need_pins = run.device == "npu" and run.error.stage == "load" and run.error.kind != "cancelled"
        if may_need_pins and run.error.blame in ("provider", "unknown"):
            verdict.pin = offered_pins(model)
        return verdict
    if wrong := next((finding for finding in run.findings if finding.severity == "error"), None):
        return _led_by(wrong.text, "bad", wrong.advice)
    if run.summary is None:
        return _timing_verdict(run.timing) if run.timing else None
    worst = _worst_cause(run)
    verdict = _cause_verdict(run, run.summary, worst, model) if worst else _clear_verdict(run, run.summary)
    if run.timing and run.timing.diagnosis and not _outweighs_the_rest(run, run.timing, worst):
        timed = _timing_verdict(run.timing)
        timed.detail, timed.pin = _joined(timed.detail, verdict.text, verdict.detail), verdict.pin
        verdict = timed
    if not (run.timing or run.accuracy):
        verdict = _with_foresight(run, verdict)
    if run.evidence == "predicted":
        verdict.text = f"Predicted: {verdict.text}"
    return _with_the_apps_provider(run, verdict)


def _with_the_apps_provider(run: Run, verdict: Verdict) -> Verdict:
    """It is no good news that all runs on a provider which the app will not use."""
    trap = next((each for each in run.findings if each.code in (CONFIG_ON_CPU, OTHER_PROVIDER)), None)
    if trap and trap.severity == "warning" and verdict.level == "good" and (run.device != "cpu" or not run.timing):
        detail = _joined(f"As it was asked here: {verdict.text}", verdict.detail)
        return Verdict(text=trap.text, detail=detail, level="warning", next_step=trap.advice)
    verdict.detail = _joined(verdict.detail, trap.text if trap else "")
    return verdict


def _led_by(account: str, level: str, next_step: str) -> Verdict:
    text, detail = _split(account)
    return Verdict(text=text, detail=detail, level=level, next_step=next_step)


def _split(text: str) -> tuple[str, str]:
    """The first sentence, and the rest."""
    found = _FIRST_SENTENCE.fullmatch(text)
    return (found[1], found[2]) if found else (text, "")


def _joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def _timing_verdict(timing: Timing) -> Verdict:
    if (diagnosis := timing.diagnosis) is None:
        return Verdict(text=f"A profiled run takes {format_ms(timing.median_ms)}.")
    return _led_by(diagnosis.text, "warning" if diagnosis.bound == "transfer" else "good", diagnosis.advice)


def _outweighs_the_rest(run: Run, timing: Timing, worst: Cause | None) -> bool:
    share = fallback_share_of_time(run)
    if worst is None or worst.path == "slow" or share is None:
        return worst is not None
    return share >= max(_MINOR_SHARE, _share_of(timing, "input_upload", "output_readback"))


def _with_foresight(run: Run, verdict: Verdict) -> Verdict:
    """For a model that has not been run: known faults of the provider, and that its answers are unknown."""
    foreseen = [finding for finding in run.findings if finding.code in ("known-fault", UNCHECKED)]
    texts = {finding.code: finding.text for finding in reversed(foreseen)}
    if verdict.level != "good":
        verdict.detail = _joined(verdict.detail, *texts.values())
    elif "known-fault" in texts:
        placed = _joined(verdict.text, verdict.detail, texts.get(UNCHECKED, ""))
        verdict = _led_by(texts["known-fault"], "warning", foreseen[0].advice)
        verdict.detail = _joined(verdict.detail, placed)
    elif foreseen:
        verdict.level, verdict.next_step = "warning", foreseen[0].advice
        verdict.detail = _joined(verdict.detail, *texts.values())
    else:
        verdict.detail = _joined(verdict.detail, "It has not been run, so its answers and speed are not known.")
    return verdict


def _worst_cause(run: Run) -> Cause | None:
    """The first by the estimates, unless the CPU's kernels were timed and cost more than the copies for them."""
    causes = [cause for cause in run.causes if cause.path != "host"]
    timing = run.timing if fallback_share_of_time(run) else None
    if causes and timing and _share_of(timing, "cpu_kernels") > max(_share_of(timing, "device_copies"), _MINOR_SHARE):
        cause_of = {node.id: node.cause for node in run.nodes}
        measured = defaultdict[str | None, float](float)
        for kernel in timing.kernels:
            if kernel.device == "cpu" and kernel.kind == "kernel" and kernel.nodes:
                measured[cause_of.get(kernel.nodes[0])] += kernel.time_ms
        return max(causes, key=lambda cause: measured[cause.id])
    return next(iter(causes), None)


def _clear_verdict(run: Run, summary: PlacementSummary) -> Verdict:
    device = run.device.upper()
    if run.device == "cpu":
        removed = f", with {summary.removed_nodes:,} more folded away" if summary.removed_nodes else ""
        return Verdict(text=f"Everything runs on the CPU, as asked: {counted(summary.device_nodes, 'node')}{removed}.")
    if summary.host_nodes and not summary.device_nodes:
        return Verdict(text=f"Nothing runs on the {device}: it is all shape arithmetic.", level="warning")
    runs = "may run" if any(finding.code == UNCHECKED for finding in run.findings) else "runs"
    host = f"The CPU keeps only {counted(summary.host_nodes, 'node')} of harmless shape arithmetic."
    return Verdict(text=f"Everything {runs} on the {device}.", detail=host if summary.host_nodes else "")


def _cause_verdict(run: Run, summary: PlacementSummary, worst: Cause, model: ModelInfo) -> Verdict:
    text = _headline(run, summary, worst)
    is_told = text.lower().endswith(worst.text.lower())
    others = sum(cause.path != "host" for cause in run.causes) - 1
    more = f"There {'is' if others == 1 else 'are'} {counted(others, 'smaller cause')} too." if others else ""
    return Verdict(
        text=text,
        detail=_joined("" if is_told else worst.text, more),
        level="bad" if summary.accelerated_share < 0.5 else "warning",
        next_step=worst.advice,
        pin=offered_pins(model) if worst.details.get("dimensions") else {},
    )


def _headline(run: Run, summary: PlacementSummary, worst: Cause) -> str:
    device, left = run.device.upper(), 1 - summary.accelerated_share
    if not summary.device_nodes:
        return f"Nothing runs on the {device}: {_why(worst)}"
    if worst.path == "slow":
        return f"{counted(summary.slow_nodes, 'node is', 'nodes are')} off the {device}'s fast path: {_why(worst)}"
    if left > 0.999:
        return f"Almost nothing runs on the {device}: {_why(worst)}"
    blamed = set(worst.nodes)
    named = Counter(node.op_type for node in run.nodes if node.id in blamed).most_common(2)
    others = summary.fallback_nodes - sum(count for _, count in named)
    who = [op_type if count == 1 else f"{count:,} {op_type}" for op_type, count in named]
    if others > 0:
        who.append(counted(others, "other node"))
    elif named and named[-1][1] > 1:
        who[-1] += " nodes"
    falls = f"{listed(who)} {'falls' if summary.fallback_nodes == 1 else 'fall'} back to the CPU"
    if (share := fallback_share_of_time(run)) and run.timing:
        return f"{falls}, which takes {format_share(share)} of the {format_ms(run.timing.median_ms)} run."
    if left < _MINOR_SHARE and summary.device_partitions > 1:
        return f"{falls}, cutting the {device}'s work into {summary.device_partitions:,} pieces."
    if left < _TRIFLING_SHARE and summary.crossing_bytes:
        return f"{falls}, with little to compute but {format_bytes(summary.crossing_bytes)} to copy."
    return f"{falls}, with {format_share(left)} of the compute."


def _why(cause: Cause) -> str:
    why = _split(cause.text)[0]
    if cause.code == "dynamic-shape":
        # What follows says why the provider minds.
        why = re.sub(r"(symbolic|on the data|every token), and .*", r"\1.", why)
        if isinstance(names := cause.details.get("dimensions"), list) and len(names) > _MOST_NAMED_DIMENSIONS:
            return f"{len(names)} dimensions are symbolic."
    return why[0].lower() + why[1:] if why.startswith(_PLAIN_OPENINGS) else why
