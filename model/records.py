"""The classes that a report is made of. Every process defines all hundred of them before it can begin."""

import operator
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(field_specifiers=(field,))
def record(kind: type[T]) -> type[T]:
    """What `dataclass(slots=True)` gives, in half the time: that compiles `==` and `repr` anew for each class."""
    doc, kind.__doc__ = kind.__doc__, "-"  # Given none, it takes long to make one up.
    made: Any = dataclass(kind, slots=True, eq=False, repr=False)
    compared = operator.attrgetter("__class__", *(each.name for each in fields(made) if each.compare))

    def equals(self: object, other: object) -> bool:
        return compared(self) == compared(other) if type(self) is type(other) else NotImplemented

    made.__doc__, made.__eq__, made.__hash__, made.__repr__ = doc, equals, None, _show
    return made


def _show(self: Any) -> str:
    values = ", ".join(f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__qualname__}({values})"
