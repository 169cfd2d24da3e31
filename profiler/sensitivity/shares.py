"""Each layer's share of the error of a quantized model."""

import math
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import replace
from itertools import islice

from ...compiler.quantization.plans import Range, Unit
from ...compiler.quantization.results import Sensitivity
from ...model.files import key_of
from ...model.inputs.samples import pick_evenly
from ...model.reader import Model
from ...runtime.session import Session
from .roundings import Grid, RoundedActivation, RoundedWeight, Rounding, RoundingFinder
from .switchboard import Switchboard
from .yardstick import Yardstick

# About a minute of two cores. It is counted in operations, so that a busy machine gives the same answer.
_BUDGET_FLOPS = 2.5e12
_LEAST_RUNS = 48
_MOST_PROBES = 4
_MOST_CLIPPED, _MOST_HALVINGS = 12, 12
_WORSE, _BETTER = 1.2, 0.8

Measured = tuple[float, bool]
"""An error, and whether it is only an even share of that of a group."""


class Shares:
    """Of one quantized model."""

    def __init__(self, model: Model, roundings: dict[Unit, list[Rounding]], measured: Mapping[Unit, Measured]) -> None:
        self._graph, self.roundings = model.graph, roundings
        self.errors = {unit: measured[unit][0] for unit in roundings}
        self._estimated = {unit for unit in roundings if measured[unit][1]}

    def by_node(self, node_of: Callable[[Rounding, Unit], str]) -> list[Sensitivity]:
        """Worst first. Roundings are independent, so their errors add in squares."""
        found: dict[str, Sensitivity] = {}
        total = math.hypot(*self.errors.values()) or 1.0
        for unit, error in self.errors.items():
            entry = found.setdefault(node := node_of(self.roundings[unit][0], unit), Sensitivity(node, 0.0))
            setattr(entry, unit.part, math.hypot(getattr(entry, unit.part) or 0.0, error))
            entry.error = math.hypot(entry.error, error)
            entry.share = (entry.error / total) ** 2
            entry.is_estimated |= unit in self._estimated
            weights = (each for each in self.roundings[unit] if isinstance(each, RoundedWeight))
            entry.weight_bytes += sum(
                (self._graph.tensors[each.tensor].elements or 0) * each.bits // 8 for each in weights
            )
        return sorted(found.values(), key=lambda each: -each.error)


class ShareMeter:
    def __init__(
        self,
        cpu: Callable[[Model], Session],
        model: Model,
        yardstick: Yardstick,
        samples: Sequence[str],
        known: MutableMapping[str, Measured],
        progress: Callable[[float], None],
    ) -> None:
        """`model` is the float one. What is measured goes into `known`, and is not measured again."""
        self._cpu, self._model, self._yardstick, self._samples = cpu, model, yardstick, samples
        self._known, self._progress = known, progress
        self.finder = RoundingFinder(model)
        self._runs = max(_LEAST_RUNS, int(_BUDGET_FLOPS / max(model.info.flops + 10 * model.info.weight_bytes, 1)))
        self._probes: Sequence[str] = ()
        """The samples that layers are measured on. They stay the same, so that later models compare with the first."""
        self._probe_count = 0
        """How many of those there is time to measure each layer on."""

    def measure(self, quantized: Model) -> Shares:
        """Raises `ProviderError`."""
        roundings = self.finder.find(quantized)
        self._probes = self._probes or self._telling_samples(quantized)
        self._probe_count = self._probe_count or max(1, self._runs // max(len(roundings), 1))
        keys = {unit: _key(each) for unit, each in roundings.items()}
        new = [unit for unit in roundings if keys[unit] not in self._known]
        # Apart, since switches on the weights stop the CPU from packing them, and slow every run.
        for part in ("weights", "activations"):
            if units := [unit for unit in new if unit.part == part]:
                runs = max(_LEAST_RUNS // 2, self._runs * len(units) // len(new))
                done = 0 if part == "weights" else len(new) - len(units)
                measured = self._measure({unit: roundings[unit] for unit in units}, quantized, runs)
                for share in measured:
                    self._progress((done + share * len(units)) / len(new))
        return Shares(self._model, roundings, {unit: self._known[keys[unit]] for unit in roundings})

    def _telling_samples(self, quantized: Model) -> list[str]:
        """From the one that loses most down to mild ones. Many a layer fails on a few inputs only."""
        keys = {sample: key_of("sample", sample) for sample in self._samples}
        with self._cpu(quantized) as session:
            for sample in (each for each in self._samples if keys[each] not in self._known):
                self._progress(0)
                results = [(sample, session.run(self._yardstick.feeds(sample, quantized)))]
                self._known[keys[sample]] = self._yardstick.pooled(quantized, results).error, False
        return pick_evenly(sorted(self._samples, key=lambda each: -self._known[keys[each]][0]), _MOST_PROBES)

    def _measure(self, roundings: Mapping[Unit, list[Rounding]], quantized: Model, runs: int) -> Iterator[float]:
        """Yields the share that is done. With too few `runs`, neighbours go together, and the worst are taken apart."""
        units, found = list(roundings), dict[Unit, Measured]()
        size = 1 if len(units) <= runs else math.ceil(2 * len(units) / runs)
        groups = [units[start : start + size] for start in range(0, len(units), size)]

        def in_turn() -> Iterator[list[Unit]]:
            yield from groups
            for group in sorted((each for each in groups if each[1:]), key=lambda each: -found[each[0]][0]):
                yield from ([unit] for unit in group)

        with self._switchboard(
            [each for unit in units for each in roundings[unit]], self._probes[: self._probe_count]
        ) as board:
            for number, group in enumerate(islice(in_turn(), runs)):
                yield number / min(runs, len(units))
                error = board.error([each for unit in group for each in roundings[unit]], quantized)
                found.update(dict.fromkeys(group, (error / math.sqrt(len(group)), len(group) > 1)))
        self._known.update((_key(roundings[unit]), each) for unit, each in found.items())

    def clipped_ranges(self, shares: Shares, quantized: Model, least_error: float) -> dict[str, Range]:
        """For the activations that cost most: a narrower range, where the outputs gain by losing the outliers."""
        worst = sorted(
            (unit for unit, error in shares.errors.items() if error > least_error), key=shares.errors.__getitem__
        )
        each_one = (each for unit in reversed(worst) for each in shares.roundings[unit])
        tried = [each for each in each_one if isinstance(each, RoundedActivation) and each.grid][:_MOST_CLIPPED]
        found: dict[str, Range] = {}
        with self._switchboard(tried, self._probes) as board:
            for number, rounding in enumerate(tried):
                self._progress(number / len(tried))
                assert rounding.grid
                (low, high), top = rounding.grid.range, rounding.grid.top
                at_first = best = self._remembered(board, rounding, quantized)
                for limit in (max(-low, high) / 2**times for times in range(1, _MOST_HALVINGS)):
                    narrower = max(low, -limit), min(high, limit)
                    error = self._remembered(board, replace(rounding, grid=Grid.over(*narrower, top)), quantized)
                    if error > _WORSE * best:
                        break
                    if error < min(best, _BETTER * at_first):
                        found[rounding.tensor] = narrower
                    best = min(best, error)
        return found

    def _remembered(self, board: Switchboard, rounding: Rounding, quantized: Model) -> float:
        if (key := f"clipped {_key([rounding])}") not in self._known:
            self._known[key] = board.error([rounding], quantized), False
        return self._known[key][0]

    def _switchboard(self, roundings: Sequence[Rounding], samples: Sequence[str]) -> Switchboard:
        return Switchboard(self._cpu(self._model), self._model, roundings, self._yardstick, samples)


def _key(roundings: Sequence[Rounding]) -> str:
    """The same in any quantized model that rounds these tensors alike."""
    return key_of(
        *((each.tensor, each.bits, each.scales if isinstance(each, RoundedWeight) else each.grid) for each in roundings)
    )
