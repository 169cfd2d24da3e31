"""What quantizing a model is asked to do and what it yields, as plain data that reports hold.

Node and tensor ids are those of the report's graph. An `error` is a share: 0.05 is 5%.
"""

from dataclasses import field
from pathlib import Path
from typing import Literal

from ...model.defaults import DEFAULT_MAX_ERROR
from ...model.records import record
from ...runtime.results import NumberForm
from ..rewrites.results import FixStep, Standing

Part = Literal["weights", "activations"]
Width = Literal["8 bits", "16 bits", "float"]


@record
class QuantizeChoices:
    to: NumberForm | None = None
    """By default, what the provider wants."""
    data: Path | None = None
    """A folder of samples."""
    max_error: float = DEFAULT_MAX_ERROR
    promote: list[str] = field(default_factory=list)
    """Names or ids of nodes that get more bits, whatever the search finds."""
    demote: list[str] = field(default_factory=list)
    """Names or ids of nodes that the search must not promote."""
    search: bool = True
    """If False, only the nodes in `promote` are promoted."""
    allow_over_budget: bool = False
    """Write the best that was found, even if its error is above `max_error`."""


@record
class Sensitivity:
    node: str
    error: float
    """Of the worst output, when this node alone is rounded."""
    weights: float | None = None
    """When only its weights are. None if it has none, or they were not measured."""
    activations: float | None = None
    """When only its results are, and the model's inputs that it is the first to read."""
    share: float = 0.0
    """Its part of the squared error of all nodes together."""
    weight_bytes: int = 0
    """Of its weights, as they are quantized without promotion."""
    is_estimated: bool = False
    """In a large model, neighbours that cost little are measured together, and each gets an even part."""


@record
class Promotion:
    node: str
    weights: Width | None = None
    """What they were raised to. None where they were left as they are, as with `activations`."""
    activations: Width | None = None
    reason: Literal["error", "asked", "provider", "overflow"] = "error"
    """`provider` is for a node that the provider takes only in this form, and `overflow` for values beyond float16."""


@record
class Tried:
    """One quantized model that was built: a point of error against size and time."""

    error: float
    file_bytes: int
    promoted: list[str] = field(default_factory=list)
    median_ms: float | None = None
    """Measured, so only on hardware."""
    cpu_nodes: int | None = None
    """How many fall back, besides quantizing at the ends. None where the provider was not asked."""
    objection: str = ""
    """Why it cannot be used, whatever its error."""
    is_chosen: bool = False


@record
class Obstacle:
    """Something that keeps the error above the budget, or nodes off the device."""

    text: str
    nodes: list[str] = field(default_factory=list)
    advice: str = ""


@record
class OutputLoss:
    tensor: str
    error: float
    channel_error: float | None = None
    """Of its worst group of channels, where their scales differ so much that `error` hides the small ones."""
    channels: str = ""
    """Which those are, such as '4 to 83 of axis 1'."""


@record
class Quantization:
    text: str = ""
    """The result in one sentence."""
    form: NumberForm | None = None
    """None where a model that was quantized elsewhere was only measured."""
    error: float | None = None
    """Of the worst output or group of channels, on the samples that were held back. None until a model is built."""
    max_error: float = DEFAULT_MAX_ERROR
    sensitivity: list[Sensitivity] = field(default_factory=list)
    """Worst first."""
    promoted: list[str] = field(default_factory=list)
    promotions: list[Promotion] = field(default_factory=list)
    """What was done to each of `promoted`."""
    tried: list[Tried] = field(default_factory=list)
    """In the order in which they were built."""
    obstacles: list[Obstacle] = field(default_factory=list)
    outputs: list[OutputLoss] = field(default_factory=list)
    steps: list[FixStep] = field(default_factory=list)
    """What was changed besides the number form, such as pinned sizes and clamped masks."""
    before: Standing | None = None
    after: Standing | None = None
    float_bytes: int = 0
    file_bytes: int = 0
    """This and `float_bytes` include external data."""
    calibration_samples: int = 0
    judging_samples: int = 0
    is_held_back: bool = False
    """Calibration did not see the samples on which `error` was measured."""
    provider_error: float | None = None
    """Of the provider's own outputs, which an emulator gives for one sample. None where it was not run."""
    caution: str = ""
    """Must be shown with the result: that the inputs were generated, or too few."""
    failure: str = ""
    """That the quantizer or the provider failed, or that the provider's own outputs are far worse than `error`."""
    unchecked: list[str] = field(default_factory=list)
    original: str = ""
    """The name of the float model, where the report's model was quantized elsewhere and only measured."""
    output: str = ""
    """The name of the file that was written, if any."""
    has_model: bool = False
    """A model was chosen, and written to the draft if one was asked for. It may be over the budget."""
    is_complete: bool = False
    """False while the search goes on, and if it was cancelled."""

    @property
    def is_within_budget(self) -> bool:
        return self.error is not None and self.error <= self.max_error

    @property
    def is_acceptable(self) -> bool:
        """Only then is a model written without being forced."""
        return self.is_within_budget and not self.failure
