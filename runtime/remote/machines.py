"""Making another machine a runtime, and looking after the cache there."""

import re
import subprocess
from contextlib import closing, suppress

from ...model.errors import InputError
from ..processes import Workplace
from ..runtimes import Machine, Runtime, Shell
from . import ssh
from .frames import SILENCE_S
from .link import Link, NoPythonError
from .shells import WHICH_SHELL, readings_of, shell_from, start_of, usual_starts

_NEEDS = "Install onnxscope there, or name a Python that has ONNX Runtime 1.24 or later with --python."


def reach(name: str, host: str, python: str | None, cache_bytes: int) -> Runtime:
    """A runtime whose Python starts. Raises `MachineError` if the machine cannot be reached."""
    machine = Machine(host, _shell_of(name, host), cache_bytes)
    command = (_found(name, machine),) if python is None else _working(name, machine, python)
    return Runtime(name, command, machine=machine)


def cached_bytes(runtime: Runtime, clears: bool = False) -> tuple[int, int]:
    """How many were freed, and how many the machine still holds."""
    machine = runtime.machine
    assert machine is not None
    with closing(Link(runtime.name, machine.host, start_of(machine.shell, runtime.command))) as link:
        freed, held = link.call("cache", clears)
        return freed, held


def _shell_of(name: str, host: str) -> Shell:
    with closing(Workplace()) as workplace:
        workplace.adopt(process := ssh.start_ssh(name, host, WHICH_SHELL))
        try:
            answer, said = (each.decode(errors="replace") for each in process.communicate(timeout=SILENCE_S))
        except subprocess.TimeoutExpired:
            raise ssh.not_connected(name, host, "timed out") from None
    if process.returncode == ssh.OWN_FAILURE:
        raise ssh.not_connected(name, host, said)
    return shell_from(answer)


def _found(name: str, machine: Machine) -> str:
    has_python = False
    for start in usual_starts(machine.shell):
        with closing(Link(name, machine.host, start)) as link, suppress(NoPythonError):
            if python := link.call("find_python"):
                return python
            has_python = True
    raise InputError(f"{'No Python there has ONNX Runtime' if has_python else 'No Python was found there'}. {_NEEDS}")


def _working(name: str, machine: Machine, command: str) -> tuple[str, ...]:
    words = ""
    for python in readings_of(machine.shell, command):
        with closing(Link(name, machine.host, start_of(machine.shell, python))) as link:
            try:
                link.call("stamp", "")
                return python
            except NoPythonError:
                words = words or link.last_words
    may_lack_quotes = re.match(r"[^\"']+ [^\"']+ -", command)
    advice = "A path with spaces needs quotes if other words go with it. " if may_lack_quotes else ""
    raise InputError(f"The command {command} does not start a Python there. {advice}{words}".strip())
