"""What quantizing made of a model, which layers lose most, and what stands in the way."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...compiler.quantization.results import OutputLoss, Promotion, Quantization, Sensitivity, Tried
from ...model.graph import Graph
from ...model.units import counted, format_bytes, format_error, format_ms, format_share
from ..document import Report
from .blocks import MOST_ROWS, UNKNOWN, Item, Items, Section, Sentence, Table, Tone, facts, sentences

ORDER = 25

_REASONS = {
    "error": "to lower the error",
    "asked": "as you asked",
    "provider": "the provider needs it",
    "overflow": "float16 overflows",
}


def for_report(report: Report) -> Iterator[Section]:
    if (outcome := report.quantization) is None:
        return
    graph = report.graph
    yield from (result(outcome, graph), obstacles(outcome), preparation(outcome), promotions(outcome, graph))
    yield from (sensitivity(outcome, graph), tries(outcome))
    if outcome.form:
        written = f"Wrote {outcome.output}." if outcome.output else "No model was written."
        forcing = " --allow-over-budget writes the best that was found." * (
            outcome.has_model and not outcome.is_acceptable
        )
        yield Section(
            "",
            [
                Sentence(written if outcome.output else written + forcing),
                *sentences("bad", outcome.output and outcome.caution),
                *sentences("advice", outcome.output and _place_in_folder(report)),
            ],
        )


def headline(outcome: Quantization, graph: Graph) -> str:
    if outcome.error is None:
        return f"No quantized model could be made. {outcome.failure}".strip()
    error, size = format_error(outcome.error), format_share(outcome.file_bytes / (outcome.float_bytes or 1))
    if outcome.form is None:
        worst = outcome.sensitivity[0] if outcome.sensitivity else None
        blame = f", and `{graph.label(worst.node)}` has the largest share, {format_share(worst.share)}" if worst else ""
        return f"Its error against `{outcome.original}` is {error}{blame}."
    promoted = f", with {counted(len(outcome.promoted), 'layer')} promoted" if outcome.promoted else ""
    text = f"In {outcome.form} the error is {error} at {size} of the size{promoted}"
    if not outcome.is_within_budget:
        text += f", which is over the budget of {format_error(outcome.max_error)}"
    if left := next((each.cpu_nodes for each in outcome.tried if each.is_chosen), 0):
        text += f"; {counted(left, 'node')} {'falls' if left == 1 else 'fall'} back to the CPU"
    return " ".join(
        filter(None, (f"{text}.", outcome.failure, "" if outcome.is_complete else "The search stopped early."))
    )


def _place_in_folder(report: Report) -> str:
    if not (part := report.folder and report.folder.part(report.part or "")):
        return ""
    return (
        f"To use it, put it in place of `{part.file}` in a copy of the folder. Then hold that copy against the "
        "original with `onnxscope compare`."
    )


def tone_of(outcome: Quantization) -> Tone:
    return "bad" if not outcome.is_acceptable else "warning" if outcome.obstacles or outcome.caution else "good"


def result(outcome: Quantization, graph: Graph) -> Section:
    before, after = outcome.before, outcome.after
    held_back = " that calibration did not see" * (outcome.is_held_back and bool(outcome.calibration_samples))
    was, now = before and before.median_ms, after and after.median_ms
    figures = {
        "Size": outcome.file_bytes and f"{format_bytes(outcome.float_bytes)} to {format_bytes(outcome.file_bytes)}",
        "Time": was and now and f"{format_ms(was)} to {format_ms(now)}",
        "Calibrated on": outcome.calibration_samples and counted(outcome.calibration_samples, "sample"),
        "Judged on": outcome.error is not None and counted(outcome.judging_samples, "sample") + held_back,
        f"Error on {after.title if after else ''}": outcome.provider_error is not None and _on_provider(outcome),
    }
    is_telling = len(outcome.outputs) > 1 or any(each.channels for each in outcome.outputs)
    rows = [row for each in outcome.outputs if is_telling for row in _output_rows(each, graph)]
    blocks = [
        Sentence(outcome.text, tone_of(outcome), headline=True),
        *sentences("bad", outcome.caution),
        facts(figures),
        Table(rows, ("Output", "Error"), (1,), brief=8),
        *sentences("note", *outcome.unchecked),
    ]
    if outcome.form is None:
        return Section("Quantization", blocks)
    return Section(
        f"Quantizing for {before.title}" if before else "Quantizing", blocks, (before and before.evidence) or ""
    )


def _on_provider(outcome: Quantization) -> str:
    is_emulated = outcome.after and outcome.after.evidence != "hardware"
    return format_error(outcome.provider_error) + (", emulated on one sample" if is_emulated else "")


def _output_rows(loss: OutputLoss, graph: Graph) -> Iterator[tuple[str, str]]:
    name = graph.tensors[loss.tensor].name
    yield name, format_error(loss.error)
    if loss.channels:
        yield f"{name}, its small channels {loss.channels}", format_error(loss.channel_error)


def obstacles(outcome: Quantization) -> Section:
    items = [Item(each.text, tone="warning", notes=sentences("advice", each.advice)) for each in outcome.obstacles]
    return Section("What stands in the way", [Items(items)])


def preparation(outcome: Quantization) -> Section:
    items = [Item(f"{each.text}.", notes=sentences("warning", *each.interface_changes)) for each in outcome.steps]
    return Section("Changes on the way", [Items(items, numbered=True)])


def promotions(outcome: Quantization, graph: Graph) -> Section:
    def row(each: Promotion) -> tuple[str, ...]:
        return *_named(graph, each.node), each.weights or "", each.activations or "", _REASONS[each.reason]

    rows = [row(each) for each in outcome.promotions[:MOST_ROWS]]
    table = Table(rows, ("Node", "Op", "Weights", "Activations", "Why"), brief=10, total=len(outcome.promotions))
    return Section("Promoted", [table])


def sensitivity(outcome: Quantization, graph: Graph) -> Section:
    shown = outcome.sensitivity[:MOST_ROWS]
    table = replace(sensitivity_table(shown, graph), brief=8, total=len(outcome.sensitivity))
    return Section("Sensitivity", [Sentence(about_sensitivity(shown), "note"), table])


def sensitivity_table(layers: Sequence[Sensitivity], graph: Graph) -> Table:
    is_apart = any(each.weights is not None or each.activations is not None for each in layers)

    def row(each: Sensitivity) -> tuple[str, ...]:
        errors = map(format_error, (each.weights, each.activations) if is_apart else (each.error,))
        marked = (error and "~" * each.is_estimated + error for error in errors)
        return *_named(graph, each.node), *marked, format_share(each.share)

    columns = ("Node", "Op", *(("Weights", "Activations") if is_apart else ("Error",)), "Share")
    return Table([*map(row, layers)], columns, range(2, len(columns)), [each.share for each in layers])


def about_sensitivity(layers: Sequence[Sensitivity]) -> str:
    about = "The error of the outputs when only this is rounded." if layers else ""
    return about + " With ~, it was measured together with its neighbours." * any(each.is_estimated for each in layers)


def tries(outcome: Quantization) -> Section:
    is_timed = any(each.median_ms for each in outcome.tried)

    def row(each: Tried) -> tuple[str, ...]:
        time = [format_ms(each.median_ms) if each.median_ms else UNKNOWN] * is_timed
        left = "not asked" if each.cpu_nodes is None and not each.objection else f"{each.cpu_nodes or 0:,}"
        note = "chosen" if each.is_chosen else each.objection
        return f"{len(each.promoted):,}", format_error(each.error), format_bytes(each.file_bytes), *time, left, note

    columns = ("Promoted", "Error", "Size", *["Time"] * is_timed, "On the CPU", "")
    rows = [row(each) for each in outcome.tried] if outcome.tried[1:] else []
    return Section("Error against size", [Table(rows, columns, range(len(columns) - 1))])


def _named(graph: Graph, node: str) -> tuple[str, str]:
    return graph.label(node), graph.node[node].op_type
