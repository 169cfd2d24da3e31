"""Computing in float16, but for the nodes that cannot."""

from collections.abc import Iterator
from dataclasses import dataclass

from ....compiler.rewrites.editing.checks import require
from ....compiler.rewrites.rules.float16 import CAVEAT, Float16
from ...search.candidates import Candidate
from ...search.halving import Halver
from ..move import Move, Start

ORDER = 40


@dataclass(eq=False)
class Halving(Move):
    halver: Halver

    def make(self, parent: Candidate) -> Candidate:
        halved = self.halver.convert(parent)
        require(not halved.distance.objection, f"at best {halved.distance.objection}")
        return halved.candidate


def moves(start: Start) -> Iterator[Move]:
    # A CPU widens float16 again, and an NPU computes in it anyway.
    if start.provider.device == "gpu" and start.provider.computes_float32_as != "float16":
        halver = Halver(start.judge, start.max_error or 0.0, start.deadline)
        yield Halving(start, Float16.name, "Compute in float16", halver, caveat=CAVEAT)
