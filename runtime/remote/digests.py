"""The SHA-256 of a file that may have to be sent. That of a large one is remembered while the file stays as it is."""

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from ...model.errors import InputError
from ...model.files import key_of, reading, write_atomically
from ..home import cache_folder

_LEAST_REMEMBERED_BYTES = 2**24
_MOST_ENTRIES = 200
_SETTLED_S = 2
"""A file can change again within one tick of the file system's clock, and keep its time."""


def digest_of(path: Path, on_progress: Callable[[float], None]) -> tuple[str, int]:
    """With its size."""
    with reading(path), path.open("rb") as file:
        status = os.fstat(file.fileno())
        stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        entry = cache_folder("digests") / key_of(str(path.resolve()), stamp)
        with suppress(OSError, ValueError):
            if re.fullmatch("[0-9a-f]{64}", known := entry.read_text("ascii")):
                return known, status.st_size
        is_settled, digest, size = time.time() - status.st_mtime > _SETTLED_S, sha256(), 0
        while part := file.read(2**22):
            digest.update(part)
            size += len(part)
            on_progress(size / max(size, status.st_size))
    if is_settled and size >= _LEAST_REMEMBERED_BYTES:
        with suppress(OSError, InputError):  # It only costs time.
            entry.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(entry, digest.hexdigest())
            for old in sorted(entry.parent.iterdir(), key=os.path.getmtime)[:-_MOST_ENTRIES]:
                old.unlink()
    return digest.hexdigest(), size
