"""A folder of models as plain data that reports hold."""

import os
from bisect import bisect_right
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Protocol

from ..records import record

GENAI_CONFIG = "genai_config.json"
PIPELINE_INDEX = "model_index.json"

FolderKind = Literal["genai", "optimum", "diffusion"]
Role = Literal["decoder", "encoder", "embedding", "text-encoder", "denoiser", "image-decoder", "image-encoder", "model"]
Phase = Literal["prefill", "decode"]
StageName = tuple[str, Phase | None]
"""A part, and its phase if it has any."""

# ONNX Runtime's arena doubles as it grows, and kernels have scratch space that no shape shows.
_ARENA_PER_LIVE_BYTE = 2


def folder_of(path: Path) -> Path | None:
    """The folder that `path` stands for: itself, or that of a config which lists parts. None for any other file."""
    if os.path.isdir(path):
        return path
    return path.parent if path.name.lower() in (GENAI_CONFIG, PIPELINE_INDEX) and os.path.isfile(path) else None


def sizes_of_part(sizes: Mapping[str, int], part: str, parts: Collection[str]) -> dict[str, int]:
    """A size that is named `PART/NAME` is for that part alone, and comes before one for every part."""
    shared = {name: size for name, size in sizes.items() if not any(name.startswith(f"{each}/") for each in parts)}
    return shared | {name[len(part) + 1 :]: size for name, size in sizes.items() if name.startswith(f"{part}/")}


class _OfStage(Protocol):
    @property
    def part(self) -> str | None: ...
    @property
    def phase(self) -> Phase | None: ...


def stage_of(about: _OfStage) -> StageName:
    """Of a report, a run or a request."""
    return about.part or "", about.phase


def stage_title(part: str, phase: Phase | None) -> str:
    return f"{part}, {phase}" if phase else part


@record
class Part:
    """One model of a folder."""

    name: str
    role: Role
    file: str
    """Relative to the folder, with '/'."""
    phases: list[Phase] = field(default_factory=list)
    """Empty for a part that runs once, in one way."""
    nodes: int = 0
    weight_bytes: int = 0
    problem: str = ""
    """Why it could not be opened."""


@record
class Flow:
    """What one part hands to another, or to its own next step."""

    source: str
    target: str
    kind: Literal["values", "cache", "steps"]
    """`steps` is what passes through the app's own code on the way, as latents do through a scheduler."""
    tensors: list[tuple[str, str]] = field(default_factory=list)
    """The name of each output, with that of the input which takes it."""


@record
class MemoryAt:
    """What generating is foreseen to hold once the context has this many tokens."""

    context: int
    weight_bytes: int
    cache_bytes: int
    working_bytes: int

    @property
    def total_bytes(self) -> int:
        return self.weight_bytes + self.cache_bytes + self.working_bytes


@record
class MemoryNeeds:
    """All that the memory at any length of the context is worked out from."""

    weight_bytes: int = 0
    cache_bytes_per_token: int = 0
    fixed_cache_bytes: int = 0
    """Whatever the context's length: an encoder's states, or a cache that was exported at one size."""
    shares_cache: bool = False
    live_bytes: int = 0
    """The tensors that are alive at once in the prefill."""
    output_bytes: int = 0
    reread_bytes_per_token: int = 0
    """With no cache, each step reads the whole text, so the working memory grows from `prompt_tokens` on."""
    prompt_tokens: int = 0
    runtime_bytes: int = 0
    holds_whole_arenas: bool = False
    """A device's memory is taken when it is reserved, and the host's only when it is touched."""

    def at(self, context: int) -> MemoryAt:
        growing = self.cache_bytes_per_token * context
        # Unless they share a buffer, a step holds the cache and its longer copy. By then the prompt's logits are gone.
        passing = max(self.output_bytes, 0 if self.shares_cache else growing)
        passing += self.reread_bytes_per_token * max(0, context - 1 - self.prompt_tokens)
        cached, used = growing + self.fixed_cache_bytes, _ARENA_PER_LIVE_BYTE * self.live_bytes + passing
        if self.holds_whole_arenas:  # The session has one, and the cache and the outputs another.
            used = _reserved(self.weight_bytes + self.live_bytes) + _reserved(cached + passing)
            used -= self.weight_bytes + cached
        return MemoryAt(context, self.weight_bytes, cached, used + self.runtime_bytes)


def _reserved(needed: int) -> int:
    """An arena adds regions of 1 MiB, 2 MiB and so on, and from 1 GiB on of that size."""
    total, region = 0, 2**20
    while total < needed and region < 2**30:
        total, region = total + region, 2 * region
    return total + (max(needed - total, 0) + 2**30 - 1) // 2**30 * 2**30


@record
class Fit:
    """Whether a language model fits one provider's memory, foreseen from the files alone."""

    provider: str
    points: list[MemoryAt]
    """From a short context to the longest."""
    prompt_tokens: int = 0
    """The prompt that the working memory is for."""
    room_bytes: int | None = None
    room: str = ""
    """Whose memory that is, such as 'this GPU', or 'the size given'."""
    longest_context: int | None = None
    """The longest that fits, 0 if none does. None if the room is not known."""
    full_prompt_bytes: int | None = None
    """How much more working memory a prompt takes that fills the whole context."""
    loading_bytes: int = 0
    """What the host holds besides while the largest part loads, because its weights are inside its file."""
    needs: MemoryNeeds | None = None
    beams: int = 1
    """The cache and the working memory are those of so many texts."""
    repacked_bytes: int = 0
    """The part of the weights that the provider holds a second time, in a layout of its own."""

    def within(self, room_bytes: int, room: str = "the size given") -> "Fit":
        """Held against that much memory. Without its `needs`, only the points are known to fit."""
        if self.needs and self.points:
            contexts, at = range(self.points[0].context, self.points[-1].context + 1), self.needs.at
            fitting = contexts[: bisect_right(contexts, room_bytes, key=lambda each: at(each).total_bytes)]
        else:
            fitting = [each.context for each in self.points if each.total_bytes <= room_bytes]
        return replace(self, room_bytes=room_bytes, room=room, longest_context=fitting[-1] if fitting else 0)


@dataclass
class Folder:
    name: str
    kind: FolderKind
    parts: list[Part] = field(default_factory=list)
    """In the order in which they run."""
    flows: list[Flow] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """A missing part or a damaged config. The rest is open all the same."""
    unused: list[str] = field(default_factory=list)
    """Other models in the folder, such as the same part in another precision."""
    withheld: list[str] = field(default_factory=list)
    """Libraries, and paths outside the folder, that a config names. They wait for the user's word."""
    refusals: list[str] = field(default_factory=list)
    """What onnxruntime-genai refuses in the config, and onnxscope works around. Each says what to change."""
    model_type: str = ""
    context_length: int | None = None
    """The most tokens that the model takes."""
    max_length: int | None = None
    """The most that the config lets one generation reach."""
    least_length: int = 0
    """onnxruntime-genai takes no `max_length` below this, the window of a cache that slides."""
    prompt_tokens: int | None = None
    new_tokens: int | None = None
    """With `prompt_tokens`, what its stages were sized for."""
    shares_cache: bool = False
    """The app has the cache allocated once, for `max_length` tokens."""
    beams: int = 1
    """How many texts the config's search follows at once. Each has a cache of its own."""
    cache_bytes_per_token: int | None = None
    """For one beam."""
    provider: str = ""
    """The one that a genai config names, in its own spelling. With none, the app runs on the CPU."""
    provider_options: dict[str, str] = field(default_factory=dict)
    fits: list[Fit] = field(default_factory=list)

    @property
    def stages(self) -> list[StageName]:
        """Each part that could be opened, once for each of its phases."""
        return [(part.name, phase) for part in self.parts if not part.problem for phase in part.phases or [None]]

    @property
    def generates_text(self) -> bool:
        return any(part.phases for part in self.parts)

    def part(self, name: str) -> Part | None:
        return next((each for each in self.parts if each.name == name), None)
