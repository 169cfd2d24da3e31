"""Visiting every record inside a report, whichever section it belongs to."""

import functools
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any

from pydantic import BaseModel


def field_names(record: Any) -> list[str]:
    return _names_of(type(record))


@functools.cache
def _names_of(kind: Any) -> list[str]:
    return list(kind.model_fields) if issubclass(kind, BaseModel) else [each.name for each in fields(kind)]


def records(value: Any) -> Iterator[Any]:
    """`value` if it is a dataclass or a model, and all such inside it."""
    pending = [value]
    while pending:
        current = pending.pop()
        if isinstance(current, dict):
            current = list(current.values())
        if isinstance(current, list | tuple):
            # A column of half a million numbers holds no records.
            if current and not isinstance(current[0], int | float | str):
                pending += current
        elif isinstance(current, BaseModel) or is_dataclass(current):
            yield current
            pending += (getattr(current, name) for name in field_names(current))
