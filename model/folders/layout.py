"""What the names and configs in a folder say, before any of its models is read."""

from dataclasses import dataclass, field
from pathlib import Path

from ..configs import Config, parse_config
from ..errors import InputError
from .results import Folder

ONNX_SUFFIX = ".onnx"


@dataclass
class Layout:
    folder: Folder
    config: Config = field(default_factory=lambda: Config(None))
    """The one that describes the model, without what is withheld. It is empty if it is damaged."""
    renames: list[tuple[str, str]] = field(default_factory=list)
    """Outputs with the inputs that take them under another name. `%d` stands for a layer's number."""
    caches: list[tuple[str, str]] = field(default_factory=list)
    """The same for caches that have unusual names."""
    libraries: list[Path] = field(default_factory=list)
    """Of custom operators, which the config names and the user trusts."""


def config_or_problem(path: Path, folder: Folder) -> Config:
    try:
        return parse_config(path)
    except InputError as error:
        folder.problems.append(f"{error} The models are open all the same, with guessed sizes.")
        return Config(None)


def models_in(path: Path) -> list[Path]:
    # macOS leaves a `._` file beside each one on a disk that is not its own.
    found = (each for each in path.iterdir() if each.suffix.lower() == ONNX_SUFFIX and not each.name.startswith("."))
    return sorted(each for each in found if not each.is_dir())
