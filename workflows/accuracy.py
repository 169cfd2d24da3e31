"""Checking a provider's outputs against the CPU's."""

import math
import time

import numpy as np

from ..compiler.placement.failures import explain_failure
from ..profiler.accuracy.baseline import make_baseline
from ..profiler.accuracy.caches import IN_ONE_BUFFER, run_with_shared_caches
from ..profiler.accuracy.precision import FLOAT16, Arithmetic, float32_on_device
from ..profiler.accuracy.reference import Reference
from ..profiler.accuracy.results import Accuracy
from ..profiler.accuracy.trial import Trial
from ..profiler.accuracy.verdicts import judge
from ..report.document import Report
from ..runtime.results import ProviderError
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
        return
    result, workload, model, progress = run.result, run.workload, run.model, analysis.observer.progress
    run.set_findings("accuracy", [])
    reference, feeds = Reference(analysis.cpu_session(model)), workload.feeds
    with run.step():
        progress("Running on the CPU for reference")
        try:
            baseline = workload.baseline = workload.baseline or make_baseline(model, feeds, reference)
        except ProviderError as error:
            run.session.with_model(model.proto).run(feeds)
            why = explain_failure(error, model.graph, reference.cpu.provider).message
            result.accuracy = Accuracy("not-comparable", text=f"There is nothing to compare with. {why}")
            return
        progress(f"Checking the outputs of {result.title}")
        actual = run.session.with_model(baseline.proto).run(baseline.feeds)
        is_narrowed = _came_from_float16(baseline.expected, actual)
        arithmetic = Arithmetic(
            model.graph, result.nodes, FLOAT16 if is_narrowed else float32_on_device(run.session.provider)
        )
        outputs = [name for name in model.graph.outputs if name not in baseline.unrepeatable]
        trial = Trial(
            baseline.proto, model.graph, baseline.feeds, outputs, baseline.expected, run.session, reference,
            arithmetic, progress, time.monotonic() + min(seconds, analysis.request.timeout),
        )  # fmt: skip
        probing = "always" if every_node else "in doubt" if diagnose else "never"
        # An app that follows such a config binds its caches in this way. Probes cannot, so they would mislead.
        if model.step.shares_cache and (in_place := run_with_shared_caches(trial)) and trial.compare(in_place).agrees:
            actual, probing = in_place, "never"
        elif model.step.shares_cache and any(each.analysis == IN_ONE_BUFFER for each in result.skipped):
            why = "It could not be run with its cache in one buffer, as the app does, and only then is it right."
            result.accuracy = Accuracy("not-comparable", text=why)
            return
        file_fault = next((each for each in model.info.faults if each.breaks_run), None)
        result.accuracy, findings = judge(trial, baseline, actual, run.placer.log.passes, probing, file_fault)
        run.set_findings("accuracy", findings)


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
