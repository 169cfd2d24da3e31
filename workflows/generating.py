"""Generating with a folder's language model on one target: which engine does it, and what is measured."""

import copy
import statistics
from functools import partial

import numpy as np

from ..model.configs import config_beside
from ..model.errors import InputError
from ..model.folders.flows import names
from ..model.folders.steps import encodes_text
from ..profiler.generation.engine import Engine
from ..profiler.generation.genai_config import config_for
from ..profiler.generation.genai_engine import PACKAGE, GenaiEngine, genai_version
from ..profiler.generation.measuring import bytes_read, measure
from ..profiler.generation.results import Generation
from ..profiler.generation.wiring import CannotLoopError
from ..profiler.timing.latency import DEFAULT_SECONDS
from ..profiler.timing.rates import device_rates
from ..runtime.genai_session import GenaiSession
from ..runtime.recipes import how_to_get_genai
from ..runtime.results import Environment, MachineError, ProviderError
from ..runtime.skipping import skipping
from ..runtime.targets import Target
from ..runtime.worker.values import Values
from .analysis import Analysis
from .folders.settings import configured_settings
from .generation_failures import explain, require_worth_trying
from .own_loop import own_loop
from .placing import measure_on_each_machine, spans_machines
from .request import Naming
from .runs import LiveRun
from .stages import Stages
from .token_check import check_tokens

_EMULATED_NEW_TOKENS = 4
_NO_CAPTURE = "Graph capture was left off, since this loop changes its sizes at every step."
_FEW_TOKENS = 8


def uses_genai(analysis: Analysis, target: Target) -> bool:
    """Raises `ProviderError` if the target does not start."""
    is_for_genai = _folder(analysis).opened.info.kind == "genai"
    return is_for_genai and bool(genai_version(analysis.worker(target).describe().packages))


def engine_for(analysis: Analysis, target: Target, with_genai: bool | None = None) -> Engine:
    """onnxruntime-genai for a folder of its own, if the target's runtime has it. Raises `ProviderError`."""
    folder = _folder(analysis)
    if uses_genai(analysis, target) if with_genai is None else with_genai:
        opened, device = folder.opened, analysis.worker(target).describe().device
        part = opened.info.part(analysis.request.part)
        assert part is not None
        configured = configured_settings(opened.layout.config, part, target.provider)
        config = config_for(opened.layout.config, opened.info, target, configured, device)
        session = GenaiSession(target, analysis.request.timeout, analysis.observer.progress)
        return GenaiEngine(opened, config, session, folder.lengths.max_length, _sound(folder))
    return own_loop(analysis, target)


def measure_generations(analysis: Analysis, seconds: float | None = None) -> None:
    """On every target. Different machines generate at the same time."""
    attempts: dict[int, tuple[Generation, ProviderError | None]] = {}

    def attempt(run: LiveRun) -> None:
        apart = copy.copy(analysis)
        apart.observer = Naming(run.observer)
        attempts[id(run)] = _attempt(apart, run.target, seconds)
        run.session.worker.stop()

    analysis.stages()  # Once, before the threads need them.
    runs = [analysis.side_run(target) for target in analysis.targets]
    if spans_machines(analysis.targets):
        measure_on_each_machine(runs, attempt)
    for run in runs:
        _conclude(analysis, run.target, *attempts.get(id(run)) or _attempt(analysis, run.target, seconds))
        run.session.worker.stop()  # What it holds must not weigh on the next.


def measure_generation(
    analysis: Analysis, target: Target, seconds: float | None = None, checks_tokens: bool = True
) -> Generation:
    """It joins `report.generations`. A failure becomes its error, and what was measured before that is kept."""
    return _conclude(analysis, target, *_attempt(analysis, target, seconds), checks_tokens)


def _attempt(analysis: Analysis, target: Target, seconds: float | None) -> tuple[Generation, ProviderError | None]:
    folder = _folder(analysis)
    analysis.stages()  # That works out the cache's size.
    prompt, lengths = folder.prompt(), folder.lengths
    generation = Generation(target.spec, len(prompt), lengths.new, target.provider.title)
    generation.cache_bytes_per_token = folder.opened.info.cache_bytes_per_token
    try:
        _generate(analysis, target, generation, prompt, seconds or DEFAULT_SECONDS)
    except CannotLoopError as error:
        generation.notes.append(error.failure.message)
    except ProviderError as error:
        return generation, error
    except MachineError as error:
        generation.error = error.failure
    return generation, None


def _conclude(
    analysis: Analysis, target: Target, generation: Generation, error: ProviderError | None, checks_tokens: bool = True
) -> Generation:
    analysis.report.generations = [*(analysis.report.generations or ()), generation]
    try:
        if error:
            generation.error = explain(error, analysis, target, generation, lambda on: _try(analysis, on, generation))
        analysis.publish()
        if checks_tokens and generation.first_token_ms is not None and not generation.error:
            engine = partial(engine_for, analysis, with_genai=generation.engine == PACKAGE)
            check_tokens(analysis, target, generation, engine)
    except MachineError as lost:
        generation.error = lost.failure
        analysis.publish()
    return generation


def _generate(analysis: Analysis, target: Target, generation: Generation, prompt: list[int], seconds: float) -> None:
    folder, session = _folder(analysis), analysis.session(target)
    generation.evidence, environment = session.identify()
    generation.adapter = environment.adapter
    if reason := session.why_cannot_run():
        generation.notes.append(reason)
        return
    if generation.evidence == "emulated" and not analysis.request.new_tokens:
        generation.new_tokens = min(generation.new_tokens, _EMULATED_NEW_TOKENS)
    generation.max_length = analysis.request.max_length or folder.lengths.decoder_prompt + generation.new_tokens
    if uses_genai(analysis, target):
        generation.engine, generation.engine_version = PACKAGE, genai_version(environment.packages)
        generation.max_length = folder.lengths.max_length
    elif folder.opened.info.kind == "genai":
        generation.notes.append(f"{PACKAGE} is not installed. {how_to_get_genai(target.runtime, environment.packages)}")
    require_worth_trying(folder, generation, session)
    engine = engine_for(analysis, target)
    # Earlier sessions leave memory and threads behind, which an app would not have.
    if isinstance(engine, GenaiEngine):
        generation.notes += engine.notes
        session.worker.stop()
    else:
        generation.notes += [_NO_CAPTURE] * target.provider.captures(target.settings.options)
        session.worker.restart_untried()
    with engine:
        measure(engine, generation, prompt, seconds, analysis.observer.progress)
    for model in folder.opened.models.values():
        model.require_unchanged()
    _relate_to_the_encoder(analysis, generation)
    if generation.evidence == "hardware" and generation.decode_tokens_per_s:
        _add_limit(analysis, target, generation, environment)


def _try(analysis: Analysis, target: Target, like: Generation) -> None:
    """The least that shows whether the same engine works on another target."""
    with engine_for(analysis, target, like.engine == PACKAGE) as engine:
        engine.load()
        engine.generate(_folder(analysis).prompt(), min(2, like.new_tokens))


def _add_limit(analysis: Analysis, target: Target, generation: Generation, environment: Environment) -> None:
    folder, info = _folder(analysis), _folder(analysis).opened.info
    stages = [stage for stage in info.stages if stage[1] == "decode"]
    # The stages have the cache as the prompt leaves it, and the typical step comes half the new tokens later.
    grown = (info.cache_bytes_per_token or 0) * (generation.new_tokens // 2)
    if not stages or any(folder.opened.models[part].info.compiled_for for part, _ in stages):
        return
    generation.decode_bytes = sum(bytes_read(folder.workload(stage).model.graph) for stage in stages) + grown
    timings = (run.timing for run in analysis.report.runs if run.provider == target.spec and run.timing)
    rates = next((each.rates for each in timings if each.rates), None)
    with skipping("Measuring the device's memory bandwidth"):
        analysis.observer.progress("Measuring the device's rates")
        rates = rates or device_rates(analysis.session(target), environment, set(), is_quiet=False)
        generation.bandwidth_bytes = rates.memory_bytes
    if generation.bandwidth_bytes and generation.decode_bytes:
        generation.decode_limit_tokens_per_s = generation.bandwidth_bytes / generation.decode_bytes


def _relate_to_the_encoder(analysis: Analysis, generation: Generation) -> None:
    """An encoder of sound does the same work whatever the prompt, so a rate of the prompt's tokens would mislead."""
    folder = _folder(analysis)
    if not (seconds := _sound_seconds(folder)) or generation.first_token_ms is None:
        return
    generation.prefill_tokens_per_s, generation.sound_s = None, seconds
    generation.real_time_factor = (generation.first_token_ms + sum(generation.token_ms)) / 1000 / seconds
    # onnxruntime-genai runs it and the prefill in one call. The prefill of a few tokens takes about a step's time.
    if generation.encoder_ms is None and generation.token_ms and generation.prompt_tokens <= _FEW_TOKENS:
        generation.encoder_ms = max(generation.first_token_ms - statistics.median(generation.token_ms), 0)


def _sound(folder: Stages) -> Values:
    """By name, the inputs of an encoder of sound, which runs before the first token. Empty for other models."""
    part = folder.opened.info.part("encoder")
    if not part or part.problem or encodes_text(folder.opened):
        return {}
    graph = folder.opened.models[part.name].graph
    if not any(name.endswith("_features") for name in names(graph, graph.inputs)):
        return {}
    workload = folder.workload((part.name, None))
    return {workload.model.graph.tensors[name].name: value for name, value in workload.feeds.items()}


def _sound_seconds(folder: Stages) -> float | None:
    """What the encoder is given, with its padding."""
    features = next((each for each in _sound(folder).values() if np.ndim(each) == 3), None)
    if features is None:
        return None
    recipe = config_beside(folder.opened.models["encoder"].path, "preprocessor_config.json")
    hop, rate = recipe.count("hop_length"), recipe.count("sampling_rate")
    if not (hop and rate) and folder.opened.info.model_type == "whisper":
        hop, rate = 160, 16_000
    return np.shape(features)[-1] * hop / rate if hop and rate else None


def _folder(analysis: Analysis) -> Stages:
    if not (analysis.folder and analysis.folder.opened.info.generates_text):
        raise InputError(f"{analysis.report.title} is not the folder of a language model, so it generates no text.")
    return analysis.folder
