"""What splitting a model yields, as plain data that reports hold."""

from dataclasses import field

from ..model.records import record


@record
class Part:
    file: str
    nodes: int
    inputs: list[str]
    """By name. Each is an input of the original, or an output of an earlier part."""
    outputs: list[str]
    verdicts: dict[str, str] = field(default_factory=dict)
    """By provider, the headline of its placement."""
    when: str = ""
    """For a branch, in words: when the original takes it."""


@record
class Splitting:
    text: str
    parts: list[Part] = field(default_factory=list)
    """In the order in which they run. Empty if they did not give the original's outputs, and were not written."""
    error: float | None = None
    """Of the parts' outputs against the original's, on the CPU. None where that could not be checked."""
