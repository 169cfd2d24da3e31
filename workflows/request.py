"""What a user asks of a workflow, and how the workflow answers while it works."""

import logging
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ..model.errors import InputError
from ..model.folders.results import Phase, folder_of
from ..model.inputs.recipe import ImageRecipe
from ..model.units import listed
from ..runtime.results import SessionSettings

if TYPE_CHECKING:
    from ..report.document import Report

_log = logging.getLogger(__name__)

DEFAULT_TIMEOUT_S = 300.0
CHECK_TIMEOUT_S = 60.0
"""For the small model of `providers --check`."""
LONGEST_PAUSE_MS = 60_000
_MOST_SIZES = 64
_FOR_FOLDERS = ("part", "phase", "prompt_tokens", "new_tokens", "max_length", "steps", "memory_bytes")
_MOST_TOKENS = 10_000_000

SizeLists = Mapping[str, Sequence[int]]
"""For free dimensions, the sizes that one session is run at in turn."""


@dataclass
class Request:
    model: Path
    providers: list[str] = field(default_factory=list)
    """`ID`, `ID:N` or `ID@RUNTIME`, each with optional `,KEY=VALUE` options of its own; or `all`."""
    dims: dict[str, int] = field(default_factory=dict)
    """Pinned, for the partitioner too."""
    run_dims: dict[str, int] = field(default_factory=dict)
    """Sizes for the run of dimensions that stay free for the partitioner."""
    inputs: list[str] = field(default_factory=list)
    """Files of input values, each a path or `NAME=PATH`."""
    settings: SessionSettings = field(default_factory=SessionSettings)
    custom_op_libraries: list[Path] = field(default_factory=list)
    timeout: float = DEFAULT_TIMEOUT_S
    """Seconds that one step of a provider may take."""
    seed: int = 0
    images: ImageRecipe = field(default_factory=ImageRecipe)
    """How image files among the inputs are prepared, where a config beside the model does not say or is overruled."""
    part: str = ""
    """For a folder: one of its models. With none, a workflow takes all, or the main one if it can take only one."""
    phase: Phase | None = None
    prompt_tokens: int | None = None
    new_tokens: int | None = None
    max_length: int | None = None
    """The tokens that the cache is made for, in place of the config's."""
    steps: int | None = None
    """For a diffusion pipeline: how often the denoiser runs for one image."""
    memory_bytes: int | None = None
    """What a language model must fit in, in place of the device's memory."""
    trust_config: bool = False
    """Lets a folder's config load libraries, and files outside the folder."""

    def folder(self) -> Path | None:
        """None for a single file, of which nothing may be asked that is for a folder."""
        path = folder_of(Path(self.model))
        if not path and (name := next((name for name in _FOR_FOLDERS if getattr(self, name)), None)):
            flag = "--" + name.removesuffix("_bytes").replace("_", "-")
            raise InputError(f"{flag} is for a folder, and {Path(self.model).name} is one file. Give its folder.")
        return path

    def at_first_sizes(self, lists: SizeLists) -> Self:
        if any(not 0 < len(sizes) <= _MOST_SIZES for sizes in lists.values()):
            raise InputError(f"Give a dimension from 1 to {_MOST_SIZES} sizes.")
        if len({len(sizes) for sizes in lists.values()} - {1}) > 1:
            counts = listed([f"{len(sizes)} for {name}" for name, sizes in lists.items() if len(sizes) > 1])
            raise InputError(
                f"Lists of sizes are taken together, first with first, so they must be equally long: {counts}."
            )
        return replace(self, run_dims=self.run_dims | {name: sizes[0] for name, sizes in lists.items()})

    def require_valid(self) -> Self:
        """What can be refused before the model is read."""
        if not 0 < self.timeout < 1e9:
            raise InputError(f"--timeout must be a positive number of seconds, not {self.timeout:g}.")
        if self.seed < 0:
            raise InputError(f"--seed must be 0 or more, not {self.seed}.")
        for name in ("prompt_tokens", "new_tokens", "max_length", "steps"):
            if (count := getattr(self, name)) is not None and not 0 < count <= _MOST_TOKENS:
                raise InputError(f"--{name.replace('_', '-')} must be from 1 to {_MOST_TOKENS:,}, not {count}.")
        if self.memory_bytes is not None and self.memory_bytes <= 0:
            raise InputError("--memory must be a positive size, such as 8GB.")
        for library in self.custom_op_libraries:
            if not os.path.isfile(library):
                raise InputError(f"The custom operator library {library} does not exist.")
        self.images.require_valid()
        return self


class Observer:
    """Hears how a workflow is getting on. To cancel the workflow, raise `KeyboardInterrupt` from any method."""

    def progress(self, stage: str, fraction: float | None = None) -> None:
        """`stage` is a short phrase such as 'Compiling for Qualcomm NPU'."""

    def warn(self, text: str) -> None:
        """Something that the user should know, and that belongs to no run of the report."""
        _log.warning("%s", text)

    def publish(self, report: "Report") -> None:
        """All that is known so far. The workflow goes on to change this same object."""


def check_max_error(max_error: float, observer: Observer | None, for_quantizing: bool = False) -> None:
    if for_quantizing and not 0 < max_error <= 1:  # Nothing meets 0, and a ruined model meets the rest.
        raise InputError(f"--max-error is a share above 0 and up to 1, such as 0.05 for 5%, not {max_error:g}.")
    if not 0 <= max_error < math.inf:
        raise InputError(f"--max-error takes a share of 0 or more, such as 0.05 for 5%, not {max_error:g}.")
    if max_error > 1:
        (observer or Observer()).warn(
            f"--max-error {max_error:g} allows an error of {100 * max_error:g}%. "
            f"For {max_error:g}%, write {max_error / 100:g}."
        )


class Naming(Observer):
    """Puts what is being worked on before each phrase of progress."""

    def __init__(self, observer: Observer) -> None:
        self._observer, self.subject = observer, ""

    def progress(self, stage: str, fraction: float | None = None) -> None:
        self._observer.progress(f"{self.subject}: {stage}" if self.subject else stage, fraction)

    def warn(self, text: str) -> None:
        self._observer.warn(text)

    def publish(self, report: "Report") -> None:
        self._observer.publish(report)


class Unpublished(Observer):
    """For work whose report nobody is to see."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer

    def progress(self, stage: str, fraction: float | None = None) -> None:
        self._observer.progress(stage, fraction)
