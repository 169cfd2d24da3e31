"""A run's verdict, where its nodes went, and the causes of those that are off the fast path."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...compiler.results import Cause, Device, PlacementSummary
from ...model.folders.results import stage_title
from ...model.graph import Graph
from ...model.pinning import pin_flags
from ...model.units import counted, format_bytes, format_flops, format_share
from ...runtime.results import Blame, Failure
from ..document import Report, Run, Verdict
from ..verdict import fallback_share_of_time
from .blocks import MOST_ROWS, Code, Item, Items, Section, Sentence, Tone, sentences
from .findings import some_nodes

ORDER = 0

_BLAMES: dict[Blame, str] = {
    "file": "the file",
    "inputs": "the inputs or sizes that were given",
    "guess": "sizes or values that onnxscope guessed",
    "settings": "the settings",
    "machine": "the machine or its software",
    "provider": "the provider",
    "unknown": "not known",
}
_TONES: dict[str, Tone] = {"good": "good", "warning": "warning", "slow": "warning", "host": "note"}


def for_run(report: Report, run: Run) -> Iterator[Section]:
    verdict = run.verdict or Verdict(text=run.error.message if run.error else "Nothing was placed.", level="bad")
    is_advised_below = any(each.advice == verdict.next_step for each in (*run.causes, *run.findings))
    blocks = [
        *sentences("note", *run.environment.notes),
        Sentence(verdict.text, _TONES.get(verdict.level, "bad"), headline=True),
        Sentence(run.error.message if run.error and run.error.message != verdict.text else ""),
        Sentence(at_fault(run.error) if run.error else ""),
        Sentence(verdict.next_step, "advice", detail=is_advised_below),
        *pin_advice([verdict], run.part or ""),
        Code(run.error.detail if run.error else "", detail=True),
        Sentence(_counts(run)),
    ]
    stage = f": {stage_title(run.part, run.phase)}" if run.part and report.has_stages else ""
    bound = f" on {run.environment.adapter}" if run.evidence else ""
    yield Section(f"{run.title} ({run.provider}){bound}{stage}", blocks, run.evidence or "")
    causes = [_item(cause, report.graph) for cause in run.causes[:MOST_ROWS]]
    yield Section("Causes, worst first", [Items(causes, numbered=True, brief=12, total=len(run.causes))])


def pin_advice(verdicts: Sequence[Verdict], part: str = "") -> list[Sentence]:
    caution = next((each.pin_caution for each in verdicts if each.pin_caution), "")
    pins = pin_flags({name: size for each in verdicts for name, size in each.pin.items()}, part)
    advice = pins and f"{'If these sizes suit you, try' if caution else 'Try'}: {pins}"
    return [Sentence(caution, "warning"), Sentence(advice)]


def at_fault(failure: Failure) -> str:
    return f"At fault: {_BLAMES[failure.blame]}." * (failure.kind != "cancelled")


@dataclass(frozen=True)
class Share:
    device: Device
    on_device: float
    slow: float
    """A part of `on_device`."""
    is_predicted: bool = False


def share_of_run(run: Run) -> tuple[Share, str]:
    """The part of the work that the device does, and that in words: by time once it is measured, else from shapes."""
    if lost := fallback_share_of_time(run):
        words = f"{format_share(lost).capitalize()} of the time goes to the CPU and its copies"
        return Share(run.device, 1 - lost, 0), words
    summary = run.summary or PlacementSummary()
    share = Share(run.device, summary.accelerated_share, summary.slow_share, run.evidence == "predicted")
    known = "predicted" if share.is_predicted else "from shapes"
    words = f"{format_share(share.on_device).capitalize()} of the compute on the {run.device.upper()}"
    if share.slow:
        words += f", but {'all of it' if share.slow == share.on_device else format_share(share.slow)} on a slow path"
    return share, f"{words}, {known}"


def _counts(run: Run) -> str:
    if (summary := run.summary) is None or run.device == "cpu":
        return ""
    # Not from `run.nodes`: in a comparison of two models, those are only the nodes that both have.
    paths = {"fast": summary.device_nodes - summary.slow_nodes, "slow": summary.slow_nodes}
    paths |= {"fallback": summary.fallback_nodes, "host": summary.host_nodes, "removed": summary.removed_nodes}
    paths["in the branch not taken"] = summary.skipped_nodes
    counts = (f"{count:,} {path}" for path, count in paths.items() if count)
    return (
        f"Nodes: {', '.join(counts)}. From shapes: {format_share(summary.accelerated_share)} of the compute "
        f"accelerated, in {counted(summary.device_partitions, 'partition')}; "
        f"{format_bytes(summary.crossing_bytes)} cross devices."
    )


def _item(cause: Cause, graph: Graph) -> Item:
    downstream = f", and {len(cause.downstream):,} downstream" if cause.downstream else ""
    cost = f"{format_flops(cause.flops)} on the CPU, {format_bytes(cause.crossing_bytes)} crossing"
    notes = sentences("note", cost if cause.path == "fallback" else "")
    notes += [Sentence(cause.advice, "advice", detail=cause.path == "host")] if cause.advice else []
    # In a comparison, the nodes of a second model's cause may all be missing from the first.
    nodes = some_nodes(graph, cause.nodes) + downstream if cause.nodes else ""
    return Item(cause.text, cause.code, _TONES.get(cause.path, "bad"), nodes=nodes, notes=notes)
