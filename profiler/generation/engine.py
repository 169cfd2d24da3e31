"""What a loop that generates tokens offers, whoever's loop it is."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from .results import PhaseMemory


@dataclass
class Generated:
    tokens: list[int]
    """The likeliest at each step, whichever was then forced."""
    step_s: list[float]
    """Timed in the worker. The first is the time to the first token."""
    encoder_s: float | None = None
    memory: list[PhaseMemory] = field(default_factory=list)
    logits: np.ndarray | None = None
    """The last position's at each step, if the tokens were forced."""


class Engine(Protocol):
    """Use it in a `with` block. Its methods raise `ProviderError`."""

    def load(self) -> float:
        """Returns the seconds that it took."""
        ...

    def generate(self, prompt: Sequence[int], new_tokens: int, forced: Sequence[int] | None = None) -> Generated:
        """It does not stop at the end of the text. With an encoder of text, `prompt` is that encoder's input."""
        ...
