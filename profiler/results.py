"""What profiling yields, as plain data that reports hold."""

from dataclasses import dataclass


@dataclass(slots=True)
class Timing:
    median_ms: float
    breakdown_ms: dict[str, float]
