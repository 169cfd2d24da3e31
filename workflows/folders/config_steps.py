"""Mending a genai config: before the search where that decides how a part runs, and after it from what was found."""

import copy
import json
from collections.abc import Iterator, Sequence
from typing import Any

from ...compiler.rewrites.results import FixChoices, FixStep
from ...compiler.rewrites.session_cures import without_capture
from ...model.configs import Config, parse_config
from ...model.folders.genai import beams_forbid_sharing, named_entries
from ...model.folders.genai_options import PROVIDERS, SESSION, entries, entry_of, options_of, search_of
from ...model.folders.results import GENAI_CONFIG, Part
from ...model.units import format_bytes
from ...profiler.generation.genai_config import chosen_for
from ...runtime.providers import real_provider
from ...runtime.providers.base import Provider
from ...runtime.results import SessionSettings
from ...runtime.targets import Target
from ..analysis import Analysis
from ..search.candidates import Candidate, Health
from ..search.judging import Judge
from .settings import LEVEL_KEY, configured_settings, name_in
from .traps import NOT_SHARED, can_share_cache

STEPS = PROVIDER_STEP, SHARING_STEP, LENGTH_STEP = "config:provider", "config:share-cache", "config:max-length"
_SHARING = "past_present_share_buffer"
_LEAST_ACCELERATED = 0.5


def with_a_working_cache(judge: Judge, choices: FixChoices, start: Candidate) -> Candidate:
    """The cache is shared where the provider needs that, or the user has said how long it may be."""
    analysis, first = judge.analysis, start.runs[0].target
    traps = [each for run in judge.original.runs for each in run.run.findings if each.code == NOT_SHARED]
    if not (analysis.folder and traps and (analysis.request.max_length or any(x.severity == "error" for x in traps))):
        return start
    has_beams = beams_forbid_sharing(analysis.folder.opened.layout.config)
    if can_share_cache(start.model) and not has_beams and choices.allows(SHARING_STEP):
        text = f"Keep past and present in one buffer, with `{_SHARING}`"
        return judge.sharing_cache(start, FixStep(SHARING_STEP, text, changes_model=False))
    cure = without_capture(provider := real_provider(first.provider))
    may_stop = provider.captures(first.settings.options) and choices.allows(cure.id)
    return judge.configure(start, 0, cure) if may_stop else start


class MendedConfig:
    """The folder's config as it should be for the results, which are each part's best."""

    def __init__(self, analysis: Analysis, results: Sequence[tuple[Part, Candidate]], choices: FixChoices) -> None:
        assert analysis.folder is not None
        self._analysis, self._info = analysis, analysis.folder.opened.info
        self._original = parse_config(analysis.folder.opened.path / GENAI_CONFIG).content
        self.config = Config(copy.deepcopy(self._original))
        self.steps: list[FixStep] = []
        provider = real_provider(results[0][1].runs[0].target.provider)
        # A compiled part is for its own provider alone, and it is the decoder that must gain by another.
        is_free = not any(each.info.compiled_for for each in analysis.folder.opened.models.values())
        if choices.allows(PROVIDER_STEP) and is_free and results[0][0].role == "decoder" and _runs_there(results[0][1]):
            self._name_provider(provider, [part for part, _ in results])
        # The parts that take the decoder's options come after it.
        for part, result in sorted(results, key=lambda each: each[0].role != "decoder"):
            self._set_options(part, result.runs[0].target)
        if any(result.model.step.shares_cache for _, result in results):
            search_of(self.config.content)[_SHARING] = True
        if (length := analysis.request.max_length) and length != self._info.max_length and choices.allows(LENGTH_STEP):
            self._set_length(length)

    @property
    def changes(self) -> list[str]:
        """A line for each entry that differs."""
        return list(_differences(self._original, self.config.content, ""))

    def _name_provider(self, provider: Provider, parts: list[Part]) -> None:
        found = (options_of(self.config, part) for part in parts)
        if all(name_in(each, provider) is not None or each.is_meant_for_cpu for each in found):
            return
        decoder = self.config.part("model").part("decoder").content
        naming = [each.content for each in entries(self.config) if each.part(SESSION).get(PROVIDERS)]
        others = [each.content for each in entries(self.config) if isinstance(each.get(SESSION), dict)]
        for holder in naming or [decoder, *others]:
            named = [] if provider.device == "cpu" and not provider.compiles else [{provider.genai_name: {}}]
            holder[SESSION] = Config(holder).part(SESSION).content | {PROVIDERS: named}
        text = f"Name `{provider.genai_name}` as the provider" if provider.device != "cpu" else "Name no accelerator"
        was = f"`{self._info.provider}`" if self._info.provider else "the CPU"
        effect = f"The app now runs on {provider.title}, and no longer on {was}."
        self.steps.append(FixStep(PROVIDER_STEP, text, changes_model=False, effect=effect))

    def _set_options(self, part: Part, target: Target) -> None:
        provider, options = real_provider(target.provider), options_of(self.config, part)
        entry, settings = entry_of(self.config, part).content, target.settings
        if (name := name_in(options, provider)) is None or not entry:
            return
        had = configured_settings(self.config, part, provider)
        differing = {key: value for key, value in settings.options.items() if had.options.get(key) != value}
        passes = settings.disabled_passes if settings.disabled_passes != had.disabled_passes else []
        new, beside = chosen_for(target.with_settings(SessionSettings(differing, settings.level, passes)), is_own=True)
        if settings.level == had.level:
            beside.pop(LEVEL_KEY, None)
        elif had.level and settings.level == provider.default_level:
            beside[LEVEL_KEY] = "ORT_ENABLE_ALL"
        if not (new or beside):
            return
        session = entry[SESSION] = copy.deepcopy(options.session.content) | beside
        for named, own in named_entries(session.get(PROVIDERS)):
            own.content.update(new if named == name else {})

    def _set_length(self, length: int) -> None:
        info, was = self._info, self._info.max_length
        search_of(self.config.content)["max_length"] = length
        step = FixStep(LENGTH_STEP, f"Set `max_length` to {length:,}", changes_model=False)
        step.effect = f"The app generates up to {length:,} tokens, with the prompt."
        if was and info.cache_bytes_per_token and info.shares_cache:
            now, before = (format_bytes(each * info.cache_bytes_per_token) for each in (length, was))
            step.effect = f"The cache takes {now} instead of {before}, from shapes, and holds {length:,} tokens."
        self.steps.append(step)


def _runs_there(result: Candidate) -> bool:
    """An app is not sent to a provider on which the model fails, or mostly stays on the CPU."""
    own = [each for each in result.runs if each.run.provider == result.runs[0].run.provider]
    placed = [next(x.run.summary for x in reversed(each.ancestors()) if x.run.summary or not x.parent) for each in own]
    is_sound = all(each.health == Health.RIGHT and not each.foreseen_faults for each in own)
    return is_sound and all(each and each.accelerated_share > _LEAST_ACCELERATED for each in placed)


def _differences(old: Any, new: Any, place: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in new.items():
            yield from _differences(old.get(key), value, f"{place}.{key}" if place else key)
    elif json.dumps(old) != json.dumps(new):
        yield f"{place}: {json.dumps(new)}" + (f"  (was {json.dumps(old)})" if old is not None else "")
