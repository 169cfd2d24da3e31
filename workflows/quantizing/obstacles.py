"""What stands between the best quantized model and a good one: its error, its fallbacks, the provider's own sums."""

from ...compiler.quantization.layers import Layers
from ...compiler.quantization.results import Obstacle, Quantization
from ...model.graph import MAIN_GRAPH, Graph
from ...model.operators import DATA_DEPENDENT_OPS
from ...model.units import counted, format_error, format_share, listed
from ...profiler.sensitivity.shares import Shares
from ...profiler.sensitivity.yardstick import Yardstick
from ...runtime.results import NumberForm
from ..analysis import Analysis
from ..promises import without_promise
from ..search.candidates import TargetRun
from ..search.judging import emulated_seconds
from .exact import exact_cpu
from .naming import NodeMap
from .promotion import Promoter
from .samples import SampleSets
from .trials import on_the_cpu

_MOST_NAMED = 5
_MOST_EMULATED_S = 30.0
# Devices round in their own way, and compute float nodes in float16.
_PROVIDER_SLACK = 1.5
# The layers' own errors should add up to at least this share of the whole.
_EXPLAINED = 0.5
# As a share of the worst layer's error.
_NEGLIGIBLE = 0.01
# Of the weights.
_TELLING_SHARE = 0.1
_WIDER: dict[NumberForm, tuple[NumberForm, ...]] = {"w8a8": ("w8a16", "fp16"), "w8a16": ("fp16",), "fp16": ()}


def error_obstacles(
    left: Shares, promoter: Promoter, names: NodeMap, graph: Graph, outcome: Quantization
) -> list[Obstacle]:
    """`left` is of the best model, which is over the budget."""
    assert outcome.form and promoter.best and promoter.best.placed
    forms = promoter.best.placed.live.session.provider.number_forms
    wider = next((f"Try --to {form}, or" for form in _WIDER[outcome.form] if form in forms), "")
    advice = f"{wider} raise --max-error." if wider else "Raise --max-error, or use the float model."
    found = []
    if choosing := [node.id for node in graph.nodes if node.op_type in DATA_DEPENDENT_OPS | {"TopK", "ArgMax"}]:
        node = graph.node[choosing[0]]
        text = f"{node.op_type} `{graph.label(node.id)}` makes choices, so a small error before it changes its results."
        found.append(
            Obstacle(text, choosing, "Cut the model there with `onnxscope split`, and quantize the first part.")
        )
    if sum(error**2 for error in left.errors.values()) < (_EXPLAINED * promoter.best.error) ** 2:
        text = "The samples that were held back lose far more than those that set the ranges, so they go beyond them."
        found.append(Obstacle(text, advice="Give more samples, and check that all are prepared in the same way."))
    least = _NEGLIGIBLE * max(left.errors.values(), default=0)
    costly = (unit for unit, error in left.errors.items() if error > least)
    for unit in sorted(costly, key=lambda each: -left.errors[each])[:_MOST_NAMED]:
        node = names.in_original(unit.node)
        named = f"The {unit.part} of {graph.node[node].op_type} `{graph.label(node)}`"
        text = f"{named} cost {format_error(left.errors[unit])}. {promoter.why_not_promoted(unit)}"
        found.append(Obstacle(text, [node]))
    if found:
        found[-1].advice = found[-1].advice or advice
    return found


def fallback_obstacles(placed: TargetRun, original: Graph, form: NumberForm) -> list[Obstacle]:
    run, graph, provider = placed.run, placed.model.graph, placed.live.session.provider
    fallen, names = {node.id for node in on_the_cpu(run, graph)}, NodeMap(original, graph)
    forms = listed([f"--to {each}" for each in provider.number_forms]).replace(" and ", " or ")
    other_form = "" if form in provider.number_forms else f"{run.title} does not run {form} well. Use {forms}."
    return [
        Obstacle(
            f"{counted(len(nodes), 'node')} on the CPU. {cause.text}",
            list(dict.fromkeys(map(names.in_original, nodes))),
            other_form or without_promise(cause.advice),
        )
        for cause in run.causes
        if (nodes := [node for node in (*cause.nodes, *cause.downstream) if node in fallen])
    ]


def weights_left_alone(layers: Layers) -> list[str]:
    """A sentence, if they are enough to disappoint someone who expects a small file."""
    sizes = {node.id: layers.weight_elements(node) for node in layers.graph.nodes if not node.is_call}
    left = [layers.graph.node[node] for node, size in sizes.items() if size and node not in layers.nodes]
    if (share := sum(sizes[node.id] for node in left) / (sum(sizes.values()) or 1)) < _TELLING_SHARE:
        return []
    largest = max(left, key=lambda node: sizes[node.id])
    why = f"{largest.op_type} is not quantized here" if largest.graph == MAIN_GRAPH else "subgraphs are not quantized"
    return [f"{format_share(share)} of the weights stay in floating point, mostly because {why}."]


def check_on_provider(
    analysis: Analysis, placed: TargetRun, yardstick: Yardstick, samples: SampleSets, outcome: Quantization
) -> None:
    """All errors so far are the CPU's. A device runs every sample that was held back, and an emulator one."""
    live, run, seconds = placed.live, placed.run, emulated_seconds(placed)
    if not live.can_run or seconds > _MOST_EMULATED_S:
        why = f"its emulator would take about {seconds:,.0f} s" if live.can_run else "it cannot run models here"
        outcome.unchecked.append(f"The error is as the CPU computes it. {run.title} was not run, since {why}.")
        return
    names = samples.judging[: None if run.evidence == "hardware" else 1]
    analysis.observer.progress(f"Running on {run.title}")
    with live.step():
        outcome.provider_error = yardstick.measure(live.session.with_model(live.model.proto), live.model, names).error
    if run.error:
        outcome.failure = run.error.message
    elif (error := outcome.provider_error or 0) > outcome.max_error:
        on_cpu = yardstick.measure(exact_cpu(analysis, live.model), live.model, names).error
        if error > _PROVIDER_SLACK * on_cpu:
            outcome.failure = (
                f"On {run.title} the error is {format_error(error)}, where exact arithmetic "
                f"gives {format_error(on_cpu)}. `onnxscope check` on the quantized model finds the node."
            )
