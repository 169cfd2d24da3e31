"""How a whole folder fared on one provider, for a comparison. Its nodes are compared for one stage only."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ..model.folders.results import stage_of, stage_title
from ..profiler.accuracy.results import WORST_FIRST
from ..profiler.comparison.results import Entry
from ..profiler.comparison.speed import Pace, pace_of, pace_of_tokens
from ..profiler.generation.results import Generation, PipelineTime
from ..report.document import Report, Run
from ..report.stages import own_stage, stage_reports


@dataclass
class FolderOutcome:
    """It is empty for a single file."""

    runs: list[Run] = field(default_factory=list)
    """One for each stage."""
    generation: Generation | None = None
    pipeline: PipelineTime | None = None
    weight_bytes: int = 0
    earlier: Entry | None = None
    """Its entry in a comparison that has kept only one stage."""

    def fill_in(self, entry: Entry) -> None:
        entry.generation, entry.pipeline, entry.weight_bytes = self.generation, self.pipeline, self.weight_bytes
        if earlier := self.earlier:
            entry.stage_ms, entry.failure, entry.weight_bytes = earlier.stage_ms, earlier.failure, earlier.weight_bytes
            entry.accuracy, entry.error = earlier.accuracy, earlier.error
            return
        entry.stage_ms = {_title(run): run.timing.median_ms for run in self.runs if run.timing}
        failures = [f"In `{_title(run)}`: {run.error.message}" for run in self.runs if run.error]
        failures += [self.generation.error.message] if self.generation and self.generation.error else []
        checks = [run.accuracy for run in self.runs]
        checks += [self.generation.agreement] if self.generation else []
        entry.failure = entry.failure or next(iter(failures), "")
        if judged := [each for each in checks if each]:
            worst = min(judged, key=lambda each: (WORST_FIRST.index(each.verdict), -(each.error or 0)))
            entry.accuracy, entry.error = worst.verdict, worst.error


@dataclass
class Race:
    paces: list[Pace | None]
    per: str
    is_alike: bool


def outcome_of(report: Report, run: Run) -> FolderOutcome:
    """`run` is that of any stage."""
    if not report.folder:
        return FolderOutcome()
    weights = sum(part.weight_bytes for part in report.folder.parts)
    if report.comparison and not report.stages and len(report.comparison.entries) == len(report.runs):
        earlier = next(entry for entry, each in zip(report.comparison.entries, report.runs, strict=True) if each is run)
        if earlier.generation or earlier.pipeline or len(earlier.stage_ms) > 1:
            return FolderOutcome([run], earlier.generation, earlier.pipeline, weights, earlier)
    # One provider can be asked for twice.
    twins = [x for x in report.runs if (x.provider, x.part, x.phase) == (run.provider, run.part, run.phase)]
    place = next(index for index, each in enumerate(twins) if each is run)
    runs = [[each for each in stage.runs if each.provider == run.provider] for stage in stage_reports(report)]
    generations = [each for each in report.generations or () if each.provider == run.provider]
    pipelines = [each for each in report.pipelines or () if each.provider == run.provider]
    return FolderOutcome(
        [each[place] for each in runs if place < len(each)],
        next((_without_node(each) for each in generations[place:]), None),
        next(iter(pipelines[place:]), None),
        weights,
    )


def _without_node(generation: Generation) -> Generation:
    """A comparison may not hold the graph that the id is in. The text names the node."""
    return replace(generation, agreement=generation.agreement and replace(generation.agreement, node=None))


def _title(run: Run) -> str:
    return stage_title(*stage_of(run))


def race_of(outcomes: Sequence[FolderOutcome]) -> Race | None:
    """What decides the winner, if it is not the time of one run."""
    if not all(each.runs for each in outcomes):  # A single file can only be held against one stage.
        return None
    if any(paces := [pace_of_tokens(each.generation) for each in outcomes]):
        racing = [each.generation for each, pace in zip(outcomes, paces, strict=True) if pace and not pace.emulated]
        return Race(paces, " a token", len({(each.prompt_tokens, each.new_tokens) for each in racing if each}) < 2)
    if any(paces := [_pace_of_image(each) for each in outcomes]):
        return Race(paces, " an image", len({each.pipeline.steps for each in outcomes if each.pipeline}) < 2)
    return None


def _pace_of_image(outcome: FolderOutcome) -> Pace | None:
    if not (pipeline := outcome.pipeline) or pipeline.untimed:
        return None
    calls, total = {each.part: each.calls for each in pipeline.parts}, Pace(pipeline.total_ms)
    for count, pace in ((calls.get(run.part or "", 0), pace_of(run.timing)) for run in outcome.runs if run.timing):
        total.below_ms += count * pace.below_ms
        total.above_ms += count * pace.above_ms
    return total


def folder_notes(first: Report, outcomes: Sequence[tuple[str, FolderOutcome]]) -> Iterator[str]:
    """`outcomes` come with their labels."""
    if any(len(outcome.runs) > 1 or outcome.earlier for _, outcome in outcomes) and first.folder:
        own = own_stage(first)
        yield (
            f"Nodes, compute, bytes, memory and energy are those of `{stage_title(own.part or '', own.phase)}`. "
            "For another stage, add --part or --phase."
        )
    generations = {label: each.generation for label, each in outcomes if each.generation}
    if len({each.engine for each in generations.values() if each.first_token_ms}) > 1:
        yield f"The loops differ: {'; '.join(f'{x.engine} for `{label}`' for label, x in generations.items())}."
    for label, outcome in outcomes:
        wrong = [run.accuracy.text for run in outcome.runs if run.accuracy and run.accuracy.verdict == "differs"]
        agreement = outcome.generation and outcome.generation.agreement
        wrong += [agreement.text] if agreement and agreement.verdict == "differs" else []
        yield from (f"`{label}`: {text}" for text in wrong[:1])
