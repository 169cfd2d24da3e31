"""What `fix` and `tune` share for a folder: its parts to search one by one, and the new folder that they make."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...compiler.rewrites.results import FixChoices, FixStep, Remaining
from ...model.errors import InputError
from ...model.folders.genai import shares_cache
from ...model.folders.results import Part, folder_of, sizes_of_part
from ...model.folders.writing import FolderChanges, check_folder_destination, require_whole, write_draft, write_folder
from ...model.pinning import varying
from ...model.shapes import with_dimensions
from ...model.units import listed
from ..analysis import Analysis
from ..promises import without_promise
from ..request import Request
from ..search.candidates import Candidate
from .config_steps import MendedConfig
from .traps import Traps

Phases = list[Analysis]
"""The stages of one model, that which takes most of the time first. A single file has one."""


def at_every_phase(request: Request) -> Request:
    """A change to a decoder must hold at both."""
    return replace(request, phase=None) if folder_of(Path(request.model)) else request


def parts_to_change(analysis: Analysis, done: str) -> list[Phases]:
    """The main one first. A compiled part stays as it is. `done` is such as "fixed"."""
    by_file: dict[Path, Phases] = {}
    for stage in sorted(analysis.stages(), key=lambda each: (each is not analysis, each.request.phase != "decode")):
        by_file.setdefault(stage.model.path, []).append(stage)
    if not (parts := [phases for phases in by_file.values() if not phases[0].model.info.compiled_for]):
        analysis.model.require_uncompiled(done)
    return parts


def pins_for(stage: Analysis, asked: Request) -> dict[str, int]:
    """Those of the user's pins that are for this stage. Raises `InputError` if they would stop it generating."""
    if not stage.folder:
        return asked.dims
    own = sizes_of_part(asked.dims, stage.request.part, stage.folder.opened.models)
    pins = {name: size for name, size in own.items() if name in stage.request.run_dims | stage.request.dims}
    dimensions = with_dimensions(stage.model, pins).info.dimensions if pins else []
    if stuck := [each.name for each in dimensions if each.varies and each not in varying(dimensions)]:
        raise InputError(
            f"Pinning {listed(stuck)} would stop the {stage.request.part} from generating, as the tokens change that. "
            "Leave it free, or give the model's file alone if your app pads its inputs."
        )
    return pins


class NewFolder:
    """Each part's result goes in with `take`. The rest follows from those."""

    def __init__(self, analysis: Analysis, choices: FixChoices, output: Path | None, draft: Path | None) -> None:
        """Refuses what could not be written, before any work is done."""
        assert analysis.folder is not None
        self._analysis, self._opened, self._choices = analysis, analysis.folder.opened, choices
        self._output, self._draft = output, draft
        self._results: dict[str, tuple[Part, Candidate]] = {}
        self._config: MendedConfig | None = None
        self.is_genai, self.stages = self._opened.info.kind == "genai", self._opened.info.stages
        if choices.freeze:
            raise InputError("A folder's app feeds every input, so none can be frozen. Give the model's file alone.")
        require_whole(self._opened)
        if output:
            check_folder_destination(self._opened, output)

    def take(self, stage: Analysis, result: Candidate) -> None:
        part = self._opened.info.part(stage.request.part)
        assert part is not None
        self._results[part.name] = part, result
        if self.is_genai:
            self._config = MendedConfig(self._analysis, list(self._results.values()), self._choices)

    @property
    def config_steps(self) -> list[FixStep]:
        """Besides those that the search took."""
        return self._config.steps if self._config else []

    @property
    def config_changes(self) -> list[str]:
        return self._config.changes if self._config else []

    def traps_left(self) -> list[Remaining]:
        config, found = self._config.config if self._config else self._opened.layout.config, {}
        info = replace(self._opened.info, shares_cache=shares_cache(config))
        for part, result in self._results.values():
            traps = Traps(info, config, part, bool(self._analysis.request.max_length))
            own = (each.live for each in result.runs if each.run.provider == result.runs[0].run.provider)
            for trap in (trap for live in own for trap in traps.find(live) if trap.severity != "note"):
                found.setdefault(trap.text, Remaining(trap.code, trap.text, without_promise(trap.advice)))
        return list(found.values())

    def write(self) -> str:
        """The name of the output, if it was written. Nothing is while the folder is the original."""
        changes = FolderChanges({name: each.proto for name, (_, each) in self._results.items() if each.proto})
        changes.config = self._config.config.content if self._config and self._config.changes else None
        if changes and self._draft:
            write_draft(self._opened, changes, self._draft)
        if not (changes and self._output):
            return ""
        self._analysis.observer.progress(f"Writing {self._output.name}")
        write_folder(self._opened, changes, self._output)
        return self._output.absolute().name


def of_part(name: str, items: Iterable[Any]) -> list[Any]:
    """Steps, offers or problems, marked as those of one part."""
    return [replace(each, part=name) for each in items]
