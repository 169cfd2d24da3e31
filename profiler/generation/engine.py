"""What a loop that generates tokens offers, whoever's loop it is."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol, Self

import numpy as np

from ...runtime.worker.messages import MemoryReading
from .results import PhaseMemory


@dataclass
class Generated:
    tokens: list[int]
    """The likeliest at each step, whichever was then forced. With none forced, a config may have them sampled."""
    step_s: list[float]
    """Timed in the worker. The first is the time to the first token."""
    encoder_s: float | None = None
    memory: list[PhaseMemory] = field(default_factory=list)
    logits: np.ndarray | None = None
    """The last position's at each step, if the tokens were forced."""
    setup_s: float | None = None
    """Allocating the cache, where that comes before the prompt is given."""


class Engine(Protocol):
    """Use it in a `with` block. Its methods raise `ProviderError`."""

    def __enter__(self) -> Self: ...

    def __exit__(self, *_: object) -> None: ...

    def load(self) -> float:
        """Returns the seconds that it took."""
        ...

    def generate(self, prompt: Sequence[int], new_tokens: int, forced: Sequence[int] | None = None) -> Generated:
        """It does not stop at the end of the text. With an encoder of text, `prompt` is that encoder's input."""
        ...

    def repeat(self, prompt: Sequence[int], new_tokens: int, count: int) -> list[Generated]:
        """For their times: so many generations with as little as possible in between."""
        ...


def memory_by_phase(
    before: MemoryReading, loaded: MemoryReading, prefill: MemoryReading, decode: MemoryReading
) -> list[PhaseMemory]:
    """From a reading before loading, and one at the end of each phase."""

    def rise(now: int | None, then: int | None) -> int | None:
        return max(0, now - (then or 0)) if now else None

    def rises(now: MemoryReading) -> tuple[int | None, int | None]:
        return rise(now.host_bytes, before.host_bytes), rise(now.device_bytes, before.device_bytes)

    return [
        PhaseMemory("loaded", *rises(loaded)),
        PhaseMemory("prefill", *rises(prefill)),
        PhaseMemory("decode", *rises(decode)),
    ]
