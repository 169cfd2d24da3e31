"""A run's outputs against the CPU's."""

from collections.abc import Iterator

from ...model.units import format_error
from ...profiler.accuracy.results import Accuracy
from ..document import Report, Run
from .blocks import Fact, Facts, Section, Sentence, Table, Tone, facts

ORDER = 60

TONES: dict[str, Tone] = {"match": "good", "differs": "bad", "not-comparable": "warning"}


def for_run(report: Report, run: Run) -> Iterator[Section]:
    if (accuracy := run.accuracy) is None:
        return
    outputs = sorted(accuracy.outputs, key=lambda output: (output.verdict != "differs", -(output.error or 0)))
    rows = [
        (
            report.graph.tensors[output.tensor].name,
            output.verdict,
            format_error(output.error),
            format_error(output.peak_error),
            "" if output.max_abs_error is None else f"{output.max_abs_error:.3g}",
            output.note,
        )
        for output in outputs
    ]
    columns = ("Output", "", "Error", "Worst element", "Largest difference", "")
    says_no_more = accuracy.verdict == "match" and len(outputs) == 1
    is_the_verdict = run.verdict and accuracy.text.startswith(run.verdict.text)
    blocks = [
        Sentence("" if is_the_verdict else accuracy.text, TONES[accuracy.verdict]),
        facts({"Precision": accuracy.precision}, detail=True),
        Table(rows, columns, (2, 3, 4), tensors=[each.tensor for each in outputs], brief=8, detail=says_no_more),
    ]
    yield Section(f"Accuracy: {accuracy.verdict}", blocks)


def node_accuracy(accuracy: Accuracy, node: str) -> Section:
    found = [Fact("Fault", accuracy.fault or "")] if node == accuracy.first_divergent_node else []
    if measured := next((each for each in accuracy.nodes if each.node == node), None):
        found.append(Fact("Error", format_error(measured.error), "with all that it inherits"))
        if measured.own_error is not None:
            found.append(Fact("Own error", format_error(measured.own_error), "given the same inputs as the CPU"))
    return Section("Accuracy", [Facts(found)])
