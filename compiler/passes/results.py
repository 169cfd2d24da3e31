"""What replaying passes yields, as plain data that reports hold."""

from dataclasses import dataclass


@dataclass(slots=True)
class PassStep:
    name: str
    nodes_before: int
    nodes_after: int


@dataclass(slots=True)
class PassAnalysis:
    pass
