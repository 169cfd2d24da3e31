"""What one image takes, as a sum of the times of a diffusion pipeline's parts."""

from collections.abc import Iterator

from ...model.units import counted, format_ms, format_share, listed
from ...profiler.generation.results import PipelineTime
from ...runtime.results import labelled
from ..document import Report
from .blocks import UNKNOWN, Section, Sentence, Table, sentences

ORDER = 6

SUM_NOTE = (
    "This is a sum of parts that were timed apart. It leaves out the tokenizer, the scheduler and loading, and takes "
    "it that all parts fit in memory at once."
)
_TWICE = "The text is encoded twice: as the prompt, and as the negative one."


def for_report(report: Report) -> Iterator[Section]:
    return map(pipeline_section, report.pipelines or ())


def pipeline_section(pipeline: PipelineTime) -> Section:
    title, headline = f"One image on {labelled(pipeline.title, pipeline.provider)}", pipeline_headline(pipeline)
    if pipeline.evidence != "hardware":
        return Section(title, [headline], pipeline.evidence or "")
    shares = [part.median_ms * part.calls / (pipeline.total_ms or 1) for part in pipeline.parts]
    rows = [
        (
            part.part,
            format_ms(part.median_ms),
            f"{part.calls:,}",
            *((format_ms(part.median_ms * part.calls), format_share(share)) if part.calls else (UNKNOWN, UNKNOWN)),
        )
        for part, share in zip(pipeline.parts, shares, strict=True)
    ]
    is_twice = any(part.calls == 2 and not part.is_per_step for part in pipeline.parts)
    idle = listed([f"`{part.part}`" for part in pipeline.parts if not part.calls])
    notes = [SUM_NOTE, *[_TWICE] * is_twice, *[f"Only an edit of an image needs {idle}."] * bool(idle)]
    table = Table(rows, ("Part", "One run", "Runs", "Together", "Share"), figures=range(1, 5), bars=shares)
    return Section(title, [headline, table, *sentences("note", " ".join(notes))], "sum")


def pipeline_headline(pipeline: PipelineTime) -> Sentence:
    if pipeline.evidence != "hardware":
        return Sentence("The device is emulated, so the time of an image is not known.", "note", headline=True)
    image, total = f"An image of {counted(pipeline.steps, 'step')}", format_ms(pipeline.total_ms)
    if pipeline.untimed:
        untimed = listed([f"`{part}`" for part in pipeline.untimed])
        return Sentence(f"{image} takes more than {total}: {untimed} could not be timed.", "warning", headline=True)
    return Sentence(f"{image} adds up to {total}, at {format_ms(pipeline.step_ms)} a step.", headline=True)
