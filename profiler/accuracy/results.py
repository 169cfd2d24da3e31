"""What checking outputs yields, as plain data that reports hold.

An `error` is the root mean square of the differences as a share of that of the expected values: 0.01 is 1%.
"""

from dataclasses import field
from typing import Literal

from ...model.records import record

AccuracyVerdict = Literal["match", "differs", "not-comparable"]
WORST_FIRST: tuple[AccuracyVerdict, ...] = ("differs", "not-comparable", "match")
Fault = Literal["wrong-kernel", "fusion", "overflow", "underflow", "truncation", "rounding", "cache-binding", "unknown"]


@record
class ChannelError:
    index: int
    scale: float
    """The root mean square of its expected values, as a share of that of the whole tensor."""
    error: float
    """As a share of its own size."""
    is_lost: bool = False


@record
class OutputError:
    tensor: str
    verdict: AccuracyVerdict
    error: float | None = None
    peak_error: float | None = None
    """The worst element's difference, as a share of its expected value or of the tensor's typical one if larger."""
    max_abs_error: float | None = None
    note: str = ""
    """What the figures do not tell, such as another shape or NaNs."""
    channel_axis: int | None = None
    channels: list[ChannelError] = field(default_factory=list)
    """The worst ones, where their scales differ or some are lost. This and the fields below are for two models."""
    lost_channels: int = 0
    top_classes: int = 0
    """How many times the output chose a class; 0 if it is no choice among classes."""
    same_top_classes: int = 0


@record
class NodeError:
    node: str
    error: float
    """With all that it inherits from the nodes before it."""
    own_error: float | None = None
    """Against the CPU given the very inputs that the provider gave this node."""


@record
class Accuracy:
    verdict: AccuracyVerdict
    first_divergent_node: str | None = None
    text: str = ""
    """The verdict as a sentence or two. Names from the model stand between backticks."""
    fault: Fault | None = None
    """Why it differs."""
    precision: str = ""
    """The coarsest arithmetic in the run, which sets the tolerances: `float32`, `float16`, `int8` and so on."""
    error: float | None = None
    """Of the worst output."""
    outputs: list[OutputError] = field(default_factory=list)
    nodes: list[NodeError] = field(default_factory=list)
    """Empty unless intermediate results were probed."""
    probing_changed_result: bool = False
    cpu_off_node: str | None = None
    """Where ONNX Runtime's CPU provider is the one that is wrong."""
    culprit_pass: str | None = None
    """A pass of ONNX Runtime without which the outputs are right."""
    explanation: str = ""
    """The end of `text`, which says where and why it differs."""
