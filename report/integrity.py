"""Whether the ids and indexes in a report lead anywhere, so that no view has to ask."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain

from ..compiler.passes.history import History
from ..model.folders.results import stage_of
from ..model.graph import MAIN_GRAPH, Graph, ModelInfo
from ..model.limits import MAX_NESTING, MAX_NODES, MAX_RANK
from ..profiler.comparison.results import Comparison
from ..profiler.timing.results import Timing
from .document import Report, Run
from .stages import stage_reports


def find_damage(report: Report) -> str | None:
    """The first inconsistency, in a few words."""
    return next(chain(_folder_damage(report), *map(_report_damage, stage_reports(report))), None)


def _folder_damage(report: Report) -> Iterator[str]:
    graphs = {(stage.part, stage.phase): stage.graph for stage in report.stages or ()}
    graphs[stage_of(report)] = report.graph
    if not (folder := report.folder):
        yield from ["it has stages but no folder"] * bool(report.stages)
        return
    if len(graphs) != len(report.stages or ()) + 1 or not graphs.keys() <= set(folder.stages):
        yield "its stages are not those of the folder"
    if any((run.part, run.phase) not in graphs for run in report.runs):
        yield "a run is of a stage that is not in it"
    if not all(folder.part(end) for flow in folder.flows for end in (flow.source, flow.target)):
        yield "something flows from or to a part that is not in it"
    for agreement in filter(None, (each.agreement for each in report.generations or ())):
        for graph in (graph for (part, _), graph in graphs.items() if part == agreement.part):
            yield from _unknown("the check of the tokens", [agreement.node], graph)


def _report_damage(report: Report) -> Iterator[str]:
    graph = report.graph
    yield from _model_damage(report.model, graph)
    for run in report.runs:
        yield from _run_damage(run, graph)
    if report.reduction:
        yield from _unknown("the reduced model", report.reduction.nodes, graph)
        if any(output.tensor not in graph.tensors for output in report.reduction.wrong_outputs):
            yield "the reduced model has an output that is not in the graph"
    if quantization := report.quantization:
        entries = (*quantization.sensitivity, *quantization.promotions)
        lists = (quantization.promoted, *(each.nodes for each in quantization.obstacles))
        yield from _unknown("the quantization", [*(each.node for each in entries), *chain(*lists)], graph)
        if any(output.tensor not in graph.tensors for output in quantization.outputs):
            yield "the quantization names an output that is not in the graph"
    if report.comparison:
        yield from _comparison_damage(report.comparison, graph)


def _comparison_damage(comparison: Comparison, graph: Graph) -> Iterator[str]:
    count = len(comparison.entries)
    if any(len(row.cells) != count for row in comparison.rows):
        yield "the comparison's rows do not match its columns"
    if comparison.winner is not None and not 0 <= comparison.winner < count:
        yield "the comparison's winner is not in it"
    for index, entry in enumerate(comparison.entries):
        if entry.other:
            yield from _model_damage(entry.other.model, entry.other.graph)
        named = (cell.node for row in comparison.rows if (cell := row.cells[index]))
        own = entry.other.graph if entry.other else graph
        yield from _unknown("the comparison", named, own)
        if against := entry.against_first:
            layers = [*against.layers, *filter(None, [against.parting, against.steepest])]
            yield from _unknown("a compared layer", (each.node for each in layers), own)
            yield from _unknown("a compared layer", (each.first_node for each in layers), graph)
            firsts = {
                *against.generated,
                *(each.tensor for each in against.outputs),
                *(each.first_tensor for each in layers),
            }
            if not (firsts <= graph.tensors.keys() and {each.tensor for each in layers} <= own.tensors.keys()):
                yield "the comparison names a tensor that is not in the graph"


def _model_damage(model: ModelInfo, graph: Graph) -> Iterator[str]:
    yield from _graph_damage(graph)
    yield from _unknown("a fault of the file", (node for fault in model.faults for node in fault.nodes), graph)


def _graph_damage(graph: Graph) -> Iterator[str]:
    if len(graph.nodes) > MAX_NODES:
        yield f"it has more than {MAX_NODES:,} nodes"
    if len(graph.node) != len(graph.nodes) or len(graph.body) != len(graph.bodies) or MAIN_GRAPH in graph.body:
        yield "two nodes or subgraphs share an id"
    used = {*graph.inputs, *graph.outputs, *(name for body in graph.bodies for name in (*body.inputs, *body.outputs))}
    used |= {name for node in graph.nodes for name in (*node.inputs, *node.outputs)} - {""}
    if not used <= graph.tensors.keys() or any(name != tensor.id for name, tensor in graph.tensors.items()):
        yield "the graph uses a tensor that it does not list"
    for tensor in graph.tensors.values():
        sizes = tensor.run_shape or ()
        if len(sizes) > MAX_RANK or any(not 0 <= size < 2**63 for size in sizes):
            yield "a tensor has an impossible shape"
    # An owner comes before its body, which also rules out a body inside itself.
    depth: dict[str, int] = {}
    for node in graph.nodes:
        body = graph.body.get(node.graph)
        if node.graph != MAIN_GRAPH and (body is None or depth.get(body.owner, MAX_NESTING + 1) > MAX_NESTING):
            yield "a node lies in a subgraph that has no owner"
        depth[node.id] = depth.get(body.owner, 0) + 1 if body else 0
    yield from _unknown("a subgraph", (body.owner for body in graph.bodies), graph)


def _unknown(what: str, node_ids: Iterable[str | None], graph: Graph) -> Iterator[str]:
    if any(node is not None and node not in graph.node for node in node_ids):
        yield f"{what} names a node that is not in the graph"


def _run_damage(run: Run, graph: Graph) -> Iterator[str]:
    if [node.id for node in run.nodes] != [node.id for node in graph.nodes]:
        yield "a run's nodes are not those of the graph"
    if not {node.cause for node in run.nodes} <= {None, *(cause.id for cause in run.causes)}:
        yield "a node has a cause that is not listed"
    holders = (*run.causes, *run.findings, *run.kernels, *run.partitions)
    yield from _unknown("a finding", (node for holder in holders for node in holder.nodes), graph)
    yield from _unknown("a cause", (node for cause in run.causes for node in cause.downstream), graph)
    yield from _unknown("a copy", (node for each in run.crossings for node in (each.source, *each.targets)), graph)
    if any(crossing.tensor not in graph.tensors for crossing in run.crossings):
        yield "a copy names a tensor that is not in the graph"
    if run.error:
        yield from _unknown("an error", [run.error.node], graph)
    if accuracy := run.accuracy:
        named = [accuracy.first_divergent_node, accuracy.cpu_off_node, *(each.node for each in accuracy.nodes)]
        yield from _unknown("the accuracy check", named, graph)
        if any(output.tensor not in graph.tensors for output in accuracy.outputs):
            yield "the accuracy check names an output that is not in the graph"
    if run.timing:
        yield from _timing_damage(run.timing, graph)
    if run.passes:
        try:
            History(graph, run.passes).stage(len(run.passes))
        except (KeyError, IndexError):
            yield "a pass changes a node that is not there"


def _timing_damage(timing: Timing, graph: Graph) -> Iterator[str]:
    yield from _unknown("a timed kernel", (node for kernel in timing.kernels for node in kernel.nodes), graph)
    if timing.iterations and not 0 <= timing.typical_iteration < len(timing.iterations):
        yield "the timeline's typical run is not in it"
    times = [timing.median_ms, *timing.breakdown_ms.values(), *(kernel.time_ms for kernel in timing.kernels)]
    last_kernel = max(len(timing.kernels) - 1, 0)
    for iteration in timing.iterations:
        times.append(iteration.duration_ms)
        for lane in iteration.lanes:
            times.append(sum(lane.start_ms) + sum(lane.duration_ms))
            is_even = len(lane.start_ms) == len(lane.duration_ms) == len(lane.kernel)
            if not is_even or min(lane.kernel, default=0) < -1 or max(lane.kernel, default=0) > last_kernel:
                yield "the timeline's events do not match its kernels"
        if any(len(track.time_ms) != len(track.values) for track in iteration.tracks):
            yield "a track of the timeline is cut short"
    if timing.memory and any(len(track.time_ms) != len(track.values) for track in timing.memory.tracks):
        yield "a track of memory is cut short"
    if not all(map(math.isfinite, times)):
        yield "a time is not a number"
