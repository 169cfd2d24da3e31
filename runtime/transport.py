"""How files and a worker's process reach the machine that a runtime is on."""

import errno
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import IO, BinaryIO, Protocol

from ..model.errors import InputError
from .processes import Workplace
from .runtimes import Runtime
from .scratch import outside_scratch_folders, without_scratch_folders
from .spawning import describe_exit, spawn

LEAST_FREE_BYTES = 65_536

Progress = Callable[[str, float | None], None]
"""Takes a stage and the part of it that is done. It may raise `KeyboardInterrupt` to cancel."""


class Transport(Protocol):
    """A private folder on the runtime's machine, and one process in it. Names are relative to that folder."""

    def take_turn(self) -> None:
        """Wait until no other onnxscope process has the machine, and keep the others waiting until `close`."""
        ...

    def put(self, name: str, holds_weights: bool = False) -> AbstractContextManager[BinaryIO]:
        """A new file to write to. It is there once the block has ended. One with weights travels only once."""
        ...

    def put_copy(self, name: str, source: Path) -> None:
        """With its time of change, by which Python tells that compiled code is still good."""
        ...

    def put_folder(self, folder: Path, names: Iterable[str]) -> str:
        """The path at which the worker has these files of `folder`, under the same relative names. It may be relative.

        On this machine nothing is copied. `Worker.share_weights` calls this, and copies for a worker that needs it.
        """
        ...

    def get(self, name: str) -> Path:
        """A path on this machine at which the file can be read until it is removed. It may not exist."""
        ...

    def get_graph(self, name: str) -> Path:
        """`get` for a model whose weights will not be read, and so need not travel."""
        ...

    def size(self, name: str) -> int:
        """0 if there is no such file."""
        ...

    def read(self, name: str, start: int = 0) -> bytes: ...

    def names(self, pattern: str) -> list[str]: ...

    def require_room(self) -> None:
        """Raises if the folder's disk is full, as `put` does: `InputError` here, and `MachineError` elsewhere."""
        ...

    def remove(self, name: str) -> None: ...

    def spawn(self, script: str, defaults: Mapping[str, str]) -> Iterator[bytes]:
        """Start the runtime's Python on a script, and give the lines that it prints.

        `defaults` are environment variables, unless they are set already.
        """
        ...

    def tell(self, line: bytes) -> None:
        """Write to the process's input, if it still has one."""
        ...

    def end_process(self, patience: float = 0.0) -> str:
        """Close its input, and kill it after `patience` seconds. With any patience, it says how the process ended."""
        ...

    def close(self) -> None:
        """End the process and remove the folder."""
        ...


class LocalTransport:
    """For a runtime on this machine. It may live in a sandbox that sees little but the temporary folder."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._workplace = runtime, Workplace()
        self._folder = self._workplace.folder
        self.process: subprocess.Popen[bytes] | None = None

    def take_turn(self) -> None:
        """What else runs here is the user's to see and to choose, so nothing waits."""

    @contextmanager
    def put(self, name: str, holds_weights: bool = False) -> Iterator[BinaryIO]:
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
        if shutil.disk_usage(self._folder).free < LEAST_FREE_BYTES:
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

    def get_graph(self, name: str) -> Path:
        return self.get(name)

    def size(self, name: str) -> int:
        return self.get(name).stat().st_size if self.get(name).exists() else 0

    def read(self, name: str, start: int = 0) -> bytes:
        with self.get(name).open("rb") as file:
            file.seek(start)
            return file.read()

    def names(self, pattern: str) -> list[str]:
        return [path.name for path in self._folder.glob(pattern)]

    def remove(self, name: str) -> None:
        with suppress(OSError):  # Windows keeps a file that is in use. It goes with the folder.
            (self._folder / name).unlink()

    def spawn(self, script: str, defaults: Mapping[str, str]) -> Iterator[bytes]:
        variables = {**defaults, **os.environ, "ORT_DISABLE_TELEMETRY": "1"}
        if self._runtime.is_adopted:
            variables = without_scratch_folders(variables)
        self.process = spawn([*self._runtime.command, str(self._folder / script)], env=variables, cwd=self._folder)
        self._workplace.adopt(self.process)
        assert self.process.stdout is not None
        return _lines(self.process.stdout)

    def tell(self, line: bytes) -> None:
        if self.process and self.process.stdin:
            with suppress(OSError):
                self.process.stdin.write(line)
                self.process.stdin.flush()

    def end_process(self, patience: float = 0.0) -> str:
        process, self.process = self.process, None
        try:
            if patience and process and process.stdin:
                with suppress(OSError):
                    process.stdin.close()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(patience)
        finally:
            self._workplace.end_child()
        return describe_exit(process.returncode) if process else ""

    def close(self) -> None:
        self._workplace.close()


def _lines(output: IO[bytes]) -> Iterator[bytes]:
    with output:
        yield from output
