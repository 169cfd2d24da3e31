"""How files and a worker's process reach the machine that a runtime is on."""

import errno
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Protocol

from ..model.errors import InputError
from .processes import Workplace, spawn
from .runtimes import Runtime
from .scratch import outside_scratch_folders, without_scratch_folders

_LEAST_FREE_BYTES = 65_536


class Transport(Protocol):
    """A private folder on the runtime's machine, and one process in it. Names are relative to that folder."""

    def put(self, name: str) -> AbstractContextManager[BinaryIO]:
        """A new file to write to. It is there once the block has ended."""
        ...

    def put_copy(self, name: str, source: Path) -> None:
        """With its time of change, by which Python tells that compiled code is still good."""
        ...

    def put_folder(self, folder: Path, names: Iterable[str]) -> str:
        """The path at which the runtime's machine has these files of `folder`, under the same relative names.

        On this machine nothing is copied. `Worker.share_weights` calls this, and copies for a worker that needs it.
        """
        ...

    def get(self, name: str) -> Path:
        """A path on this machine at which the file can be read until it is removed. It may not exist."""
        ...

    def names(self, pattern: str) -> list[str]: ...

    def require_room(self) -> None:
        """Raises `InputError` if the folder's disk is full, as `put` does."""
        ...

    def remove(self, name: str) -> None: ...

    def spawn(self, script: str, defaults: Mapping[str, str]) -> "subprocess.Popen[bytes]":
        """Start the runtime's Python on a script. `defaults` are environment variables, unless they are set already."""
        ...

    def end_process(self) -> None: ...

    def close(self) -> None:
        """End the process and remove the folder."""
        ...


class LocalTransport:
    """For a runtime on this machine. It may live in a sandbox that sees little but the temporary folder."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._workplace = runtime, Workplace()
        self._folder = self._workplace.folder

    @contextmanager
    def put(self, name: str) -> Iterator[BinaryIO]:
        with self._writing(name) as path, path.open("wb") as file:
            yield file

    def put_copy(self, name: str, source: Path) -> None:
        # Not copy2: Windows could not remove the copy of a read-only file.
        with self._writing(name) as path:
            changed = source.stat().st_mtime_ns
            os.utime(shutil.copyfile(source, path), ns=(changed, changed))

    def put_folder(self, folder: Path, names: Iterable[str]) -> str:
        return str(folder.absolute())

    def require_room(self) -> None:
        if shutil.disk_usage(self._folder).free < _LEAST_FREE_BYTES:
            raise self._full()

    @contextmanager
    def _writing(self, name: str) -> Iterator[Path]:
        try:
            (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
            yield self._folder / name
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise self._full() from error
            raise

    def _full(self) -> InputError:
        variable = "TEMP" if sys.platform == "win32" else "TMPDIR"
        folder = outside_scratch_folders(self._folder)
        return InputError(f"The temporary folder {folder} is full. Make room there, or set {variable} to another.")

    def get(self, name: str) -> Path:
        return self._folder / name

    def names(self, pattern: str) -> list[str]:
        return [path.name for path in self._folder.glob(pattern)]

    def remove(self, name: str) -> None:
        with suppress(OSError):  # Windows keeps a file that is in use. It goes with the folder.
            (self._folder / name).unlink()

    def spawn(self, script: str, defaults: Mapping[str, str]) -> "subprocess.Popen[bytes]":
        variables = {**defaults, **os.environ, "ORT_DISABLE_TELEMETRY": "1"}
        if self._runtime.is_adopted:
            variables = without_scratch_folders(variables)
        process = spawn([*self._runtime.command, str(self._folder / script)], env=variables, cwd=self._folder)
        self._workplace.adopt(process)
        return process

    def end_process(self) -> None:
        self._workplace.end_child()

    def close(self) -> None:
        self._workplace.close()
