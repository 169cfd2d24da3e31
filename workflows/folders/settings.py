"""The settings that onnxruntime-genai would give a part's session, by the folder's config."""

import os
import re
from dataclasses import replace
from typing import cast

from ...model.configs import Config
from ...model.folders.genai import shares_cache
from ...model.folders.genai_options import PartOptions, options_of
from ...model.folders.results import Part
from ...runtime.providers import real_provider
from ...runtime.providers.base import THREADS, Provider
from ...runtime.results import OptimizationLevel, SessionSettings
from ...runtime.targets import SESSION_CONFIG
from ...runtime.worker.messages import LEVELS

THREADS_KEY, LEVEL_KEY = "intra_op_num_threads", "graph_optimization_level"
PASSES_KEY = "optimization.disable_specified_optimizers"
# A config is data, so it does not get to name files for a provider to read or write, or to switch on their writing.
_ABOUT_FILES = re.compile(r"(?i)path|dir(ectory)?$|dir_|file|folder|dump|profiling|context_enable|cache_enable")
_MOST_THREADS, _MOST_USUAL_THREADS = 999, 16


def name_in(options: PartOptions, provider: Provider) -> str | None:
    """The config's own spelling of the provider: empty for the CPU where it names none, and None if it has others."""
    if not options.providers:
        return "" if provider.device == "cpu" and not provider.compiles else None
    return next((name for name in options.providers if provider.is_named(name)), None)


def configured_settings(config: Config, part: Part, provider: Provider) -> SessionSettings:
    """For a provider that the config does not name, they are those of an app that appends it with no options."""
    options, provider = options_of(config, part), real_provider(provider)
    name = name_in(options, provider)
    chosen = provider.from_genai(options.providers.get(name or "", {}))
    # Only the decoder is captured, and only with a cache that stays in its place.
    may_capture = part.role == "decoder" and (name is not None or shares_cache(config))
    if provider.captures(chosen) and not may_capture:
        chosen = provider.with_capture_off(chosen)
    if name is None:
        return SessionSettings(chosen)
    session = options.session
    entries = {
        key: session.text(key) for key in session.content if key.startswith(SESSION_CONFIG) and session.text(key)
    }
    passes = list(filter(None, entries.pop(PASSES_KEY, "").split(";")))
    chosen = {key: value for key, value in (entries | chosen).items() if not _ABOUT_FILES.search(key)}
    if threads := session.count(THREADS_KEY):
        chosen[THREADS] = str(min(threads, _MOST_THREADS))
    level = next((short for short, long in LEVELS.items() if long == session.text(LEVEL_KEY)), None)
    return SessionSettings(chosen, cast("OptimizationLevel | None", level), passes)


def genai_threads(provider: Provider) -> int:
    """Where the config gives no number: half of the logical processors, even on a chip that has one for each core."""
    if provider.device != "cpu" or provider.compiles:
        return 0
    logical = provider.machine.threads if provider.machine else os.cpu_count() or 1
    return min(max(1, logical // 2), _MOST_USUAL_THREADS)


def beneath(asked: SessionSettings, configured: SessionSettings) -> SessionSettings:
    """What the user asks for wins."""
    return replace(
        asked,
        options=configured.options | asked.options,
        level=asked.level or configured.level,
        disabled_passes=list(dict.fromkeys([*configured.disabled_passes, *asked.disabled_passes])),
    )
