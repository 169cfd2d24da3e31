"""The report: everything that the command line prints and the window shows."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from ..compiler.passes.results import PassAnalysis, PassStep
from ..compiler.quantization.results import Quantization
from ..compiler.results import Cause, Crossing, Device, Finding, Kernel, Partition, PlacedNode, PlacementSummary
from ..compiler.rewrites.results import FixOutcome
from ..compiler.tuning.results import Tuning
from ..model.folders.results import Folder, Phase, stage_title
from ..model.graph import Graph, ModelInfo
from ..profiler.accuracy.results import Accuracy
from ..profiler.comparison.results import Comparison
from ..profiler.generation.results import Generation, PipelineTime
from ..profiler.tensors.results import KeptTensor
from ..profiler.timing.results import Timing
from ..runtime.results import Environment, Evidence, Failure, SessionSettings, Skipped
from .reduction import Reduction
from .splitting import Splitting

FORMAT = 1
# Building the schema takes a tenth of a second, and only reading and writing JSON need it.
_CONFIG = ConfigDict(ser_json_inf_nan="strings", defer_build=True)


def _section() -> Any:
    """A field that is absent from the JSON until it has been computed."""
    return Field(default=None, exclude_if=lambda value: value is None)


class Verdict(BaseModel):
    """The one sentence to read first. Names from the model stand between backticks."""

    text: str
    detail: str = ""
    """The fuller account, which does not repeat `text`."""
    level: str = "good"
    """`good`, `warning` or `bad`."""
    next_step: str = ""
    pin: dict[str, int] = {}
    """Dimensions to pin, where that is the next step."""
    pin_caution: str = ""
    """Must be shown wherever `pin` is offered: that a size is a guess, or belongs to a cache that grows."""


class Run(BaseModel):
    """One provider's view of the model."""

    model_config = _CONFIG

    provider: str
    """As it was asked for, such as `dml:1@winml`."""
    part: str | None = _section()
    """For a folder: which of its models."""
    phase: Phase | None = _section()
    key: str = ""
    """The same for runs of one model, at the same sizes and inputs, on the same provider with the same settings."""
    sizes: dict[str, int] = {}
    """The size of each of the model's free dimensions in this run."""
    supplied: list[str] | None = None
    """The ids of the inputs whose values the user gave. None where that was not recorded."""
    title: str = ""
    device: Device = "cpu"
    evidence: Evidence | None = None
    """None where the provider did not start."""
    error: Failure | None = None
    verdict: Verdict | None = _section()
    environment: Environment = Field(default_factory=Environment)
    settings: SessionSettings = Field(default_factory=lambda: SessionSettings(level="all"))
    summary: PlacementSummary | None = _section()
    nodes: list[PlacedNode] = []
    causes: list[Cause] = []
    findings: list[Finding] = []
    skipped: list[Skipped] = []
    kernels: list[Kernel] = []
    partitions: list[Partition] = []
    crossings: list[Crossing] = []
    passes: list[PassStep] | None = _section()
    pass_analysis: PassAnalysis | None = _section()
    timing: Timing | None = _section()
    accuracy: Accuracy | None = _section()
    log: str = ""
    """ONNX Runtime's log of creating the session, less its routine lines. It names nodes and tensors by id."""
    attachments: dict[str, str] = Field(default={}, exclude=True)
    """The whole log and profile by file name, for a bundle made in the same process. They are never saved."""

    @property
    def full_title(self) -> str:
        return f"{self.title}, {stage_title(self.part, self.phase)}" if self.part else self.title


@dataclass
class Stage:
    """A part of a folder, at the sizes of one phase. The runs with the same `part` and `phase` are about its graph."""

    part: str
    phase: Phase | None
    model: ModelInfo
    graph: Graph


@dataclass
class Sources:
    """The files that a report was made from. No output may replace them, and no bundle names their folders."""

    paths: list[str] = field(default_factory=list, compare=False)
    """Absolute. Two reports are equal wherever they came from."""

    @staticmethod
    def of(*paths: str | Path) -> "Sources":
        return Sources([*dict.fromkeys(str(Path(each).absolute()) for each in paths)])


class Report(BaseModel):
    model_config = _CONFIG

    format: int = FORMAT
    version: str = ""
    """Of the onnxscope that wrote it."""
    created: str = ""
    folder: Folder | None = _section()
    part: str | None = _section()
    """For a folder: the part, and with `phase` the stage, that `model` and `graph` describe."""
    phase: Phase | None = _section()
    model: ModelInfo
    runs: list[Run] = []
    generations: list[Generation] | None = _section()
    pipelines: list[PipelineTime] | None = _section()
    comparison: Comparison | None = _section()
    fix: FixOutcome | None = _section()
    tuning: Tuning | None = _section()
    quantization: Quantization | None = _section()
    reduction: Reduction | None = _section()
    splitting: Splitting | None = _section()
    tensors: list[KeptTensor] | None = _section()
    """Values that the user asked to keep."""
    graph: Graph
    stages: list[Stage] | None = _section()
    """For a folder: its other stages."""
    sources: SkipJsonSchema[Sources] = Field(default_factory=Sources, exclude=True)
    """Never saved."""

    @property
    def title(self) -> str:
        return self.folder.name if self.folder else self.model.name

    @property
    def has_stages(self) -> bool:
        """Whether it is of a folder with more than one."""
        return bool(self.folder and self.folder.stages[1:])

    @property
    def has_problems(self) -> bool:
        """Whether something in the files stops the model, or a part of the folder, from running."""
        models = (self.model, *(stage.model for stage in self.stages or ()))
        return any(each.problems for each in models) or bool(self.folder and self.folder.problems)

    @property
    def main_run(self) -> Run | None:
        """The run that a one-provider export is about: the one in the worst state, and the first among equals."""
        levels = {"bad": 0, "warning": 1}
        return min(
            self.runs,
            key=lambda run: (levels.get(run.verdict.level if run.verdict else "", 2), run.device == "cpu"),
            default=None,
        )
