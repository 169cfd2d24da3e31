"""Attention blocks that ONNX Runtime leaves apart, as one operator each."""

from collections.abc import Iterator

from ....compiler.rewrites.rules.fuse_attention import FuseAttention
from ..move import Move, Rewriting, Start

ORDER = 20


def moves(start: Start) -> Iterator[Move]:
    # A compiler fuses what it can by itself, and may not know ONNX Runtime's own operators.
    if not start.provider.compiles and start.leaves_apart("attention"):
        for takes_products, words in ((True, ", with the products before them"), (False, "")):
            yield Rewriting(
                start, FuseAttention.name, f"Fuse attention blocks{words}", takes_products, eases="launches"
            )
