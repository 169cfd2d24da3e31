"""Runtimes: commands that start a Python that has ONNX Runtime."""

import sys
from dataclasses import dataclass

from ..model.errors import InputError

DEFAULT = "default"


@dataclass(frozen=True)
class Runtime:
    name: str
    command: tuple[str, ...]


def list_runtimes() -> list[Runtime]:
    return [Runtime(DEFAULT, (sys.executable,))]


def find_runtime(name: str) -> Runtime:
    for runtime in list_runtimes():
        if runtime.name == name:
            return runtime
    raise InputError(f"There is no runtime called '{name}'. `onnxscope runtimes list` shows those that there are.")
