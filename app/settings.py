"""What the window remembers between starts."""

import json
import logging
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, PositiveInt, PrivateAttr, TypeAdapter, ValidationError

from ..model.errors import InputError
from ..model.files import write_atomically
from ..runtime.home import home

_log = logging.getLogger(__name__)
FORMAT = 1
MOST_RECENT_FILES = 10


class Settings(BaseModel):
    # Fields that a later version wrote are kept, so that going back and forth between versions loses nothing.
    model_config = ConfigDict(extra="allow")

    format: int = FORMAT
    recent_files: list[str] = []
    provider: str = ""
    """The one chosen last."""
    provider_options: dict[str, dict[str, str]] = {}
    appearance: Literal["system", "light", "dark"] = "system"
    geometry: str = ""
    docks: str = ""
    """Both as Qt saves them, in base64."""
    store_limit_mb: PositiveInt = 5000
    """The most that stored documents may take on disk."""
    features: dict[str, Any] = {}
    """Values that features keep, under keys such as `roofline.tops`."""
    _unchanged: dict[str, Any] | None = PrivateAttr(None)
    """The values when they were last read or saved. Only what differs from them is this window's to write."""

    @classmethod
    def load(cls) -> "Settings":
        """Never fails: a value that cannot be used has its default, and an unreadable file is set aside."""
        settings = cls._read()
        if settings is None:
            return cls()
        settings._unchanged = settings.model_dump()
        return settings

    @classmethod
    def _read(cls) -> "Settings | None":
        path = settings_path()
        try:
            saved = json.loads(path.read_bytes())
        except OSError as error:
            _log.log(
                logging.DEBUG if isinstance(error, FileNotFoundError) else logging.WARNING, "No settings: %s", error
            )
            return None
        except (ValueError, RecursionError):
            saved = None
        if not isinstance(saved, dict):
            _log.warning("%s is damaged, and is set aside.", path)
            with suppress(OSError):
                path.replace(path.with_suffix(".damaged.json"))
            return None
        try:
            return cls.model_validate(saved)
        except ValidationError as error:
            damaged = {problem["loc"][0] for problem in error.errors() if problem["loc"]}
            _log.warning("These settings are damaged, and have their defaults: %s", ", ".join(map(str, damaged)))
            return cls.model_validate(
                {key: value for key, value in saved.items() if key not in damaged} if damaged else {}
            )

    def save(self) -> None:
        """Another window's changes are kept. A home that cannot be written to costs settings, not work."""
        before, mine = self._unchanged or Settings().model_dump(), self.model_dump()
        theirs = (self._read() or self).model_dump()
        merged = _merged(before, mine, theirs)
        merged["recent_files"] = _merged_files(*(each["recent_files"] for each in (before, mine, theirs)))
        try:
            settings_path().parent.mkdir(parents=True, exist_ok=True)
            write_atomically(settings_path(), json.dumps(merged, indent=2) + "\n")
            self._unchanged = mine
        except (OSError, InputError) as error:
            _log.warning("The settings were not saved: %s", error)

    def remember_file(self, path: Path) -> None:
        others = [each for each in self.recent_files if each != str(path)]
        self.recent_files = [str(path), *others][:MOST_RECENT_FILES]
        self.save()

    def value(self, key: str, default: Any) -> Any:
        """What a feature stored under `key`, if it has the type of `default`."""
        try:
            return TypeAdapter(type(default)).validate_python(self.features.get(key, default))
        except ValidationError:
            _log.warning("The setting %s is damaged, and has its default.", key)
            return default

    def store(self, key: str, value: Any) -> None:
        self.features = self.features | {key: value}
        self.save()


def _merged(before: dict[str, Any], mine: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
    """`theirs`, with the changes that led from `before` to `mine`."""
    merged = {key: value for key, value in theirs.items() if key in mine or key not in before}
    for key, value in mine.items():
        versions = before.get(key, {}), value, theirs.get(key, {})
        if key not in before or value != before[key]:
            merged[key] = _merged(*versions) if all(isinstance(each, dict) for each in versions) else value
    return merged


def _merged_files(before: list[str], mine: list[str], theirs: list[str]) -> list[str]:
    if mine == before:
        return theirs
    opened = [*mine[:1], *(each for each in mine if each not in before)]
    kept = [each for each in theirs if each in mine or each not in before]
    return list(dict.fromkeys([*opened, *kept]))[:MOST_RECENT_FILES]


def settings_path() -> Path:
    return home() / "settings.json"
