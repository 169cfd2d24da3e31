"""Reading files with a clear message on failure, and writing them so that a crash leaves earlier ones whole."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from .errors import InputError


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """The system's errors become a message. It raises ValueError for a name that no file can have."""
    try:
        yield
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error


def is_same_file(path: Path, other: str | Path) -> bool:
    """False if either does not exist."""
    try:
        return os.path.samefile(path, other)
    except (OSError, ValueError):
        return False


def file_stamp(path: Path) -> tuple[int, int] | None:
    """Its size and time of change, or None if it is not there."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns


def is_special_file(path: Path) -> bool:
    """A pipe or a device, or a link to one."""
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """A binary file that replaces `path` only once the block has ended without error.

    A link stays a link, and a replaced file keeps its mode. A pipe or a device is written to as it is.
    """
    try:
        with path.open("wb") if is_special_file(path) else _replacing(Path(os.path.realpath(path))) as file:
            yield file
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    partial = path.parent / f".{path.name[:100]}.{secrets.token_hex(4)}.part"
    try:
        with partial.open("xb") as file:
            with suppress(OSError):  # The file is new, or its file system has no modes.
                shutil.copymode(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()


def write_atomically(path: Path, content: bytes | str) -> None:
    with atomic_file(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def key_of(*parts: object) -> str:
    """A short name for some plain data, the same in every process. It is safe as a file's name."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
