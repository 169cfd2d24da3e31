"""The forms of a report: one file each, with `SUFFIX`, `TITLE`, `ORDER` and `render(report) -> str | bytes`.

`render` raises `InputError` where the report lacks what the form needs.
"""

import functools
import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ...model.errors import InputError
from ..document import Report


@dataclass(frozen=True)
class Format:
    suffix: str
    title: str
    render: Callable[[Report], str | bytes]


@functools.cache
def formats() -> list[Format]:
    modules = [importlib.import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)]
    ordered = sorted((module for module in modules if hasattr(module, "SUFFIX")), key=lambda module: module.ORDER)
    return [Format(module.SUFFIX, module.TITLE, module.render) for module in ordered]


def format_for(path: Path) -> Format:
    fitting = [each for each in formats() if path.name.lower().endswith(each.suffix)]
    if not fitting:
        suffixes = ", ".join(each.suffix for each in formats())
        raise InputError(f"The name {path.name} does not say what to write. End it with one of {suffixes}.")
    return max(fitting, key=lambda each: len(each.suffix))
