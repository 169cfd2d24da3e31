"""What the analyses found besides placement, and which of them were skipped because something failed."""

from collections.abc import Iterator

from ...model.graph import Graph
from ...model.units import counted
from ..document import Report, Run
from .blocks import MOST_ROWS, Item, Items, Section, sentences

ORDER = 70

_WORST_FIRST = ("error", "warning", "note")


def for_run(report: Report, run: Run) -> Iterator[Section]:
    findings = [
        Item(
            finding.text,
            finding.code,
            "bad" if finding.severity == "error" else finding.severity,
            nodes=some_nodes(report.graph, finding.nodes),
            notes=sentences("advice", finding.advice),
        )
        for finding in sorted(run.findings, key=lambda each: _WORST_FIRST.index(each.severity))[:MOST_ROWS]
    ]
    yield Section("Findings", [Items(findings, brief=12, total=len(run.findings))])
    skipped = [Item(f"{each.analysis}: {each.reason}", tone="warning") for each in run.skipped]
    yield Section("Skipped, because something failed", [Items(skipped)])


def some_nodes(graph: Graph, node_ids: list[str], most: int = 3) -> str:
    names = ", ".join(graph.label(node) for node in node_ids[:most])
    return f"{counted(len(node_ids), 'node')}: {names}{', …' if len(node_ids) > most else ''}" if node_ids else ""
