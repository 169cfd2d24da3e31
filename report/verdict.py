"""The one sentence that sums a run up."""

from ..model.graph import ModelInfo
from ..model.units import counted, format_share
from .document import Run, Verdict


def verdict_for(run: Run, model: ModelInfo) -> Verdict | None:
    if run.error:
        return Verdict(text=run.error.message, level="bad")
    if wrong := next((finding for finding in run.findings if finding.severity == "error"), None):
        return Verdict(text=wrong.text, level="bad", next_step=wrong.advice)
    summary = run.summary
    if summary is None:
        return None
    device = run.device.upper()
    prefix = "Predicted: " if run.evidence == "predicted" else ""
    if run.device == "cpu":
        removed = f"; {summary.removed_nodes:,} are folded away" if summary.removed_nodes else ""
        return Verdict(text=f"Everything runs on the CPU, as asked: {counted(summary.device_nodes, 'node')}{removed}.")
    worst = next((cause for cause in run.causes if cause.path != "host"), None)
    if worst is None:
        if summary.host_nodes and not summary.device_nodes:
            return Verdict(
                text=f"{prefix}Nothing runs on the {device}: the model is all shape arithmetic.", level="warning"
            )
        host = f", but for {counted(summary.host_nodes, 'node')} of harmless shape arithmetic" * bool(
            summary.host_nodes
        )
        return Verdict(text=f"{prefix}Everything runs on the {device}{host}.")
    if not summary.device_nodes:
        opening, level = f"Nothing runs on the {device}", "bad"
    elif not summary.fallback_nodes:
        opening, level = (
            f"The model runs on the {device}, but {counted(summary.slow_nodes, 'node')} off its fast path",
            "warning",
        )
    else:
        share, fallbacks = summary.accelerated_share, summary.fallback_nodes
        opening = f"{counted(fallbacks, 'node falls', 'nodes fall')} back to the CPU, with {format_share(1 - share)} of the compute"
        if share < 0.01:
            opening = f"Almost nothing runs on the {device}"
        level = "bad" if share < 0.5 else "warning"
    dimensions = worst.details.get("dimensions")
    free = {each.name: each.value for each in model.dimensions if not each.pinned} if dimensions else {}
    why = worst.text[0].lower() + worst.text[1:] if worst.text.startswith(("This ", "The ", "These ")) else worst.text
    return Verdict(text=f"{prefix}{opening}: {why}", level=level, next_step=worst.advice, pin=free)
