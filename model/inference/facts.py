"""What is known of a tensor, and the ways of combining that knowledge."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..graph import Dimension
from ..limits import MAX_RANK

MOST_VALUES = 128
"""Values are followed only in tensors up to this many elements."""
SOME_SIZE = "?"
"""A value that is not known but is a size, and so not negative."""

Shape = tuple[Dimension, ...]


class Fact(NamedTuple):
    dtype: str | None = None
    shape: Shape | None = None
    values: tuple[Any, ...] | None = None
    """Flattened. Each is a number, the name of a dimension, `SOME_SIZE` or None."""
    container: str = "tensor"

    @property
    def numbers(self) -> tuple[Any, ...] | None:
        """The values, if all of them are known."""
        if self.values is None or any(value is None or isinstance(value, str) for value in self.values):
            return None
        return self.values

    @property
    def elements(self) -> int | None:
        return None if self.shape is None else product(self.shape)


UNKNOWN = Fact()


class MismatchError(Exception):
    """The node cannot work on inputs of these sizes."""


class UnknownError(Exception):
    """A rule lacks something that it needs."""


def known(shape: Shape | None) -> Shape:
    if shape is None:
        raise UnknownError
    return shape


def product(sizes: Sequence[Dimension]) -> int | None:
    numbers = [size for size in sizes if isinstance(size, int)]
    return math.prod(numbers) if len(numbers) == len(sizes) else None


def plus(first: Dimension, second: Dimension) -> Dimension:
    return first + second if isinstance(first, int) and isinstance(second, int) else None


def as_shape(fact: Fact) -> Shape:
    """The sizes that a one-dimensional tensor holds."""
    if fact.values is None:
        if (rank := fact.elements) is None or rank > MAX_RANK:
            raise UnknownError
        return (None,) * rank
    return tuple(None if value == SOME_SIZE or isinstance(value, float) else value for value in fact.values)


def broadcast(*shapes: Shape) -> Shape:
    rank = max(map(len, shapes))
    result: list[Dimension] = []
    for sizes in zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True):
        others = {size for size in sizes if size != 1}
        numbers = {size for size in others if isinstance(size, int)}
        if len(numbers) > 1:
            raise MismatchError
        result.append(numbers.pop() if numbers else None if len(others) > 1 else others.pop() if others else 1)
    return tuple(result)


def either(first: Fact, second: Fact) -> Fact:
    """What holds whichever of the two a tensor turns out to be."""
    if first == second:
        return first
    shape = None
    if first.shape is not None and second.shape is not None and len(first.shape) == len(second.shape):
        shape = tuple(one if one == other else None for one, other in zip(first.shape, second.shape, strict=True))
    return Fact(first.dtype or second.dtype, shape, None, first.container)


def completed(inferred: Fact, declared: Fact) -> Fact:
    """`inferred` with its gaps filled from the file. Where they disagree the file is stale, as ONNX Runtime assumes."""
    if inferred.dtype is None and inferred.shape is None:
        return declared
    shape = inferred.shape
    if shape is None:
        shape = declared.shape
    elif declared.shape is not None and None in shape and len(shape) == len(declared.shape):
        shape = tuple(given if size is None else size for size, given in zip(shape, declared.shape, strict=True))
    return Fact(inferred.dtype or declared.dtype, shape, inferred.values, inferred.container)
