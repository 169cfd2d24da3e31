"""What looking at a tensor yields, as plain data. The values themselves stay in files."""

from dataclasses import field
from pathlib import Path
from typing import Literal

from ...model.records import record

Role = Literal["values", "expected", "actual", "difference"]


@record
class Statistics:
    """Complex values count by magnitude. A place is an index into the flattened tensor."""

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
    """Counts in equal steps over `histogram_range`."""
    histogram_range: tuple[float, float] = (0, 1)
    minimum_at: int | None = None
    maximum_at: int | None = None
    first_nan_at: int | None = None
    first_infinity_at: int | None = None

    @property
    def worst_at(self) -> int | None:
        """The first NaN or infinity, or else the value furthest from 0."""
        is_negative = -(self.minimum or 0) > (self.maximum or 0)
        places = (self.first_nan_at, self.first_infinity_at, self.minimum_at if is_negative else self.maximum_at)
        return next((place for place in places if place is not None), None)


@record
class Layer:
    title: str
    role: Role
    file: Path
    statistics: Statistics


@record
class Part:
    """Arrays of one shape, to be seen side by side. A sequence has a part for each item."""

    title: str
    shape: tuple[int, ...]
    layers: list[Layer]
    summary: str = ""
    """How far the actual values are from the expected ones."""

    @property
    def is_comparison(self) -> bool:
        return self.layers[-1].role == "difference"


@record
class TensorValues:
    name: str
    kind: str
    """Such as 'Weight · int4'."""
    parts: list[Part]
    notes: list[str] = field(default_factory=list)
    """Where the values come from, and why any are missing."""
    sources: list[str] = field(default_factory=list)
    """The files that were read, which no saved array may replace."""


@record
class KeptArray:
    title: str
    role: Role
    npy: str
    """The contents of a .npy file, in base64."""


@record
class KeptTensor:
    """Values that the user asked to have in the report."""

    tensor: str
    name: str
    kind: str
    arrays: list[KeptArray]
    notes: list[str] = field(default_factory=list)
