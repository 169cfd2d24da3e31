"""The one sentence that sums a run up."""

from ..compiler.results import PlacementSummary
from ..model.graph import ModelInfo
from ..model.units import counted, format_ms, format_share
from .document import Run, Verdict


def verdict_for(run: Run, model: ModelInfo) -> Verdict | None:
    if run.error:
        return Verdict(text=run.error.message, level="bad")
    if wrong := next((finding for finding in run.findings if finding.severity == "error"), None):
        return Verdict(text=wrong.text, level="bad", next_step=wrong.advice)
    placement = _placement_verdict(run, run.summary, model) if run.summary else None
    if run.timing is None or (placement and placement.level != "good"):
        return placement
    diagnosis = run.timing.diagnosis
    if diagnosis is None:
        return placement or Verdict(text=f"A profiled run takes {format_ms(run.timing.median_ms)}.")
    return Verdict(
        text=f"{placement.text} {diagnosis.text}" if placement else diagnosis.text,
        level="warning" if diagnosis.bound == "transfer" else "good",
        next_step=diagnosis.advice,
    )


def _placement_verdict(run: Run, summary: PlacementSummary, model: ModelInfo) -> Verdict:
    device = run.device.upper()
    prefix = "Predicted: " if run.evidence == "predicted" else ""
    if run.device == "cpu":
        removed = f", with {summary.removed_nodes:,} more folded away" if summary.removed_nodes else ""
        return Verdict(text=f"Everything runs on the CPU, as asked: {counted(summary.device_nodes, 'node')}{removed}.")
    worst = next((cause for cause in run.causes if cause.path != "host"), None)
    if worst is None and summary.host_nodes and not summary.device_nodes:
        return Verdict(text=f"{prefix}Nothing runs on the {device}: it is all shape arithmetic.", level="warning")
    if worst is None:
        host = f", but for {counted(summary.host_nodes, 'node')} of harmless shape arithmetic"
        return Verdict(text=f"{prefix}Everything runs on the {device}{host if summary.host_nodes else ''}.")
    free = {each.name: each.value for each in model.dimensions if not each.pinned}
    why = worst.text[0].lower() + worst.text[1:] if worst.text.startswith(("This ", "The ", "These ")) else worst.text
    return Verdict(
        text=f"{prefix}{_extent(summary, device, worst.path == 'slow')}: {why}",
        level="bad" if summary.accelerated_share < 0.5 else "warning",
        next_step=worst.advice,
        pin=free if worst.details.get("dimensions") else {},
    )


def _extent(summary: PlacementSummary, device: str, is_about_slow_nodes: bool) -> str:
    share = summary.accelerated_share
    if not summary.device_nodes:
        return f"Nothing runs on the {device}"
    if is_about_slow_nodes:
        slow = counted(summary.slow_nodes, "node is", "nodes are")
        runs = "The model runs" if not summary.fallback_nodes else f"{format_share(share)} of the compute runs"
        return f"{runs[0].upper()}{runs[1:]} on the {device}, but {slow} off its fast path"
    if share < 0.001:
        return f"Nothing runs on the {device} but {counted(summary.device_nodes, 'trivial node')}"
    falling = f"{counted(summary.fallback_nodes, 'node falls', 'nodes fall')} back to the CPU"
    if share > 0.9 and summary.device_partitions > 1:
        return f"{falling}, cutting the {device}'s work into {summary.device_partitions:,} pieces"
    return f"{falling}, with {format_share(1 - share)} of the compute"
