"""Runtimes: commands that start a Python that has ONNX Runtime. Each added one is a record in the home folder."""

import hashlib
import json
import platform
import sys
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from ..model.errors import InputError
from .home import cache_folder, home, read_records, write_record
from .results import CatalogEntry, Contents
from .worker.builds import installed_packages
from .worker.messages import MachineFacts

DEFAULT = "default"

Shell = Literal["sh", "cmd", "powershell"]


@dataclass(frozen=True)
class Machine:
    """Another machine, reached over SSH."""

    host: str
    shell: Shell
    cache_bytes: int
    """The most that it keeps of the files that were sent to it."""
    facts: MachineFacts = field(default_factory=MachineFacts)

    @property
    def identity(self) -> str:
        """The same for all runtimes of one machine, and empty if that is this one after all."""
        return "" if self.facts.name == platform.node() else self.facts.name or self.host


@dataclass(frozen=True)
class Runtime:
    name: str
    command: tuple[str, ...]
    folder: str = ""
    """The name of its environment under `runtimes_folder()`; empty for a Python that is not ours to delete."""
    contents: Contents = field(default_factory=Contents, compare=False)
    machine: Machine | None = None
    """None for this one."""

    @property
    def facts(self) -> MachineFacts | None:
        return self.machine.facts if self.machine else None

    @property
    def machine_identity(self) -> str:
        return self.machine.identity if self.machine else ""

    @property
    def is_adopted(self) -> bool:
        return self.name != DEFAULT and not self.folder


def runtimes_folder() -> Path:
    return home() / "runtimes"


def list_runtimes() -> list[Runtime]:
    return [default_runtime(), *read_records(runtimes_folder(), _from_record)]


def local_runtimes() -> list[Runtime]:
    """Only these are ever chosen for the user, since a model goes to no machine that was not named."""
    return [runtime for runtime in list_runtimes() if not runtime.machine]


def find_runtime(name: str) -> Runtime:
    for runtime in list_runtimes():
        if runtime.name == name.lower():
            return runtime
    raise InputError(f"There is no runtime called '{name}'. `onnxscope runtimes list` shows those that there are.")


def default_runtime() -> Runtime:
    """Until it has been surveyed, its contents are its packages alone."""
    packages = installed_packages()
    with suppress(OSError, ValueError, TypeError, KeyError):
        return _from_record(DEFAULT, json.loads(_default_record(packages).read_bytes()))
    return Runtime(DEFAULT, (sys.executable,), contents=Contents(packages=packages))


def save_runtime(runtime: Runtime) -> None:
    record = {"command": runtime.command, "folder": runtime.folder, "contents": asdict(runtime.contents)}
    if runtime.machine:
        record["machine"] = asdict(runtime.machine)
    is_default = runtime.name == DEFAULT
    write_record(_default_record(installed_packages()) if is_default else record_of(runtime.name), record)


def record_of(name: str) -> Path:
    return runtimes_folder() / f"{name}.json"


def _default_record(packages: dict[str, str]) -> Path:
    digest = hashlib.sha256(json.dumps([sys.executable, packages], sort_keys=True).encode()).hexdigest()
    return cache_folder("runtimes") / f"{digest[:16]}.json"


def _from_record(name: str, record: dict[str, Any]) -> Runtime:
    program, *arguments = map(str, record["command"])
    contents = Contents(**record["contents"])
    if (catalog := record["contents"].get("catalog")) is not None:
        contents.catalog = [CatalogEntry(**entry) for entry in catalog]
    machine = record.get("machine")
    machine = machine and Machine(**machine | {"facts": MachineFacts(**machine["facts"])})
    return Runtime(name, (program, *arguments), Path(record["folder"]).name, contents, machine)
