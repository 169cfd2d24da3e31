"""Foreseeing whether a folder's language model fits each target, before any of it is loaded."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

from ..model.errors import InputError
from ..model.folders.results import Fit, MemoryNeeds, Phase
from ..model.folders.steps import step_for
from ..model.reader import Model
from ..model.shapes import with_dimensions
from ..profiler.generation.fit import cache_of, loading_bytes, points_of, weight_bytes, working_of
from ..runtime.results import MachineError, ProviderError
from ..runtime.session import Session
from ..runtime.targets import Target
from .stages import Stages

_log = logging.getLogger(__name__)

_USUAL_CONTEXT = 4096


def foresee_memory(
    folder: Stages, targets: Sequence[Target], given_bytes: int | None, session_for: Callable[[Target], Session]
) -> None:
    """Sets the folder's fits: one for each target, or one for no provider if there is none."""
    opened, info, lengths = folder.opened, folder.opened.info, folder.lengths
    if not info.generates_text or any(part.problem for part in info.parts):
        return
    cache = cache_of(opened, _parts(folder, "decode"))
    info.cache_bytes_per_token = cache.bytes_per_token or cache.fixed_bytes // (cache.fixed_tokens or 1) or None
    needs = MemoryNeeds(0, info.beams * cache.bytes_per_token, info.beams * cache.fixed_bytes, info.shares_cache)
    needs.live_bytes, needs.output_bytes = working_of(opened, _parts(folder, None) | _parts(folder, "prefill"))
    is_known = bool(info.context_length or info.max_length)
    longest = info.context_length or info.max_length or _USUAL_CONTEXT
    usual = Fit("", [], lengths.prompt, loading_bytes=loading_bytes(opened.models.values()), beams=info.beams)
    if not any(opened.growing_caches(part) for part, _ in info.stages):
        tokens = max(1, longest - 1 - lengths.decoder_prompt)
        needs.prompt_tokens = lengths.decoder_prompt
        needs.reread_bytes_per_token = _more_for_a_full_prompt(folder, longest, needs) // tokens
    elif is_known and needs.cache_bytes_per_token and sum(phase != "decode" for _, phase in info.stages) == 1:
        usual.full_prompt_bytes = _more_for_a_full_prompt(folder, longest, needs)
    sized = {part: folder.workload((part, phase)).model for part, phase in info.stages}
    info.fits = []
    for target in targets or [None]:
        provider = target.provider if target else None
        own = replace(needs, weight_bytes=weight_bytes(sized.values(), provider))
        if provider:
            own.runtime_bytes, own.holds_whole_arenas = provider.runtime_bytes, provider.has_device_arena
        points = points_of(own, lengths.decoder_prompt + 1, longest)
        fit = replace(usual, provider=target.spec if target else "", points=points, needs=own)
        fit.repacked_bytes = own.weight_bytes - weight_bytes(sized.values(), None)
        if given_bytes:
            fit = fit.within(given_bytes)
        elif target and (room := _room(session_for(target))):
            fit = fit.within(*room)
        info.fits.append(fit)


def _parts(folder: Stages, phase: Phase | None) -> dict[str, Model]:
    return {name: folder.workload((name, own)).model for name, own in folder.opened.info.stages if own == phase}


def _more_for_a_full_prompt(folder: Stages, longest: int, needs: MemoryNeeds) -> int:
    opened, lengths, parts = folder.opened, replace(folder.lengths, decoder_prompt=longest - 1), _parts(folder, None)
    for name in _parts(folder, "prefill"):
        step = step_for(opened, (name, "prefill"), lengths, lambda earlier: folder.workload(earlier).model)
        parts[name] = with_dimensions(replace(opened.models[name], step=step), {})
    full = replace(needs)
    full.live_bytes, full.output_bytes = working_of(opened, parts)
    return max(0, full.at(0).working_bytes - needs.at(0).working_bytes)


def _room(session: Session) -> tuple[int, str] | None:
    """Its size, and whose it is."""
    try:
        if session.provider.predicts or session.identify()[0] != "hardware":
            return None
        room = session.read_memory().room_bytes
    except (ProviderError, MachineError, InputError) as error:  # Its run tells the user.
        _log.info("The room on %s is not known: %s", session.target.spec, error)
        return None
    which = "that" if session.target.runtime.machine else "this"
    return (room, f"{which} {'GPU' if session.provider.device == 'gpu' else 'machine'}") if room else None
