"""What is left of a model that was reduced, and the wrong values that it gives."""

from collections.abc import Iterator

from ...model.units import counted, format_error
from ..document import Report
from ..reduction import WORST_ELEMENTS, Reduction, WrongOutput
from .blocks import MOST_ROWS, Section, Sentence, Table

ORDER = 30


def for_report(report: Report) -> Iterator[Section]:
    if reduction := report.reduction:
        rows = [(report.graph.node[node].op_type, report.graph.label(node)) for node in reduction.nodes[:MOST_ROWS]]
        nodes = Table(rows, ("Op", "Node"), brief=10, total=len(reduction.nodes))
        yield Section("Reduced model", [Sentence(reduction.text), nodes])
        yield from value_sections(report, reduction)


def value_sections(report: Report, reduction: Reduction) -> list[Section]:
    whose = "random data" if reduction.holds == "nothing" else "the reporter's own data"
    return [
        Section(
            f"Expected and actual values of {report.graph.tensors[output.tensor].name}",
            [
                Sentence(f"In the reduced model, where it is {output.tensor}, with {whose}: {_extent(output)}."),
                _elements(output),
            ],
        )
        for output in reduction.wrong_outputs
    ]


def _extent(output: WrongOutput) -> str:
    if output.defect:
        return output.defect
    far_off = f", and {output.far_off:,} of {counted(output.size, 'element')} are far off" * bool(output.far_off)
    return f"the error is {format_error(output.error)}{far_off}"


def _elements(output: WrongOutput) -> Table:
    labels = ("Worst", *[""] * (WORST_ELEMENTS - 1), "First")
    rows = [
        (labels[place] if place < len(labels) else "", str(each.index), each.expected, each.actual)
        for place, each in enumerate(output.elements)
    ]
    return Table(rows, ("", "Index", "Expected (CPU)", "Actual"), (2, 3))
