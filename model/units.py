"""Figures and lists as people read them."""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence


def _scaled(value: float, step: int, units: Sequence[str]) -> str:
    power = 0
    while abs(value) >= 999.5 and power < len(units) - 1:
        value, power = value / step, power + 1
    return f"{value:.3g} {units[power]}"


def format_bytes(count: float) -> str:
    return _scaled(count, 1000, ("B", "kB", "MB", "GB", "TB", "PB"))


def format_flops(count: float) -> str:
    return _scaled(count, 1000, ("FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP", "PFLOP"))


def format_ms(milliseconds: float) -> str:
    return _scaled(milliseconds * 1000, 1000, ("µs", "ms", "s"))


def format_energy(millijoules: float) -> str:
    return _scaled(millijoules * 1000, 1000, ("µJ", "mJ", "J", "kJ"))


def format_share(fraction: float) -> str:
    """A percentage that never rounds a part to all or nothing."""
    if 0 < fraction < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < fraction < 1 else f"{fraction:.0%}"


def format_error(error: float | None) -> str:
    if error is None:
        return ""
    if error == 0:
        return "0"
    if error < 1e-4 or error >= 100:
        return f"{error:.1e}"
    return f"{error:.0%}" if error >= 0.1 else f"{error * 100:.2g}%"


def format_shape(shape: Sequence[int | str | None] | None) -> str:
    if shape is None:
        return "unknown rank"
    return " × ".join("?" if size is None else str(size) for size in shape) or "scalar"


def format_sizes(sizes: Mapping[str, int]) -> str:
    return ", ".join(f"{name}={size}" for name, size in sizes.items())


def parse_sizes(text: str) -> list[int] | None:
    """Whole numbers between commas; None for anything else."""
    parts = [part.strip() for part in text.split(",")]
    return list(map(int, parts)) if all(part.isdecimal() and len(part) <= 18 for part in parts) else None


def parse_bytes(text: str) -> int | None:
    """Such as '8GB' or '1.5 GiB'; None for anything else."""
    if not (found := re.fullmatch(r"(?i)\s*(\d{1,9}(?:\.\d{1,9})?)\s*([kmgt])(i?)b?\s*", text, re.ASCII)):
        return None
    return round(float(found[1]) * (1024 if found[3] else 1000) ** ("kmgt".index(found[2].lower()) + 1))


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Sequence[str], most: int = 4) -> str:
    """'a, b and c', cut to `most` items."""
    shown = list(items) if len(items) <= most else [*items[: most - 1], f"{len(items) - most + 1} more"]
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def tallied(op_types: Iterable[str], most: int = 8) -> str:
    """Such as '2 ReduceMean, Sub and Pow'."""
    return _tally(tuple(op_types), most)


# A step can have thousands of changes that read alike.
@functools.lru_cache(maxsize=256)
def _tally(op_types: tuple[str, ...], most: int) -> str:
    return listed([f"{count:,} {op}" if count > 1 else op for op, count in Counter(op_types).items()], most)


_MOST_CELL_CHARACTERS = 32_000
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def spreadsheet_text(text: str) -> str:
    """A spreadsheet would run a name that begins like a formula, also after a ';' where that separates columns."""
    parts = printable(text)[:_MOST_CELL_CHARACTERS].split(";")
    return ";".join(f"'{part}" if part.lstrip().startswith(("=", "+", "-", "@")) else part for part in parts)
