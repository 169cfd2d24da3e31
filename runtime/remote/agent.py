"""On the other machine: owns a folder and a worker for as long as the link lasts, and answers its requests in order.

It is a process apart from the worker, so it can end one that hangs.
"""

from __future__ import annotations

import errno
import hashlib
import mmap
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from ..spawning import describe_exit, join_job_object, spawn
from .frames import CHUNK_BYTES, PULSE_S, SILENCE_S, GarbledError, frame, read_frame
from .search import find_python
from .store import Store, default_root


class Agent:
    """Each public method is a request. One that returns bytes sends them as its frame's content."""

    def __init__(self, output: IO[bytes], janitor_code: str) -> None:
        self._output, self._janitor_code = output, janitor_code
        self._sending, self._leaving = threading.Lock(), threading.Lock()
        self._folder: Path | None = None
        self._worker: subprocess.Popen[bytes] | None = None
        self._janitor: subprocess.Popen[bytes] | None = None
        self._hashes: dict[str, Any] = {}
        self._silence_s, self._has_refused = SILENCE_S, False

    def bear_silence(self, seconds: float) -> None:
        """How long it may wait for a frame before it leaves."""
        self._silence_s = seconds

    def find_python(self) -> str:
        return find_python()

    def open(self, most_bytes: int) -> None:
        self._store = Store(default_root(), most_bytes)
        self._folder = self._store.new_work_folder()
        janitor = [sys.executable, "-I", "-S", "-c", self._janitor_code, str(self._folder)]
        self._janitor = spawn(janitor, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def take_turn(self, owner: str) -> bool:
        return self._store.take_turn(owner)

    def write(self, name: str, offset: int, changed_ns: int | None, content: bytes = b"") -> None:
        with self._path(name).open("ab") if offset else self._new(name).open("wb") as file:
            file.write(content)
        if name in self._hashes:
            self._hashes[name].update(content)
        if changed_ns:
            os.utime(self._path(name), ns=(changed_ns, changed_ns))

    def lend(self, name: str, digest: str, size: int) -> bool:
        """False if the file has to be written, and then kept."""
        if not (is_here := self._store.lend(digest, size, self._new(name))):
            self._hashes[name] = hashlib.sha256()
        return is_here

    def keep(self, name: str, digest: str) -> bool:
        """False if what was written is not what was announced."""
        if is_whole := self._hashes.pop(name).hexdigest() == digest:
            self._store.keep(digest, self._path(name))
        return is_whole

    def stamp(self, name: str) -> list[int] | None:
        with suppress(OSError):
            status = self._path(name).stat()
            return [status.st_size, status.st_mtime_ns]
        return None

    def read(self, name: str, offset: int) -> bytes:
        with self._path(name).open("rb") as file:
            file.seek(offset)
            return file.read(CHUNK_BYTES)

    def strip(self, name: str, to: str) -> bool:
        """Write the model without its weights. False if it is damaged, which the app has words for."""
        from ...model.limits import TooLargeError
        from ...model.wire import MalformedError, Stripper

        path = self._path(name)
        try:
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                self._new(to).write_bytes(Stripper(data, path.name.encode()).model())
        except (FileNotFoundError, ValueError, MalformedError, TooLargeError):
            return False
        return True

    def names(self, pattern: str) -> list[str]:
        return [path.name for path in self._path(".").glob(pattern)]

    def remove(self, name: str) -> None:
        with suppress(OSError):
            self._path(name).unlink()

    def cache(self, clears: bool) -> list[int]:
        """The bytes that were freed, and those that it still holds."""
        store = Store(default_root(), 0)  # It needs no folder of its own, for which a full disk has no room.
        return [store.shrink_to(0) if clears else 0, store.held_bytes()]

    def spawn(self, script: str, defaults: dict[str, str], number: int) -> None:
        variables = {**defaults, **os.environ, "ORT_DISABLE_TELEMETRY": "1"}
        flags = getattr(sys, "orig_argv", [])[1:-2]  # The user's own, before our -c.
        self._worker = spawn([sys.executable, *flags, str(self._path(script))], env=variables, cwd=self._folder)
        join_job_object(self._worker.pid)
        _tell(self._janitor, b"%d\n" % self._worker.pid)
        threading.Thread(target=self._relay, args=(self._worker.stdout, number), daemon=True).start()

    def tell(self, content: bytes) -> None:
        _tell(self._worker, content)

    def end_process(self, patience: float) -> str:
        worker, self._worker = self._worker, None
        if worker is None or worker.stdin is None:
            return ""
        with suppress(OSError, subprocess.TimeoutExpired):
            worker.stdin.close()
            worker.wait(patience)
        with suppress(OSError):
            worker.kill() if sys.platform == "win32" else os.killpg(worker.pid, signal.SIGKILL)
        with suppress(subprocess.TimeoutExpired):  # A driver can hold on to a process that was killed.
            worker.wait(10)
        _tell(self._janitor, b"0\n")
        return describe_exit(worker.returncode or 0)

    def _path(self, name: str) -> Path:
        if self._folder is None:
            raise OSError(errno.EACCES, "It has not been opened")
        path = Path(os.path.normpath(self._folder / name))
        if self._folder not in (path, *path.parents):
            raise OSError(errno.EACCES, "The name leads out of the worker's folder", name)
        return path

    def _new(self, name: str) -> Path:
        """A file that is there may be a second name of one in the cache, so it is never written over."""
        path = self._path(name)
        self._path(".").stat()  # If someone has deleted the folder, the worker's other files are gone too.
        path.parent.mkdir(parents=True, exist_ok=True)
        self.remove(name)
        return path

    def _relay(self, output: IO[bytes], number: int) -> None:
        with output:
            for line in output:
                fields = {"output": number}
                with suppress(OSError):  # Someone has deleted the cache, which the next request finds out.
                    fields["free"] = shutil.disk_usage(self._store.root).free
                self._send(fields, line)
        self._send({"output": number})

    def _send(self, fields: dict[str, Any], content: bytes = b"") -> None:
        with self._sending, suppress(OSError):  # The input ends too.
            self._output.write(frame(fields, content))
            self._output.flush()

    def _answer(self, request: dict[str, Any], content: bytes) -> tuple[dict[str, Any], bytes]:
        try:
            result = getattr(self, request["do"])(*request["with"], *([content] if content else []))
        except OSError as error:
            is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            self._has_refused = True
            return {"error": error.strerror or type(error).__name__, "is_full": is_full}, b""
        return ({}, result) if isinstance(result, bytes) else ({"reply": result}, b"")

    def _pulse(self) -> None:
        while True:
            time.sleep(PULSE_S)
            self._send({"pulse": True})
            with suppress(OSError):
                os.utime(self._path("."))

    def _leave(self, is_heard: bool) -> None:
        with self._leaving:
            self.end_process(0)
            if self._folder:
                shutil.rmtree(self._folder, ignore_errors=True)
            if self._janitor and self._janitor.stdin:  # It waits for Windows to free the worker's files.
                with suppress(OSError):
                    self._janitor.stdin.close()
                self._janitor.wait()
            if is_heard:
                self._send({"gone": True})
            os._exit(0)

    def _serve(self, requests: IO[bytes]) -> None:
        """A network that fails closes nothing, and sshd may not notice for hours. So silence ends the link too."""
        waits_since: float | None = None

        def watch() -> None:
            while (since := waits_since) is None or time.monotonic() - since < self._silence_s:
                time.sleep(0.5)
            self._leave(is_heard=False)

        for duty in (watch, self._pulse):
            threading.Thread(target=duty, daemon=True).start()
        waits_since = time.monotonic()
        with suppress(EOFError, GarbledError):
            while True:
                request, content = read_frame(requests)
                waits_since = None
                answer = self._answer(request, content) if "do" in request and not self._has_refused else None
                waits_since = time.monotonic()
                if answer:
                    self._send(*answer)
        self._leave(is_heard=True)


def _tell(process: subprocess.Popen[bytes] | None, line: bytes) -> None:
    if process and process.stdin:
        with suppress(OSError, ValueError):
            process.stdin.write(line)
            process.stdin.flush()


def serve(janitor_code: str) -> None:
    Agent(sys.stdout.buffer, janitor_code)._serve(sys.stdin.buffer)
