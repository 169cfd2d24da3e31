"""Merging neighbouring axes that an operator treats alike."""

import math
from collections.abc import Hashable, Sequence
from itertools import groupby


def around(shape: Sequence[int], axis: int) -> list[int]:
    """Three axes: all before `axis`, `axis` itself, and all after it."""
    return [math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])]


def runs(shape: Sequence[int], roles: Sequence[Hashable]) -> list[list[int]]:
    """Groups of neighbouring axes with equal roles. Axes of size 1 are left out, unless all are."""
    axes = [axis for axis, size in enumerate(shape) if size != 1] or list(range(len(shape)))[:1]
    return [list(group) for _, group in groupby(axes, key=roles.__getitem__)]


def merged(shape: Sequence[int], groups: Sequence[Sequence[int]]) -> list[int]:
    return [math.prod(shape[axis] for axis in group) for group in groups]


def aligned(shape: Sequence[int], rank: int) -> list[int]:
    return [1] * (rank - len(shape)) + list(shape)


def broadcast_runs(result: Sequence[int], operands: Sequence[Sequence[int]]) -> list[list[int]]:
    """Groups of axes along which the same operands are broadcast. The operands have the rank of `result`."""
    return runs(result, [tuple(shape[axis] == 1 for shape in operands) for axis in range(len(result))])
