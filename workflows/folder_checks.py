"""The checks of a folder as a whole: its tokens, and the time of a token or of a pipeline's step."""

from collections.abc import Iterator

from ..compiler.results import Finding
from ..model.units import format_ms
from ..profiler.comparison.speed import is_clearly_faster, pace_of_first_token, pace_of_tokens
from ..profiler.generation.results import Generation
from ..report.document import Report
from ..runtime.targets import Target
from .analysis import Analysis
from .check_results import OF_THE_WHOLE, Severity, check_result, on_provider
from .generating import measure_generation
from .pipelines import add_pipeline_time, is_pipeline

# With so little time to sample in, it generates once.
_ONCE_S = 1e-6


def check_whole(analysis: Analysis, target: Target, budget_ms: float | None, baseline: Report | None) -> list[Finding]:
    """After every stage has been checked on the target."""
    if is_pipeline(analysis):
        pipeline = add_pipeline_time(analysis, target)
        is_known = pipeline and pipeline.evidence == "hardware" and not pipeline.untimed
        step_ms = pipeline.step_ms if pipeline and is_known else None
        return [_budget("step", step_ms, budget_ms, "not every part was timed on hardware")] if budget_ms else []
    before = on_provider(baseline.generations or [], target.spec) if baseline else None
    generation = measure_generation(analysis, target, None if budget_ms or before else _ONCE_S)
    if before and any(each.severity == "error" for each in _regressions(generation, before)):
        # One busy moment must not fail a build.
        analysis.report.generations = [each for each in analysis.report.generations or () if each is not generation]
        generation = measure_generation(analysis, target)
    if error := generation.error:
        return [_result("generation", "error", f"It does not generate. {error.message}", error.blame_reason)]
    checks = [*_tokens(generation)]
    if budget_ms:
        pace, why = pace_of_tokens(generation), "no token after the first was timed on hardware"
        checks.append(_budget("token", pace.median_ms if pace and not pace.emulated else None, budget_ms, why))
    return [*checks, *_regressions(generation, before)] if before else checks


def _result(name: str, severity: Severity, text: str, advice: str = "") -> Finding:
    return check_result(name + OF_THE_WHOLE, severity, text, advice)


def _tokens(generation: Generation) -> Iterator[Finding]:
    """Where they differ, the stage at fault has the finding."""
    if not (agreement := generation.agreement):
        why = generation.notes[-1].removeprefix("The tokens were not checked. ") if generation.notes else ""
        yield _result("tokens", "warning", f"The tokens were not checked. {why}".strip())
    elif agreement.verdict == "match":
        yield _result("tokens", "note", agreement.text)


def _budget(unit: str, taken_ms: float | None, budget_ms: float, why_not: str) -> Finding:
    budget = f"budget of {format_ms(budget_ms)}"
    if taken_ms is None:
        return _result("budget", "warning", f"The {budget} a {unit} was not judged: {why_not}.")
    is_met = taken_ms <= budget_ms
    text = f"The median {unit} takes {format_ms(taken_ms)}, {'within' if is_met else 'over'} the {budget}."
    return _result("budget", "note" if is_met else "error", text)


def _regressions(now: Generation, before: Generation) -> Iterator[Finding]:
    if before.evidence != "hardware" or before.error or not before.repeats:
        return  # It was not timed in earnest.
    reasons = {
        "both must generate on hardware": now.evidence != "hardware" or now.first_token_ms is None,
        f"the baseline ran on another device, {before.adapter}": now.adapter != before.adapter,
        f"the baseline's loop was that of {before.engine}": now.engine != before.engine,
        "the baseline had other numbers of tokens": _lengths(now) != _lengths(before),
    }
    if why := next((reason for reason, holds in reasons.items() if holds), ""):
        yield _result("baseline-tokens", "warning", f"Generating was not held to the baseline: {why}.")
        return
    for name, what, pace_of in (("first", "the first", pace_of_first_token), ("later", "a", pace_of_tokens)):
        if (then := pace_of(before)) and (pace := pace_of(now)) and is_clearly_faster(then, pace):
            text = f"Regression: {what} token takes {format_ms(pace.median_ms)}, up from {format_ms(then.median_ms)}."
            yield _result(f"baseline-{name}", "error", text)


def _lengths(generation: Generation) -> tuple[int, int]:
    return generation.prompt_tokens, generation.new_tokens
