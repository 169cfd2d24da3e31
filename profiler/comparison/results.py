"""What comparing runs yields, as plain data that reports hold."""

from dataclasses import field

from ...compiler.results import Crossing, Device, NodePath
from ...model.defaults import DEFAULT_MAX_ERROR
from ...model.graph import Graph, ModelInfo
from ...model.records import record
from ...runtime.results import Evidence
from ..accuracy.results import AccuracyVerdict, OutputError
from ..generation.results import Generation, PipelineTime

NOT_RUN = "The two models were not run on the same inputs."


@record
class Layer:
    """A result that both models compute. Ids are in the entry's own graph, and the `first_` ones in the report's."""

    node: str
    first_node: str
    tensor: str
    first_tensor: str
    error: float
    """With all that it inherits from the layers before it."""
    error_before: float = 0.0
    """The worst among the layers that it is computed from."""
    channel_error: float | None = None
    """That of its worst lost channel. It is looked for only if an output has lost one."""


@record
class AgainstFirst:
    """An entry's outputs, with those of the first entry as the expected values."""

    verdict: AccuracyVerdict
    error: float | None = None
    """Of the worst output, pooled over all samples."""
    text: str = ""
    """Why it is not comparable."""
    max_error: float = DEFAULT_MAX_ERROR
    samples: int = 0
    """How many came from a folder; 0 if there was one set of inputs."""
    sample: str = ""
    """The worst one, on which the layers were measured; or the one on which a model failed."""
    generated: list[str] = field(default_factory=list)
    """The ids of the inputs whose values were generated. These and the outputs' ids are in the report's graph."""
    on_cpu: bool = False
    """One of the two could not be run on its provider, so both were run on the CPU."""
    renamed: dict[str, str] = field(default_factory=dict)
    """The names of the entry's inputs and outputs, by the first's, where they differ."""
    outputs: list[OutputError] = field(default_factory=list)
    layers: list[Layer] = field(default_factory=list)
    parting: Layer | None = None
    """Where the two part, if the outputs differ."""
    steepest: Layer | None = None
    """Where the error rises most on the way from there to the output."""
    stage_errors: dict[str, float | None] = field(default_factory=dict)
    """For two pipelines: the error of each other part. Where one has a worse verdict, `text` names it."""
    forced_steps: int = 0
    """For two language models: both were forced through so many tokens of the first one's text, for each prompt."""


@record
class OtherModel:
    """An entry's model, where that is not the first one, with what is known in the ids of its graph."""

    model: ModelInfo
    graph: Graph
    crossings: list[Crossing] = field(default_factory=list)


@record
class Entry:
    """One run's line of the summary. Entries are in the order of the report's runs; None is 'not known'."""

    label: str
    provider: str
    adapter: str = ""
    evidence: Evidence | None = None
    failure: str = ""
    accelerated_share: float | None = None
    partitions: int | None = None
    crossing_bytes: int | None = None
    median_ms: float | None = None
    low_ms: float | None = None
    """With `high_ms`, the spread: the 10th and 90th percentiles of the timed runs."""
    high_ms: float | None = None
    power_mode: str = ""
    peak_bytes: int | None = None
    """The most that live tensors take at once, from shapes."""
    host_peak_bytes: int | None = None
    device_peak_bytes: int | None = None
    energy_mj: float | None = None
    energy_covers: str = ""
    accuracy: AccuracyVerdict | None = None
    error: float | None = None
    """This and `accuracy` are against the CPU running the same model."""
    against_first: AgainstFirst | None = None
    weight_bytes: int | None = None
    other: OtherModel | None = None
    stage_ms: dict[str, float] = field(default_factory=dict)
    """For a folder: one run of each stage that was timed, by its title.

    There `failure`, `accuracy` and `error` are the worst of all stages, and `weight_bytes` is that of all parts.
    """
    generation: Generation | None = None
    pipeline: PipelineTime | None = None

    @property
    def was_held_against_first(self) -> bool:
        return bool(self.against_first and self.against_first.text != NOT_RUN)


@record
class Cell:
    node: str
    """Its id in that entry's own graph."""
    device: Device | None = None
    path: NodePath | None = None
    cause: str | None = None
    """The cause's `code`."""
    fused: int = 1
    """How many of the file's nodes share its kernel."""
    ms: float | None = None
    """The time of that whole kernel."""
    wrong: bool = False
    """The run's wrong answer starts here."""


@record
class Row:
    """One node of the file, however each provider fused it."""

    name: str
    op_type: str
    cells: list[Cell | None]
    """One for each entry; None where that entry's model has no such node."""
    differs: bool = False
    """In its path or cause, in being wrong or in being there at all. Another device or fusion alone does not count."""


@record
class Comparison:
    text: str = ""
    """Which is fastest, or why that cannot be said."""
    winner: int | None = None
    """An index into `entries`."""
    entries: list[Entry] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """How the things compared differ besides the provider: model, sizes, versions, driver."""
