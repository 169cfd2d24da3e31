"""The options that each provider declares in `speed_options`, such as its layout."""

from collections.abc import Iterator

from ..move import Move, Setting, Start

ORDER = 50


def moves(start: Start) -> Iterator[Move]:
    for option in start.provider.speed_options:
        if not option.op_types or start.has_any(option.op_types):
            yield from Setting.of(start, option.setting, option.text, is_major=option.is_major, caveat=option.caveat)
