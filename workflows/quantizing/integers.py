"""Quantizing a prepared model to integers, and keeping the report up to date with the best that has been found."""

from pathlib import Path

import onnx

from ...compiler.quantization.layers import PRODUCTS, Layers
from ...compiler.quantization.plans import FLOAT, Plan, Planner, Unit
from ...compiler.quantization.results import Promotion, Quantization, QuantizeChoices, Width
from ...compiler.rewrites.results import FixStep
from ...model.errors import InputError
from ...model.inputs.pairing import Pairing
from ...model.ordering import sort_nodes
from ...model.skeleton import open_skeleton
from ...model.units import counted, listed, tallied
from ...profiler.sensitivity.yardstick import Yardstick
from ..search.judging import Judge
from .cache import cached_measurements
from .calibration import Calibration, calibrate
from .exact import share_meter
from .naming import NodeMap
from .obstacles import check_on_provider, error_obstacles, fallback_obstacles, weights_left_alone
from .preparation import NOTHING_TO_TELL, Prepared
from .promotion import Promoter
from .samples import SampleSets
from .trials import Trial, Trials

_WIDTHS: dict[int, Width] = {16: "16 bits", FLOAT: "float"}


class IntegerSearch:
    def __init__(
        self, judge: Judge, prepared: Prepared, samples: SampleSets, yardstick: Yardstick, choices: QuantizeChoices,
        outcome: Quantization, folder: Path,
    ) -> None:  # fmt: skip
        self._judge, self._analysis, self._prepared = judge, judge.analysis, prepared
        self._samples, self._yardstick, self._choices = samples, yardstick, choices
        self._outcome, self._folder = outcome, folder
        self._model, self._graph = prepared.candidate.model, judge.analysis.model.graph
        self._names = NodeMap(self._graph, self._model.graph)
        self._steps = [step for step in judge.steps(prepared.candidate) if step.text != NOTHING_TO_TELL]
        self._calibration = Calibration()
        self._promoter: Promoter | None = None

    def run(self) -> None:
        analysis, candidate, samples, outcome = self._analysis, self._prepared.candidate, self._samples, self._outcome
        layers, provider = Layers(self._model.graph), candidate.runs[0].live.session.provider
        if not layers.nodes:
            where = " Nodes inside If, Loop and Scan are not quantized." if self._graph.bodies else ""
            if where and analysis.folder:
                where += " Give the files that a merged decoder was made from one by one, or another part with --part."
            raise InputError(f"{analysis.model.path.name} has no float32 product or table to quantize.{where}")
        promote, demote = (self._in_prepared(each, layers) for each in (self._choices.promote, self._choices.demote))
        outcome.unchecked += weights_left_alone(layers)
        assert outcome.form
        with cached_measurements(candidate.workload, analysis.request, samples) as cache:
            calibration = cache.calibration or calibrate(analysis, self._prepared, layers, samples, self._yardstick)
            self._calibration = cache.calibration = calibration
            planner = Planner(layers, calibration.ranges, outcome.form, provider)
            outcome.unchecked += self._left_unbounded(planner)
            trials = Trials(self._judge, candidate, planner, samples, self._yardstick, self._folder, self._publish)
            usual = [name for name in samples.surveying if name not in calibration.odd] or samples.surveying
            meter = share_meter(analysis, self._model, self._yardstick, usual, cache.errors)
            promoter = self._promoter = Promoter(trials, meter, outcome.max_error)
            trial = promoter.start(is_native=outcome.form in provider.number_forms)
            self._publish()
            trial = promoter.with_ranges(trial, calibration.usual)
            shares = meter.measure(trial.model)
            outcome.sensitivity = shares.by_node(lambda _, unit: self._names.in_original(unit.node))
            self._publish()
            if not trial.failure:
                trial = promoter.as_asked(trial, shares, promote, demote)
            if not trial.failure:
                promoter.improve(promoter.without_outliers(trial, shares), self._choices.search, self._publish)
            if (best := promoter.best) is None:
                outcome.failure = trial.failure
                return
            assert best.placed
            outcome.obstacles = fallback_obstacles(best.placed, self._graph, outcome.form)
            if best.error > outcome.max_error:
                left = meter.measure(best.model)
                outcome.obstacles[:0] = error_obstacles(left, promoter, self._names, self._graph, outcome)
        check_on_provider(analysis, best.placed, self._yardstick, samples, outcome)

    def result(self) -> tuple[onnx.ModelProto, Path] | None:
        """The best so far, with the folder that its weights are in. The report is brought into line with it."""
        if (best := self._describe()) is None:
            return None
        skeleton = open_skeleton(best.model.path)
        sort_nodes(skeleton.proto.graph)  # The quantizer's own order overlooks what subgraphs read.
        return skeleton.proto, skeleton.weights_dir

    def _left_unbounded(self, planner: Planner) -> list[str]:
        """A sentence on the nodes that meet infinity or NaN. Raises `InputError` if that leaves nothing to gain."""
        taken = {node.id for node in planner.nodes}
        if not (left := [node for node in planner.layers.nodes if node not in taken]):
            return []
        first = self._graph.label(self._names.in_original(left[0]))
        why = f"meets infinity or NaN {self._samples.on(self._calibration.first_unbounded)}"
        if not any(node.op_type in PRODUCTS | {"Gather"} for node in planner.nodes):
            raise InputError(f"No product or table can be quantized, because {first} {why}, and integers have neither.")
        return [f"`{first}` {why}. That keeps {counted(len(left), 'node')} in floating point."]

    def _in_prepared(self, nodes: list[str], layers: Layers) -> list[str]:
        twins = [self._names.in_prepared(node) for node in nodes]
        for node, twin in zip(nodes, twins, strict=True):
            if twin not in layers.nodes:
                raise InputError(f"{self._graph.label(node)} is not quantized, so it cannot be promoted or demoted.")
        return list(filter(None, twins))

    def _publish(self) -> None:
        self._describe()
        self._analysis.publish()

    def _describe(self) -> Trial | None:
        """Brings the report into line with the best so far, and returns that."""
        if (promoter := self._promoter) is None:
            return None
        outcome, best = self._outcome, promoter.best
        for trial in promoter.trials.made:
            trial.record.promoted = [each.node for each in self._promotions(trial, promoter.asked)]
            trial.record.is_chosen = trial is best
        outcome.tried = [trial.record for trial in promoter.trials.made]
        if best and best.placed:
            outcome.error, outcome.file_bytes = best.error, best.record.file_bytes
            outcome.outputs = best.loss.under(Pairing(self._yardstick.model.graph, self._graph).outputs)
            outcome.promotions, outcome.promoted = self._promotions(best, promoter.asked), best.record.promoted
            outcome.before, outcome.after = self._judge.original.runs[0].standing(), best.placed.standing()
            outcome.steps = [*self._steps, *self._remedies(best.plan, promoter.trials.planner)]
        return best

    def _promotions(self, trial: Trial, asked: set[Unit]) -> list[Promotion]:
        found: dict[str, Promotion] = {}
        for unit, bits in trial.plan.raised.items():
            node = self._names.in_original(unit.node)
            entry = found.setdefault(node, Promotion(node))
            setattr(entry, unit.part, _WIDTHS[bits])
            entry.reason = "asked" if unit in asked else entry.reason
        for node in map(self._names.in_original, sorted(trial.plan.refused)):
            found.setdefault(node, Promotion(node, activations="float", reason="provider"))
        return list(found.values())

    def _remedies(self, plan: Plan, planner: Planner) -> list[FixStep]:
        steps = []
        if plain := [self._model.graph.node[node].op_type for node in plan.plain - plan.refused]:
            text = f"Give the weights of {tallied(plain)} 8 bits and one scale, as the provider needs"
            steps.append(FixStep("plain-weights", text, exact=False))
        if clipped := planner.clipped(plan):
            text = f"Leave outliers out of the range of {counted(len(clipped), 'activation')}"
            usual, odd = self._calibration.usual, listed([f"`{name}`" for name in self._calibration.odd])
            if usual and usual.keys() <= plan.clipped.keys():
                text += f". The values of {odd} go far beyond those of the other samples"
            steps.append(FixStep("clip-outliers", text, exact=False))
        return steps
