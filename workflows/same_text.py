"""Language models held against the first of a comparison, all forced through the text that it generates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..model.errors import InputError
from ..model.folders.results import folder_of
from ..model.inputs.pairing import Pairing
from ..model.inputs.samples import sample_files
from ..profiler.accuracy.pooling import PooledTensor, overall
from ..profiler.accuracy.reference import Reference
from ..profiler.comparison.layers import LayerComparison, Side
from ..profiler.comparison.results import AgainstFirst
from ..runtime.results import ProviderError
from ..runtime.skipping import collecting_skips, skipping
from ..runtime.targets import Target, resolve_target
from .against_first import Contender
from .analysis import Analysis
from .exact_steps import exact_loop, real_workload
from .generating import engine_for
from .prompts import supplied_prompt
from .request import Request
from .stages import Stages
from .token_check import MOST_STEPS

Prompts = dict[str, list[int]]
"""By the name of each sample, which is empty for the request's own prompt."""


@dataclass
class _Text:
    prompt: list[int]
    tokens: list[int]


def prompts_for(request: Request, paths: Sequence[Path], data: Path | None) -> Prompts:
    """Empty unless every path is the folder of a language model, and all of it is asked for."""
    folders = [folder for path in paths if (folder := folder_of(path))]
    if not paths or len(folders) < len(paths) or request.part or request.phase:
        return {}
    first, *others = (Stages(request, folder) for folder in folders)
    if not all(each.opened.info.generates_text for each in (first, *others)):
        return {}
    if data is None:
        return {"": first.prompt()}
    prompts = {}
    for name, files in sample_files(data).items():
        asked = replace(request, inputs=list(map(str, files)), prompt_tokens=None)
        if not (prompt := supplied_prompt(first.opened, first.asked[0], asked)):
            raise InputError(
                f"The sample {name} has no input_ids, and for a whole language model each sample is a prompt. "
                f"To compare on other inputs, add --part {first.asked[0][0]}."
            )
        prompts[name] = prompt
    return prompts


def hold_texts(contenders: dict[int, list[Contender]], prompts: Prompts, max_error: float) -> dict[int, AgainstFirst]:
    """By the identity of each run's result. Each generates on its own provider, or on the CPU if it cannot."""
    first, *others = (each for runs in contenders.values() for each in runs)
    held = {id(run.result): AgainstFirst("not-comparable", max_error=max_error) for _, run in others}
    for other in others:
        result, text = held[id(other[1].result)], None
        try:
            text = _compare_logits(first, other, prompts, result)
        except ProviderError as error:
            result.text = f"One of the two did not generate. {error.failure.message}"
        for analysis, run in (first, other):
            analysis.worker(run.target).stop()
        if text and other[0] is not first[0]:
            with collecting_skips(other[1].result.skipped), skipping("Comparing the two models layer by layer"):
                _compare_layers(first[0], other[0], text, result)
    return held


def _logits_of(analysis: Analysis) -> str:
    """The main stage's, or its first output if a later part makes them."""
    graph = analysis.model.graph
    return min(graph.outputs, key=lambda name: "logits" not in graph.tensors[name].name.lower())


def _has_generated(contender: Contender) -> bool:
    analysis, run = contender
    own = (each for each in analysis.report.generations or () if each.provider == run.target.spec)
    return any(each.first_token_ms is not None and not each.error for each in own)


def _compare_logits(first: Contender, other: Contender, prompts: Prompts, result: AgainstFirst) -> _Text | None:
    """Returns the text on which they are furthest apart, up to the worst step."""
    pair, logits = (first, other), _logits_of(first[0])
    words = [(each.model.graph.tensors[_logits_of(each)].run_shape or [0])[-1] for each, _ in pair]
    if all(words) and words[0] != words[1]:
        result.text = "Their vocabularies differ: {:,} tokens against {:,}.".format(*words)
        return None
    result.on_cpu = not all(map(_has_generated, pair))
    if result.on_cpu and first[0] is other[0]:
        result.text = "One of the two did not generate."
        return None
    cpu = resolve_target("cpu", libraries=first[0].request.custom_op_libraries)
    targets: list[Target] = [cpu if result.on_cpu else run.target for _, run in pair]
    steps = min(MOST_STEPS, *(each.folder.lengths.new for each, _ in pair if each.folder))
    pool, worst, progress = PooledTensor(has_classes=True, by_channel=False), None, first[0].observer.progress
    with engine_for(first[0], targets[0]) as leader, engine_for(other[0], targets[1]) as follower:
        for number, (name, prompt) in enumerate(prompts.items()):
            progress(f"Comparing the tokens of {other[0].report.title}", number / len(prompts))
            result.sample, tokens = name, leader.generate(prompt, steps).tokens
            expected, actual = (np.asarray(each.generate(prompt, steps, tokens).logits) for each in (leader, follower))
            errors = [pool.add(wanted[None], got[None]) for wanted, got in zip(expected, actual, strict=True)]
            if worst is None or max(errors) > worst[0]:
                worst = max(errors), name, _Text(prompt, tokens[: int(np.argmax(errors)) + 1])
    result.outputs = [pool.judge(logits, result.max_error)]
    result.verdict, result.error = overall(result.outputs)
    result.text = f"There is no verdict: {result.outputs[0].note}." if result.error is None else ""
    result.forced_steps, result.samples = steps, len([name for name in prompts if name])
    if not (result.samples or any(run.supplied for run in first[0].report.runs)):
        result.generated = list(first[0].model.graph.inputs)
    result.sample = worst[1] if worst else ""
    return worst[2] if worst and result.error is not None else None


def _compare_layers(first: Analysis, other: Analysis, text: _Text, result: AgainstFirst) -> None:
    """At the worst step, each on the inputs that its own earlier steps give it."""
    sides = []
    for analysis in (first, other):
        assert analysis.folder is not None
        main = analysis.folder.main
        step = max(len(text.tokens) - 1, int(main[1] == "decode"))
        with exact_loop(analysis) as loop:
            feeds = loop.inputs_at(text.prompt, [*text.tokens, 0], step).get(main)
        if feeds is None or analysis.model.info.compiled_for:
            return
        workload = real_workload(analysis.folder, main, feeds)
        sides.append(Side(workload.model, workload.feeds, Reference(analysis.cpu_session())))
    logits = _logits_of(first)
    outputs = Pairing(sides[0].model.graph, sides[1].model.graph).outputs | {logits: _logits_of(other)}
    layers = LayerComparison(sides[0], sides[1], outputs, result.max_error)
    result.layers = layers.measure(False, lambda done: first.observer.progress("Comparing layers", done))
    if result.verdict == "differs":
        result.parting, result.steepest = layers.parting(logits) or (None, None)
