"""Which sizes may be offered as pins, and what must be said with them."""

import shlex
from collections.abc import Collection, Iterable, Mapping

from .graph import DimensionSource, FreeDimension, ModelInfo
from .units import counted, listed

_SOURCE_WORDS: dict[DimensionSource | None, str] = {
    "pinned": "", "given": "as given", "inputs": "from the inputs", "derived": "the only size that fits",
    "config": "from the config", "guess": "a guess", None: "",
}  # fmt: skip
_MOST_NAMED = 8


def offered_pins(model: ModelInfo) -> dict[str, int]:
    """The free dimensions at their sizes for the run, unless the model is known not to work at those."""
    if model.warnings or any(fault.breaks_run for fault in model.faults) or varying(model.dimensions):
        return {}
    return {each.name: each.value for each in model.dimensions if not each.pinned}


def varying(dimensions: Iterable[FreeDimension]) -> list[FreeDimension]:
    """Those that must stay free for a folder to generate. While one does, pinning the others gains nothing."""
    return [each for each in dimensions if each.varies and not each.pinned]


def pins_to_write(model: ModelInfo) -> dict[str, int]:
    """Those that `fix` and `tune` may offer. With a cache that grows, their file could take only one step."""
    return {} if any(each.grows and not each.pinned for each in model.dimensions) else offered_pins(model)


def pin_flags(sizes: Mapping[str, int], part: str = "") -> str:
    """Another part of the folder may have the same names, at other sizes."""
    flags = [f"--dim {shlex.quote(f'{name}={size}')}" for name, size in sizes.items()]
    return " ".join([f"--part {shlex.quote(part)}"] * bool(part and flags) + flags)


def pin_caution(dimensions: Iterable[FreeDimension], names: Collection[str]) -> str:
    """What to know before pinning those with these names at their present sizes. Empty if that is safe."""
    chosen = [each for each in dimensions if each.name in names]
    guesses = [f"`{each.name}` = {each.value}" for each in chosen if each.source == "guess"]
    guessed = f"{listed(guesses, _MOST_NAMED)} {'is a guess' if len(guesses) == 1 else 'are guesses'}"
    advice = f"{guessed}. A pinned model takes no other size, so give the real ones." * bool(guesses)
    return f"{advice} {growth_caution(chosen)}".strip()


def brief_pin_caution(dimensions: Iterable[FreeDimension], names: Collection[str]) -> str:
    """`pin_caution` without the names, for where they would not fit."""
    chosen = [each for each in dimensions if each.pinned or each.name in names]
    guesses = sum(each.source == "guess" for each in chosen)
    guessed = f"{counted(guesses, 'size is a guess', 'sizes are guesses')}, so give the real ones." * bool(guesses)
    growth = "A pinned cache cannot grow unless you pad it." * any(each.grows for each in chosen)
    return f"{guessed} {growth}".strip()


def growth_caution(dimensions: Iterable[FreeDimension]) -> str:
    """Empty if none of them grows."""
    names = [f"`{each.name}`" for each in dimensions if each.grows]
    growth = f"{listed(names, _MOST_NAMED)} {'grows' if len(names) == 1 else 'grow'} with every step"
    return f"{growth}: pinned, the model cannot take the next step unless you pad its cache." * bool(names)


def origin_of(dimension: FreeDimension) -> str:
    """Such as 'a guess, grows'."""
    return ", ".join(filter(None, (_SOURCE_WORDS[dimension.source], "grows" * dimension.grows)))
