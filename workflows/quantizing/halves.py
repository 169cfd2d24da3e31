"""Quantizing to float16, which is the conversion that `tune` uses, told in the terms of a quantization."""

import math
from collections import Counter
from pathlib import Path

import onnx

from ...compiler.quantization.results import Obstacle, Promotion, Quantization, QuantizeChoices, Sensitivity, Tried
from ...compiler.rewrites.editing.checks import Refusal
from ...compiler.rewrites.rewrite import Problem, all_rewrites
from ...model.errors import InputError
from ...model.saving import saved_bytes
from ..search.candidates import Candidate
from ..search.halving import Halved, Halver, Why
from ..search.judging import Judge
from ..search.proposals import Edit
from .naming import NodeMap
from .obstacles import fallback_obstacles
from .preparation import Shapes
from .trials import on_the_cpu


class HalfSearch:
    def __init__(
        self, judge: Judge, start: Candidate, pins: Shapes, choices: QuantizeChoices, outcome: Quantization
    ) -> None:
        self._judge, self._start, self._pins, self._choices, self._outcome = judge, start, pins, choices, outcome
        self._halved: Halved | None = None

    def run(self) -> None:
        judge, parent, choices, outcome = self._judge, self._start, self._choices, self._outcome
        graph, halver = judge.analysis.model.graph, Halver(judge, outcome.max_error)
        try:
            if self._pins:
                edit = Edit("pin-dimensions", all_rewrites()["pin-dimensions"], Problem("asked", shapes=self._pins))
                parent = judge.derive(parent, edit.id, *edit.apply(parent.model))
            names = NodeMap(graph, parent.model.graph)
            keep, never = ([*filter(None, map(names.in_prepared, each))] for each in (choices.promote, choices.demote))
            halved = halver.convert(parent, keep, never, choices.search, always_measure=True)
            judge.measure(judge.original.runs[0], halved.candidate.runs[0])
        except Refusal as refusal:
            raise InputError(
                f"{judge.analysis.model.path.name} cannot be converted to float16: {refusal}."
            ) from refusal
        except KeyboardInterrupt:
            if halver.best:
                self._keep(halver.best, NodeMap(graph, parent.model.graph))
            raise
        self._keep(halved, names)

    def _keep(self, halved: Halved, names: NodeMap) -> None:
        judge, outcome = self._judge, self._outcome
        before, after = judge.original.runs[0], halved.candidate.runs[0]
        self._describe(halved, names)
        outcome.before, outcome.after = before.standing(), after.standing()
        outcome.obstacles += fallback_obstacles(after, judge.analysis.model.graph, "fp16")
        outcome.unchecked += judge.unchecked.values()
        if after.run.error:
            outcome.failure = after.run.error.message
        self._halved = halved

    def result(self) -> tuple[onnx.ModelProto, Path] | None:
        candidate = self._halved and self._halved.candidate
        return (candidate.proto, candidate.model.weights_dir) if candidate and candidate.proto else None

    def _describe(self, halved: Halved, names: NodeMap) -> None:
        outcome, candidate, error = self._outcome, halved.candidate, halved.distance.error
        assert candidate.proto
        outcome.error, outcome.file_bytes = error, saved_bytes(candidate.proto, candidate.model.weights_dir)
        outcome.provider_error = error if halved.is_on_provider else None
        outcome.steps = self._judge.steps(candidate)
        kept: dict[str, Why] = {names.in_original(node): why for node, why in halved.kept.items()}
        outcome.promotions = [Promotion(node, activations="float", reason=why) for node, why in kept.items()]
        outcome.promoted, total = list(kept), math.hypot(*halved.losses.values()) or 1.0
        sharing = Counter(halved.losses.values())
        outcome.sensitivity = [
            Sensitivity(names.in_original(node), loss, share=(loss / total) ** 2, is_estimated=sharing[loss] > 1)
            for node, loss in sorted(halved.losses.items(), key=lambda each: -each[1])
        ]
        placed = candidate.runs[0]
        time, left = placed.latency and placed.latency.median_ms, len(on_the_cpu(placed.run, placed.model.graph))
        outcome.tried = [Tried(error, outcome.file_bytes, outcome.promoted, time, left, is_chosen=True)]
        if objection := halved.distance.objection:
            text = f"With {len(kept):,} of its nodes in float32, {objection}."
            worst = [each.node for each in outcome.sensitivity[:5]]
            outcome.obstacles.append(Obstacle(text, worst, "Raise --max-error, or use the float model."))
            outcome.failure = f"In float16 {objection}." if outcome.is_within_budget else ""
