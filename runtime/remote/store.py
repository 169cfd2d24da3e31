"""On the other machine: the files that it has received, each under its SHA-256, and the folders that workers use."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

_ABANDONED_S = 3600
"""An agent touches its folder every few seconds."""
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
        root.mkdir(0o700, parents=True, exist_ok=True)
        for folder in (self._files, self._work):
            folder.mkdir(exist_ok=True)

    def new_work_folder(self) -> Path:
        for folder in self._work.iterdir():  # What a power cut left.
            with suppress(OSError):
                if time.time() - folder.stat().st_mtime > _ABANDONED_S:
                    shutil.rmtree(folder, ignore_errors=True)
        return Path(tempfile.mkdtemp(dir=self._work, prefix="")).resolve()

    def lend(self, digest: str, size: int, to: Path) -> bool:
        """If the file is not here, room is made for it."""
        kept = self._files / digest
        with suppress(FileNotFoundError):
            if kept.stat().st_size == size:
                _second_name(kept, to)
                with suppress(OSError):  # Windows refuses while it is mapped.
                    os.utime(kept)
                return True
        lacking = size + _SPARE_BYTES - shutil.disk_usage(self.root).free
        if 0 < lacking <= self.held_bytes():
            self.shrink_to(self.held_bytes() - lacking)
        return False

    def keep(self, digest: str, file: Path) -> None:
        if (size := file.stat().st_size) <= self._most_bytes:
            self.shrink_to(self._most_bytes - size)
            with file.open("r+b") as content:  # Or a power cut could leave zeros under its name.
                os.fsync(content.fileno())
            staged = file.with_name(digest)
            with suppress(OSError):  # It only has to be sent again.
                _second_name(file, staged)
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

    def _entries(self) -> list[tuple[float, int, Path]]:
        entries = []
        for path in self._files.iterdir():
            with suppress(OSError):  # Another agent has just removed it.
                status = path.stat()
                entries.append((status.st_mtime, status.st_size, path))
        return entries


def _second_name(file: Path, name: Path) -> None:
    try:
        os.link(file, name)
    except OSError:  # Some file systems have no hard links.
        shutil.copyfile(file, name)
