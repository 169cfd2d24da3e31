"""The folder that documents are kept in, within a limit. docs/workspace.md describes its format.

There is no index for two windows to fight over: each document has a folder, which one window at a time locks.
"""

import gzip
import io
import json
import logging
import os
import shutil
import threading
import time
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter
from PySide6.QtCore import QLockFile

from ...model.configs import config_files
from ...model.errors import InputError
from ...model.files import file_stamp, key_of, write_atomically
from ...model.units import format_bytes
from ...report.document import Report
from ...runtime.scratch import remove_folder
from ..jobs.codec import Decoder, Encoder, Pieces
from .documents import FORMAT, Document, Version, store_folder

_log = logging.getLogger(__name__)
_RECORD, _DAMAGED, _LOCK = "document.json", "document.damaged.json", "lock"
_COPY_SHARE = 4
"""A copy of the user's own file may take this part of the limit, so that one model does not push out all others."""


@dataclass
class Entry:
    folder: Path
    document: Document | None = None
    problem: str = ""
    """Why there is no `document`. With neither, the folder was left by a first save that never finished."""
    is_newly_damaged: bool = False
    size: int = 0


@cache
def _adapter() -> TypeAdapter[Document]:
    return TypeAdapter(Document)


def record_of(document: Document) -> str:
    return json.dumps(_adapter().dump_python(document, mode="json"), indent=1)


def result_path(folder: Path, result_id: str) -> Path:
    return folder / f"{result_id}.report.gz"


class Store:
    """Its methods block, and may be called from any thread. They raise `InputError` with a sentence for the user."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.evicted: list[Path] = []
        """Folders that were cleared to make room, for the caller to take note of."""
        self.in_use: Collection[Path] = ()
        """Folders that must not be."""
        self._root = store_folder()
        self._locks: dict[Path, QLockFile] = {}
        self._guard = threading.Lock()

    def claim(self, folder: Path) -> bool:
        """False if another window has it. The lock of a window that has died is taken over."""
        with self._guard:
            if folder not in self._locks:
                lock = QLockFile(str(folder / _LOCK))
                lock.setStaleLockTime(0)
                if lock.tryLock(0):
                    self._locks[folder] = lock
            return folder in self._locks

    def release(self, folder: Path) -> None:
        with self._guard:
            if lock := self._locks.pop(folder, None):
                lock.unlock()

    def release_all(self) -> None:
        for folder in list(self._locks):
            self.release(folder)

    def entries(self, path: str = "") -> list[Entry]:
        """All, or those of one file of the user's, most recently used first. Their sizes are not measured."""
        found = [_read_entry(folder) for folder in self._root.glob(f"{key_of(path) if path else '*'}-*/")]
        return sorted(found, key=lambda entry: -entry.document.used if entry.document else 0)

    def measured_entries(self) -> list[Entry]:
        entries = self.entries()
        for entry in entries:
            entry.size = folder_size(entry.folder)
        return entries

    def write_record(self, folder: Path, record: str) -> None:
        """A record is small, and is written even to a full store."""
        with self._writing(folder):
            write_atomically(folder / _RECORD, record)

    def write_report(self, folder: Path, result_id: str, report: Report) -> None:
        runs = [run.model_copy(update={"attachments": {}}) for run in report.runs]
        packed, path = io.BytesIO(), result_path(folder, result_id)
        with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=3) as file:
            for line in _gently(Encoder().lines(report.model_copy(update={"runs": runs}), Report)):
                file.write(line + b"\n")
        with self._writing(folder):
            self.make_room(packed.tell() - (file_stamp(path) or (0,))[0], folder)
            write_atomically(path, packed.getvalue())

    def read_report(self, folder: Path, result_id: str) -> tuple[Report, Pieces]:
        decoder = Decoder()
        try:
            # Unpacked whole, since the checksum comes last.
            lines = gzip.decompress(result_path(folder, result_id).read_bytes()).split(b"\n")
            return decoder.decode(_gently(lines), Report), decoder.pieces
        except (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError) as error:
            _log.warning("A stored result cannot be read: %r", error)
            raise InputError("A stored result was damaged, and is left out. Everything else is as it was.") from error

    def copy_model(self, version: Version) -> None:
        """Keep the user's files as they are now, unless they are too large or are no longer this version."""
        copy = version.copy
        if copy is None or copy.exists() or version.size > self.limit // _COPY_SHARE:
            return
        partial = copy.parent.with_name(f"{copy.parent.name}.part")
        try:
            with self._writing(copy.parent.parent):
                if version.is_source_unchanged:
                    self.make_room(version.size, copy.parent.parent)
                    source, files = Path(version.source), [Path(path) for path, x in version.stamps.items() if x]
                    for name, file in (_names_inside if source.is_dir() else _names_beside)(source, files).items():
                        (partial / name).parent.mkdir(parents=True, exist_ok=True)
                        shutil.copyfile(file, partial / name)
                        # The key of a run includes the times of the weights' files.
                        os.utime(partial / name, ns=(time.time_ns(), file.stat().st_mtime_ns))
                    _copy_configs(source, partial)
                    if version.is_source_unchanged:
                        partial.replace(copy.parent)
        finally:
            remove_folder(partial)

    def reserve(self, folder: Path, size: int, like: Path) -> None:
        """Make the folder of a version that is made from the model `like`, with room for `size` bytes."""
        with self._writing(folder.parent):
            self.make_room(size, folder.parent)
            folder.mkdir(exist_ok=True)
            _copy_configs(like, folder)

    def make_room(self, needed: int, for_folder: Path | None = None) -> None:
        """Closed documents go, least recently used first, but never one with unsaved work, and none in vain."""
        excess = folder_size(self._root) + needed - self.limit
        if excess <= 0:
            return
        chosen, held = [], set(self._locks)
        for entry in self.measured_entries()[::-1]:
            document = entry.document
            is_wanted = entry.problem or (document and (document.has_unsaved_work or document.tab is not None))
            is_wanted = is_wanted or entry.folder == for_folder or entry.folder in self.in_use
            if excess > 0 and not is_wanted and self.claim(entry.folder):
                chosen.append(entry.folder)
                excess -= entry.size
        if excess > 0:
            for folder in set(chosen) - held:
                self.release(folder)
            raise InputError(f"The store has reached its limit of {format_bytes(self.limit)}.")
        for folder in chosen:
            _log.info("Clearing %s to make room.", folder)
            self.remove(folder)
            self.evicted.append(folder)

    def remove(self, folder: Path) -> bool:
        """False if another window has it open."""
        if folder.is_dir() and not self.claim(folder):
            return False
        with suppress(OSError):
            (folder / _RECORD).unlink()
        self.release(folder)
        remove_folder(folder)
        return True

    def tidy(self, folder: Path) -> None:
        """Delete the files that its record does not list: what was removed, and writes that were cut short."""
        if folder not in self._locks or (document := _read_entry(folder).document) is None:
            return
        wanted = {_RECORD, _LOCK, *(each.id for each in document.versions)}
        wanted |= {result_path(folder, each.id).name for each in document.results}
        with suppress(OSError):
            for path in [each for each in folder.iterdir() if each.name not in wanted]:
                remove_folder(path) if path.is_dir() else path.unlink()

    @contextmanager
    def _writing(self, folder: Path) -> Iterator[None]:
        try:
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            if not self.claim(folder):
                raise InputError(f"Cannot write to {self._root}: its disk is full, or it is read-only.")
            yield
        except OSError as error:
            raise InputError(f"Cannot write to {self._root}: {error.strerror or error}.") from error


def folder_size(folder: Path) -> int:
    files = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return sum(stamp[0] for stamp in map(file_stamp, files) if stamp)


def _read_entry(folder: Path) -> Entry:
    try:
        saved = json.loads((folder / _RECORD).read_bytes())
        if saved["format"] > FORMAT:
            return Entry(folder, problem="From a newer onnxscope")
        document = _adapter().validate_python(saved)
        if not document.versions:
            raise ValueError("It has no version.")
    except FileNotFoundError:
        return Entry(folder, problem="Damaged" if (folder / _DAMAGED).exists() else "")
    except OSError as error:
        _log.warning("%s cannot be read: %r", folder, error)
        return Entry(folder, problem="Cannot be read")
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        _log.warning("%s is damaged, and is set aside: %r", folder, error)
        with suppress(OSError):
            (folder / _RECORD).replace(folder / _DAMAGED)
        return Entry(folder, problem="Damaged", is_newly_damaged=True)
    document.folder = folder
    for results in (document.comparisons, *(version.results for version in document.versions)):
        results[:] = [each for each in results if os.path.isfile(result_path(folder, each.id))]
    return Entry(folder, document)


def _names_beside(model: Path, files: Iterable[Path]) -> dict[Path, Path]:
    """The model and its external data, by the names that the model knows them by, which may be those of links."""
    names = {Path(model.name): model}
    for file in (each for each in files if each != model):
        links = [each for each in model.parent.iterdir() if each.is_symlink() and os.path.realpath(each) == str(file)]
        folders = [each for each in (model.parent.resolve(), model.resolve().parent) if file.is_relative_to(each)]
        found = [Path(each.name) for each in links] or [file.relative_to(each) for each in folders[:1]]
        names |= dict.fromkeys(found, file)
    return names


def _names_inside(folder: Path, files: Iterable[Path]) -> dict[Path, Path]:
    inside = (each for each in files if each.is_relative_to(folder) and ".." not in each.parts and each.is_file())
    return {folder.name / each.relative_to(folder): each for each in inside}


def _copy_configs(model: Path, folder: Path) -> None:
    """Those that lie beside it. For a folder of models there may be some as well, as there are beside `onnx`."""
    for file in config_files(model / "model.onnx" if model.is_dir() else model):
        if file.parent == model:
            continue
        shutil.copyfile(file, folder / file.name)


def _gently(lines: Iterable[bytes]) -> Iterator[bytes]:
    """Hands Python's lock to the window's thread after each long line."""
    for line in lines:
        yield line
        if len(line) > 10_000:
            time.sleep(0.001)
