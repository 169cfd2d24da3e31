"""Holding a provider's tokens to the CPU's, and leading the first real divergence to its node."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from ..compiler.results import Finding
from ..model.folders.results import StageName, stage_title
from ..profiler.accuracy.precision import FLOAT32, PRECISIONS, Arithmetic, Precision, coarsest, float32_on_device
from ..profiler.generation.agreement import judge_tokens
from ..profiler.generation.engine import Engine, Generated
from ..profiler.generation.results import Generation, TokenAgreement
from ..report.document import Run
from ..report.verdict import verdict_for
from ..runtime.results import ProviderError
from ..runtime.targets import Target, resolve_target
from ..runtime.worker.values import Values
from .accuracy import check_accuracy
from .analysis import Analysis
from .check_results import OF_THE_WHOLE
from .exact_steps import exact_loop, real_workload
from .promises import without_promise
from .runs import Workload
from .stages import Stages

MOST_STEPS = 64
"""A step's logits can take a megabyte."""

_ELSEWHERE = (
    "No single run of that step goes wrong on the CPU's inputs. So the error builds up from step to step, or lies in "
    "how the cache is kept, or in a setting of the config."
)


def check_tokens(
    analysis: Analysis, target: Target, generation: Generation, engine_on: Callable[[Target], Engine]
) -> Workload | None:
    """Sets the generation's agreement, or adds a note that says why there is none.

    Returns the stage at fault with the inputs on which it goes wrong, if there is one.
    """
    folder, progress = _folder(analysis), analysis.observer.progress
    prompt, steps = folder.prompt(), min(generation.new_tokens, MOST_STEPS)
    try:
        if folder.expected is None or len(folder.expected.tokens) < steps:
            progress("Generating on the CPU for reference")
            has_other_way = generation.engine != "onnxscope" and target.provider.device != "cpu"
            folder.expected = _expected(analysis, steps, engine_on if has_other_way else None)
        text, expected = folder.expected.tokens[:steps], np.asarray(folder.expected.logits)[:steps]
        if np.isnan(expected).any():
            generation.notes.append("The tokens were not checked: the CPU's own logits are NaN.")
            return None
        progress(f"Checking the tokens of {generation.title}")
        with engine_on(target) as engine:
            actual = np.asarray(engine.generate(prompt, steps, text).logits)
    except ProviderError as error:
        generation.notes.append(f"The tokens were not checked. {error.failure.message}")
        return None
    agreement = generation.agreement = judge_tokens(expected, actual, _precision(analysis, target))
    analysis.publish()
    if agreement.verdict == "match":
        return None
    workload = _lead_to_its_node(analysis, target, agreement, text)
    _add_finding(analysis, target, agreement)
    analysis.publish()
    return workload


def _expected(analysis: Analysis, steps: int, engine_on: Callable[[Target], Engine] | None) -> Generated:
    """`engine_on` is for a folder that our own loop cannot drive."""
    prompt = _folder(analysis).prompt()
    try:
        with exact_loop(analysis) as loop:
            return loop.generate(prompt, steps, forced=[])
    except ProviderError:
        if not engine_on:
            raise
    with engine_on(resolve_target("cpu", libraries=analysis.request.custom_op_libraries)) as engine:
        text = engine.generate(prompt, steps).tokens
        return replace(engine.generate(prompt, steps, text), tokens=text)


def _folder(analysis: Analysis) -> Stages:
    assert analysis.folder is not None
    return analysis.folder


def _runs_on(analysis: Analysis, target: Target) -> list[Run]:
    return [run for run in analysis.report.runs if run.provider == target.spec]


def _precision(analysis: Analysis, target: Target) -> Precision:
    runs, on_device = _runs_on(analysis, target), float32_on_device(target.provider)
    declared = [Arithmetic(model.graph, [], FLOAT32) for model in _folder(analysis).opened.models.values()]
    # Every token depends on the prefill. Once a node is wrong there, quantization must not excuse what it does.
    faults = {run.accuracy.fault for run in runs if run.accuracy and run.phase != "decode"}
    if faults & {"wrong-kernel", "fusion", "overflow"}:
        return coarsest([on_device, *(each.floats for each in declared)])
    seen = [PRECISIONS.get(run.accuracy.precision, FLOAT32) for run in runs if run.accuracy]
    return coarsest(seen or [on_device, *(each.overall for each in declared)])


def _lead_to_its_node(
    analysis: Analysis, target: Target, agreement: TokenAgreement, text: list[int]
) -> Workload | None:
    folder, step = _folder(analysis), agreement.first_divergent_step or 0
    # The stages that make the first token may have been checked on the same prompt already.
    for run in _runs_on(analysis, target) if step == 0 else ():
        if run.part and run.phase != "decode" and _blames_a_node(run):
            _adopt(agreement, (run.part, run.phase), run)
            return folder.workload((run.part, run.phase))
    try:
        for stage, feeds in _suspects(analysis, text, step):
            workload = real_workload(folder, stage, feeds)
            # Where the provider needs that, our loop shares the cache whatever the config says.
            workload.model = replace(workload.model, step=replace(workload.model.step, shares_cache=True))
            live = analysis.side_run(target, workload).place()
            check_accuracy(analysis, live)
            if (run := live.result).accuracy and run.accuracy.verdict == "differs":
                _adopt(agreement, stage, run)
                # `fix` judges a stage on its usual inputs, on which this fault may not show.
                agreement.advice = without_promise(agreement.advice)
                return workload
            if run.error:
                raise ProviderError(run.error)
    except ProviderError as error:
        agreement.text += f" The node at fault could not be looked for. {error.failure.message}"
    else:
        agreement.text += f" {_ELSEWHERE}"
    return None


def _blames_a_node(run: Run) -> bool:
    return bool(run.accuracy and run.accuracy.verdict == "differs" and run.accuracy.first_divergent_node)


def _adopt(agreement: TokenAgreement, stage: StageName, run: Run) -> None:
    assert run.accuracy is not None
    (agreement.part, agreement.phase), agreement.node = stage, run.accuracy.first_divergent_node
    agreement.text += f" In `{stage_title(*stage)}`, {run.accuracy.explanation}"
    agreement.advice = next((each.advice for each in run.findings if each.code == "wrong-answer"), "")


def _suspects(analysis: Analysis, text: list[int], step: int) -> Iterator[tuple[StageName, Values]]:
    """The encoders and that step's stages. Then the step before and the first, which may have spoilt the cache."""
    for number, index in enumerate(dict.fromkeys((step, max(step - 1, 0), 0))):
        analysis.observer.progress("Reading the inputs of the step that goes wrong")
        with exact_loop(analysis) as loop:
            inputs = loop.inputs_at(_folder(analysis).prompt(), text, index)
        yield from ((stage, feeds) for stage, feeds in inputs.items() if stage[1] or not number)


def _add_finding(analysis: Analysis, target: Target, agreement: TokenAgreement) -> None:
    """So that the stage's verdict, its graph and `check` all have it."""
    name = (agreement.part, agreement.phase) if agreement.part else _folder(analysis).main
    for stage in (each for each in analysis.stages() if (each.report.part, each.report.phase) == name):
        for run in (each for each in _runs_on(analysis, target) if (each.part, each.phase) == name):
            nodes = [agreement.node] if agreement.node else []
            found = Finding(f"tokens{OF_THE_WHOLE}", "wrong-tokens", agreement.text, agreement.advice, "error", nodes)
            found.source = "accuracy"
            # Where the stage's own check has led to the same node, it has said all this.
            if not (nodes and run.accuracy and run.accuracy.first_divergent_node == agreement.node):
                run.findings = [found, *(each for each in run.findings if each.id != found.id)]
                run.verdict = verdict_for(run, stage.model.info)
