"""How long a run takes, where its time goes, and whether its answer is right."""

import math
from dataclasses import replace
from pathlib import Path

from ..compiler.results import Finding
from ..model.errors import InputError
from ..model.files import key_of
from ..profiler.timing.app_findings import app_findings
from ..profiler.timing.app_use import AppMeasurer, AppUse
from ..profiler.timing.diagnosis import timing_findings
from ..profiler.timing.latency import DEFAULT_SECONDS
from ..profiler.timing.measuring import Measurer
from ..profiler.timing.ort_profile import parse_profile, read_profile_text
from ..profiler.timing.power_mode import power_findings
from ..profiler.timing.roofline import promise_of
from ..report.document import Report
from ..report.verdict import verdict_for
from .accuracy import check_accuracy
from .analysis import Analysis
from .placing import measured_runs
from .recorded import at_recorded_sizes, recorded_run
from .request import LONGEST_PAUSE_MS, Observer, Request, SizeLists
from .runs import LiveRun, Workload
from .size_lists import sizes_to_run


def profile(
    request: Request,
    observer: Observer | None = None,
    budget_ms: float | None = None,
    tops: float | None = None,
    seconds: float | None = None,
    isolate: bool | None = None,
    pause_ms: float | None = None,
    sizes: SizeLists | None = None,
) -> Report:
    """`tops` is the device's advertised rate, and `seconds` about how long to sample latency for.

    Kernels are timed in isolation where the device gives no times of its own, within a time limit. `isolate` turns
    that on for every kernel, or off. `pause_ms` is the app's time between runs. `sizes` has several sizes for free
    dimensions, of which the first take the place of those in the request's `run_dims`.
    """
    _require_positive(budget_ms=budget_ms, tops=tops, seconds=seconds, pause_ms=pause_ms)
    if pause_ms and pause_ms > LONGEST_PAUSE_MS:
        raise InputError(f"--pause-ms can be at most {LONGEST_PAUSE_MS}, which is a minute.")
    request = request.at_first_sizes(sizes or {})
    with Analysis(request, observer) as analysis:
        use = AppUse(pause_ms, sizes_to_run(analysis.request, analysis.workload, sizes or {}, analysis.memory))
        # The figures that count then come from generating, and the stages only show where the time goes.
        stage_seconds = seconds or (DEFAULT_SECONDS / 2 if analysis.generates else None)

        def measure(run: LiveRun) -> None:
            if not run.result.error and (reason := run.session.why_cannot_run()):
                run.set_findings("timing", [Finding("timing-none", "not-run", f"It was not timed. {reason}")])
            time_run(run, stage_seconds, isolate, budget_ms, tops)
            is_asked = run.workload is analysis.workload and bool(use.pause_ms or use.sizes)
            if is_asked or not analysis.generates:  # Generating has a cold start and the memory of all parts.
                measure_app_use(run, seconds, use if is_asked else None)

        for stage, run in measured_runs(analysis.stages(), measure):
            check_accuracy(stage, run)
        if analysis.folder:
            measure_whole_folder(analysis, seconds)
        return analysis.report


def measure_whole_folder(analysis: Analysis, seconds: float | None) -> None:
    from .generating import measure_generations  # These would slow the start for a single file.
    from .pipelines import add_pipeline_time

    if analysis.generates:
        measure_generations(analysis, seconds)
    for target in analysis.targets:
        add_pipeline_time(analysis, target)


def open_profile(
    request: Request,
    observer: Observer | None = None,
    *,
    profile: Path,
    budget_ms: float | None = None,
    tops: float | None = None,
) -> Report:
    """A profile that ONNX Runtime wrote, beside its model. The request's providers are not used."""
    _require_positive(budget_ms=budget_ms, tops=tops)
    text = read_profile_text(Path(profile))
    recorded = parse_profile(text, Path(profile).name)
    with Analysis(replace(request, providers=[]), observer) as analysis:
        analysis.report.sources.paths.append(str(Path(profile).absolute()))
        model = at_recorded_sizes(analysis.model, request, recorded)
        run = recorded_run(model.graph, recorded, Path(profile), budget_ms)
        if run.timing and tops:
            run.timing.promise = promise_of(run.timing, tops)
        run.sizes, run.verdict = Workload(model, {}).sizes, verdict_for(run, model.info)
        run.key = key_of(model.info.sha256, text)
        analysis.report.model, analysis.report.graph, analysis.report.runs = model.info, model.graph, [run]
        analysis.publish()
        return analysis.report


def time_run(
    run: LiveRun,
    seconds: float | None = None,
    isolate: bool | None = None,
    budget_ms: float | None = None,
    tops: float | None = None,
) -> None:
    """Sets the run's timing and its findings, or its error."""
    if not run.can_run:
        return
    result = run.result
    measurer = Measurer(run.placer, run.workload.feeds, seconds or DEFAULT_SECONDS, run.observer.progress)
    with run.step():
        timing = result.timing = measurer.measure_latency(result.evidence == "emulated")
        timing.budget_ms = budget_ms
        measurer.measure_kernels(timing, result.kernels, result.environment, isolate)
        result.attachments["profile.json"] = measurer.profile_text
        timing.promise = promise_of(timing, tops) if tops else None
        run.set_findings("timing", [*power_findings(timing), *timing_findings(timing, result.device)])


def measure_app_use(run: LiveRun, seconds: float | None = None, use: AppUse | None = None) -> None:
    """After `time_run`: adds the cold start, memory and energy, and what `use` asks for, with their findings."""
    if not run.can_run or (timing := run.result.timing) is None:
        return
    measurer = AppMeasurer(run.session, run.model, timing, seconds or DEFAULT_SECONDS, run.observer.progress)
    with run.step():
        measurer.measure(run.workload.feeds, use or AppUse())
        earlier = [each for each in run.result.findings if each.source == "timing"]
        run.set_findings("timing", [*earlier, *app_findings(timing, run.session.provider)])


def _require_positive(**numbers: float | None) -> None:
    for name, number in numbers.items():
        if number is not None and not 0 < number < math.inf:
            raise InputError(f"--{name.replace('_', '-')} must be a positive number, not {number:g}.")
