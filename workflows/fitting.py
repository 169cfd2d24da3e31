"""Foreseeing whether a folder's language model fits each target, before any of it is loaded."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

from ..model.errors import InputError
from ..model.folders.results import Fit, Phase
from ..model.folders.steps import step_for
from ..model.reader import Model
from ..model.shapes import with_dimensions
from ..profiler.generation.fit import Cache, Working, cache_of, foresee, loading_bytes, weight_bytes, working_of
from ..runtime.results import MachineError, ProviderError
from ..runtime.session import Session
from ..runtime.targets import Target
from .stages import Stages

_log = logging.getLogger(__name__)


def foresee_memory(
    folder: Stages, targets: Sequence[Target], given_bytes: int | None, session_for: Callable[[Target], Session]
) -> None:
    """Sets the folder's fits: one for each target, or one for no provider if there is none."""
    opened, info, lengths = folder.opened, folder.opened.info, folder.lengths
    if not info.generates_text or any(part.problem for part in info.parts):
        return
    cache = cache_of(opened, _parts(folder, "decode"))
    info.cache_bytes_per_token = cache.bytes_per_token or cache.fixed_bytes // (cache.fixed_tokens or 1) or None
    working = working_of(opened, _parts(folder, None) | _parts(folder, "prefill"))
    longest = info.context_length or info.max_length
    full_prompt = _working_for_a_full_prompt(folder, longest, cache)
    sized = {part: folder.workload((part, phase)).model for part, phase in info.stages}
    info.fits = []
    for target in targets or [None]:
        provider = target.provider if target else None
        fit = Fit(target.spec if target else "", [], lengths.prompt, given_bytes, "the size given" * bool(given_bytes))
        if target and not given_bytes:
            fit.room_bytes, fit.room = _room(session_for(target))
        fit.loading_bytes = loading_bytes(opened.models.values())
        if full_prompt:
            fit.full_prompt_bytes = max(0, _total(full_prompt) - _total(working))
        own = working
        if provider:
            own = replace(working, runtime_bytes=provider.runtime_bytes, holds_whole_arenas=provider.has_device_arena)
        weights, contexts = weight_bytes(sized.values(), provider), (lengths.decoder_prompt + 1, longest)
        info.fits.append(foresee(fit, weights, cache, own, contexts, info.shares_cache))


def _parts(folder: Stages, phase: Phase | None) -> dict[str, Model]:
    return {name: folder.workload((name, own)).model for name, own in folder.opened.info.stages if own == phase}


def _total(working: Working) -> int:
    return working.arena_bytes + working.output_bytes


def _working_for_a_full_prompt(folder: Stages, longest: int | None, cache: Cache) -> Working | None:
    """Only for a decoder that stands alone, whose prompt is what fills its context."""
    stages = [stage for stage in folder.opened.info.stages if stage[1] != "decode"]
    if not longest or len(stages) != 1 or not cache.bytes_per_token:
        return None
    lengths, name = replace(folder.lengths, decoder_prompt=longest - 1), stages[0][0]
    step = step_for(folder.opened, stages[0], lengths, lambda earlier: folder.workload(earlier).model)
    return working_of(folder.opened, {name: with_dimensions(replace(folder.opened.models[name], step=step), {})})


def _room(session: Session) -> tuple[int | None, str]:
    try:
        if session.provider.predicts or session.identify()[0] != "hardware":
            return None, ""
        room = session.read_memory().room_bytes
    except (ProviderError, MachineError, InputError) as error:  # Its run tells the user.
        _log.info("The room on %s is not known: %s", session.target.spec, error)
        return None, ""
    if session.target.runtime.machine:
        return room, ("that GPU" if session.provider.device == "gpu" else "that machine") * bool(room)
    whose = "this GPU" if session.provider.device == "gpu" else "this machine"
    return room, whose * bool(room)
