"""Pass or fail, for a user's continuous integration."""

import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ..compiler.results import WILL_NOT_LOAD, Finding, NodePath
from ..model.errors import InputError
from ..model.faults import FATAL_EVERYWHERE
from ..model.folders.results import stage_of
from ..model.graph import ModelFault
from ..model.units import counted, format_bytes, format_error, format_ms, listed
from ..profiler.accuracy.precision import FLOAT32, PRECISIONS
from ..profiler.comparison.alignment import match_nodes
from ..profiler.comparison.speed import is_clearly_faster
from ..report.document import Report, Run
from ..report.stages import own_stage, stage_report
from ..report.storage import load_report
from .accuracy import check_accuracy
from .analysis import Analysis
from .check_results import check_result, on_provider
from .folder_checks import check_whole
from .pipelines import is_pipeline
from .placing import measured_runs
from .profiling import time_run
from .request import Observer, Request
from .runs import LiveRun
from .side_by_side import have_same_sizes

_MORE_BYTES = 1.1
_MORE_ERROR = 4


def check(
    request: Request,
    observer: Observer | None = None,
    no_fallback: bool = False,
    budget_ms: float | None = None,
    baseline: Path | None = None,
) -> Report:
    """Each check becomes a finding: an error where it fails, a warning where it cannot be judged, or else a note.

    For a language model's folder the budget is for a token, and for a pipeline it is for a step.
    """
    if budget_ms is not None and not 0 < budget_ms < math.inf:
        raise InputError(f"--budget-ms must be a positive number of milliseconds, not {budget_ms:g}.")
    earlier = load_report(baseline) if baseline else None
    for spec in request.providers if earlier else ():
        _require_run(earlier, spec)
    with Analysis(request, observer) as analysis:
        analysis.report.sources.paths += earlier.sources.paths if earlier else []
        is_whole = analysis.generates or is_pipeline(analysis)
        baselines = {id(stage.workload): earlier and _same_stage(earlier, stage) for stage in analysis.stages()}

        def counterpart(live: LiveRun) -> Run | None:
            held = baselines[id(live.workload)]
            return held and on_provider(held.runs, live.target.spec)

        def measure(live: LiveRun) -> None:
            before = counterpart(live)
            is_budgeted = budget_ms and not analysis.generates
            if live.result.evidence == "hardware" and (is_budgeted or (before and before.timing)):
                _time(live, before)

        mains = []
        for stage, live in measured_runs(analysis.stages(), measure):
            run, report = live.result, stage.report
            check_accuracy(stage, live)
            checks = [_check_fallback(report, run)] if no_fallback and run.summary else []
            if not run.error:
                checks += _check_file(stage.model.info.faults, run) or _check_outputs(run)
                checks += [_check_budget(run, budget_ms)] if budget_ms and not is_whole else []
                checks += (
                    _check_baseline(report, run, baselines[id(live.workload)], counterpart(live)) if earlier else []
                )
            _add(live, checks)
            mains += [live] * (stage is analysis)
            if stage is analysis.stages()[-1]:
                analysis.worker(live.target).stop()
        for live in mains if is_whole else ():
            _add(live, check_whole(analysis, live.target, budget_ms, earlier))
            analysis.worker(live.target).stop()
        return analysis.report


def _add(live: LiveRun, checks: list[Finding]) -> None:
    live.result.findings += checks
    live.result.findings.sort(key=lambda finding: (not is_failure(finding), finding.source != "check"))
    live.publish()


def is_failure(finding: Finding) -> bool:
    return finding.severity == "error" and (finding.source in ("check", "accuracy") or finding.code == WILL_NOT_LOAD)


def _time(run: LiveRun, before: Run | None) -> None:
    time_run(run, isolate=False)
    if run.result.timing and before and before.timing and is_clearly_faster(before.timing, run.result.timing):
        time_run(run, isolate=False)  # One busy moment must not fail a build.


def _require_run(baseline: Report | None, spec: str) -> None:
    if baseline and not on_provider(baseline.runs, spec):
        held = listed([*dict.fromkeys(run.provider for run in baseline.runs)]) or "none"
        raise InputError(f"The baseline has no run on {spec} (it has {held}). Save one with -p {spec} -o FILE.")


def _same_stage(baseline: Report, stage: Analysis) -> Report | None:
    """A single file stands for a folder's main stage."""
    own = stage.report
    if baseline.folder and own.folder:
        return stage_report(baseline, stage_of(own))
    if stage.folder and stage.folder.main != (own.part, own.phase):
        return None
    return own_stage(baseline)


def _on_path(run: Run, path: NodePath) -> list[str]:
    return [node.id for node in run.nodes if node.path == path]


def _ops(report: Report, nodes: list[str]) -> str:
    return listed([op_type for op_type, _ in Counter(report.graph.node[node].op_type for node in nodes).most_common()])


def _check_file(faults: list[ModelFault], run: Run) -> list[Finding]:
    """A provider may run a broken model without a word. Faults that it can put up with fail nothing."""
    is_unchecked = run.accuracy is not None and run.accuracy.verdict == "not-comparable"
    return [
        check_result(f"file-{fault.code}", "error", fault.text, fault.advice, fault.nodes)
        for fault in faults
        if fault.breaks_run and (fault.code in FATAL_EVERYWHERE or (is_unchecked and fault.nodes))
    ]


def _check_outputs(run: Run) -> list[Finding]:
    if run.accuracy is None:
        return [
            check_result("outputs", "warning", f"The outputs were not checked: {run.title} cannot run models here.")
        ]
    if run.accuracy.verdict == "not-comparable":
        return [check_result("outputs", "warning", "Not every output could be checked.")]
    return []


def _check_fallback(report: Report, run: Run) -> Finding:
    nodes = _on_path(run, "fallback")
    if not nodes:
        return check_result("fallback", "note", "No node falls back to the CPU.")
    text = f"{counted(len(nodes), 'node falls', 'nodes fall')} back to the CPU: {_ops(report, nodes)}."
    advice = next((cause.advice for cause in run.causes if cause.path == "fallback"), "")
    return check_result("fallback", "error", text, advice, nodes)


def _check_budget(run: Run, budget_ms: float) -> Finding:
    budget = f"budget of {format_ms(budget_ms)}"
    if run.timing is None:
        return check_result(
            "budget", "warning", f"The {budget} was not judged: the run is {run.evidence}, not on hardware."
        )
    is_met = run.timing.median_ms <= budget_ms
    text = f"The median run takes {format_ms(run.timing.median_ms)}, {'within' if is_met else 'over'} the {budget}."
    return check_result("budget", "note" if is_met else "error", text)


def _check_baseline(report: Report, run: Run, baseline: Report | None, before: Run | None) -> list[Finding]:
    if baseline is None or before is None:
        return [
            check_result("baseline", "warning", "Nothing was held to the baseline, which has no run of this stage.")
        ]
    if before.summary is None:
        return [check_result("baseline", "warning", "Nothing was held to the baseline, whose own run had failed.")]
    results = [*_placement_regressions(report, run, baseline, before), *_result_regressions(run, before)]
    results += _partition_regressions(report, run, baseline, before)
    if before.timing:
        results += _speed_regressions(report, run, baseline, before)
    if not any(map(is_failure, results)):
        results.append(check_result("baseline", "note", "No regression against the baseline."))
    return results


def _placement_regressions(report: Report, run: Run, baseline: Report, before: Run) -> Iterator[Finding]:
    twins, paths = match_nodes(baseline.graph, report.graph), {node.id: node.path for node in before.nodes}
    steps: tuple[tuple[NodePath, tuple[NodePath, ...], str], ...] = (
        ("fallback", ("fast", "slow"), "on the CPU"),
        ("slow", ("fast",), "off the fast path"),
    )
    for path, better, where in steps:
        now = _on_path(run, path)
        # Nodes that only changed their names are not new, so those without a twin count only if there are more.
        worse = [node for node in now if paths.get(twins.get(node, "")) in better]
        if len(now) > sum(each in (path, "fallback") for each in paths.values()):
            worse = [node for node in now if paths.get(twins.get(node, "")) not in (path, "fallback")]
        if worse:
            text = f"Regression: {counted(len(worse), 'more node')} {where}: {_ops(report, worse)}."
            yield check_result(f"baseline-{path}", "error", text, nodes=worse)


def _partition_regressions(report: Report, run: Run, baseline: Report, before: Run) -> Iterator[Finding]:
    """More pieces are a fair price for more of the compute on the device."""
    now, then = run.summary, before.summary
    if now and then and now.accelerated_share <= then.accelerated_share and run.device != "cpu":
        if now.device_partitions > then.device_partitions:
            text = f"Regression: {now.device_partitions} partitions, where the baseline has {then.device_partitions}."
            yield check_result("baseline-partitions", "error", text)
        elif now.crossing_bytes > _MORE_BYTES * then.crossing_bytes and have_same_sizes([report, baseline]):
            sizes = format_bytes(now.crossing_bytes), format_bytes(then.crossing_bytes)
            yield check_result("baseline-bytes", "error", "Regression: {} cross devices, up from {}.".format(*sizes))


def _result_regressions(run: Run, before: Run) -> Iterator[Finding]:
    now, then = run.accuracy, before.accuracy
    if now and then and now.verdict == then.verdict == "match" and now.error and then.error is not None:
        floor = PRECISIONS.get(then.precision, FLOAT32).tolerance
        if now.error > max(_MORE_ERROR * then.error, floor):
            error, earlier = format_error(now.error), format_error(then.error)
            text = f"Regression: the outputs' error against the CPU is {error}, up from {earlier}."
            yield check_result("baseline-error", "error", text)


def _speed_regressions(report: Report, run: Run, baseline: Report, before: Run) -> list[Finding]:
    if run.timing is None or before.timing is None or before.evidence != "hardware":
        why = "both runs must be on hardware"
    elif run.environment.adapter != before.environment.adapter:
        why = f"the baseline ran on another device, {before.environment.adapter}"
    elif not have_same_sizes([report, baseline]):
        why = "the baseline had inputs of other sizes"
    elif is_clearly_faster(before.timing, run.timing):
        times = format_ms(run.timing.median_ms), format_ms(before.timing.median_ms)
        return [
            check_result("baseline-latency", "error", "Regression: the median run takes {}, up from {}.".format(*times))
        ]
    else:
        return []
    return [check_result("baseline-latency", "warning", f"Speed was not held to the baseline: {why}.")]
