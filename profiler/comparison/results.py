"""What comparing runs yields, as plain data that reports hold."""

from dataclasses import dataclass


@dataclass(slots=True)
class Comparison:
    pass
