"""What the values of a weight are like. Plain data, so that the window can show it."""

from dataclasses import dataclass, field


@dataclass(slots=True)
class WeightStatistics:
    count: int
    zeros: int = 0
    nans: int = 0
    infinities: int = 0
    minimum: float | None = None
    """This and the figures below are of the finite values, and None when there are none."""
    maximum: float | None = None
    mean: float | None = None
    deviation: float | None = None
    beyond_float16: int = 0
    """Finite values that overflow where a provider computes in float16."""
    histogram: list[int] = field(default_factory=list)
    """Counts in equal steps from `minimum` to `maximum`."""
