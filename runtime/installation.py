"""Adding and removing runtimes: one that we install and own, or a Python of the user's that we never change."""

import logging
import os
import queue
import re
import secrets
import shlex
import shutil
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import psutil

from ..model.errors import InputError
from .home import record_name
from .plugins import list_plugins, plugin_record
from .processes import Workplace
from .recipes import OLDEST_GENAI, Recipe, find_recipe
from .results import MachineError
from .runtimes import DEFAULT, Runtime, find_runtime, list_runtimes, record_of, runtimes_folder, save_runtime
from .scratch import remove_folder
from .spawning import spawn
from .survey import as_it_is, look_into
from .transport import Progress

_FOLDER = re.compile(r"(?P<name>.+)-(?P<owner>\d{1,9})-[0-9a-f]{4}")
_DOWNLOAD = re.compile(r"Downloading (\S+) \(([\d.]+)([KMG])iB\)")
_DOWNLOADED = re.compile(r"Download(?:ed|ing) (\S+)$")
_MEGABYTES = {"K": 0.001, "M": 1.05, "G": 1074}
# uv does not read pip's settings, on which a company's network may depend.
_FROM_PIP = {"PIP_INDEX_URL": "UV_DEFAULT_INDEX", "PIP_CERT": "SSL_CERT_FILE"}


def install_runtime(name: str, progress: Progress) -> Runtime:
    name = free_name(name.replace("==", "-"))
    recipe = find_recipe(name)
    sweep_unfinished()
    folder = runtimes_folder() / f"{name}-{os.getpid()}-{secrets.token_hex(2)}"
    python = str(folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python"))
    try:
        progress(f"Making an environment for {recipe.title}", None)
        folder.parent.mkdir(parents=True, exist_ok=True)
        _run_uv(["venv", "--no-project", "--python", sys.executable, str(folder)], progress)
        progress("Finding packages", None)
        _run_uv(["pip", "install", "--python", python, "--only-binary", ":all:", *recipe.requirements], progress)
        _add_genai(recipe, Runtime(name, (python,), folder.name), folder, progress)
        progress("Checking that it works", None)
        free_name(name)  # Another process may have added it meanwhile.
        return register(Runtime(name, (python,), folder.name))
    except OSError as error:
        raise InputError(f"Cannot install into {folder.parent}: {error.strerror or error}.") from error
    finally:
        if not _is_in_use(folder):
            remove_folder(folder)


def _add_genai(recipe: Recipe, runtime: Runtime, folder: Path, progress: Progress) -> None:
    """The newest release that fits, if any does. What it asks for is left out, as that would overwrite the build."""
    if not (version := look_into(runtime).ort_version):
        return
    progress("Finding onnxruntime-genai", None)
    package, partner = recipe.genai_requirements(version)
    asked, chosen = folder / "genai.in", folder / "genai.txt"
    asked.write_text(f"{package}>={OLDEST_GENAI}\n{partner}\n")
    common = ["--python", runtime.command[0], "--only-binary", ":all:"]
    try:
        _run_uv(["pip", "compile", *common, "--no-header", "--no-annotate", "-o", str(chosen), str(asked)], progress)
        pins = [each for each in chosen.read_text().split() if each.startswith(f"{package}==")]
        _run_uv(["pip", "install", *common, "--no-deps", *pins], progress)
    except InputError as error:
        logging.getLogger(__name__).warning("The runtime '%s' goes without %s. %s", runtime.name, package, error)


def remove_runtime(name: str) -> Runtime:
    """Deletes a managed runtime's environment, and only forgets an adopted one. Its plugins go with it."""
    runtime = find_runtime(name)
    if runtime.name == DEFAULT:
        raise InputError("The default runtime is onnxscope's own environment, and cannot be removed.")
    record_of(runtime.name).unlink()
    for plugin in list_plugins():
        if plugin.runtime == runtime.name:
            plugin_record(plugin.id).unlink()
    if _FOLDER.fullmatch(runtime.folder):
        remove_folder(runtimes_folder() / runtime.folder)
    sweep_unfinished()
    return runtime


def sweep_unfinished() -> None:
    """Remove what a killed installation left, or what Windows would not let a removal delete."""
    for folder in runtimes_folder().glob("*"):
        parts = _FOLDER.fullmatch(folder.name)
        if parts and not _is_in_use(folder) and not psutil.pid_exists(int(parts["owner"])):
            remove_folder(folder)


def _is_in_use(folder: Path) -> bool:
    try:
        return folder.name in record_of(folder.name.rsplit("-", 2)[0]).read_text(errors="replace")
    except (FileNotFoundError, NotADirectoryError):
        return False


def _run_uv(arguments: list[str], progress: Progress) -> None:
    from uv import find_uv_bin

    variables = {theirs: os.environ[pips] for pips, theirs in _FROM_PIP.items() if os.environ.get(pips)}
    workplace, downloads, said = Workplace(), _Downloads(), []
    # With its cache in the workplace, uv leaves nothing outside the environment.
    cache = workplace.folder / "cache"
    command = [find_uv_bin(), "--color=never", "--no-python-downloads", f"--cache-dir={cache}", *arguments]
    try:
        process = spawn(command, env=variables | dict(os.environ) | {"UV_LINK_MODE": "copy"}, cwd=workplace.folder)
        workplace.adopt(process)
        assert process.stdout is not None
        for line in _lines(process.stdout):
            said += filter(None, [line])
            if state := downloads.after(line):
                progress(*state)
        if process.wait():
            raise InputError(f"Nothing was installed. {_why_failed(said)}")
    finally:
        workplace.close()


def _lines(output: IO[bytes]) -> Iterator[str]:
    """With an empty line whenever none has come for a moment, so that the reader can be cancelled."""
    lines: queue.Queue[bytes | None] = queue.Queue()

    def listen() -> None:
        with output:
            for line in output:
                lines.put(line)
        lines.put(None)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        try:
            if (line := lines.get(timeout=0.5)) is None:
                return
            yield line.decode(errors="replace").strip()
        except queue.Empty:
            yield ""


class _Downloads:
    """Follows uv's account of its downloads, which tells only when each begins and ends."""

    def __init__(self) -> None:
        self._waiting: dict[str, float] = {}
        self._total = 0.0

    def after(self, line: str) -> tuple[str, float | None] | None:
        if found := _DOWNLOAD.match(line):
            self._waiting[found[1]] = float(found[2]) * _MEGABYTES[found[3]]
            self._total += self._waiting[found[1]]
        elif found := _DOWNLOADED.match(line):
            self._waiting.pop(found[1], None)
        if not self._waiting:
            return ("Installing", None) if self._total else None
        largest = max(self._waiting, key=self._waiting.__getitem__)
        done = 1 - sum(self._waiting.values()) / self._total
        return f"Downloading {largest} ({self._total:,.0f} MB in all)", done or None


def _why_failed(lines: list[str]) -> str:
    start = next((index for index, line in enumerate(lines) if line.startswith(("error", "×"))), max(len(lines) - 3, 0))
    words = " ".join(" ".join(line.lstrip("×╰├─▶│ ") for line in lines[start:]).split()).removeprefix("error: ")
    words = words.rpartition("cause: ")[2] if words.startswith("No solution") else words
    if any(sign in words for sign in ("Failed to fetch", "Request failed", "Failed to download", "network")):
        return f"The package index could not be reached: {words[:400]}"
    return words[:600] or "uv failed without a word."


def free_name(name: str) -> str:
    name = record_name(name)
    if any(runtime.name == name for runtime in list_runtimes()):
        raise InputError(f"There is already a runtime called '{name}'. Remove it first, or choose another name.")
    return name


def adopt_runtime(name: str, command: str) -> Runtime:
    return register(Runtime(free_name(name), split_command(command)))


def add_machine(name: str, host: str, python: str | None, cache_bytes: int, progress: Progress) -> Runtime:
    from .remote.machines import reach
    from .remote.ssh import valid_host

    name, host = free_name(name), valid_host(host)
    progress(f"{'Looking for' if python is None else 'Starting'} Python on {host}", None)
    try:
        runtime = reach(name, host, python, cache_bytes)
    except (InputError, MachineError) as error:
        raise InputError(f"The runtime '{name}' was not added. {error}") from error
    progress("Checking that it works", None)
    return register(runtime)


def register(runtime: Runtime) -> Runtime:
    """A runtime exists from the moment that it has been seen to work."""
    runtime = as_it_is(runtime)
    if not runtime.contents.ort_version:
        raise InputError(f"The runtime '{runtime.name}' was not added. {runtime.contents.problem}")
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
