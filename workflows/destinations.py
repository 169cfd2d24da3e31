"""The one check of a file that a user asks to have written, made before the work and again before writing."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from ..model.errors import InputError
from ..model.files import is_same_file, is_special_file
from ..report.document import Sources
from .request import Request


def sources_of(request: Request, *others: Path) -> Sources:
    """A model's external data is known only once it has been read, so that is among the `others`."""
    paths = [Path(request.model), *map(Path, request.custom_op_libraries), *others]
    for spec in request.inputs:
        for _, path in _readings(spec):
            paths += [path, *path.glob("input_*.pb"), *path.glob("*.npy")] if path.is_dir() else [path]
    return Sources.of(*paths)


def with_absolute_paths(request: Request) -> Request:
    """For a request that is kept, and may be used again from another folder."""
    inputs = [next((f"{name}{path.absolute()}" for name, path in _readings(spec)), spec) for spec in request.inputs]
    libraries = [Path(each).absolute() for each in request.custom_op_libraries]
    return replace(request, inputs=inputs, custom_op_libraries=libraries)


def _readings(spec: str) -> Iterator[tuple[str, Path]]:
    """`NAME=`, or nothing, and a path. Names and paths may both hold '=', so the path is any tail that exists."""
    parts = str(spec).split("=")
    for start in range(len(parts)):
        if os.path.exists(tail := os.path.expanduser("=".join(parts[start:]))):
            yield "".join(f"{part}=" for part in parts[:start]), Path(tail)


def check_destination(path: Path, sources: Iterable[str | Path]) -> None:
    """Refuses what cannot be written, and any of the `sources` under whatever name."""
    if os.path.isdir(path):
        raise InputError(f"Cannot write {path}: it is a folder. Give the name of a file.")
    if source := next((each for each in sources if is_same_file(path, each)), None):
        raise InputError(
            f"Writing {path} would overwrite the original {Path(source).name}, which is being read. "
            "Choose another name."
        )
    if is_special_file(path):
        return
    folder = os.path.dirname(os.path.realpath(path))
    if not os.path.isdir(folder):
        raise InputError(f"Cannot write {path}: its folder does not exist. Name a folder that exists.")
    if not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write {path}: its folder is read-only.")
