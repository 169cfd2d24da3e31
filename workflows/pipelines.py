"""A diffusion pipeline as a whole, once its parts have been timed."""

from ..model.defaults import DEFAULT_STEPS
from ..model.folders.steps import is_guided_by_batch
from ..profiler.generation.pipeline import add_up
from ..profiler.generation.results import PipelineTime
from ..runtime.targets import Target
from .analysis import Analysis


def is_pipeline(analysis: Analysis) -> bool:
    """Whether the request is about a diffusion pipeline as a whole, and not about one part of it."""
    folder = analysis.folder
    return bool(folder and folder.opened.info.kind == "diffusion" and folder.asked == folder.opened.info.stages)


def add_pipeline_time(analysis: Analysis, target: Target) -> PipelineTime | None:
    """From the target's runs in the report, which it joins. None if there is no pipeline, or no part was timed."""
    report, folder = analysis.report, analysis.folder
    runs = {run.part or "": run for run in report.runs if run.provider == target.spec}
    times = {part: run.timing.median_ms for part, run in runs.items() if run.timing and not run.error}
    if not (folder and times and is_pipeline(analysis)):
        return None
    steps = analysis.request.steps or DEFAULT_STEPS
    pipeline = add_up(folder.opened.info, target.spec, times, steps, is_guided_by_batch(folder.opened))
    pipeline.title, pipeline.evidence = target.provider.title, runs[next(iter(times))].evidence
    report.pipelines = [*(report.pipelines or ()), pipeline]
    analysis.publish()
    return pipeline
