"""A report for the engineer who receives it: the bug first, then the rest of its run, and nothing twice."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ...compiler.results import Cause
from ...model.graph import Graph, Node, Tensor
from ...model.units import counted, format_shape
from ..bugs import Bug, reduction_of
from ..document import Report, Run
from ..reduction import Reduction
from ..verdict import fallback_share_of_time
from . import closing_sections, environment, run_sections
from .blocks import Block, Code, Fact, Facts, Item, Items, Section, Sentence, Table, sentences
from .reduction import value_sections
from .targets import opening_sections

_MOST_DESCRIBED_NODES = 4
_HOW_KNOWN = {
    "hardware": "Seen on real hardware: {}.",
    "emulated": "Seen on emulated hardware: {}.",
    "compiled": "Seen in a model that was compiled for {}, without the chip.",
    "predicted": "This is predicted from onnxscope's rules, and was not seen on the provider.",
}
_TIMES_LEFT_OUT = "Times are left out, because they are an emulator's."


def bug_sections(report: Report, run: Run, bug: Bug) -> list[Section]:
    """What happens, to which node, and with which values."""
    graph, reduction, error = report.graph, reduction_of(report, run), run.error
    is_error = error is not None and bug.kind == "failure" and bug.problem is None
    tone = "warning" if bug.kind == "fallback" else "bad"
    blame = error.blame_reason if error and is_error else ""
    cost = _measured_cost(run, bug)
    said = cost if bug.text.casefold() in cost.casefold() else f"{cost} {bug.text}".strip()
    blocks = [Sentence(said, tone, headline=True), Code(bug.words), Sentence(blame)]
    if isinstance(cause := bug.problem, Cause):
        others = cause.nodes[1:]
        blocks.append(Sentence(f"The same goes for {counted(len(others), 'more node')}." if others else ""))
    if run.evidence:
        blocks.append(Sentence(_HOW_KNOWN[run.evidence].format(run.environment.adapter), "note"))
    nodes = list(dict.fromkeys([*bug.nodes, *(reduction.nodes if reduction else ())]))
    described = [_node_section(graph, graph.node[node], reduction) for node in nodes[:_MOST_DESCRIBED_NODES]]
    values = value_sections(report, reduction) if reduction else []
    return [each for each in (Section("", blocks), *described[:1], *values, *described[1:]) if each.blocks]


def _measured_cost(run: Run, bug: Bug) -> str:
    """The verdict, where that says what a fallback costs on real hardware."""
    is_timed = bug.kind == "fallback" and fallback_share_of_time(run) is not None
    return run.verdict.text if run.verdict and is_timed else ""


def _node_section(graph: Graph, node: Node, reduction: Reduction | None) -> Section:
    domain = node.domain or "ai.onnx"
    opset = graph.opsets.get(node.domain, graph.opsets.get(domain))
    version = f"version {node.version} of the operator" if node.version and node.version != opset else ""
    about = [
        Fact("Name", graph.label(node.id), f"{node.id} in the log{' and the reduced model' * bool(reduction)}"),
        Fact("Opset", f"{domain} {opset or ''}".strip(), version),
        *(Fact("Inside", f"{each.op_type} {graph.label(each.id)}") for each in graph.owners(node)[:1]),
        Fact("Attributes", ", ".join(f"{name}={value}" for name, value in node.attributes.items()) or "none"),
    ]
    known = reduction.small_values if reduction else {}
    rows = [
        (f"{side} {place}", *_tensor_cells(graph.tensors[name], known.get(name, "")))
        for side, names in (("Input", node.inputs), ("Output", node.outputs))
        for place, name in enumerate(names)
        if name
    ]
    return Section(
        f"The {node.op_type} node",
        [Facts(about), _filled(Table(rows, ("", "Name", "Type", "Shape", "In the reduced model" if known else "")))],
    )


def _tensor_cells(tensor: Tensor, values: str) -> tuple[str, ...]:
    dtype = tensor.dtype or "unknown"
    shape = format_shape(tensor.shape)
    if not tensor.is_static and tensor.run_shape is not None:
        shape += f", run as {format_shape(tensor.run_shape)}"
    holds = " ".join(filter(None, ("constant" * (tensor.role == "constant"), values)))
    return tensor.name, dtype if tensor.container == "tensor" else f"{tensor.container} of {dtype}", shape, holds


def leaves_out_times(report: Report, run: Run, bug: Bug | None) -> bool:
    """An emulator's would only bury a bug or a comparison."""
    return bool(run.timing and run.timing.emulated and (bug or report.comparison))


def rest_of_run(report: Report, run: Run, bug: Bug | None) -> list[Section]:
    """The run's sections, less its environment and whatever `bug_sections` or an earlier one of them says.

    The first names the run, and may be empty. With a bug, the environment's notes are the caller's to show.
    """
    said: list[str] = []
    notes: list[Sentence] = []
    if bug:
        said += [bug.text, bug.words, _measured_cost(run, bug), *run.environment.notes]
        run = run.model_copy(update={"findings": [each for each in run.findings if each is not bug.problem]})
        if run.error and bug.kind == "failure" and bug.problem is None:
            said += [run.error.message, run.error.blame_reason]
            if run.error.blame_reason and run.verdict:  # That has said whose fault it is.
                run.error = None
        notes += sentences("advice", bug.problem.advice if bug.problem else "")
    if leaves_out_times(report, run, bug):
        run = run.model_copy(update={"timing": None})
        notes.append(Sentence(_TIMES_LEFT_OUT, "note"))
    setup = list(environment.for_run(report, run))
    first, *others = (each for each in run_sections(report, run) if each not in setup)
    sections = [replace(first, blocks=[*first.blocks, *notes]), *others]
    first, *others = (replace(each, blocks=list(_new(each.blocks, said))) for each in sections)
    return [first, *(each for each in others if each.blocks)]


def rest_of_report(report: Report, run: Run | None) -> list[Section]:
    """What is about no single run. Of the reduced model of `run`, whose bug leads, only a long list is left."""
    reduction = reduction_of(report, run) if run else None
    if reduction is None:
        return [*opening_sections(report), *closing_sections(report)]
    rows = [(report.graph.node[node].op_type, report.graph.label(node)) for node in reduction.nodes]
    listing = [Section(f"The reduced model's {counted(len(rows), 'node')}", [Table(rows, ("Op", "Node"))])]
    others = rest_of_report(report.model_copy(update={"reduction": None}), None)
    return listing * (len(rows) > _MOST_DESCRIBED_NODES) + others


def _new(blocks: Iterable[Block], said: list[str]) -> Iterator[Block]:
    """Those that are not in `said`, to which they are added."""

    def is_new(text: str) -> bool:
        core = text.removeprefix("Predicted: ").casefold()
        if any(core in each.casefold() for each in said):
            return False
        said.append(text)
        return True

    def fresh(item: Item) -> Item:
        text = "The fault that this report leads with." if item.text in above else item.text
        return replace(
            item, text=text, notes=[note for note in item.notes if note.tone != "advice" or note.text not in above]
        )

    above = list(said)
    for block in blocks:
        if isinstance(block, Items):
            yield replace(block, rows=[fresh(item) for item in block.rows])
        elif isinstance(block, Table):
            yield _filled(block)
        elif not isinstance(block, Sentence | Code) or is_new(block.text):
            yield block


def _filled(table: Table) -> Table:
    """Without the columns that are empty in every row."""
    kept = [index for index in range(len(table.columns)) if any(row[index] for row in table.rows)]
    return replace(
        table,
        rows=[[row[index] for index in kept] for row in table.rows],
        columns=[table.columns[index] for index in kept],
        figures=[place for place, index in enumerate(kept) if index in table.figures],
    )
