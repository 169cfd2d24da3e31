"""From outputs that are off to the node at which they go wrong, and why."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from onnx import GraphProto, NodeProto, helper

from ...model.cutting import cut_for, expose, own, value_info_like
from ...model.graph import ModelFault, Node
from ...runtime.results import ProviderError
from ...runtime.skipping import note_skip, skipping
from ...runtime.worker.values import Values
from .agreement import Agreement, Difference, difference
from .kernels import Suspect, find_suspects, recompute
from .probing import Unit, Window, find_units, probe
from .results import Fault, NodeError
from .trial import Trial

_MOST_SUSPECTS_TRIED = 24
# On a slow device one probe can use up the time. These need only the CPU, and without them that probe is wasted.
_MOST_SUSPECTS_TRIED_LATE = 3
_LEAST_SHARE_OF_ERROR = 0.1
_MOST_TIES = 0.05
_MOST_OTHER_PICKS = 0.25
_MOST_PASSES_TRIED = 24
_STEPPED = ("Floor", "Ceil", "Round", "Sign", "Hardmax", "ThresholdedRelu", "Shrink", "Mod")
# One near tie shifts all later entries of their results, or changes how many there are. With the input that
# holds the candidates.
_SELECTING = {"NonMaxSuppression": 1, "NonZero": 0, "TopK": 0}


@dataclass
class Diagnosis:
    fault: Fault | None = None
    """None where the outputs are as right as their precision allows."""
    node: str | None = None
    own: Difference | None = None
    """The node's own share, where it is at fault by itself."""
    fused_with: list[str] = field(default_factory=list)
    errors: dict[str, NodeError] = field(default_factory=dict)
    probing_changed_result: bool = False
    cpu_off_node: str | None = None
    tie_node: str | None = None
    """Where a few near ties went the other way."""
    instability: float | None = None
    """The error between two equally right runs on the CPU, where that is as large as the provider's."""
    file_fault: ModelFault | None = None
    """It keeps the wrong answer from being put down to a kernel."""


class Diagnostician:
    def __init__(self, trial: Trial, actual: Values) -> None:
        self.trial, self.actual = trial, actual
        self.observed = trial.compare(actual)
        self.units = find_units(trial)
        self.found = Diagnosis()
        self._inherited: dict[str, Difference] = {}
        self._picks: dict[str, tuple[int, int]] = {}
        self._harmless = 0
        self._is_hidden_by_probing = self._has_given_up = False

    def diagnose(self, every_node: bool = False) -> Diagnosis:
        """Raises `ProviderError` only if the reference fails."""
        trial, found = self.trial, self.found
        is_close = trial.is_close(self.observed)
        for window in self._windows():
            trial.progress("Checking each kernel against the CPU", None)
            recomputed = recompute(trial, window)
            self._measure(window, recomputed)
            self._note_what_probing_did(window)
            if not (is_close or found.fault):
                self._try(find_suspects(trial, window, recomputed))
            if found.fault and not every_node:
                break
        if not (is_close or found.fault or self.observed.agrees):
            self._explain_without_a_suspect()
        return found

    def _windows(self) -> Iterator[Window]:
        try:
            yield from probe(self.trial, self.units.values(), persist=False)
        except ProviderError:
            self.units = find_units(self.trial, cautious=True)
            yield from probe(self.trial, self.units.values(), persist=True)

    def _measure(self, window: Window, recomputed: Values) -> None:
        trial = self.trial
        exact = trial.reference.run(cut_for(trial.proto, [unit.tensor for unit in window.units]), trial.feeds)
        for unit in window.units:
            actual = window.seen[unit.tensor]
            inherited = self._inherited[unit.tensor] = difference(exact[unit.tensor], actual)
            if unit.main_node.op_type in _SELECTING and inherited.peak_error and actual.dtype.kind == "i":
                self._picks[unit.tensor] = _other_picks(unit.main_node, exact[unit.tensor], actual)
            alone = difference(recomputed[unit.tensor], actual).error if unit.tensor in recomputed else None
            for node in dict.fromkeys((unit.nodes[0].id, unit.main_node.id)):
                if node not in self.found.errors or inherited.error > self.found.errors[node].error:
                    self.found.errors[node] = NodeError(node, inherited.error, alone)

    def _note_what_probing_did(self, window: Window) -> None:
        moved = self.trial.compare(window.seen, self.actual)
        if not self.trial.is_close(moved) and moved.peak_error > min(self.observed.peak_error, 1) / 2:
            self.found.probing_changed_result = True
            self._is_hidden_by_probing |= _is_cured(self.trial, self.observed, window.seen)

    def _try(self, suspects: list[Suspect]) -> None:
        for suspect in suspects:
            if self._harmless >= (_MOST_SUSPECTS_TRIED if self.trial.has_time else _MOST_SUSPECTS_TRIED_LATE):
                self._has_given_up = True
                return
            self.trial.progress("Finding the node that goes wrong", None)
            if not self._matters(suspect):
                self._harmless += 1
            elif suspect.fault == "wrong-kernel" and self._cpu_is_off(suspect):
                self.found.cpu_off_node = self.found.cpu_off_node or suspect.unit.main_node.id
            else:
                self.found.fault, self.found.node = suspect.fault, suspect.unit.main_node.id
                self.found.own = difference(suspect.expected, suspect.actual)
                self._look_inside(suspect)
                return

    def _look_inside(self, suspect: Suspect) -> None:
        found, accelerated = self.found, self.trial.arithmetic.accelerated
        with skipping("Looking inside control flow"):
            if body := _trial_of_body(self.trial, suspect):
                inner = Diagnostician(body, body.run()).diagnose()
                # On its own, a body may get onto a device that it never reaches inside the model.
                if inner.node and (inner.node in accelerated or not accelerated):
                    found.fault, found.node, found.own = inner.fault, inner.node, inner.own
                    found.fused_with, found.errors = inner.fused_with, found.errors | inner.errors

    def _matters(self, suspect: Suspect) -> bool:
        """Whether the rest of the model, run on the CPU, carries this kernel's error through to the outputs."""
        trial, tensor = self.trial, suspect.unit.tensor
        proto = cut_for(trial.proto, trial.outputs, {tensor: suspect.actual})
        try:
            feed_sets = [trial.feeds | {tensor: value} for value in (suspect.actual, suspect.expected)]
            with_it, without = trial.reference.run_each(proto, feed_sets)
        except ProviderError as error:
            note_skip("Following a kernel's error to the outputs", error)
            return not self.observed.agrees
        effect = trial.compare(with_it, without)
        if trial.is_close(effect) or effect.peak_error < _LEAST_SHARE_OF_ERROR * min(self.observed.peak_error, 1):
            return False
        if not self.observed.agrees:
            return True
        # So small an error could be rounding. It is this kernel's if the kernel's fault accounts for it.
        left, before = trial.compare(self.actual, with_it), trial.compare(self.actual, without)
        return not self._is_negligible() and left.error < 0.9 * before.error

    def _is_negligible(self) -> bool:
        """Values around one cannot be held more finely, so an output that is small by cancellation cannot either."""
        tolerance = self.trial.arithmetic.floats.tolerance
        outputs = self.observed.outputs.values()
        return all(not each.defect and each.max_abs_error < tolerance for each in outputs)

    def _cpu_is_off(self, suspect: Suspect) -> bool:
        opinion = self.trial.reference.second_opinion(*suspect.model(self.trial))
        if opinion is None:
            return False
        value, precision = opinion[own(suspect.unit.tensor)], self.trial.arithmetic.floats
        from_provider, from_cpu = difference(value, suspect.actual), difference(value, suspect.expected)
        return from_provider.is_close(precision) and from_provider.error < from_cpu.error / 4

    def _explain_without_a_suspect(self) -> None:
        found, origin = self.found, self._origin()
        node = origin.main_node.id if origin else None
        if self._is_hidden_by_probing:
            found.fault, found.probing_changed_result = "fusion", True
            self._find_fusion()
        elif found.cpu_off_node:
            return
        elif self._has_given_up or len(self._inherited) < len(self.units):
            found.fault, found.node = "unknown", node
        elif self._is_negligible():
            return
        elif self._are_few_ties(origin):
            found.tie_node = node
        else:
            found.fault, found.node = "rounding", node

    def _origin(self) -> Unit | None:
        """Back from the worst output, the first unit whose result is unusable although its inputs are not."""
        names, origin = list(self.trial.outputs), None
        while wrong := [name for name in names if name in self._inherited and not self._is_fine(name)]:
            origin = self.units[max(wrong, key=lambda name: self._inherited[name].error)]
            names = origin.inputs
        return origin

    def _is_fine(self, tensor: str) -> bool:
        inherited, precision = self._inherited[tensor], self.trial.arithmetic.overall
        if inherited.is_exact_type and self.units[tensor].nodes[0].op_type.startswith(("Q", "DynamicQ")):
            return inherited.error <= precision.limit
        return inherited.is_usable(precision)

    def _are_few_ties(self, origin: Unit | None) -> bool:
        if origin is None:
            return not self.found.probing_changed_result
        if origin.tensor in self._picks:
            others, picked = self._picks[origin.tensor]
            node = origin.main_node
            candidates = self.trial.graph.tensors[node.inputs[_SELECTING[node.op_type]]].elements or picked
            return others <= max(1, min(_MOST_TIES * candidates, _MOST_OTHER_PICKS * picked))
        at_origin = self._inherited[origin.tensor]
        if at_origin.defect or not (at_origin.is_exact_type or origin.main_node.op_type in _STEPPED):
            return False
        return at_origin.changed <= max(1, _MOST_TIES * at_origin.elements)

    def _find_fusion(self) -> None:
        """The first tensor whose exposure cures the outputs lies inside the fusion that is wrong."""
        trial = self.trial
        tensors = [name for name in self.units if name not in trial.outputs]
        wrong, cured = 0, len(tensors)
        with skipping("Finding the fusion that goes wrong"):
            while cured - wrong > 1:
                if not trial.has_time:
                    return
                trial.progress("Finding the fusion that goes wrong", None)
                middle = (wrong + cured) // 2
                if _is_cured(trial, self.observed, trial.run(expose(trial.proto, tensors[:middle]))):
                    cured = middle
                else:
                    wrong = middle
            for tensor in tensors[cured - 1 : cured]:
                self.found.node = self.units[tensor].main_node.id
                self.found.fused_with = [reader.id for reader in trial.graph.consumers[tensor]]


def _other_picks(node: Node, expected: np.ndarray, actual: np.ndarray) -> tuple[int, int]:
    """How many of the things that a node picked are not the CPU's, whatever their order, and how many there are."""

    def picks(indices: np.ndarray) -> set[tuple[int, ...]]:
        if node.op_type != "TopK":
            return set(map(tuple, (indices.T if node.op_type == "NonZero" else indices).tolist()))
        axis = node.attributes.get("axis", -1)
        rows = np.moveaxis(indices, axis if isinstance(axis, int) else -1, -1)
        return {(row, index) for row, each in enumerate(rows.reshape(-1, rows.shape[-1]).tolist()) for index in each}

    wanted, got = picks(expected), picks(actual)
    return max(len(wanted - got), len(got - wanted)), len(wanted)


def _is_cured(trial: Trial, observed: Agreement, outputs: Values) -> bool:
    now = trial.compare(outputs)
    return now.agrees and now.peak_error < observed.peak_error / 4


def find_culprit_pass(trial: Trial, observed: Agreement, passes: list[str]) -> str | None:
    """One of the passes that changed the graph, without which the outputs are right."""
    settings, suspects = trial.provider.target.settings, list(dict.fromkeys(passes))[-_MOST_PASSES_TRIED:]

    def is_cured_without(names: list[str]) -> bool:
        if not trial.has_time:
            return False
        trial.progress("Trying without ONNX Runtime's passes", None)
        changed = replace(settings, disabled_passes=[*settings.disabled_passes, *names])
        with skipping("Finding the pass at fault"):
            return _is_cured(trial, observed, replace(trial, provider=trial.provider.with_settings(changed)).run())
        return False

    if not suspects or not is_cured_without(suspects):
        return None
    return next((name for name in reversed(suspects) if len(suspects) == 1 or is_cured_without([name])), None)


def _trial_of_body(trial: Trial, suspect: Suspect) -> Trial | None:
    """The branch that an If took, or a Loop's first pass, as a model of its own. Raises `ProviderError`.

    The tensors inside control flow cannot be exposed where they are.
    """
    owner = suspect.unit.nodes[0]
    if owner.op_type not in ("If", "Loop"):
        return None
    outer, feeds = suspect.model(trial)
    node = next(each for each in outer.graph.node if each.name == owner.id)
    computed = [name for name in node.input if name and name not in feeds]
    values = feeds | (trial.reference.run(cut_for(outer, computed), feeds) if computed else {})
    body, entering = _first_pass(node, values)
    if not all(isinstance(value, np.ndarray) for value in entering.values()):
        return None
    for name, value in entering.items():
        if trial.graph.tensors[name].dtype == "float16":
            entering[name] = value.astype(np.float16)

    graph = outer.graph
    graph.node.extend(body.node)
    graph.initializer.extend(body.initializer)
    graph.input.extend(value_info_like(name, value) for name, value in entering.items())
    feeds = feeds | entering
    outputs = [value.name for value in body.output if value.name not in feeds]
    proto = cut_for(outer, outputs)
    # Fixed sizes, so that a provider which needs them takes the nodes.
    for declared in proto.graph.input:
        if isinstance(value := feeds.get(declared.name), np.ndarray):
            declared.CopyFrom(value_info_like(declared.name, value, fixed=True))
    expected = trial.reference.run(proto, feeds)
    return replace(trial, proto=proto, feeds=feeds, outputs=outputs, expected=expected, caches=[])


def _first_pass(node: NodeProto, values: Values) -> tuple[GraphProto, Values]:
    if node.op_type == "If":
        return helper.get_node_attr_value(node, "then_branch" if values[node.input[0]].all() else "else_branch"), {}
    body = helper.get_node_attr_value(node, "body")
    starts = [np.array(0, np.int64), np.array(True), *(values[name] for name in node.input[2:])]
    return body, {declared.name: value for declared, value in zip(body.input, starts, strict=True)}
