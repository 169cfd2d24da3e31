"""Steps kept on disk, so that a model is replayed only once for each provider and settings."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from ...model.errors import InputError
from ...model.files import write_atomically
from ...runtime.home import cache_folder
from .results import PassStep

_MOST_ENTRIES = 40


@dataclass
class Replayed:
    steps: list[PassStep]
    uncompiled_steps: int
    """How many steps come before nodes are joined into compiled kernels."""


_FORM = TypeAdapter(Replayed)


class StepCache:
    def __init__(self, *all_that_matters: object) -> None:
        key = hashlib.sha256(ascii(all_that_matters).encode()).hexdigest()[:32]
        self._path = cache_folder("passes") / f"{key}.json"

    def load(self) -> Replayed | None:
        try:
            found = _FORM.validate_json(self._path.read_bytes())
            self._path.touch()
        except (OSError, ValidationError):
            return None
        return found

    def store(self, replayed: Replayed) -> None:
        """A cache that cannot be written only costs time."""
        with suppress(OSError, InputError, ValueError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self._path, _FORM.dump_json(replayed))
            for old in sorted(self._path.parent.glob("*.json"), key=_last_used)[:-_MOST_ENTRIES]:
                old.unlink()


def _last_used(path: Path) -> float:
    return path.stat().st_mtime
