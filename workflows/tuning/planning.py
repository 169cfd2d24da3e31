"""Which mix of moves to try next. Trying them all would take minutes, so this goes by what has been measured."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from ...profiler.timing.diagnosis import Limit
from .move import Move

Mix = frozenset[Move]

_MOST_PAIRS = 3
# As ratios of times: a move that gained more is not in doubt, and one that lost more is not worth a partner.
_PLAIN_GAIN, _PLAIN_LOSS = 0.8, 1.3


@dataclass(frozen=True)
class Round:
    """One mix against the best at that time."""

    mix: Mix
    against: Mix
    ratio: float | None
    """Of its time to the other's. None if it was not timed."""
    may_work_later: bool = False
    """It did not load, which other moves may mend."""


class Plan:
    def __init__(self, moves: Sequence[Move], limits: Sequence[Limit]) -> None:
        """`limits` are all four, beginning with what the run's time mostly goes on."""
        self.moves = sorted(moves, key=lambda move: (not move.is_major, limits.index(move.eases)))
        self.rounds: list[Round] = []

    def mixes_after(self, best: Mix) -> list[Mix]:
        """Those not tried yet, the likeliest first."""
        tried = {best, frozenset(), *(each.mix for each in self.rounds)}
        kinds = self._new(best), self._again(best), self._without_one(best), self._together(best)
        return [mix for mix in dict.fromkeys(mix for kind in kinds for mix in kind) if mix not in tried]

    def never_tried(self) -> list[Move]:
        return [move for move in self.moves if not any(move in each.mix for each in self.rounds)]

    def _new(self, best: Mix) -> Iterator[Mix]:
        return (with_moves(best, move) for move in self.never_tried())

    def _again(self, best: Mix) -> Iterator[Mix]:
        """float16 pays only once launches are gone, and a layout only in float16."""
        for move, last in self._left_out(best):
            has_changed = any(each.is_major for each in best - last.against if each.id != move.id)
            if has_changed and move.is_major and (last.ratio or last.may_work_later):
                yield with_moves(best, move)

    def _without_one(self, best: Mix) -> Iterator[Mix]:
        """A later step may have made an earlier one idle. And what an approximate one gains is always worth knowing."""
        for move in (each for each in self.moves if each in best):
            added = self._last_added(move)
            if move.caveat or not (added and added.ratio and added.ratio < _PLAIN_GAIN):
                yield best - {move, *move.needs}

    def _together(self, best: Mix) -> Iterator[Mix]:
        """Moves of which none helps alone. Gains within the noise may also add up."""
        ratios = {move: last.ratio for move, last in self._left_out(best) if last.ratio and last.ratio < _PLAIN_LOSS}
        major = (move for move in ratios if move.is_major)
        pairs = [pair for pair in combinations(major, 2) if pair[0].id != pair[1].id]
        for pair in sorted(pairs, key=lambda pair: ratios[pair[0]] * ratios[pair[1]])[:_MOST_PAIRS]:
            yield with_moves(best, *pair)
        if len(gaining := sorted((move for move in ratios if ratios[move] < 1), key=lambda move: -ratios[move])) > 1:
            yield with_moves(best, *gaining)

    def _left_out(self, best: Mix) -> Iterator[tuple[Move, Round]]:
        """Those that were tried, and of which `best` has no variant, each with its last round alone."""
        for move in self.moves:
            if all(each.id != move.id for each in best) and (last := self._last_added(move)):
                yield move, last

    def _last_added(self, move: Move) -> Round | None:
        return next((each for each in reversed(self.rounds) if each.mix - each.against == {move, *move.needs}), None)


def with_moves(mix: Mix, *moves: Move) -> Mix:
    for move in moves:
        mix = frozenset(each for each in mix if each.id != move.id) | {move, *move.needs}
    return mix
