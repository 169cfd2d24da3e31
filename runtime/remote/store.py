"""On the other machine: the files it has received, by their SHA-256, workers' folders, and whose turn it is."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

_ABANDONED_S = 300
"""An agent touches its folder every few seconds."""
_SEALED = 1_000_000_000
"""The time of change that a kept file is given. With any other, something has written to it since."""
_SPARE_BYTES = 2**28


def default_root() -> Path:
    if home := os.environ.get("ONNXSCOPE_HOME"):
        return Path(home, "cache", "received").absolute()
    if sys.platform == "win32":
        return Path(os.environ.get("LOCALAPPDATA") or Path.home(), "onnxscope", "cache", "received")
    usual = Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache")
    return Path(os.environ.get("XDG_CACHE_HOME") or usual, "onnxscope", "received")


class Store:
    """A worker gets hard links, so a file can leave the cache while it is in use."""

    def __init__(self, root: Path, most_bytes: int) -> None:
        self.root, self._most_bytes = root, most_bytes
        self._files, self._work = root / "files", root / "work"
        self._turn: IO[bytes] | None = None
        root.mkdir(0o700, parents=True, exist_ok=True)
        for folder in (self._files, self._work):
            folder.mkdir(exist_ok=True)
        self._sweep()

    def take_turn(self, owner: str) -> bool:
        """False while another owner has the machine. The system ends the turn with this process, however that ends."""
        note = self.root / "turn-owner"
        if self._turn is None:
            self._turn = _locked(self.root / "turn")
            if self._turn is None:  # One job has an agent for each of its workers.
                return note.exists() and note.read_bytes() == owner.encode()
            note.write_bytes(owner.encode())
        return True

    def new_work_folder(self) -> Path:
        self._make_room(0)
        return Path(tempfile.mkdtemp(dir=self._work, prefix="")).resolve()

    def lend(self, digest: str, size: int, to: Path) -> bool:
        """If the file is not here, room is made for it."""
        kept = self._files / digest
        with suppress(FileNotFoundError):
            status = kept.stat()
            if (status.st_size, status.st_mtime) == (size, _SEALED) and os.access(kept, os.R_OK):
                _second_name(kept, to)
                with suppress(OSError):  # Windows refuses while it is mapped.
                    _seal(kept)
                return True
        self._make_room(size)
        return False

    def keep(self, digest: str, file: Path) -> None:
        if (size := file.stat().st_size) <= self._most_bytes:
            self.shrink_to(self._most_bytes - size)
            with file.open("r+b") as content:  # Or a power cut could leave zeros under its name.
                os.fsync(content.fileno())
            staged = file.with_name(digest)
            with suppress(OSError):  # It only has to be sent again.
                _second_name(file, staged)
                _seal(staged)
                staged.replace(self._files / digest)

    def held_bytes(self) -> int:
        return sum(size for _, size, _ in self._entries())

    def shrink_to(self, most_bytes: int) -> int:
        """Those that were used longest ago go first. Returns the bytes that were freed."""
        entries = sorted(self._entries())
        held, freed = sum(size for _, size, _ in entries), 0
        for _, size, path in entries:
            if held - freed > most_bytes or not most_bytes:
                with suppress(OSError):
                    path.unlink()
                    freed += size
        return freed

    def _make_room(self, size: int) -> None:
        """With some to spare if that can be had. Nothing is dropped in vain."""
        free, held = shutil.disk_usage(self.root).free, self.held_bytes()
        for spare in (_SPARE_BYTES, _SPARE_BYTES // 16, 0):
            if (lacking := size + spare - free) <= held:
                if lacking > 0:
                    self.shrink_to(held - lacking)
                return

    def _sweep(self) -> None:
        """Remove what a power cut left, or an sshd that kills all that it has started."""
        for folder in self._work.iterdir():
            with suppress(OSError):
                if time.time() - folder.stat().st_mtime > _ABANDONED_S:
                    shutil.rmtree(folder, ignore_errors=True)

    def _entries(self) -> list[tuple[float, int, Path]]:
        entries = []
        for path in self._files.iterdir():
            with suppress(OSError):  # Another agent has just removed it.
                status = path.stat()
                entries.append((status.st_atime, status.st_size, path))
        return entries


def _seal(file: Path) -> None:
    """Its time of access says when it was last used."""
    os.utime(file, (time.time(), _SEALED))


def _locked(path: Path) -> IO[bytes] | None:
    """None if another process has the lock."""
    file = path.open("ab")
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        file.close()
        return None
    except OSError:  # A network's file system may have no locks, and nobody can wait there.
        pass
    return file


def _second_name(file: Path, name: Path) -> None:
    try:
        os.link(file, name)
    except OSError:  # Some file systems have no hard links.
        shutil.copyfile(file, name)
