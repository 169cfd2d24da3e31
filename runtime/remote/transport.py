"""The `Transport` to a runtime on another machine."""

import hashlib
import io
import itertools
import logging
import queue
import secrets
import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path, PureWindowsPath
from typing import Any, BinaryIO

from ...model.errors import InputError
from ...model.files import file_stamp, key_of, reading
from ...model.units import format_bytes
from ..runtimes import Machine, Runtime
from ..transport import LEAST_FREE_BYTES, Progress
from .digests import digest_of
from .frames import CHUNK_BYTES
from .link import Link
from .shells import start_of
from .ssh import full_disk

_log = logging.getLogger(__name__)

_CHUNKS_UNDER_WAY = 8
_LEAST_KEPT_BYTES = 2**20
"""A model that is made here, and is smaller than this, is not worth a place in the cache."""
_BETWEEN_REPORTS_S = 0.2
_OWNER = secrets.token_hex(8)
# Two workers on one machine would otherwise both send what it lacks.
_sending: dict[str, threading.Lock] = defaultdict(threading.Lock)


class SshTransport:
    """It connects in the background. Whatever needs an answer raises `MachineError` if the link is down."""

    def __init__(self, runtime: Runtime, machine: Machine, progress: Progress) -> None:
        """`progress` gets an empty stage while there is nothing to tell, and may raise to cancel."""
        self._name, self._machine, self._progress = runtime.name, machine, progress
        self._title = f"the machine '{runtime.name}'"
        """In the words that a bundle takes the name out of."""
        self._numbers, self._last_report = itertools.count(), 0.0
        self._outputs: dict[int, queue.SimpleQueue[bytes]] = {}
        self._free_bytes = LEAST_FREE_BYTES
        self._folders: dict[Path, str] = {}
        self._sent: dict[str, tuple[Path, object]] = {}
        self._fetched: dict[str, list[int]] = {}
        self._link = Link(runtime.name, machine.host, start_of(machine.shell, runtime.command))
        self._link.on_output, self._link.on_end = self._take_output, self._end_outputs
        self._link.post("open", machine.cache_bytes)

    def take_turn(self) -> None:
        has_waited = False
        while not self._call("take_turn", _OWNER):
            has_waited = True
            self._progress(f"Waiting for another job on {self._title}", None)
            time.sleep(_BETWEEN_REPORTS_S)
        if has_waited:
            self._progress(f"Working on {self._title}", None)

    @contextmanager
    def put(self, name: str, holds_weights: bool = False) -> Iterator[BinaryIO]:
        yield (buffer := io.BytesIO())
        size = buffer.seek(0, io.SEEK_END)
        buffer.seek(0)
        if holds_weights and size >= _LEAST_KEPT_BYTES:
            self._send_once(name, buffer, hashlib.sha256(buffer.getbuffer()).hexdigest(), size, "the model")
        else:
            self._send(name, buffer, size, "the model" if holds_weights else "the inputs")

    def put_copy(self, name: str, source: Path) -> None:
        with reading(source), source.open("rb") as file:
            status = source.stat()
            self._send(name, file, status.st_size, source.name, status.st_mtime_ns)

    def put_folder(self, folder: Path, names: Iterable[str]) -> str:
        far = self._folders.setdefault(folder, f"files-{len(self._folders)}")
        for far_name, (path, stamp) in list(self._sent.items()):
            if file_stamp(path) != stamp:  # A search writes many models, and deletes or replaces them.
                self._link.post("remove", far_name)
                del self._sent[far_name]
        for name in sorted(names):
            path, far_name = folder / name, f"{far}/{Path(name).as_posix()}"
            if far_name not in self._sent and path.is_file():
                stamp = file_stamp(path)
                digest, size = digest_of(path, lambda done, path=path: self._report(f"Reading {path.name}", done))
                with reading(path), path.open("rb") as file:
                    self._send_once(far_name, file, digest, size, path.name)
                self._sent[far_name] = path, stamp
        return far

    def get(self, name: str) -> Path:
        return self._fetch(name, self._call("stamp", name))

    def get_graph(self, name: str) -> Path:
        stamp, stripped = self._call("stamp", name), f"stripped/{name}"
        if stamp is None or stamp[0] <= CHUNK_BYTES:
            return self._fetch(name, stamp)
        if self._fetched.get(stripped) != stamp:
            if not self._call("strip", name, stripped):
                return self._fetch(name, stamp)
            self._fetch(stripped, self._call("stamp", stripped))
            self._link.post("remove", stripped)
            self._fetched[stripped] = stamp
        return self._mirror(stripped)

    def size(self, name: str) -> int:
        return (self._call("stamp", name) or [0])[0]

    def read(self, name: str, start: int = 0) -> bytes:
        stamp, first = self._link.post("stamp", name), self._link.post("read", name, start)
        content, size = self._result(first), (self._result(stamp) or [0])[0]
        return content + b"".join(self._chunks(name, start + len(content), size))

    def names(self, pattern: str) -> list[str]:
        return self._call("names", pattern)

    def require_room(self) -> None:
        if self._free_bytes < LEAST_FREE_BYTES:
            raise full_disk(self._name)

    def remove(self, name: str) -> None:
        self._link.post("remove", name)
        for each in (name, f"stripped/{name}"):
            if self._fetched.pop(each, None):
                with suppress(OSError):
                    self._mirror(each).unlink()

    def spawn(self, script: str, defaults: Mapping[str, str]) -> Iterator[bytes]:
        number, lines = next(self._numbers), queue.SimpleQueue[bytes]()
        self._outputs[number] = lines
        started = self._link.post("spawn", script, dict(defaults), number)

        def output() -> Iterator[bytes]:
            if self._link.has_succeeded(started):
                yield from iter(lines.get, b"")
            del self._outputs[number]

        return output()

    def tell(self, line: bytes) -> None:
        self._link.post("tell", content=line)

    def end_process(self, patience: float = 0.0) -> str:
        ended = self._link.post("end_process", patience)
        return ended.result() if patience and self._link.is_up and self._link.has_succeeded(ended) else ""

    def close(self) -> None:
        self._link.close()

    def _call(self, request: str, *arguments: object) -> Any:
        return self._result(self._link.post(request, *arguments))

    def _result(self, answer: Future[Any]) -> Any:
        return self._link.result(answer, lambda: self._progress("", None))

    def _report(self, stage: str, fraction: float) -> None:
        if time.monotonic() - self._last_report > _BETWEEN_REPORTS_S:
            self._last_report = time.monotonic()
            self._progress(stage, fraction)

    def _send_once(self, name: str, content: BinaryIO, digest: str, size: int, title: str) -> None:
        lock = _sending[self._machine.identity]
        while not lock.acquire(timeout=_BETWEEN_REPORTS_S):
            self._progress("", None)
        try:
            if not self._call("lend", name, digest, size):
                self._send(name, content, size, title)
                if not self._call("keep", name, digest):
                    raise InputError(f"{title} changed while it was being copied. Open the model again.")
                _log.info("Sent %d bytes of weights", size)
        finally:
            lock.release()

    def _send(self, name: str, content: BinaryIO, size: int, title: str, changed_ns: int | None = None) -> None:
        """A small file is not waited for. A large one is, so that its journey does not count against a timeout."""
        if size <= CHUNK_BYTES:
            self._link.post("write", name, 0, changed_ns, content=content.read())
            return
        offsets = range(0, size, CHUNK_BYTES)
        writes = (self._link.post("write", name, at, changed_ns, content=content.read(CHUNK_BYTES)) for at in offsets)
        for _ in self._in_order(writes, size, f"Copying {title} ({format_bytes(size)}) to {self._title}"):
            pass

    def _chunks(self, name: str, start: int, size: int) -> Iterator[bytes]:
        reads = (self._link.post("read", name, at) for at in range(start, size, CHUNK_BYTES))
        return self._in_order(reads, size - start, f"Fetching {format_bytes(max(size - start, 0))} from {self._title}")

    def _in_order(self, requests: Iterator[Future[Any]], size: int, stage: str) -> Iterator[Any]:
        """Their answers. Several are under way at once, so that a distant machine does not slow them."""
        waiting, done = deque(itertools.islice(requests, _CHUNKS_UNDER_WAY)), 0
        is_long = size > _CHUNKS_UNDER_WAY * CHUNK_BYTES
        if is_long:
            self._progress(stage, 0.0)
        while waiting:
            yield self._result(waiting.popleft())
            waiting.extend(itertools.islice(requests, 1))
            done += CHUNK_BYTES
            if is_long:
                self._report(stage, min(done / size, 1))
        if is_long:
            self._progress(f"Working on {self._title}", None)

    def _mirror(self, name: str) -> Path:
        """The other machine chooses some names, so they do not decide the folder."""
        last = PureWindowsPath(name).name
        return self._link.folder / key_of(name) / (last if last.strip(". ") else "file")

    def _fetch(self, name: str, stamp: list[int] | None) -> Path:
        path = self._mirror(name)
        if stamp and (self._fetched.get(name) != stamp or not path.exists()):
            self._fetched.pop(name, None)
            path.parent.mkdir(exist_ok=True)
            with path.open("wb") as file:
                file.writelines(self._chunks(name, 0, stamp[0]))
            self._fetched[name] = stamp
        return path

    def _take_output(self, fields: dict[str, Any], line: bytes) -> None:
        self._free_bytes = fields.get("free", self._free_bytes)
        if lines := self._outputs.get(fields["output"]):
            lines.put(line)

    def _end_outputs(self) -> None:
        for lines in list(self._outputs.values()):
            lines.put(b"")
