"""Small models and reports that each show one lesson. `samples.toml` lists them."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path

SAMPLES_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Sample:
    file: str
    title: str
    lesson: str
    providers: list[str] = field(default_factory=list)
    """Those on which the lesson shows, best first. Empty for a saved report."""
    inputs: list[str] = field(default_factory=list)
    view: str = ""
    """As after `--view`."""

    @property
    def path(self) -> Path:
        return SAMPLES_FOLDER / self.file


def samples() -> list[Sample]:
    listing = tomllib.loads((SAMPLES_FOLDER / "samples.toml").read_text(encoding="utf-8"))
    return [Sample(**entry) for entry in listing["sample"]]
