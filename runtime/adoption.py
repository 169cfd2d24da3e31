"""Taking an existing Python into use as a runtime. Nothing is ever installed into it."""

import os
import shlex
import shutil
import sys
from dataclasses import replace
from pathlib import Path

from ..model.errors import InputError
from .records import record_name
from .runtimes import Runtime, list_runtimes, save_runtime
from .survey import look_into


def free_name(name: str) -> str:
    name = record_name(name)
    if any(runtime.name == name for runtime in list_runtimes()):
        raise InputError(f"There is already a runtime called '{name}'. Remove it first, or choose another name.")
    return name


def adopt_runtime(name: str, command: str) -> Runtime:
    return register(Runtime(free_name(name), split_command(command)))


def register(runtime: Runtime) -> Runtime:
    """A runtime exists from the moment that it has been seen to work."""
    contents = look_into(runtime)
    if not contents.ort_version:
        raise InputError(f"The runtime '{runtime.name}' was not added. {contents.problem}")
    runtime = replace(runtime, contents=contents)
    save_runtime(runtime)
    return runtime


def split_command(command: str) -> tuple[str, ...]:
    """A path, spaces and all, an environment's folder, or a command line. Workers start in another folder."""
    path = os.path.expanduser(command.strip())
    if os.path.isdir(path):
        inside = (Path(path, each) for each in ("bin/python", "Scripts/python.exe", "python.exe"))
        path = str(next(filter(Path.is_file, inside), path))
    if os.path.isfile(path):
        return (os.path.abspath(path),)  # Not resolved: a virtual environment's Python is a link.
    try:
        words = shlex.split(command.replace("\\", "\\\\") if sys.platform == "win32" else command)
    except ValueError as error:
        raise InputError(f"Cannot read the command {command}: {str(error).lower()}.") from error
    program = shutil.which(os.path.expanduser(words[0])) if words else None
    if program is None:
        raise InputError(f"There is no program called '{words[0] if words else ''}'.")
    arguments = (os.path.expanduser(word) for word in words[1:])
    located = (os.path.abspath(word) if os.path.dirname(word) and os.path.isfile(word) else word for word in arguments)
    return (os.path.abspath(program), *located)
