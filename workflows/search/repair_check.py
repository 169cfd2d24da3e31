"""Checking a repaired model on the CPU, where the original may run at only some sizes, or at none."""

import logging
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ...compiler.rewrites.editing.checks import Refusal, require
from ...compiler.rewrites.results import OutputError
from ...model.errors import InputError
from ...model.faults import BAKED_SIZE, REUSED_DIMENSION, STALE_SHAPE, STALE_TYPE
from ...model.faults.baked import find_holds
from ...model.faults.finder import find_faults
from ...model.faults.memory import Memory
from ...model.faults.probing import Prober, Sizes, scaled, stated
from ...model.operators import DYNAMIC_QUANTIZERS, is_random
from ...model.reader import Model
from ...model.shapes import with_dimensions
from ...model.units import counted
from ...profiler.accuracy.agreement import Agreement, compare_outputs
from ...runtime.results import ProviderError
from ..runs import Workload
from .fidelity import Fidelity, Named, by_name, disagreement, output_error, shared_precision

_log = logging.getLogger(__name__)


@dataclass
class RepairCheck:
    text: str
    """What the result was checked against; empty if that was the original, wherever it was run."""
    error: OutputError | None
    has_reference: bool
    """The original gives a right answer for the request's own inputs."""


def check_repair(
    fidelity: Fidelity, asked: Workload, repaired: Model, mended: Collection[str], drifts: bool, memory: Memory
) -> RepairCheck:
    """Raises `Refusal` if the repaired model fails, or differs from the original where that works."""
    original, held = asked.model, dict[str, int]()
    if BAKED_SIZE in mended:
        working, holds = find_holds(Prober(original))
        held = {name: working[name] for hold in holds for name in hold.names}
    trials = [asked, *_other_workloads(asked, repaired, held, mended, memory)]
    ran: list[Workload] = []
    agreements: dict[Workload, Agreement] = {}
    has_separate_rows = False
    for trial in trials:
        sample = by_name(trial.model, trial.feeds)
        # At other sizes than its own, an original that runs at all gives a wrong answer.
        is_in_range = all(trial.sizes[name] == size for name, size in held.items())
        expected = _outputs_if_any(fidelity, original, sample) if is_in_range else None
        try:
            actual = fidelity.run(repaired, sample)
        except ProviderError as error:
            # Generated values may be to blame, unless such values have worked already.
            if trial is asked or expected is not None or (held and ran[1:]):
                why = error.failure.message.splitlines()[0][:200]
                raise Refusal(f"the result does not run on the CPU{_at(trial)} ({why})") from error
            _log.info("Neither version of the model runs%s: %s", _at(trial), error)
            continue
        ran.append(trial)
        if expected is not None:
            agreements[trial] = compare_outputs(expected, actual, shared_precision(original, repaired))
            if held and len(agreements) == 1:
                has_separate_rows = _check_rows(fidelity, trial, repaired, held, actual)
    if agreements and (objection := disagreement(list(agreements.values()), drifts, fidelity.most_drift)):
        raise Refusal(objection)
    error = output_error(list(agreements.values())) if agreements else None
    text = [_account(list(agreements), ran)]
    if has_separate_rows:
        text.append("A larger batch gives what its samples give alone.")
    if agreements and STALE_TYPE in mended:
        text.insert(0, "No runtime loads the original, so its outputs were worked out with its types set aside.")
    return RepairCheck(" ".join(filter(None, text)), error, asked in agreements and STALE_TYPE not in mended)


def _other_workloads(
    asked: Workload, repaired: Model, held: Sizes, mended: Collection[str], memory: Memory
) -> Iterator[Workload]:
    """With generated inputs: at the sizes that the original was made for, and at larger ones."""
    sizes = Prober(asked.model).sizes | dict(held)
    wanted: list[Sizes] = [sizes]
    if held:
        wanted += [scaled(sizes, held, 2), scaled(sizes, held, 3)]
    elif {STALE_SHAPE, STALE_TYPE, REUSED_DIMENSION}.intersection(mended):
        free = [each.name for each in asked.model.info.dimensions if each.name in sizes and each.source != "derived"]
        wanted += [scaled(sizes, free, 2)] if free else []
    for each in wanted:
        try:
            model = with_dimensions(repaired, {}, each)
            model.info.faults = find_faults(model, memory)
            workload = Workload(model, {}, asked.seed + 1)
            if not model.info.warnings and workload.feeds is not None:
                yield workload
        except InputError as error:
            _log.info("The repaired model is not checked with %s: %s", stated(each), error)


def _outputs_if_any(fidelity: Fidelity, original: Model, sample: Named) -> Named | None:
    try:
        return fidelity.run(original, sample)
    except ProviderError as error:
        _log.info("The original does not run on the CPU: %s", error)
        return None


def _check_rows(fidelity: Fidelity, trial: Workload, repaired: Model, held: Sizes, first: Named) -> bool:
    """A batch of two lots of samples must give what each lot gives alone. False if that cannot be checked."""
    model, graph = trial.model, repaired.graph
    places = [use for each in model.info.dimensions if each.name in held for use in each.uses]
    is_batch = all("batch" in name.lower() or name.lower() in ("b", "n") for name in held)
    if not (is_batch and all(place.endswith(":0") for place in places)):
        return False
    if any(is_random(graph, node) or node.op_type in DYNAMIC_QUANTIZERS for node in graph.nodes):
        return False
    one = by_name(model, trial.feeds)
    names = [name for place in places if isinstance(one.get(name := place.removesuffix(":0")), np.ndarray)]
    other = one | {name: np.flip(one[name]).copy() for name in names if one[name].dtype.kind == "f"}
    try:
        second = fidelity.run(repaired, other)
        actual = fidelity.run(repaired, one | {name: np.concatenate([one[name], other[name]]) for name in names})
    except ProviderError as error:
        raise Refusal("the result does not run on the CPU with a larger batch") from error
    declared = (model.as_read or model).graph
    batched = [
        each for each in map(declared.tensors.__getitem__, declared.outputs) if each.shape and each.shape[0] in held
    ]
    rows = {each.name: [first[each.name], second[each.name]] for each in batched if each.container == "tensor"}
    expected = {name: np.concatenate(pair) for name, pair in rows.items() if pair[0].shape == pair[1].shape}
    is_same = not disagreement([compare_outputs(expected, actual, shared_precision(repaired))], drifts=False)
    require(is_same, "the samples of a batch would affect each other")
    return bool(expected)


def _at(workload: Workload) -> str:
    return f" with {stated(workload.sizes)}" if workload.sizes else ""


def _account(compared: list[Workload], ran: list[Workload]) -> str:
    def sizes(workloads: list[Workload]) -> list[str]:
        every: list[Mapping[str, int]] = [each.sizes for each in ran]
        varying = [name for name in every[0] if len({each.get(name) for each in every}) > 1]
        rising = sorted(workloads, key=lambda each: list(each.sizes.values()))
        return list(dict.fromkeys(stated({name: each.sizes[name] for name in varying}) for each in rising))

    only_run = [each for each in sizes(ran) if each not in sizes(compared)]
    if not only_run:
        return ""
    if compared:
        return (
            f"It was compared with the original where that works ({'; '.join(sizes(compared))}). "
            f"At other sizes it was only seen to run ({'; '.join(only_run)})."
        )
    where = f"at {counted(len(only_run), 'size')} ({'; '.join(only_run)})" if only_run[1:] else "on the CPU"
    return f"The original does not run, so the result was compared with nothing. It was only seen to run {where}."
