"""What generating shows, as plain data that reports hold."""

from dataclasses import dataclass, field
from typing import Literal

from ...model.folders.results import Phase
from ...model.records import record
from ...runtime.results import Evidence, Failure


@record
class PhaseMemory:
    """Measured, above what the process held before it loaded anything."""

    phase: Literal["loaded", "prefill", "decode"]
    host_bytes: int | None = None
    device_bytes: int | None = None


@record
class TokenAgreement:
    """A provider against the CPU, both forced through the same tokens."""

    steps: int
    same_tokens: int
    """Steps at which both would have chosen the same token."""
    error: float
    """That of the worst step's logits."""
    verdict: Literal["match", "differs"]
    first_divergent_step: int | None = None
    """0 is the prefill. A near tie that rounding explains does not count."""
    part: str | None = None
    node: str | None = None
    """Where that step first goes wrong, as an id in the graph of `part`."""
    phase: Phase | None = None
    """With `part`, the stage in which that node was found."""
    text: str = ""
    """The verdict in a sentence or two. It names no token."""
    advice: str = ""
    precision: str = ""
    """The coarsest arithmetic, which sets what rounding explains."""
    step_errors: list[float] = field(default_factory=list)


@dataclass
class Generation:
    """One provider generating with a folder's language model."""

    provider: str
    prompt_tokens: int
    new_tokens: int
    title: str = ""
    engine: Literal["onnxruntime-genai", "onnxscope"] = "onnxscope"
    """Whose loop it was."""
    evidence: Evidence | None = None
    error: Failure | None = None
    max_length: int | None = None
    load_ms: float | None = None
    first_token_ms: float | None = None
    """The encoder if there is one, the prefill, and choosing the first token."""
    prefill_tokens_per_s: float | None = None
    decode_tokens_per_s: float | None = None
    """Without the first token."""
    token_ms: list[float] = field(default_factory=list)
    """The time of each later token, as the context grows."""
    decode_limit_tokens_per_s: float | None = None
    """What the device's memory bandwidth allows."""
    cache_bytes_per_token: int | None = None
    memory: list[PhaseMemory] = field(default_factory=list)
    encoder_ms: float | None = None
    real_time_factor: float | None = None
    """For speech: the time taken, as a share of the length of the sound."""
    agreement: TokenAgreement | None = None
    engine_version: str = ""
    adapter: str = ""
    setup_ms: float | None = None
    """Allocating the cache for one generation. It is not part of `first_token_ms`."""
    cold_first_token_ms: float | None = None
    """That of the first generation after loading. The other times are medians of the later ones, if there were any."""
    repeats: int = 0
    """How many generations those medians are of."""
    first_token_range_ms: tuple[float, float] | None = None
    decode_range_tokens_per_s: tuple[float, float] | None = None
    """The least and the most among those generations."""
    decode_bytes: int | None = None
    """The weights and the cache that one decode step must read, from shapes."""
    bandwidth_bytes: float | None = None
    """Measured, for one second."""
    sound_s: float | None = None
    """The length of the sound that the encoder is given, with its padding."""
    notes: list[str] = field(default_factory=list)


@record
class PartTime:
    part: str
    median_ms: float
    calls: int
    """For one image. 0 for a part that only an edit of an image needs."""
    is_per_step: bool = False


@dataclass
class PipelineTime:
    """One image on one provider. It is a sum of parts that were timed apart, without the app's own work."""

    provider: str
    steps: int
    parts: list[PartTime]
    total_ms: float
    title: str = ""
    evidence: Evidence | None = None
    untimed: list[str] = field(default_factory=list)
    """Parts that an image needs and that have no time, so that `total_ms` is too low."""

    @property
    def step_ms(self) -> float:
        return sum(part.median_ms for part in self.parts if part.is_per_step)
