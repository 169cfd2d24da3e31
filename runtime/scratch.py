"""Temporary folders that do not outlive the app."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import psutil

_PREFIX = "onnxscope-"


def make_scratch_folder() -> Path:
    """Named after this process, so that `sweep_abandoned_folders` can tell when nobody owns it."""
    return Path(tempfile.mkdtemp(prefix=f"{_PREFIX}{os.getpid()}-")).resolve()


@contextmanager
def scratch_folder() -> Iterator[Path]:
    folder = make_scratch_folder()
    try:
        yield folder
    finally:
        remove_folder(folder)


def without_scratch_folders(variables: Mapping[str, str]) -> dict[str, str]:
    """For a command that is not ours, which may not cope with the private TMPDIR that a job of the window has."""
    return {
        key: value for key, value in variables.items() if key != "TMPDIR" or not Path(value).name.startswith(_PREFIX)
    }


def outside_scratch_folders(folder: Path) -> Path:
    """The folder of the user's that holds `folder`."""
    return next(each for each in (folder, *folder.parents) if not each.name.startswith(_PREFIX))


def remove_folder(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


def sweep_abandoned_folders() -> None:
    """Remove what a power cut or a kill of the whole process tree left behind."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}[0-9]*-*"):
        owner = folder.name.split("-")[1]
        if owner.isdigit() and len(owner) < 10 and not psutil.pid_exists(int(owner)):
            remove_folder(folder)
