"""Finding the fewest layers to give more bits, so that the error is within the budget and nothing more falls back."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from ...compiler.quantization.layers import NORMS, PRODUCTS
from ...compiler.quantization.plans import FLOAT, Plan, Range, Unit
from ...model.errors import InputError
from ...model.units import counted
from ...profiler.sensitivity.shares import ShareMeter, Shares
from .trials import Trial, Trials, on_the_cpu

# Other samples give another error, so the search aims below the budget.
_AIM = 0.9
_MOST_ROUNDS, _MOST_RETREATS, _MOST_BISECTIONS = 8, 4, 4
# A promotion costs its bytes, and this share of the model's for the conversions round it.
_COST_OF_A_LAYER = 0.02
_MOST_FLOAT_WEIGHTS = 0.75
# As shares of the aim: the least error of a layer that is worth clipping, and worth promoting.
_WORTH_CLIPPING, _WORTH_PROMOTING = 0.2, 0.01
# A model this near the aim is unlikely to have a promotion to spare.
_WORTH_BISECTING = 0.85

Raise = tuple[Unit, int]
"""A promotion: the unit, and the bits that it gets."""


class Promoter:
    def __init__(self, trials: Trials, meter: ShareMeter, max_error: float) -> None:
        self.trials, self._planner, self._meter, self._aim = trials, trials.planner, meter, _AIM * max_error
        self._graph = trials.planner.layers.graph
        self._allowed_strays: set[str] = set()
        """The nodes that fall back before any is promoted."""
        self._demoted: set[Unit] = set()
        self._may_promote = True
        self._refusals: set[Raise] = set()
        """Promotions that the provider would not take."""
        self.asked: set[Unit] = set()
        self.usable: list[Trial] = []
        """Those that the provider was asked about, and that hide no fallback."""

    @property
    def best(self) -> Trial | None:
        """Of those within the aim the one with the fewest promotions, and otherwise the most accurate."""
        return min(self.usable, key=lambda each: (max(each.error, self._aim), len(each.plan.raised)), default=None)

    def start(self, is_native: bool) -> Trial:
        """With nothing promoted, and each node in a form that the provider takes, if it knows the form at all."""
        trials = self.trials
        tried = [trial := trials.ask(trials.build(Plan()))]
        for _ in range(_MOST_RETREATS if is_native else 0):
            plan, nodes = trial.plan, self._planner.widths(trial.plan).keys()
            refused = nodes if trial.failure else nodes & (trial.strays - trials.float_strays)
            weighted = {node for node in refused - plan.plain if self._has_weights(node)}
            floats = set() if trial.failure else refused - weighted
            plan = replace(plan, plain=plan.plain | weighted, refused=plan.refused | floats)
            if plan == trial.plan or not self._is_still_quantized(plan):
                break
            tried.append(trial := trials.ask(trials.build(plan)))
        best = _best_placed(*tried)
        self._allowed_strays = best.strays
        for each in tried:
            self._admit(each)
        return best

    def as_asked(self, start: Trial, shares: Shares, promote: Collection[str], demote: Collection[str]) -> Trial:
        """The user's promotions stand whatever falls back for them, which the report then says."""
        self._demoted = {Unit(node, part) for node in demote for part in ("weights", "activations")}
        raises: list[Raise] = []
        for node in promote:
            own = [(unit, self._above(unit, shares, start.plan)) for unit in shares.errors if unit.node == node]
            least = min((bits for _, bits in own), default=self._planner.above(self._planner.activation_bits))
            raises += [each for each in own if each[1] == least] or [(Unit(node, "activations"), least)]
        if not raises:
            return start
        plan, in_float = start.plan.raising(raises), start.plan.raising((unit, FLOAT) for unit, _ in raises)
        # The quantizer takes an empty list of nodes to mean all of them.
        if not self._planner.widths(plan):
            raise InputError("With those nodes promoted, nothing would be left to quantize. Promote fewer.")
        self.asked, self.usable = {unit for unit, _ in raises}, []
        trial = self._with_plain_weights(self.trials.build(plan))
        if (trial.failure or trial.strays - self._allowed_strays) and self._planner.widths(in_float):
            trial = _best_placed(trial, self.trials.ask(self.trials.build(in_float)))
        self._allowed_strays = self._allowed_strays | trial.strays
        self._admit(trial)
        return trial

    def with_ranges(self, trial: Trial, ranges: Mapping[str, Range]) -> Trial:
        """With these narrower ranges, if it needs them and gains by them."""
        if trial.failure or trial.error <= self._aim or not ranges:
            return trial
        clipped = self.trials.build(replace(trial.plan, clipped={**trial.plan.clipped, **ranges}))
        return clipped if clipped.error < trial.error else trial

    def without_outliers(self, trial: Trial, shares: Shares) -> Trial:
        if trial.error <= self._aim:
            return trial
        return self.with_ranges(trial, self._meter.clipped_ranges(shares, trial.model, _WORTH_CLIPPING * self._aim))

    def improve(self, trial: Trial, may_promote: bool, on_step: Callable[[], None]) -> None:
        """What it finds is in `usable`."""
        nearest, self._may_promote = trial, may_promote
        for _ in range(_MOST_ROUNDS):
            if trial.error > self._aim:
                if not (may_promote and (batch := self._choose(trial))):
                    break
                trial = self._fewest(trial, batch)
            if trial.error <= self._aim:
                trial = self._accepted(trial)
                on_step()
            if trial.error <= self._aim and trial in self.usable:
                return
            nearest = min(nearest, trial, key=lambda each: (bool(each.record.objection), each.error))
            self.trials.keep_only([nearest, trial, *self.usable])
        self._accepted(nearest)

    def why_not_promoted(self, unit: Unit) -> str:
        if unit in self._demoted or not self._may_promote:
            return "You ruled out promoting it."
        if any(refused == unit for refused, _ in self._refusals):
            return "With more bits, the provider leaves it to the CPU."
        if self.best and not self._is_still_quantized(self.best.plan.raising([(unit, FLOAT)])):
            return "With it in floating point, too little of the model would be quantized."
        return "The search ended before its turn."

    def _choose(self, trial: Trial) -> list[Raise]:
        """The most error for each byte first, until what is left is likely to be within the aim."""
        shares = self._meter.measure(trial.model)
        squares = {unit: error**2 for unit, error in shares.errors.items()}
        scale = trial.error**2 / (sum(squares.values()) or 1)
        worthy = (unit for unit, error in shares.errors.items() if error > _WORTH_PROMOTING * self._aim)
        offers = [
            each for unit in worthy if unit not in self._demoted and (each := self._offer(unit, shares, trial.plan))
        ]
        overhead = _COST_OF_A_LAYER * trial.record.file_bytes
        offers.sort(key=lambda each: -squares[each[0]] / (overhead + self._added_bytes(each)))
        batch, excess = list[Raise](), trial.error**2 - self._aim**2
        for offer in offers:
            if excess > 0 and self._is_still_quantized(trial.plan.raising([*batch, offer])):
                batch.append(offer)
                excess -= scale * squares[offer[0]]
        for offer in sorted(batch, key=lambda each: squares[each[0]]):
            if excess + scale * squares[offer[0]] <= 0:
                batch.remove(offer)
                excess += scale * squares[offer[0]]
        return batch

    def _fewest(self, before: Trial, batch: list[Raise]) -> Trial:
        """With the whole batch or, if that does more than is needed, with as little of it as will do."""
        best, too_few, enough = self.trials.build(before.plan.raising(batch)), 0, len(batch)
        for _ in range(_MOST_BISECTIONS):
            if enough - too_few < 2 or best.error > _WORTH_BISECTING * self._aim:
                break
            middle = (too_few + enough + 1) // 2
            if (trial := self.trials.build(before.plan.raising(batch[:middle]))).error <= self._aim:
                best, enough = trial, middle
            else:
                too_few = middle
        return best

    def _accepted(self, trial: Trial) -> Trial:
        """Asks the provider. Promotions that it refuses go to floating point, or failing that are taken back."""
        for _ in range(_MOST_RETREATS):
            if self._admit(trial := self._with_plain_weights(trial)):
                break
            new = trial.strays - self._allowed_strays
            own = {unit: bits for unit, bits in trial.plan.raised.items() if unit not in self.asked}
            blamed = [each for each in own.items() if new & self._planner.nodes_of(each[0])] or list(own.items())
            self._refusals.update(blamed)
            plan = replace(trial.plan, raised={u: b for u, b in trial.plan.raised.items() if (u, b) not in blamed})
            for unit, _ in blamed:
                in_float = plan.raising([(unit, FLOAT)])
                plan = in_float if (unit, FLOAT) not in self._refusals and self._is_still_quantized(in_float) else plan
            trial = self.trials.build(plan)
        return trial

    def _with_plain_weights(self, trial: Trial) -> Trial:
        """Asks the provider. A node that a neighbour's promotion has widened may be refused just for its weights."""
        plan, new = trial.plan, self.trials.ask(trial).strays - self._allowed_strays
        fallen = {node.name for node in on_the_cpu(trial.placed.run, trial.model.graph)} if trial.placed else ()
        weighted = (
            node for node in new - plan.plain if self._has_weights(node) and self._graph.node[node].name in fallen
        )
        if not (nodes := {node for node in weighted if not self._has_wide_weights(node, plan)}):
            return trial
        self._admit(trial)
        plainer = self.trials.ask(self.trials.build(replace(plan, plain=plan.plain | nodes)))
        return _best_placed(trial, plainer)

    def _has_wide_weights(self, node: str, plan: Plan) -> bool:
        return self._graph.node[node].op_type in PRODUCTS and Unit(node, "weights") in plan.raised

    def _admit(self, trial: Trial) -> bool:
        """To `usable`, if the provider took it with no new fallback. Otherwise its record says why not."""
        if new := not trial.failure and trial.strays - self._allowed_strays:
            trial.record.objection = f"It puts {counted(len(new), 'more node')} on the CPU."
        if not trial.record.objection and trial not in self.usable:
            self.usable.append(trial)
        return not trial.record.objection

    def _above(self, unit: Unit, shares: Shares, plan: Plan) -> int:
        if unit.part == "weights" and unit.node in plan.plain and self._graph.node[unit.node].op_type in NORMS:
            return FLOAT  # The provider has refused its 16 bits already.
        return self._planner.above(min(each.bits for each in shares.roundings[unit]))

    def _offer(self, unit: Unit, shares: Shares, plan: Plan) -> Raise | None:
        widths = (bits for bits in (self._above(unit, shares, plan), FLOAT) if bits > plan.raised.get(unit, 0))
        return next(((unit, bits) for bits in widths if (unit, bits) not in self._refusals), None)

    def _added_bytes(self, offer: Raise) -> int:
        unit, bits = offer
        nodes = self._planner.nodes_of(unit) if bits == FLOAT else [unit.node] * (unit.part == "weights")
        return sum(self._planner.layers.weight_elements(self._graph.node[node]) for node in nodes) * (bits - 8) // 8

    def _has_weights(self, node_id: str) -> bool:
        node = self._graph.node[node_id]
        return node.op_type in PRODUCTS | NORMS and bool(self._planner.layers.constants(node))

    def _is_still_quantized(self, plan: Plan) -> bool:
        """The float model is within any budget, but is not what was asked for."""
        layers, quantized = self._planner.layers, self._planner.widths(plan)
        sizes = {name: layers.weight_elements(node) for name, node in layers.nodes.items()}
        in_float = sum(size for name, size in sizes.items() if name not in quantized)
        return bool(quantized) and in_float <= _MOST_FLOAT_WEIGHTS * sum(sizes.values())


def _best_placed(*trials: Trial) -> Trial:
    return min(trials, key=lambda each: (bool(each.failure), len(each.strays)))
