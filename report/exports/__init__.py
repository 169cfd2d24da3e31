"""The forms of a report.

A form that is saved to a file has `SUFFIX`, `TITLE`, `ORDER` and `render(report) -> str | bytes`, which raises
`InputError` where the report lacks what the form needs. Others may use `formats`, `format_for`, `terminal`, `markdown`
and `bundle`.
"""

import functools
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ...model.discovery import modules_in
from ...model.errors import InputError
from ...model.units import printable

if TYPE_CHECKING:
    from ..document import Report


@dataclass(frozen=True)
class Format:
    suffix: str
    title: str
    render: Callable[["Report"], str | bytes]


@functools.cache
def formats() -> list[Format]:
    return [Format(each.SUFFIX, each.TITLE, each.render) for each in modules_in(sys.modules[__name__], "SUFFIX")]


def format_for(path: Path) -> Format:
    fitting = [each for each in formats() if path.name.lower().endswith(each.suffix)]
    if not fitting:
        suffixes = ", ".join(each.suffix for each in formats())
        raise InputError(f"The name {path.name} does not say what to write. End it with one of {suffixes}.")
    return max(fitting, key=lambda each: len(each.suffix))


def printable_lines(text: str) -> str:
    return "\n".join(printable(line.removesuffix("\r").expandtabs()) for line in text.split("\n"))
