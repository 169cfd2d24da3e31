"""Making a comparison of finished runs, from one report or from several."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..compiler.results import PlacedNode
from ..model.errors import InputError
from ..model.folders.results import folder_of, stage_of
from ..model.graph import Graph
from ..model.units import counted
from ..profiler.comparison.alignment import Column, make_cells, make_rows, translation
from ..profiler.comparison.results import NOT_RUN, AgainstFirst, Cell, Comparison, Entry, OtherModel
from ..profiler.comparison.speed import find_winner, spread
from ..report.document import Report, Run, Sources
from ..report.stages import own_stage, stage_report
from .folder_outcomes import FolderOutcome, folder_notes, outcome_of, race_of

_CIRCUMSTANCES = {"adapter": "Device", "driver": "Driver", "ort_version": "ONNX Runtime", "os": "System"}


@dataclass
class _Source:
    label: str
    run: Run
    report: Report
    """Of one graph."""
    whole: FolderOutcome
    against_first: AgainstFirst | None = None


def compare_runs(report: Report) -> Comparison:
    """For a folder, it has an entry for each run of the report's own stage."""
    own = own_stage(report)
    return _compare(_labelled([_Source(_title(run), run, own, outcome_of(report, run)) for run in own.runs]))


def combine_reports(
    reports: Sequence[tuple[Path, Report]], held: Mapping[int, AgainstFirst] = {}, names: Mapping[Path, str] = {}
) -> Report:
    """One report with the runs of all, in the terms of the first one's model. `held` is by the `id` of a run."""
    base, sources = own_stage(reports[0][1]), []
    for (path, whole), name in zip(reports, _names([path for path, _ in reports], names), strict=True):
        report = own_stage(whole) if any(id(run) in held for run in whole.runs) else _stage_like(whole, base)
        if not report.runs:
            raise InputError(f"{path.name} holds no run to compare. Save it again once a provider has answered.")
        if report.model.sha256 == base.model.sha256 and _node_ids(report.graph) == _node_ids(base.graph):
            report = report.model_copy(update={"graph": base.graph})
        for run in report.runs:
            label = f"{name}: {_title(run)}" if len(reports) > 1 else _title(run)
            not_held = None if report.graph is base.graph else AgainstFirst("not-comparable", text=NOT_RUN)
            sources.append(_Source(label, run, report, outcome_of(whole, run), held.get(id(run), not_held)))
    if len(sources) < 2:
        raise InputError(f"{reports[0][0].name} holds one run, and a comparison needs two. Add another report.")
    comparison = _compare(_labelled(sources))
    runs = []
    for index, source in enumerate(sources):
        run = source.run
        if source.report.graph is not base.graph:
            run = _in_terms_of(base.graph, source, translation(comparison.rows, index, 0))
        changes = {"title": source.label, "part": base.part, "phase": base.phase}
        runs.append(run.model_copy(update=changes) if len(reports) > 1 else run)
    read = Sources.of(*(each for _, report in reports for each in report.sources.paths))
    return base.model_copy(
        update={
            "runs": runs,
            "comparison": comparison,
            "generations": [replace(x.generation, title=x.label) for x in comparison.entries if x.generation] or None,
            "pipelines": [replace(x.pipeline, title=x.label) for x in comparison.entries if x.pipeline] or None,
            "fix": None,
            "quantization": None,
            "reduction": None,
            "sources": read,
        }
    )


def have_same_sizes(reports: Iterable[Report]) -> bool:
    """Whether the inputs that the models share by name had the same sizes for the run."""
    sizes: dict[str, int | None] = {}
    inputs = (report.graph.tensors[name] for report in reports for name in report.graph.inputs)
    return all(sizes.setdefault(tensor.name, tensor.elements) == tensor.elements for tensor in inputs)


def _stage_like(report: Report, base: Report) -> Report:
    """The stage that stands for the first report's: the same one, or else the report's own."""
    same = stage_report(report, stage_of(base))
    return same if same and same.runs else own_stage(report)


def _names(paths: list[Path], given: Mapping[Path, str]) -> list[str]:
    """Exports are often all called model.onnx. They are told apart by the names `given`, or else by their folders."""
    places = {path: Path(os.path.abspath(folder_of(path) or path)) for path in paths}
    stems = {path: place.name if folder_of(path) else place.stem for path, place in places.items()}
    uses = Counter(stems.values())
    return [
        stems[path] if uses[stems[path]] == 1 else given.get(path) or f"{places[path].parent.name}/{stems[path]}"
        for path in paths
    ]


def _node_ids(graph: Graph) -> list[str]:
    return [node.id for node in graph.nodes]


def _title(run: Run) -> str:
    is_plain = run.title and not any(mark in run.provider for mark in ":@,")
    return run.title if is_plain else run.provider


def _labelled(sources: list[_Source]) -> list[_Source]:
    uses, seen = Counter(source.label for source in sources), Counter[str]()
    for source in sources:
        if uses[source.label] > 1:
            seen[source.label] += 1
            source.label = f"{source.label} #{seen[source.label]}"
    return sources


def _compare(sources: list[_Source]) -> Comparison:
    entries = [_entry(source, sources[0].report.graph) for source in sources]
    columns = [Column(source.report.graph, _cells(source.run)) for source in sources]
    if race := race_of([source.whole for source in sources]):
        (winner, text), is_alike = find_winner(entries, race.paces, race.per), race.is_alike
    else:
        winner, text = find_winner(entries, [source.run.timing for source in sources])
        is_alike = have_same_sizes(source.report for source in sources)
    if not is_alike or (race and sources[0].whole.pipeline and not have_same_sizes(each.report for each in sources)):
        winner, text = None, "No winner: the runs had inputs of different sizes."
    return Comparison(text, winner, entries, make_rows(columns), _notes(sources))


def _cells(run: Run) -> dict[str, Cell]:
    return make_cells(run.nodes, run.causes, run.timing, run.accuracy.first_divergent_node if run.accuracy else None)


def _entry(source: _Source, base: Graph) -> Entry:
    run = source.run
    entry = Entry(source.label, run.provider, run.environment.adapter, run.evidence)
    entry.failure = run.error.message if run.error else ""
    entry.against_first, entry.weight_bytes = source.against_first, source.report.model.weight_bytes
    if summary := run.summary:
        entry.accelerated_share = 0.0 if run.device == "cpu" else summary.accelerated_share
        entry.partitions, entry.crossing_bytes = summary.device_partitions, summary.crossing_bytes
    if timing := run.timing:
        entry.median_ms, entry.power_mode = timing.median_ms, timing.power_mode
        entry.low_ms, entry.high_ms = spread(timing) or (None, None)
        entry.energy_mj, entry.energy_covers = timing.energy_mj, timing.energy.covers if timing.energy else ""
        if memory := timing.memory:
            entry.peak_bytes = memory.peak_bytes
            entry.host_peak_bytes, entry.device_peak_bytes = memory.host_peak_bytes, memory.device_peak_bytes
    if run.accuracy:
        entry.accuracy, entry.error = run.accuracy.verdict, run.accuracy.error
    if source.report.graph is not base:
        entry.other = OtherModel(source.report.model, source.report.graph, run.crossings)
    if source.report.folder:
        source.whole.fill_in(entry)
    return entry


def _notes(sources: list[_Source]) -> list[str]:
    def note(title: str, values: Iterable[tuple[_Source, str]]) -> list[str]:
        groups: dict[str, list[str]] = {}
        for source, value in values:
            groups.setdefault(value or "not known", []).append(f"`{source.label}`")
        told = "; ".join(f"{value} for {', '.join(labels)}" for value, labels in groups.items())
        return [f"{title}: {told}."] if len(groups) > 1 else []

    def model(report: Report) -> str:
        return f"`{report.model.name}` ({counted(len(report.graph.nodes), 'node')}, {report.model.sha256[:8]})"

    def dimensions(report: Report) -> str:
        sizes = (f"{each.name}={each.value}{' pinned' * each.pinned}" for each in report.model.dimensions)
        return ", ".join(sizes) or "none free"

    # Where each run has a model of its own, their order says which is whose.
    models = list(dict.fromkeys(model(source.report) for source in sources))
    by_run = note("Model", ((source, model(source.report)) for source in sources))
    notes = [f"Model: {', then '.join(models)}."] if by_run and len(models) == len(sources) else by_run
    if len({frozenset(dimensions(source.report).split(", ")) for source in sources}) > 1:
        notes += note("Dimensions", ((source, dimensions(source.report)) for source in sources))
    notes += folder_notes(sources[0].report, [(source.label, source.whole) for source in sources])
    # The report lists those of the first model.
    base = sources[0].report
    others = {source.report.model.sha256: source.report for source in sources if source.report.graph is not base.graph}
    notes += [f"A fault in {model(other)}: {fault.text}" for other in others.values() for fault in other.model.faults]
    # Different providers have different devices and drivers as a matter of course.
    started = [source for source in sources if source.run.evidence]
    for provider in dict.fromkeys(source.run.environment.execution_provider for source in started):
        alike = [source for source in started if source.run.environment.execution_provider == provider]
        for field, title in _CIRCUMSTANCES.items():
            notes += note(title, ((source, getattr(source.run.environment, field)) for source in alike))
    return notes


def _in_terms_of(base: Graph, source: _Source, ids: Mapping[str, str]) -> Run:
    """A run of another model, cut down to what it says about the nodes that `base` has too."""
    run, graph = source.run.model_copy(deep=True), source.report.graph

    def kept(nodes: list[str]) -> list[str]:
        return [ids[node] for node in nodes if node in ids]

    placed = {ids[node.id]: node for node in run.nodes if node.id in ids}
    run.nodes = [PlacedNode(node.id, node.name, node.op_type, node.graph) for node in base.nodes]
    for node in run.nodes:
        if twin := placed.get(node.id):
            node.device, node.path, node.cause, node.kernel = twin.device, twin.path, twin.cause, twin.kernel
    timed = run.timing.kernels if run.timing else []
    for holder in (*run.causes, *run.findings, *run.kernels, *run.partitions, *timed):
        holder.nodes = kept(holder.nodes)
    for cause in run.causes:
        cause.downstream = kept(cause.downstream)
    for tensor in run.timing.memory.peak_tensors if run.timing and run.timing.memory else ():
        tensor.tensor = None
    if run.error:
        run.error.node = ids.get(run.error.node or "")
    if accuracy := run.accuracy:
        outputs = {base.tensors[name].name: name for name in base.outputs}
        named = ((graph.tensors[each.tensor].name, each) for each in accuracy.outputs)
        accuracy.outputs = [replace(each, tensor=outputs[name]) for name, each in named if name in outputs]
        accuracy.nodes = [replace(each, node=ids[each.node]) for each in accuracy.nodes if each.node in ids]
        accuracy.first_divergent_node = ids.get(accuracy.first_divergent_node or "")
        accuracy.cpu_off_node = ids.get(accuracy.cpu_off_node or "")
    run.settings.force_cpu = kept(run.settings.force_cpu)
    run.crossings, run.passes, run.pass_analysis, run.log = [], None, None, ""
    return run
