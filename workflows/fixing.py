"""Rewrite a model until it runs as well as it can on the first provider, or on all of them together."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import onnx

from ..compiler.rewrites.export_advice import export_advice
from ..compiler.rewrites.results import FixChoices, FixOutcome, Remaining, SideEffect
from ..compiler.rewrites.rewrite import Problem
from ..model.errors import InputError
from ..model.files import write_atomically
from ..model.folders.reader import open_folder
from ..model.folders.results import folder_of
from ..model.folders.writing import read_draft, write_folder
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
from ..runtime.worker.values import Values
from .accuracy import use_real_cache
from .analysis import Analysis
from .destinations import check_destination
from .folders.config_steps import with_a_working_cache
from .folders.mending import NewFolder, Phases, at_every_phase, of_part, parts_to_change, pins_for
from .placing import place_all
from .promises import without_promise
from .request import Observer, Request
from .search.candidates import Candidate, TargetRun
from .search.judging import Judge, input_shapes, side_effect, side_effects
from .search.loop import Search, as_asked
from .search.repairs import Repairs
from .search.step_ids import require_known_steps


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
    For a folder, `output` is a new folder, and `draft` is still one file.
    """
    choices = choices or FixChoices()
    require_known_steps(choices.skip)
    if not request.providers:
        raise InputError("Name the provider to fix the model for with -p.")
    # Pinning is a step like any other, so the original is looked at as it stands.
    unpinned = replace(at_every_phase(request), dims={}, run_dims=request.run_dims | request.dims)
    with Analysis(unpinned, observer) as analysis:
        folder = analysis.folder and NewFolder(analysis, choices, output, draft)
        parts = [_Part(phases, request, choices) for phases in parts_to_change(analysis, "fixed")]
        if output and not folder:
            check_model_output(output, analysis.report.sources.paths)
        written, is_complete = "", True

        def account() -> None:
            outcome = _joined(parts, folder) if folder else parts[0].outcome
            if outcome and outcome.steps:
                outcome.output, outcome.is_complete = written, is_complete
            if outcome:
                outcome.unchecked = list(dict.fromkeys(text for part in parts for text in part.unchecked))
                outcome.text = parts[0].obstacle if parts[0].obstacle and not outcome.steps else headline(outcome)
            analysis.report.fix = outcome

        def publish() -> None:
            account()
            analysis.publish()

        def write() -> str:
            return written or (folder.write() if folder else write_model(parts[0].best, output, draft))

        try:
            for part in parts:
                part.search(publish, None if folder else output)
                if part.outcome is None:
                    return analysis.report
            if output and not folder and parts[0].best.proto:
                analysis.observer.progress(f"Writing {output.name}")
            account()
            written = write()
            for part in parts:
                part.conclude()
            publish()
        except (KeyboardInterrupt, MachineError) as stop:
            if (outcome := analysis.report.fix) is None or not outcome.steps:
                raise
            analysis.note_stop(stop)
            written, is_complete = write(), False
            account()
        return analysis.report


class _Part:
    """The search for one model, which is the request's file or a part of its folder."""

    best: Candidate

    def __init__(self, phases: Phases, request: Request, choices: FixChoices) -> None:
        self.analysis, self._phases, self._request, self._choices = phases[0], phases, request, choices
        self._pins = pins_for(self.analysis, request)
        self.outcome: FixOutcome | None = None
        """None until there is something to tell, and for a file that no runtime can load."""
        self.obstacle = ""
        self._judge: Judge | None = None
        self._searched: tuple[Search, Repairs] | None = None

    @property
    def unchecked(self) -> list[str]:
        return list(self._judge.unchecked.values()) if self._judge else []

    def search(self, publish: Callable[[], None], output: Path | None) -> None:
        analysis, choices = self.analysis, self._choices
        for stage, (index, spec) in product(self._phases, enumerate(self._request.providers)):
            if spec in choices.settings and (not stage.folder or stage.request.part == stage.folder.main[0]):
                stage.targets[index] = stage.target_for(spec, choices.settings[spec])
        run_dims = analysis.request.run_dims if analysis.folder else self._request.run_dims
        pinned = with_dimensions(analysis.model, self._pins, run_dims, analysis.workload.supplied)
        frozen = _frozen_values(analysis, choices.freeze)
        count = None if choices.for_all else 1
        runs = [stage.add_run(target) for stage in self._phases for target in stage.targets[:count]]
        place_all(runs)
        judge = self._judge = Judge(analysis, runs, list(frozen))
        self.best = judge.original
        if analysis.model.info.problems:
            return
        repairs = Repairs(judge, choices)
        if obstacle := prepare_judging(judge, repairs):
            self.obstacle, self.outcome = obstacle, _bare_outcome(judge, side_effects(judge.original, judge.original))
            self.outcome.remaining = repairs.remaining(judge.original)
            return

        result = with_a_working_cache(judge, choices, repairs.result)
        if input_shapes(pinned) != input_shapes(analysis.model):
            result = as_asked(judge, choices, result, "pin-dimensions", Problem("asked", shapes=input_shapes(pinned)))
        if frozen:
            result = as_asked(judge, choices, result, "freeze-inputs", Problem("asked", values=frozen))
        search = Search(judge, choices, result)

        def adopt(candidate: Candidate) -> None:
            self.best, self.outcome = (
                candidate,
                _outcome(search, repairs, candidate, output if candidate.proto else None),
            )
            publish()

        if result is not judge.original:
            adopt(result)
        result = search.improve(result, adopt)
        for before, after in zip(judge.original.runs, result.runs, strict=True):
            judge.measure(before, after)
        adopt(result)
        self._searched = search, repairs

    def conclude(self) -> None:
        """What is only for the report, and so can wait until the result is written."""
        if not (self._searched and self.outcome):
            return
        (search, repairs), analysis, result = self._searched, self.analysis, self.best
        self.outcome.offers = [*repairs.offers, *search.offers(result)]
        for target in analysis.targets[search.judge.target_count :]:
            before = TargetRun(analysis.add_run(target).place())
            if result.proto:
                after = TargetRun(analysis.side_run(target, result.workload).place())
                search.judge.measure(before, after)
                self.outcome.other_providers.append(side_effect(before, after))


def _joined(parts: list[_Part], folder: NewFolder) -> FixOutcome | None:
    """The main part's outcome, with what the others and the config add to it."""
    done = [(part, part.analysis.request.part, part.outcome) for part in parts if part.outcome]
    if not done:
        return None
    whole = replace(done[0][2], steps=[], offers=[], remaining=[], other_providers=[], stages=[])
    for part, name, outcome in done:
        folder.take(part.analysis, part.best)
        whole.steps += of_part(name, outcome.steps)
        whole.offers += of_part(name, outcome.offers)
        whole.remaining += of_part(name, outcome.remaining)
        whole.remaining += [Remaining("unchecked", part.obstacle, "", part=name)] * bool(part.obstacle)
        whole.other_providers += outcome.other_providers
        whole.stages += outcome.stages
    whole.stages.sort(key=lambda each: folder.stages.index((each.after.part, each.after.phase)))
    whole.error = max(filter(None, (each.error for _, _, each in done)), key=lambda each: each.relative, default=None)
    whole.steps, whole.config_changes = whole.steps + folder.config_steps, folder.config_changes
    whole.remaining += folder.traps_left()
    return whole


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
    if folder := folder_of(original):
        opened = open_folder(folder)
        write_folder(opened, read_draft(opened, draft), output)
        return output
    model = read_model(original)
    if file_sha256(original) != sha256:
        raise InputError(f"{original.name} has changed since it was fixed. Run the fix again.")
    check_model_output(output, [*model.stamps, *(sources or ())])
    # A quantized draft has weights of its own, which lie beside it if they pass 2 GB.
    weights_dir = draft.parent if draft.with_name(f"{draft.name}.data").exists() else model.weights_dir
    save_model(onnx.load(draft, format="protobuf", load_external_data=False), weights_dir, output)
    return output


def _bare_outcome(judge: Judge, effects: list[SideEffect]) -> FixOutcome:
    first, count = effects[0], judge.target_count
    outcome = FixOutcome("", first.before, first.after, settings=first.settings, python=first.python, code=first.code)
    outcome.targets, outcome.stages = effects[:count] if count > 1 else [], effects if judge.analysis.folder else []
    return outcome


def _outcome(search: Search, repairs: Repairs, result: Candidate, output: Path | None) -> FixOutcome:
    original, model = search.judge.original, result.model
    effects = side_effects(original, result)
    folder = search.judge.analysis.folder
    with_code = 0 if folder and folder.opened.info.kind == "genai" else search.judge.target_count
    for effect, before, after in zip(effects[:with_code], original.runs, result.runs, strict=False):
        if after.target.settings != before.target.settings:
            session = describe_session(after.target, model.info, model.graph)
            name = output.name if output else model.info.name
            effect.code = {language: session_code(session, name, language) for language in LANGUAGES}
            effect.python = effect.code.pop("python")
    outcome = _bare_outcome(search.judge, effects)
    outcome.steps = search.judge.steps(result)
    outcome.remaining = [*repairs.remaining(result), *_remaining(search, result)]
    left_free = {each.name for each in result.model.info.dimensions}
    outcome.caution = growth_caution(each for each in original.model.info.dimensions if each.name not in left_free)
    if result.proto and repairs.reference is original:
        outcome.error = search.judge.fidelity.error(result, original)
    elif result.proto is repairs.result.proto:
        outcome.error = repairs.result.error
    return outcome


def _remaining(search: Search, result: Candidate) -> list[Remaining]:
    """What several targets say in the same words is listed once."""
    found: dict[tuple[str, str], Remaining] = {}
    for problem in result.problems():
        subject = result.runs[problem.target]
        ops = listed(list(dict.fromkeys(subject.model.graph.node[node].op_type for node in problem.nodes)))
        advice = export_advice(problem, ops) or without_promise(problem.advice)
        key = problem.code if len(result.runs) > search.judge.target_count else problem.key  # Phases differ in keys.
        entry = found.setdefault((key, problem.text), Remaining(problem.code, problem.text, advice))
        attempts = (*entry.attempts, *search.attempts[problem.id])
        entry.attempts = list({(each.id, each.reason): each for each in attempts}.values())
        if search.judge.target_count > 1 and subject.run.provider not in entry.providers:
            entry.providers.append(subject.run.provider)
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
    use_real_cache(judge.analysis)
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


def check_model_output(output: Path, sources: Iterable[str | Path]) -> None:
    if output.suffix.lower() in (".json", ".html", ".md", ".zip"):
        raise InputError(f"The result is a model, so {output.name} should end in .onnx. For the report, use --json.")
    check_destination(output, sources)
