"""Rewrite a model until it runs as well as it can on the first provider, or on all of them together."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import onnx

from ..compiler.rewrites.export_advice import export_advice
from ..compiler.rewrites.results import FixChoices, FixOutcome, Remaining, SideEffect
from ..compiler.rewrites.rewrite import Problem, all_rewrites
from ..compiler.rewrites.session_cures import SESSION_CURE_NAMES
from ..model.errors import InputError
from ..model.files import write_atomically
from ..model.pinning import growth_caution
from ..model.reader import file_sha256, read_model
from ..model.saving import save_model
from ..model.shapes import with_dimensions
from ..model.units import listed
from ..report.document import Report
from ..report.sections.fix import headline
from ..runtime.results import MachineError, ProviderError
from ..runtime.session_code import LANGUAGES, describe_session, session_code
from ..runtime.skipping import collecting_skips
from ..runtime.targets import resolve_target
from ..runtime.worker.values import Values
from .analysis import Analysis
from .destinations import check_destination
from .placing import place_all
from .promises import without_promise
from .request import Observer, Request
from .search.candidates import Candidate, TargetRun
from .search.judging import Judge, input_shapes, side_effect, side_effects
from .search.loop import Search, as_asked
from .search.repairs import Repairs


def fix(
    request: Request,
    observer: Observer | None = None,
    output: Path | None = None,
    choices: FixChoices | None = None,
    draft: Path | None = None,
) -> Report:
    """The report's runs are those of the original, and its `fix` section tells what was changed.

    The changed model goes to `output`, and without its weights to `draft`, from which `save_draft` can make it later.
    Neither is written if the model needs no change. A cancel after a step was kept writes the best so far.
    """
    choices = choices or FixChoices()
    require_known_steps(choices.skip)
    if not request.providers:
        raise InputError("Name the provider to fix the model for with -p.")
    # Pinning is a step like any other, so the original is looked at as it stands.
    with Analysis(replace(request, dims={}, run_dims=request.run_dims | request.dims), observer) as analysis:
        analysis.model.require_uncompiled("fixed")
        if output:
            check_model_output(output, analysis.report.sources.paths)
        for index, spec in enumerate(request.providers):
            if spec in choices.settings:
                analysis.targets[index] = resolve_target(spec, choices.settings[spec], request.custom_op_libraries)
        pinned = with_dimensions(analysis.model, request.dims, request.run_dims, analysis.workload.supplied)
        frozen = _frozen_values(analysis, choices.freeze)
        runs = [analysis.add_run(target) for target in analysis.targets[: None if choices.for_all else 1]]
        place_all(runs)
        judge = Judge(analysis, runs, list(frozen))
        if analysis.model.info.problems:
            return analysis.report
        repairs = Repairs(judge, choices)
        if obstacle := prepare_judging(judge, repairs):
            analysis.report.fix = _bare_outcome(obstacle, side_effects(judge.original, judge.original))
            analysis.report.fix.remaining = repairs.remaining(judge.original)
            return analysis.report

        result = repairs.result
        if input_shapes(pinned) != input_shapes(analysis.model):
            result = as_asked(judge, choices, result, "pin-dimensions", Problem("asked", shapes=input_shapes(pinned)))
        if frozen:
            result = as_asked(judge, choices, result, "freeze-inputs", Problem("asked", values=frozen))
        search, best = Search(judge, choices, result), judge.original

        def publish(candidate: Candidate) -> FixOutcome:
            nonlocal best
            outcome = _outcome(search, repairs, candidate, output if candidate.proto else None)
            best, analysis.report.fix = candidate, outcome
            analysis.publish()
            return outcome

        def write(outcome: FixOutcome) -> None:
            outcome.output = outcome.output or write_model(best, output, draft)

        try:
            if result is not judge.original:
                publish(result)
            result = search.improve(result, publish)
            for before, after in zip(judge.original.runs, result.runs, strict=True):
                judge.measure(before, after)
            outcome = publish(result)
            if result.proto and output:
                analysis.observer.progress(f"Writing {output.name}")
            write(outcome)
            outcome.offers = [*repairs.offers, *search.offers(result)]
            _try_other_providers(judge, result, outcome)
            _conclude(outcome, judge)
            analysis.publish()
        except (KeyboardInterrupt, MachineError) as stop:
            if (outcome := analysis.report.fix) is None or not outcome.steps:
                raise
            analysis.note_stop(stop)
            outcome.is_complete = False
            write(outcome)
            _conclude(outcome, judge)
        return analysis.report


def _try_other_providers(judge: Judge, result: Candidate, outcome: FixOutcome) -> None:
    analysis = judge.analysis
    for target in analysis.targets[len(result.runs) :]:
        before = TargetRun(analysis.add_run(target).place())
        if result.proto:
            after = TargetRun(analysis.side_run(target, result.workload).place())
            judge.measure(before, after)
            outcome.other_providers.append(side_effect(before, after))


def _conclude(outcome: FixOutcome, judge: Judge) -> None:
    outcome.unchecked = list(judge.unchecked.values())
    outcome.text = headline(outcome)


def write_model(result: Candidate, output: Path | None, draft: Path | None) -> str:
    """The name of `output`, if it was written. Nothing is while the model is the original."""
    if result.proto and draft:
        write_atomically(draft, result.proto.SerializeToString())
    if not (result.proto and output):
        return ""
    result.model.require_unchanged()
    save_model(result.proto, result.model.weights_dir, output)
    return output.name


def save_draft(original: Path, sha256: str, draft: Path, output: Path, sources: list[str] | None = None) -> Path:
    """Write the model that `fix` left in `draft`, with the weights of the file that it was made from."""
    model = read_model(original)
    if file_sha256(original) != sha256:
        raise InputError(f"{original.name} has changed since it was fixed. Run the fix again.")
    check_model_output(output, [*model.stamps, *(sources or ())])
    # A quantized draft has weights of its own, which lie beside it if they pass 2 GB.
    weights_dir = draft.parent if draft.with_name(f"{draft.name}.data").exists() else model.weights_dir
    save_model(onnx.load(draft, format="protobuf", load_external_data=False), weights_dir, output)
    return output


def _bare_outcome(text: str, effects: list[SideEffect]) -> FixOutcome:
    first, targets = effects[0], effects if len(effects) > 1 else []
    return FixOutcome(
        text, first.before, first.after, settings=first.settings, python=first.python, code=first.code, targets=targets
    )


def _outcome(search: Search, repairs: Repairs, result: Candidate, output: Path | None) -> FixOutcome:
    original, model = search.judge.original, result.model
    effects = side_effects(original, result)
    for effect, before, after in zip(effects, original.runs, result.runs, strict=True):
        if after.target.settings != before.target.settings:
            session = describe_session(after.target, model.info, model.graph)
            name = output.name if output else model.info.name
            effect.code = {language: session_code(session, name, language) for language in LANGUAGES}
            effect.python = effect.code.pop("python")
    outcome = _bare_outcome("", effects)
    outcome.steps = search.judge.steps(result)
    outcome.remaining = [*repairs.remaining(result), *_remaining(search, result)]
    left_free = {each.name for each in result.model.info.dimensions}
    outcome.caution = growth_caution(each for each in original.model.info.dimensions if each.name not in left_free)
    if result.proto and repairs.reference is original:
        outcome.error = search.judge.fidelity.error(result, original)
    elif result.proto is repairs.result.proto:
        outcome.error = repairs.result.error
    _conclude(outcome, search.judge)
    return outcome


def _remaining(search: Search, result: Candidate) -> list[Remaining]:
    """What several targets say in the same words is listed once."""
    found: dict[tuple[str, str], Remaining] = {}
    for problem in result.problems():
        subject = result.runs[problem.target]
        ops = listed(list(dict.fromkeys(subject.model.graph.node[node].op_type for node in problem.nodes)))
        advice = export_advice(problem, ops) or without_promise(problem.advice)
        entry = found.setdefault((problem.key, problem.text), Remaining(problem.code, problem.text, advice))
        attempts = (*entry.attempts, *search.attempts[problem.id])
        entry.attempts = list({(each.id, each.reason): each for each in attempts}.values())
        entry.providers += [subject.run.provider] if len(result.runs) > 1 else []
    return list(found.values())


def prepare_judging(judge: Judge, repairs: Repairs, data: Sequence[Values] = ()) -> str:
    """Repair the file, and run what later changes are held to. If none can be tried or checked, says why."""
    started = [each for each in judge.original.runs if not (each.run.error and each.run.error.stage == "start")]
    if not started:
        return f"Nothing was tried, because {listed([each.run.title for each in judge.original.runs])} could not start."
    run = started[0].run
    graph = judge.original.model.graph
    if maps := [f"`{graph.tensors[each].name}`" for each in graph.inputs if graph.tensors[each].container == "map"]:
        return f"Nothing was tried: onnxscope cannot feed a map to {listed(maps)}, so no change could be checked."
    repairs.apply()
    try:
        judge.analysis.observer.progress("Running the original on the CPU")
        with collecting_skips(run.skipped):
            judge.fidelity.prepare(repairs.reference, data)
    except ProviderError as error:
        how = "does not finish"
        if error.failure.kind != "timeout":
            judge.run(started[0])  # So that the report says why, and whose fault that is.
            node = run.error and run.error.node
            how = f"fails at {graph.node[node].op_type} `{graph.label(node)}`" if node else "fails"
        return f"Nothing was tried: the original {how} on the CPU with these inputs, so no change could be checked."
    return ""


def _frozen_values(analysis: Analysis, names: list[str]) -> dict[str, Any]:
    graph = analysis.model.graph
    inputs = {graph.tensors[each].name: each for each in graph.inputs}
    for name in names:
        if name not in inputs:
            raise InputError(f"There is no input called {name} to freeze. The model has {listed(list(inputs), 12)}.")
        if graph.tensors[inputs[name]].container != "tensor":
            raise InputError(f"{name} cannot be frozen, because it is not a tensor.")
        if inputs[name] not in analysis.workload.supplied:
            raise InputError(f"Freezing {name} needs its value. Supply it with --inputs.")
    return {name: analysis.workload.supplied[inputs[name]] for name in names}


def require_known_steps(ids: list[str], *further: str) -> None:
    names = {*all_rewrites(), *SESSION_CURE_NAMES, *further}
    for step in ids:
        if step.partition(":")[0] not in names:
            raise InputError(f"There is no step called {step}. Choose from {', '.join(sorted(names))}.")


def check_model_output(output: Path, sources: Iterable[str | Path]) -> None:
    if output.suffix.lower() in (".json", ".html", ".md", ".zip"):
        raise InputError(f"The result is a model, so {output.name} should end in .onnx. For the report, use --json.")
    check_destination(output, sources)
