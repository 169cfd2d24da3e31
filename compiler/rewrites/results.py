"""What fixing a model yields, as plain data that reports hold."""

from dataclasses import dataclass


@dataclass(slots=True)
class FixOutcome:
    pass
