"""Checking a provider's outputs against the CPU's."""

import math
import time
from dataclasses import replace

import numpy as np

from ..compiler.placement.failures import explain_failure
from ..model.errors import InputError
from ..model.graph import Graph
from ..model.inputs.generation import filled_caches
from ..model.operators import sliding_caches
from ..profiler.accuracy.baseline import Baseline, make_baseline
from ..profiler.accuracy.caches import IN_ONE_BUFFER, affordable
from ..profiler.accuracy.norms import foreseen_findings, half_norms
from ..profiler.accuracy.precision import FLOAT16, FLOAT32, Arithmetic, float32_on_device
from ..profiler.accuracy.reference import Reference
from ..profiler.accuracy.results import Accuracy
from ..profiler.accuracy.trial import Trial
from ..profiler.accuracy.verdicts import judge
from ..report.document import Report
from ..runtime.providers import real_provider
from ..runtime.results import ProviderError
from ..runtime.skipping import skipping
from ..runtime.worker.values import Values
from .analysis import Analysis
from .request import Observer, Request
from .runs import LiveRun

_LEAST_TELLING_VALUES = 8


def check_outputs(request: Request, observer: Observer | None = None, every_node: bool = False) -> Report:
    """Placement and accuracy, with no timing. `every_node` measures each node's error even where the outputs match."""
    with Analysis(request, observer) as analysis:
        for stage in analysis.stages():
            for target in analysis.targets:
                check_accuracy(stage, stage.add_run(target).place(), every_node=every_node)
        return analysis.report


def check_accuracy(
    analysis: Analysis, run: LiveRun, every_node: bool = False, diagnose: bool = True, seconds: float = math.inf
) -> None:
    """Sets the run's accuracy and its findings, unless the run has failed or its provider cannot run.

    Without `diagnose` nothing is probed, and only an error beyond all rounding counts. No further probe starts
    once `seconds` or the request's timeout have passed.
    """
    if not run.can_run:
        _foresee_overflows(analysis, run)
        return
    result, model, progress = run.result, run.model, analysis.observer.progress
    run.set_findings("accuracy", [])
    reference = Reference(analysis.cpu_session(model))
    with run.step():
        try:
            baseline = _baseline(analysis, run)
        except ProviderError as error:
            run.session.with_model(model.proto).run(run.workload.feeds)
            why = explain_failure(error, model.graph, reference.cpu.provider).message
            result.accuracy = Accuracy("not-comparable", text=f"There is nothing to compare with. {why}")
            return
        progress(f"Checking the outputs of {result.title}")
        arithmetic = Arithmetic(model.graph, result.nodes, float32_on_device(run.session.provider))
        left_out = baseline.unrepeatable | sliding_caches(model.graph)
        outputs = [name for name in model.graph.outputs if name not in left_out]
        session = affordable(run.session) if model.step.shares_cache else run.session
        trial = Trial(
            baseline.proto, model.graph, baseline.feeds, outputs, baseline.expected, session, reference, arithmetic,
            progress,
        )  # fmt: skip
        # An app that follows such a config binds its caches in this way.
        trial = trial.sharing_caches() if model.step.shares_cache else trial
        if (actual := run.undiagnosed or _outputs(trial)) is None:
            why = "It could not be run with its cache in one buffer, as the app does, and only then is it right."
            result.accuracy = Accuracy("not-comparable", text=why)
            return
        run.undiagnosed = None if diagnose else actual
        if _came_from_float16(baseline.expected, actual):
            trial.arithmetic = Arithmetic(model.graph, result.nodes, FLOAT16)
        if _random_caches(analysis, model.graph):
            trial.arithmetic.allow_for_random_cache()
        trial.deadline = time.monotonic() + min(seconds, analysis.request.timeout)
        probing = "always" if every_node else "in doubt" if diagnose else "never"
        file_fault = next((each for each in model.info.faults if each.breaks_run), None)
        result.accuracy, findings = judge(trial, baseline, actual, run.placer.log.passes, probing, file_fault)
        if session is not run.session:
            result.accuracy.text += " Graph capture was off for this, since it is too slow on a software adapter."
        run.set_findings("accuracy", findings)


def use_real_cache(analysis: Analysis) -> None:
    """Gives a folder's decode step the cache of its prompt, where random values would amplify coarse rounding."""
    workload, graph = analysis.workload, analysis.model.graph
    if not (analysis.folder and analysis.request.phase == "decode") or workload.real_cache is not None:
        return
    workload.real_cache = {}
    if (wanted := _random_caches(analysis, graph)) and Arithmetic(graph, [], FLOAT32).overall.limit > FLOAT32.limit:
        from .exact_steps import after_prefill  # It would slow the start for a single file.

        workload.real_cache = after_prefill(analysis, wanted)
        workload.feeds.update(workload.real_cache)


def _random_caches(analysis: Analysis, graph: Graph) -> set[str]:
    """By name. `graph` is that of the analysis's model, or of another version of it."""
    real = (*analysis.workload.supplied, *(analysis.workload.real_cache or ()))
    return filled_caches(graph) - {analysis.model.graph.tensors[each].name for each in real}


def _baseline(analysis: Analysis, run: LiveRun) -> Baseline:
    if (workload := run.workload).baseline is None:
        if workload is analysis.workload:
            use_real_cache(analysis)
        analysis.observer.progress("Running on the CPU for reference")
        workload.baseline = make_baseline(run.model, workload.feeds, Reference(analysis.cpu_session(run.model)))
    return workload.baseline


def _outputs(trial: Trial) -> Values | None:
    """None if the model runs, but not with its caches shared."""
    if not trial.caches:
        return trial.run()
    with skipping(IN_ONE_BUFFER):
        return trial.run()
    replace(trial, caches=[]).run()
    return None


def _foresee_overflows(analysis: Analysis, run: LiveRun) -> None:
    """A prediction runs nothing, but the CPU can measure the values that the real provider is known to fail on."""
    result, graph, provider = run.result, run.model.graph, real_provider(run.target.provider)
    on_device = {node.id for node in result.nodes if node.device == result.device} & half_norms(graph).keys()
    if result.evidence == "predicted" and provider.has_narrow_norms and on_device and not result.error:
        with run.step(), skipping("Measuring the values in float16 norms", InputError):
            found = foreseen_findings(graph, _baseline(analysis, run).mean_squares, on_device, provider.title)
            run.set_findings("accuracy", found)


def _came_from_float16(expected: Values, actual: Values) -> bool:
    """Whatever a provider is said to do, float32 results that all lie on float16's grid were computed in float16."""

    def off_grid(value: np.ndarray) -> int:
        sample = value.ravel()[:4096]
        with np.errstate(all="ignore"):
            return len(np.unique(sample[np.abs(sample.astype(np.float16) - sample) > 1e-6 * np.abs(sample)]))

    floats = [name for name, value in actual.items() if isinstance(value, np.ndarray) and value.dtype == np.float32]
    return any(
        off_grid(expected[name]) >= _LEAST_TELLING_VALUES
        and not off_grid(actual[name])
        and len(np.unique(actual[name].ravel()[:4096])) >= _LEAST_TELLING_VALUES
        for name in floats
        if name in expected
    )
