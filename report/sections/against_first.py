"""Each entry of a comparison against the first: its outputs, their channels, and the layer at which the two part."""

from collections.abc import Iterator

from ...model.graph import Graph
from ...model.units import counted, format_error, listed
from ...profiler.accuracy.results import OutputError
from ...profiler.comparison.results import AgainstFirst, Entry
from ..document import Report
from .accuracy import TONES, Account, output_table
from .blocks import MOST_ROWS, Section, Sentence, Table, sentences

ORDER = 15

_MOST_CHANNEL_TABLES = 3
_MOST_NAMED = 4


def for_report(report: Report) -> Iterator[Section]:
    for entry, account in accounts(report):
        layers = account.layer_table(account.layers[:MOST_ROWS])
        layers.detail, layers.total = True, len(account.errors)
        blocks = [account.headline, *account.notes, account.outputs, *account.channels, layers]
        yield Section(f"{entry.label} against {account.against}", blocks)


def accounts(report: Report) -> list[tuple[Entry, Account]]:
    entries = report.comparison.entries if report.comparison else []
    held = ((each, each.against_first) for each in entries if each.was_held_against_first)
    return [(entry, _account(report, entry, against, entries[0].label)) for entry, against in held if against]


def _account(report: Report, entry: Entry, against: AgainstFirst, first: str) -> Account:
    graph, own = report.graph, entry.other.graph if entry.other else report.graph
    headline = Sentence(_headline(graph, f"`{entry.label}`", f"`{first}`", against), TONES[against.verdict], True)
    notes = [Sentence(text) for text in (_parting(graph, own, against), _top_class(graph, against)) if text]
    channels = (_channel_table(graph, each, first, against.max_error) for each in against.outputs if each.channels)
    # The node at which they part may be the one that quantizes a layer, and then stands for that layer.
    layers = {each.tensor: each for each in (*against.layers, *filter(None, [against.parting]))}.values()
    return Account(
        headline,
        [*notes, *sentences("note", " ".join(_basis(graph, against)))],
        output_table(graph, against.outputs, first),
        own,
        first,
        sorted(channels, key=lambda each: each.detail)[:_MOST_CHANNEL_TABLES],
        errors={each.node: each.error for each in layers},
        lost_channels={each.node: each.channel_error for each in layers if each.channel_error is not None},
        culprit=against.parting.node if against.parting else None,
    )


def _headline(graph: Graph, name: str, first: str, against: AgainstFirst) -> str:
    error, limit = format_error(against.error), format_error(against.max_error)
    if against.verdict == "match":
        return f"{name} matches {first}: the error is {error}, within the limit of {limit}."
    worst = max(
        (each for each in against.outputs if each.verdict == "differs"), key=lambda each: each.error or 0, default=None
    )
    if worst is None and against.verdict == "differs":
        return f"{name} differs from {first}. {against.text}"
    if worst is None:
        sample = f" That was on the sample `{against.sample}`." * bool(against.sample and not against.outputs)
        return f"{name} cannot be compared with {first}. {against.text}{sample}"
    output = f"`{graph.tensors[worst.tensor].name}`"
    if worst.note:
        return f"{name} differs from {first} in {output}: {worst.note}."
    if (worst.error or 0) > against.max_error:
        return f"{name} differs from {first} by {error} in {output}, beyond the limit of {limit}."
    lost, count = [str(each.index) for each in worst.channels if each.is_lost], worst.lost_channels
    which = f"channel{'s' * (count > 1)} {listed(lost)}" if count <= _MOST_NAMED else counted(count, "channel")
    whole = format_error(worst.error)
    return f"{name} differs from {first}: it loses {which} of {output}, though the whole is off by only {whole}."


def _parting(graph: Graph, own: Graph, against: AgainstFirst) -> str:
    if not (layer := against.parting):
        is_unseen = against.verdict == "differs" and against.layers and not any(each.note for each in against.outputs)
        return "Run node by node on the CPU, the two stay within the limit on the worst sample." if is_unseen else ""
    node, twin = own.label(layer.node), graph.label(layer.first_node)
    text = f"They part at `{node}` ({own.node[layer.node].op_type})"
    text += f", which stands for the first model's `{twin}`." if twin != node else "."
    if (steepest := against.steepest) and steepest.tensor != layer.tensor:
        text += (
            f" The error is {format_error(layer.error)} there. It rises most at `{own.label(steepest.node)}`, "
            f"from {format_error(steepest.error_before)} to {format_error(steepest.error)}."
        )
    return text


def _top_class(graph: Graph, against: AgainstFirst) -> str:
    if not (output := next((each for each in against.outputs if each.top_classes), None)):
        return ""
    same, count, name = output.same_top_classes, output.top_classes, graph.tensors[output.tensor].name
    if against.forced_steps:
        return (
            f"Forced through the first one's text, it chooses the same token at {same:,} of {counted(count, 'step')}."
        )
    if count == 1:
        return f"The top class of `{name}` {'is the same' if same else 'has changed'}."
    return f"The top class of `{name}` is the same in {same:,} of {count:,} cases."


def _basis(graph: Graph, against: AgainstFirst) -> Iterator[str]:
    """What the figures rest on."""
    if not any(each.error is not None for each in against.outputs):
        return
    generated = listed([f"`{graph.tensors[name].name}`" for name in against.generated])
    if against.samples:
        yield f"Errors are pooled over {counted(against.samples, 'sample')}."
        if against.layers and against.samples > 1 and against.sample:
            yield f"Layers were measured on the worst, `{against.sample}`."
    if generated and len(against.generated) == len(graph.inputs):
        yield "The inputs were generated. Real ones may give another error: supply them with --data."
    elif generated:
        yield f"The values of {generated} were generated."
    if known := [f"{format_error(x)} in `{title}`" for title, x in against.stage_errors.items() if x is not None]:
        yield f"The other parts' errors are {listed(known, 8)}."
    if against.on_cpu:
        yield "Both were run on the CPU, since one could not be run on its provider."
    if against.renamed:
        pairs = [f"`{ours}` with `{theirs}`" for ours, theirs in against.renamed.items()]
        yield f"Paired despite their names: {listed(pairs)}."


def _channel_table(graph: Graph, output: OutputError, first: str, max_error: float) -> Table:
    channels = sorted(output.channels, key=lambda each: (not each.is_lost, -each.error))
    rows = [
        (str(each.index), format_error(each.scale), format_error(each.error), "lost" * each.is_lost)
        for each in channels
    ]
    title = f"Channel of {graph.tensors[output.tensor].name} (axis {output.channel_axis})"
    is_routine = channels[0].error <= max(max_error, 2 * (output.error or 0))
    return Table(rows, (title, "Scale", f"Error against {first}", ""), (1, 2), brief=8, detail=is_routine)
