"""One model on several targets: a row for each, and each problem once, with the targets that have it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from ...compiler.results import WILL_NOT_LOAD, Cause, Device
from ...model.graph import Graph
from ...model.units import format_share, listed
from ...runtime.results import Failure, is_out_of_reach, labelled
from ..document import Report, Run
from . import findings, placement, run_sections
from .blocks import MOST_ROWS, UNKNOWN, Item, Items, Section, Sentence, Table, Tone, sentences

COLUMNS = ("Target", "Accelerated", "Pieces", "Worst cause", "Evidence")
LEGEND = (
    "Accelerated is the share of the compute, from shapes. Pieces are the parts that the device's work is cut into."
)

_OTHERS_FAULTS = {
    "file": "the file",
    "inputs": "the inputs",
    "guess": "a guessed size or value",
    "settings": "the settings",
    "machine": "the machine",
}
_CAUSES = {
    "no-kernel": "No kernel",
    "opset": "Operator version",
    "attribute": "Unsupported attribute",
    "dtype": "Unsupported type",
    "rank": "Unsupported rank",
    "non-constant-input": "Input not constant",
    "provider-rule": "Refused",
    "dynamic-shape": "Shape not known",
    "unfusable-op": "Not fused",
    "cpu-preferred": "Left to the CPU",
    "io-quantization": "Quantizing at the ends",
    "forced": "Kept on the CPU",
    "unknown": "Cause not found",
}


@dataclass(frozen=True)
class TargetRow:
    provider: str
    title: str
    evidence: str = ""
    device: Device = "cpu"
    share: float | None = None
    pieces: int | None = None
    worst: str = ""
    """In a few words."""
    account: str = ""
    """The same in a sentence."""
    tone: Tone = "note"
    slow_share: float = 0.0

    @property
    def is_predicted(self) -> bool:
        return self.evidence == "predicted"

    @property
    def cells(self) -> tuple[str, ...]:
        share = UNKNOWN if self.share is None else marked(format_share(self.share), self.evidence)
        pieces = UNKNOWN if self.pieces is None else marked(f"{self.pieces:,}", self.evidence)
        return self.title, share, pieces, self.worst, self.evidence or UNKNOWN


@dataclass
class SharedCause:
    """One thing in the model, as each of the targets that it troubles tells it."""

    title: str
    causes: list[tuple[Run, Cause]] = field(default_factory=list)

    def on(self, provider: str) -> Cause | None:
        return next((cause for run, cause in self.causes if run.provider == provider), None)


def compares_targets(report: Report) -> bool:
    """A comparison that ran the model has a table of its own, and one of several files has no single model."""
    entries = report.comparison.entries if report.comparison else []
    has_own_table = any(each.other or each.median_ms or each.accuracy for each in entries)
    return len({run.provider for run in report.runs}) == len(report.runs) > 1 and not has_own_table


def opening_sections(report: Report) -> list[Section]:
    """What a page begins with, before it goes into each run."""
    if not compares_targets(report):
        return []
    shared = [each for each in shared_causes(report.runs, report.graph) if len(each.causes) > 1]
    sections = [overview(report.runs, report.graph), _causes("Causes that targets share", shared, report.graph)]
    return [each for each in sections if each.blocks]


def in_brief(report: Report) -> Iterator[Section]:
    """In place of every run's sections, for the terminal: what several runs have to say is said once."""
    runs, graph = report.runs, report.graph
    yield overview(runs, graph)
    details = {run.provider: _details(report, run) for run in runs}
    quiet = [run for run in runs if not details[run.provider]]
    yield _failures(report, [run for run in quiet if run.error])
    yield _causes("Causes, the most widely shared first", shared_causes(runs, graph), graph)
    yield Section("", _pins(runs))
    yield from _merged(report, quiet)
    yield from (section for sections in details.values() for section in sections)


def _details(report: Report, run: Run) -> list[Section]:
    """Its verdict, and what there is to tell besides placement. A fix has its own account of the outputs."""
    said = [*placement.for_run(report, run), *findings.for_run(report, run)]
    verdict, *sections = run_sections(report, run)
    rest = [each for each in sections if each not in said and not each.detail and not report.fix]
    pins = placement.pin_advice([run.verdict]) if run.verdict and not run.error else []  # `_pins` has said it.
    return [replace(verdict, blocks=[each for each in verdict.blocks if each not in pins]), *rest] if rest else []


def _failures(report: Report, runs: Sequence[Run]) -> Section:
    """A file that no provider loads gets the same words from each, but for the provider's name."""
    told: dict[str, tuple[list[Sentence], list[str]]] = {}
    for run in runs:
        blocks = next(iter(placement.for_run(report, run))).blocks
        words = [each for each in blocks if isinstance(each, Sentence) and each.tone != "note"]
        told.setdefault(" ".join(each.text.replace(run.title, "") for each in words), (words, []))[1].append(
            run.provider
        )
    items = [Item(first.text, "", "bad", on_targets(where), notes=rest) for (first, *rest), where in told.values()]
    return Section("Failures", [Items(items)])


def on_targets(providers: Iterable[str]) -> str:
    """A spec may hold commas."""
    return f"on {' + '.join(providers)}"


def overview(runs: Sequence[Run], graph: Graph) -> Section:
    rows = [target_row(run, graph) for run in runs]
    table = Table(
        [(run.provider, run.title, *row.cells[1:]) for run, row in zip(runs, rows, strict=True)],
        ("-p", *COLUMNS),
        (2, 3),
    )
    return Section("Targets", [headline(rows), table, Sentence(legend(rows), "note")])


def marked(figures: str, evidence: str | None) -> str:
    """With ~ before each number, if they are predicted."""
    return re.sub(r"\d[\d,.]*", r"~\g<0>", figures) if evidence == "predicted" else figures


def legend(rows: Sequence[TargetRow]) -> str:
    return LEGEND + " A figure with ~ is predicted from rules." * any(
        row.is_predicted and row.share is not None for row in rows
    )


def headline(rows: Sequence[TargetRow]) -> Sentence:
    whole = [row for row in rows if row.tone == "good"]
    predicted = sum(row.is_predicted for row in whole)
    caveat = f" ({predicted} by prediction)" if predicted else ""
    if all(row.tone == "note" for row in rows):
        return Sentence("No target has answered yet.", "note", headline=True)
    if len(whole) == len(rows):
        subject = f"All {len(rows)} targets take" if rows[1:] else f"{rows[0].title} takes"
        return Sentence(f"{subject} the whole model on the fast path{caveat}.", "good", headline=True)
    if all(row.tone == "bad" and row.share is None for row in rows):
        return Sentence("No target loads the model.", "bad", headline=True)
    worst, *others = sorted(rows, key=_standing)
    subject = f"{len(whole)} of {len(rows)} targets" if whole else "No target"
    lead = f"{subject} {'take' if whole[1:] else 'takes'} the whole model on the fast path{caveat}"
    if any(row.tone == "note" for row in rows):
        lead += " so far"
    has_worst = others and worst.tone in ("warning", "bad") and _standing(worst) < _standing(others[0])
    text = f"{lead}; {worst.title} fares worst." if has_worst else f"{lead}."
    return Sentence(text, "bad" if worst.tone == "bad" else "warning", headline=True)


def _standing(row: TargetRow) -> tuple[bool, bool, float]:
    """The lowest is the worst."""
    return row.tone in ("note", "good"), row.tone != "bad", -1 if row.share is None else round(row.share, 2)


def target_row(run: Run, graph: Graph) -> TargetRow:
    title, account = labelled(run.title, run.provider), run.verdict.text if run.verdict else ""
    row = TargetRow(run.provider, title, run.evidence or "", run.device, account=account)
    if summary := run.summary:
        row = replace(
            row, share=summary.accelerated_share, pieces=summary.device_partitions, slow_share=summary.slow_share
        )
    if error := run.error:
        tone = "note" if error.kind == "cancelled" else "bad"
        return replace(row, worst=_failure_title(error), account=error.message, tone=tone)
    if summary is None:
        return row
    if run.accuracy and run.accuracy.verdict == "differs":
        return replace(row, worst="Wrong outputs", tone="bad")
    if any(each.code == WILL_NOT_LOAD for each in run.findings):
        return replace(row, share=None, pieces=None, worst="Would refuse the model", tone="bad")
    if cause := next((each for each in run.causes if each.path != "host"), None):
        tone = "bad" if summary.accelerated_share < 0.5 else "warning"
        worst = cause_title(cause, graph) + " (slow path)" * (cause.path == "slow")
        return replace(row, worst=worst, account=cause.text, tone=tone)
    if not (run.timing or run.accuracy) and any(each.code == "known-fault" for each in run.findings):
        return replace(row, worst="A known fault is foreseen", tone="warning")
    if not summary.device_nodes:
        return replace(row, worst="It is all shape arithmetic", tone="warning")
    return replace(row, worst="None", tone="good")


def _failure_title(error: Failure) -> str:
    if is_out_of_reach(error):
        return "Out of reach"
    endings = {"crash": "Crashed", "timeout": "Gave no answer in time", "cancelled": "Cancelled"}
    if error.stage == "start" or error.kind in endings:
        return endings.get(error.kind, "Did not start")
    if error.blame in _OTHERS_FAULTS:
        return f"Fails, because of {_OTHERS_FAULTS[error.blame]}"
    return "Refuses the model" if error.stage == "load" else "Fails to run it"


def cause_title(cause: Cause, graph: Graph) -> str:
    if names := _free_dimensions(cause):
        return f"Free dimensions: {listed(names)}"
    what = _CAUSES.get(cause.code) or cause.code.replace("-", " ").capitalize()
    return f"{what}: {_operators(cause, graph)}"


def shared_causes(runs: Sequence[Run], graph: Graph) -> list[SharedCause]:
    """Providers word and class a cause each in their own way, so causes are matched by the nodes at their root."""
    groups: list[SharedCause] = []
    homes: dict[str, SharedCause] = {}
    for run in runs:
        for cause in (each for each in run.causes if each.path != "host"):
            # One cure, pinning, ends all that free dimensions cause, at whichever nodes that shows.
            marks = [""] if _free_dimensions(cause) else cause.nodes
            title = cause_title(cause, graph)
            group = next((homes[mark] for mark in marks if mark in homes), None)
            if group is None or (marks != [""] and group.on(run.provider)):
                groups.append(group := SharedCause(title))
            elif group.title != title and marks != [""]:
                group.title = f"{_operators(group.causes[0][1], graph)}, for different reasons"
            if not group.on(run.provider):
                group.causes.append((run, cause))
            homes |= dict.fromkeys(marks, group)
    return sorted(groups, key=lambda each: (-len(each.causes), -sum(cause.cost_ms for _, cause in each.causes)))


def _free_dimensions(cause: Cause) -> list[str]:
    names = cause.details.get("dimensions")
    return [str(name) for name in names] if isinstance(names, list) else []


def _operators(cause: Cause, graph: Graph) -> str:
    return listed(list(dict.fromkeys(graph.node[node].op_type for node in cause.nodes if node in graph.node)))


def _causes(title: str, groups: Sequence[SharedCause], graph: Graph) -> Section:
    items = []
    for group in groups[:MOST_ROWS]:
        (_, first), *others = group.causes
        differing = {cause.text: run for run, cause in reversed(others) if cause.text != first.text}
        notes = sentences("plain", *(f"{run.provider}: {text}" for text, run in reversed(differing.items())))
        notes += sentences("advice", first.advice)
        where = on_targets(run.provider for run, _ in group.causes)
        tone = "warning" if first.path == "slow" else "bad"
        items.append(Item(first.text, first.code, tone, where, findings.some_nodes(graph, first.nodes), notes))
    return Section(title, [Items(items, numbered=True, brief=12, total=len(groups))])


def _pins(runs: Sequence[Run]) -> list[Sentence]:
    return placement.pin_advice([run.verdict for run in runs if run.verdict and not run.error])


def _merged(report: Report, quiet: Sequence[Run]) -> Iterator[Section]:
    """The runs' findings, each once, and the notes of the `quiet` ones, which have no section to hold them."""
    told: dict[str, dict[tuple[str, str], tuple[Item, list[str]]]] = {}
    for run in report.runs:
        texts = run.environment.notes if any(run is each for each in quiet) else []
        notes = Section("Notes", [Items([Item(text, tone="note") for text in texts])])
        for section in (*findings.for_run(report, run), notes):
            items = told.setdefault(section.title, {})
            for item in (item for block in section.blocks if isinstance(block, Items) for item in block.rows):
                items.setdefault((item.code, item.text), (item, []))[1].append(run.provider)
    for title, items in told.items():
        rows = [replace(item, tag=on_targets(where)) for item, where in items.values()]
        rows.sort(key=lambda item: (item.tone != "bad", item.tone == "note"))
        yield Section(title, [Items(rows, brief=12)])
