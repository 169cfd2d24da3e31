"""What pinning the free dimensions would gain. It is only offered, since a pinned model takes no other size."""

import logging

from ...compiler.rewrites.editing.checks import Refusal
from ...compiler.rewrites.results import Offer
from ...compiler.rewrites.rules.pin_dimensions import PinDimensions
from ...model.pinning import pin_caution, pins_to_write
from ...model.units import format_ms
from ..search.candidates import Candidate
from ..search.judging import input_shapes
from .move import Move, Start, rewritten
from .planning import with_moves
from .speed import Speed

_WORTH_OFFERING = 0.9


class Pinning(Move):
    def make(self, parent: Candidate) -> Candidate:
        return rewritten(self.start.judge, parent, self.id, shapes=input_shapes(parent.model, for_run=True))


def pinning_offer(start: Start, speed: Speed, best: Candidate) -> Offer | None:
    info, summary, provider = start.candidate.model.info, start.subject.run.summary, start.provider
    pins, has_nodes_on_the_cpu = pins_to_write(info), summary and (summary.host_nodes or summary.fallback_nodes)
    if not (pins and start.choices.allows(PinDimensions.name)):
        return None
    if not (has_nodes_on_the_cpu or provider.compiles or provider.compiling_pass):
        return None
    pinning, mix = Pinning(start, PinDimensions.name, "Pin the dimensions"), speed.trials[best].mix
    # Free dimensions may be all that kept a captured graph from loading, or from helping.
    replaying = (move for move in speed.plan.moves if move.eases == "launches" and not move.changes_model)
    for others in dict.fromkeys([with_moves(mix, *replaying), mix]):
        try:
            pinned, before_ms, after_ms = speed.on_top_of(pinning, others, best)
        except Refusal as refusal:
            logging.getLogger(__name__).info("Pinning is not offered: %s", refusal)
            continue
        if after_ms > _WORTH_OFFERING * before_ms:
            continue
        step = next(each.step for each in pinned.lineage(start.candidate) if each.step)
        step.effect = f"Tuned again, it takes {format_ms(after_ms)} instead of {format_ms(before_ms)}."
        return Offer([step], pin=pins, caution=pin_caution(info.dimensions, pins))
    return None
