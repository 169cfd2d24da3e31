"""ONNX Runtime's passes one by one, and what they leave undone. The model is loaded but never run."""

from collections.abc import Iterable
from dataclasses import replace

from ..compiler.findings.headroom import fusion_headroom
from ..compiler.findings.islands import island_findings, weigh_partitions
from ..compiler.findings.slow_paths.finder import find_slow_paths
from ..compiler.passes.basic_steps import BasicSteps
from ..compiler.passes.cache import Replayed, StepCache
from ..compiler.passes.catalogue import ignored_switches
from ..compiler.passes.correction import corrected_placement, with_kernel_names
from ..compiler.passes.device_steps import DeviceSteps
from ..compiler.passes.history import History
from ..compiler.passes.recorder import Recorder
from ..compiler.passes.results import PartitionQuality, PassAnalysis, PassStep
from ..compiler.results import Kernel
from ..profiler.timing.latency import measure_latencies
from ..profiler.timing.results import KernelTime
from ..report.document import Report
from ..runtime.skipping import collecting_skips, note_skip, skipping
from .analysis import Analysis
from .request import Observer, Request
from .runs import LiveRun


def passes(
    request: Request,
    observer: Observer | None = None,
    times: dict[str, list[KernelTime]] | None = None,
    measure: bool = False,
) -> Report:
    """`times` has a profile's kernels, by provider, to weigh partitions with.

    With `measure`, the model is run after all: as it is, and with the islands that are not worth it on the CPU.
    """
    with Analysis(request, observer) as analysis:
        for target in analysis.targets:
            run = analysis.add_run(target)
            replay_passes(analysis, run)
            if run.result.pass_analysis:
                add_partition_quality(run, (times or {}).get(target.spec, []), measure)
            run.publish()
        return analysis.report


def replay_passes(analysis: Analysis, run: LiveRun) -> None:
    """Place a new run, and give it its steps, lineage, headroom and slow paths.

    The first steps need no device, so they are shown before the provider has been asked for anything.
    """
    result, recorder = run.result, Recorder(run.model.graph)
    cache = replayed = basic = None
    if not run.model.info.problems:
        with collecting_skips(result.skipped), skipping("Replaying passes"):
            run.observer.progress(f"Starting {result.title}")
            cache = _cache(analysis, run)
            if replayed := cache.load():
                result.passes = replayed.steps
                run.publish()
            else:
                _show(run, basic := BasicSteps(run.model, run.placer.for_basic_passes(), recorder))
    run.place()
    if result.error:  # It says why.
        result.skipped.clear()
    if result.error or not (cache and (basic or replayed)):
        return
    with run.step():
        history = _ending_in_kernels(run, History(run.model.graph, replayed.steps)) if replayed else None
        if not (replayed and history):
            if basic is None:  # The stored steps end in other kernels than this session has.
                result.passes = None
                _show(run, basic := BasicSteps(run.model, run.placer.for_basic_passes(), recorder))
            _show(run, later := DeviceSteps(recorder, basic, run.placer, result.kernels))
            steps = recorder.history.steps
            cache.store(replayed := Replayed(steps, later.uncompiled_steps or len(steps)))
            history = _ending_in_kernels(run, recorder.history)
        if history is None:
            note_skip("Correcting the kernels' nodes", "The replayed passes end in other kernels than those that run.")
        elif placement := corrected_placement(run.placement, history, result.device):
            run.adopt_placement(placement)
        run.observer.progress("Weighing fusion")
        _analyse(run, history or recorder.history, replayed.uncompiled_steps)


def _ending_in_kernels(run: LiveRun, history: History) -> History | None:
    return with_kernel_names(history, run.result.kernels, run.placer.final_graph)


def _cache(analysis: Analysis, run: LiveRun) -> StepCache:
    model, target = run.model, run.target
    run.result.evidence, run.result.environment = run.session.identify()
    shapes = [model.graph.tensors[name].run_shape for name in model.graph.inputs]
    data_files = [stamp for path, stamp in model.stamps.items() if path != model.path]
    return StepCache(
        analysis.report.version, model.info.sha256, data_files, model.info.dimensions, shapes, target.spec,
        target.settings, run.result.environment, analysis.request.custom_op_libraries,
    )  # fmt: skip


def _show(run: LiveRun, steps: Iterable[PassStep]) -> None:
    run.observer.progress("Replaying passes")
    for step in steps:
        run.result.passes = [*(run.result.passes or ()), step]
        run.publish()
        run.observer.progress(f"Replaying the passes after {step.name}")


def _analyse(run: LiveRun, history: History, uncompiled_steps: int) -> None:
    result, graph, final = run.result, run.model.graph, run.placer.final_graph
    uncompiled = history.stage(uncompiled_steps)
    headroom = fusion_headroom(graph, uncompiled, {node.id: node for node in result.nodes})
    has_unknown_sizes = any(graph.tensors[name].run_shape is None for name in graph.consumers)
    result.passes = history.steps
    result.pass_analysis = PassAnalysis(history.kernel_origins(), history.removals(), has_unknown_sizes, headroom)
    listed = {kernel.id for kernel in result.kernels}
    inside = [  # The replay saw what went into compiled kernels.
        Kernel(node, uncompiled.graph.node[node].op_type, result.device, list(origins), compiled=True)
        for node, origins in uncompiled.origins.items()
        if node not in listed
    ]
    kernels = [*result.kernels, *inside]
    slow = find_slow_paths(graph, result.nodes, kernels, result.crossings, final or uncompiled.graph, run.placer)
    known = run.placer.findings(run.placement) if final else result.findings
    run.set_findings("placement", {each.id: each for each in (*known, *slow)}.values())
    run.set_findings("passes", ignored_switches(run.target.settings, history.steps))


def add_partition_quality(run: LiveRun, times: list[KernelTime], measure: bool) -> None:
    run.observer.progress("Weighing partitions")
    result, graph = run.result, run.model.graph
    # An emulator's times would only mislead.
    measured = _node_times(times) if result.evidence == "hardware" else {}
    quality = weigh_partitions(graph, {node.id: node for node in result.nodes}, measured)
    if quality is None or result.pass_analysis is None:
        return
    quality.can_apply = run.target.provider.force_cpu_options([]) is not None and not run.session.why_cannot_run()
    result.pass_analysis.partition_quality = quality
    if measure and quality.can_apply and quality.islands:
        run.publish()
        run.observer.progress("Measuring both assignments")
        with run.step():
            _measure(run, quality)
    # With no fallback there are no islands, only a model too small for the device, which is for a profile to say.
    if result.crossings:
        result.findings += [replace(each, source="passes") for each in island_findings(graph, quality, result.device)]


def _node_times(kernels: list[KernelTime]) -> dict[str, float]:
    """A kernel's time is shared among its nodes. Time spent queuing work says nothing about the work."""
    parents = {kernel.parent for kernel in kernels}
    found: dict[str, float] = {}
    for kernel in kernels:
        if kernel.kind == "kernel" and kernel.is_timed and kernel.id not in parents:
            for node in kernel.nodes:
                found[node] = found.get(node, 0) + kernel.time_ms / len(kernel.nodes)
    return found


def _measure(run: LiveRun, quality: PartitionQuality) -> None:
    settings = run.target.settings
    forced = [*settings.force_cpu, *(node for island in quality.islands for node in island.nodes)]
    sessions = (run.session, run.session.with_settings(replace(settings, force_cpu=forced)))
    current, best = measure_latencies([(each, run.workload.feeds) for each in sessions])
    quality.measured_current_ms, quality.measured_best_ms = current.median_ms, best.median_ms
    quality.emulated = run.result.evidence != "hardware"
