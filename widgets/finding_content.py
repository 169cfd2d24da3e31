"""What the card of a finding or a cause says, on screen and when it is copied."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass

from ..compiler.results import Cause, Finding
from ..model import faults
from ..model.graph import Graph
from ..model.units import counted, format_bytes, format_share, listed, printable
from ..report.document import Run
from ..runtime.results import Failure
from .parts import Command

Item = Cause | Finding

_MOST_COPIED_NODES = 20
_TITLES = {
    "no-kernel": "No kernel",
    "opset": "Opset version",
    "dtype": "Data type",
    "rank": "Tensor rank",
    "dynamic-shape": "Dynamic shape",
    "non-constant-input": "Input not constant",
    "io-quantization": "Quantizing inputs and outputs",
    "cpu-preferred": "Kept on the CPU",
    "provider-rule": "Refused by the provider",
    "forced": "Forced onto the CPU",
    "fp16-range": "Beyond float16",
    "fp16-as-fp32": "Float16 computed as float32",
    "int64-range": "Beyond 32 bits",
    "unfused-qdq": "Unfused quantization",
    "cpu-off": "The CPU is off",
    "unknown": "Cause unknown",
    faults.BAKED_SIZE: "In the file: a size is baked in",
    faults.STALE_SHAPE: "In the file: stale shapes",
    faults.STALE_TYPE: "In the file: types disagree",
    faults.REUSED_DIMENSION: "In the file: one name, two sizes",
    faults.FORMAT_TOO_NEW: "In the file: format too new",
    faults.TOO_LARGE: "Too large at these sizes",
    faults.ERASING_SCALE: "In the file: a scale erases values",
}
_FAILURES = {"error": "Failed", "crash": "Crashed", "timeout": "Timed out", "cancelled": "Cancelled"}


@dataclass(frozen=True)
class CardContent:
    title: str
    text: str
    level: str
    """`bad`, `warning` or `note`."""
    advice: str = ""
    figures: str = ""
    nodes: Sequence[str] = ()
    downstream: Sequence[str] = ()
    commands: Sequence[Command] = ()

    def as_text(self, graph: Graph) -> str:
        return "\n".join(filter(None, (self.title, *self._sentences, self._named_nodes(graph))))

    def as_markdown(self, graph: Graph) -> str:
        from ..report.exports.markdown import plain, sentence

        paragraphs = (
            f"**{plain(self.title)}**",
            *map(sentence, self._sentences),
            plain(self._named_nodes(graph), 4000),
        )
        return "\n\n".join(filter(None, paragraphs))

    @property
    def _sentences(self) -> tuple[str, ...]:
        return self.text, self.advice, self.figures

    def _named_nodes(self, graph: Graph) -> str:
        names = [printable(graph.label(node)) for node in self.nodes if node in graph.node]
        return f"{counted(len(names), 'node')}: {listed(names, _MOST_COPIED_NODES)}" if names else ""


def title_of_code(code: str) -> str:
    return _TITLES.get(code) or code.replace("-", " ").capitalize()


def title_of(item: Item) -> str:
    title = title_of_code(item.code)
    if isinstance(item, Finding):
        return title
    if isinstance(subject := item.details.get("op_type"), str):
        title += f": {subject}"
    return f"{title} (slow path)" if item.path == "slow" else title


def ranked(run: Run) -> dict[str, list[Item]]:
    """By heading, with what matters most first and under none. Causes keep the report's order."""

    def cheapness(item: Item) -> float:
        return -(item.cost_ms or 0)

    errors, warnings, notes = (
        sorted((finding for finding in run.findings if finding.severity == severity), key=cheapness)
        for severity in ("error", "warning", "note")
    )
    causes: list[Item] = [cause for cause in run.causes if cause.path != "host"]
    harmless: list[Item] = [cause for cause in run.causes if cause.path == "host"]
    serious = [*errors, *heapq.merge(causes, warnings, key=cheapness)]
    return {"": serious, "Worth knowing": [*notes], "Harmless": harmless}


def content_of(item: Item, run: Run | None, commands: Sequence[Command] = ()) -> CardContent:
    if isinstance(item, Finding):
        level = "bad" if item.severity == "error" else item.severity
        return CardContent(title_of(item), item.text, level, item.advice, nodes=item.nodes, commands=commands)
    figures = []
    # Unlike the model's own count, causes and partitions include guesses for sizes that the data decides.
    total = sum(partition.flops for partition in run.partitions) if run else 0
    if item.path != "host" and item.flops and total:
        figures.append(f"{format_share(min(1, item.flops / total))} of the compute")
    if item.path != "host" and item.crossing_bytes:
        figures.append(f"{format_bytes(item.crossing_bytes)} copied")
    level = {"fallback": "fallback", "slow": "warning"}.get(item.path, "note")
    known = f"From shapes: {', '.join(figures)}." if figures else ""
    return CardContent(title_of(item), item.text, level, item.advice, known, item.nodes, item.downstream, commands)


def failure_content(error: Failure, commands: Sequence[Command]) -> CardContent:
    title = f"{_FAILURES[error.kind]} at stage “{error.stage}”"
    return CardContent(title, error.message, "bad", nodes=[error.node] if error.node else [], commands=commands)
