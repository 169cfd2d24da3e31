"""A run's outputs against the CPU's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ...model.graph import Graph
from ...model.units import counted, format_error
from ...profiler.accuracy.results import Accuracy, OutputError
from ..document import Report, Run
from .blocks import Fact, Facts, Section, Sentence, Table, Tone, facts, sentences

ORDER = 60

TONES: dict[str, Tone] = {"match": "good", "differs": "bad", "not-comparable": "warning"}
_AGAINST_THE_CPU = "the CPU"


@dataclass
class Account:
    """Whether outputs are right and where they go wrong: of a run against the CPU, or of a model against another."""

    headline: Sentence
    notes: list[Sentence]
    outputs: Table
    graph: Graph
    against: str
    """What the expected values are."""
    channels: list[Table] = field(default_factory=list)
    errors: dict[str, float] = field(default_factory=dict)
    """By the id of a node in `graph`, as are the two below."""
    own_errors: dict[str, float] = field(default_factory=dict)
    lost_channels: dict[str, float] = field(default_factory=dict)
    culprit: str | None = None

    @property
    def layers(self) -> list[str]:
        return [node.id for node in self.graph.nodes if node.id in self.errors]

    @property
    def heat(self) -> dict[str, float]:
        return self.errors | self.lost_channels

    def layer_table(self, nodes: Sequence[str], short: bool = False) -> Table:
        """`short` is for a narrow table, beside which it is said what the errors are against."""
        title = "Error" if short else f"Error against {self.against}"
        figures = {title: self.errors, "Own error": self.own_errors, "Lost channel": self.lost_channels}
        figures = {name: errors for name, errors in figures.items() if errors}
        graph = self.graph
        rows = [
            (graph.label(node), graph.node[node].op_type, *(format_error(each.get(node)) for each in figures.values()))
            for node in nodes
        ]
        return Table(rows, ("Layer", "Op", *figures), (2, 3))


def for_run(report: Report, run: Run) -> Iterator[Section]:
    if (accuracy := run.accuracy) is None:
        return
    says_no_more = accuracy.verdict == "match" and len(accuracy.outputs) == 1
    is_the_verdict = run.verdict and accuracy.text.startswith(run.verdict.text)
    blocks = [
        Sentence("" if is_the_verdict else accuracy.text, TONES[accuracy.verdict]),
        facts({"Precision": accuracy.precision}, detail=True),
        output_table(report.graph, accuracy.outputs, _AGAINST_THE_CPU, detail=says_no_more),
    ]
    yield Section(f"Accuracy against the CPU: {accuracy.verdict}", blocks)


def run_account(report: Report, run: Run, accuracy: Accuracy) -> Account:
    inputs = "your inputs" if run.supplied else "generated inputs"
    basis = f"Errors are of {run.title} against the CPU running this same model at its most exact, on {inputs}."
    return Account(
        Sentence(accuracy.text, TONES[accuracy.verdict], headline=True),
        sentences("note", basis * (accuracy.error is not None)),
        output_table(report.graph, accuracy.outputs, _AGAINST_THE_CPU),
        report.graph,
        _AGAINST_THE_CPU,
        errors={each.node: each.error for each in accuracy.nodes},
        own_errors={each.node: each.own_error for each in accuracy.nodes if each.own_error is not None},
        culprit=accuracy.first_divergent_node if accuracy.verdict == "differs" else None,
    )


def output_table(graph: Graph, outputs: Sequence[OutputError], against: str, detail: bool = False) -> Table:
    """The worst first. `against` says what the expected values are."""
    outputs = sorted(outputs, key=lambda output: (output.verdict != "differs", -(output.error or 0)))
    rows = [
        (
            graph.tensors[output.tensor].name,
            output.verdict,
            format_error(output.error),
            format_error(output.peak_error),
            "" if output.max_abs_error is None else f"{output.max_abs_error:.3g}",
            ", ".join(filter(None, _remarks(output))),
        )
        for output in outputs
    ]
    columns = ("Output", "", f"Error against {against}", "Worst element", "Largest difference", "")
    return Table(rows, columns, (2, 3, 4), tensors=[each.tensor for each in outputs], brief=8, detail=detail)


def _remarks(output: OutputError) -> Iterator[str]:
    yield output.note
    if output.lost_channels:
        yield f"{counted(output.lost_channels, 'channel')} lost"
    if output.top_classes:
        yield f"same top class in {output.same_top_classes:,} of {output.top_classes:,}"


def node_accuracy(accuracy: Accuracy, node: str) -> Section:
    found = [Fact("Fault", accuracy.fault or "")] if node == accuracy.first_divergent_node else []
    if measured := next((each for each in accuracy.nodes if each.node == node), None):
        found.append(Fact("Error", format_error(measured.error), "against the CPU, with all that it inherits"))
        if measured.own_error is not None:
            found.append(Fact("Own error", format_error(measured.own_error), "against the CPU given the same inputs"))
    return Section("Accuracy", [Facts(found)])
