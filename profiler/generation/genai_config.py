"""The config that onnxruntime-genai is given: the folder's own, on the asked provider, with nothing that writes."""

import copy
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import PureWindowsPath
from typing import Any

from ...model.configs import Config
from ...model.folders.results import Folder
from ...model.units import listed
from ...runtime.providers import real_provider
from ...runtime.providers.base import THREADS, Provider
from ...runtime.results import SessionSettings
from ...runtime.targets import SESSION_CONFIG, Target
from ...runtime.worker.messages import LEVELS, Device

_OPTIONS, _PROVIDERS, _LIBRARY = "session_options", "provider_options", "custom_ops_library"
_LEVEL = "graph_optimization_level"
# These only record what happens, and slow it.
_RECORDS = re.compile(
    r"(?i)enable_?profiling|profiling_(level|file)|context_enable|context_file_path|optimized_model|dump"
)
# A relative one of these ends up in the worker's own folder.
_WRITTEN_PLACES = re.compile(r"(?i)cache_?(dir|path|file)|(log|output|save)\w*_(dir|path|file)")


@dataclass
class AppConfig:
    content: dict[str, Any]
    provider: str
    """Its name for the target's provider."""
    notes: list[str] = field(default_factory=list)
    """How it differs from the folder's."""

    def texts(self) -> set[str]:
        """Any of them may be the name of a file."""
        return {each for each in _values(self.content) if isinstance(each, str)}


def is_named_by(name: str, provider: Provider) -> bool:
    """A config that names no provider has the model run on the CPU."""
    return provider.is_named(name) if name else provider.device == "cpu"


def config_for(
    config: Config, folder: Folder, target: Target, configured: SessionSettings, device: Device | None = None
) -> AppConfig:
    """`configured` are those of the target's settings that come from the config. They are for one part alone."""
    provider, is_own = target.provider, is_named_by(folder.provider, target.provider)
    name = folder.provider if is_own else provider.genai_name
    made = AppConfig(copy.deepcopy(config.content), name)
    if isinstance(decoder := Config(made.content).part("model").get("decoder"), dict):
        decoder.setdefault(_OPTIONS, {})
    for part in [each for each in _values(made.content) if Config(each).text("filename")]:
        part["filename"] = part["filename"].replace("\\", "/")  # It may have been written on Windows.
    sessions = [each[_OPTIONS] for each in _values(made.content) if isinstance(Config(each).get(_OPTIONS), dict)]
    if left_out := dict.fromkeys(key for each in sessions for key in _drop_writing(each)):
        made.notes.append(f"Left out of the config, as they write files: {listed([f'`{x}`' for x in left_out])}.")
    # A part that a config for an accelerator leaves on the CPU is meant to be there.
    placed = [each for each in sessions if each.get(_PROVIDERS)] or sessions
    asked = dict(target.settings.options.items() - configured.options.items()) if is_own else target.settings.options
    options, entries = chosen_for(target.with_settings(replace(target.settings, options=asked)), is_own)
    if configured.level and (level := target.settings.level):
        entries.pop(_LEVEL, None)
        entries |= {_LEVEL: LEVELS[level]} if level != configured.level else {}
    if device and target.adapter:
        options |= provider.genai_device(device)
    for each in placed:
        if not is_own:
            each[_PROVIDERS] = [{name: dict(options)}] if provider.device != "cpu" else []
        for entry in _values(each.get(_PROVIDERS)) if is_own else ():
            if isinstance(own := Config(entry).get(name), dict):
                own.update(options)
        each.update(entries)
    if not is_own:
        asked = f"asks for `{folder.provider}`" if folder.provider else "names no provider, so an app runs on the CPU"
        made.notes.append(f"The config {asked}. This ran on {provider.title} instead.")
    named = {PureWindowsPath(Config(each).text(_LIBRARY)).name for each in sessions}
    if others := [f"`{each.name}`" for each in target.custom_op_libraries if each.name not in named]:
        made.notes.append(f"onnxruntime-genai loads only a library that the config names, and so not {listed(others)}.")
    return made


def chosen_for(target: Target, is_own: bool) -> tuple[dict[str, str], dict[str, Any]]:
    """Provider options and session entries. On the config's own provider, onnxscope's defaults stay out."""
    spec, usual = target.session_spec(), replace(target, settings=SessionSettings()).session_spec()

    def asked(given: dict[str, str], default: dict[str, str]) -> dict[str, str]:
        return {
            key: value
            for key, value in given.items()
            if not is_own or key in target.settings.options or default.get(key) != value
        }

    chosen = asked(spec.config, usual.config) | asked(spec.options, usual.options)
    chosen = real_provider(target.provider).to_genai(chosen)
    entries: dict[str, Any] = {key: value for key, value in chosen.items() if key.startswith(SESSION_CONFIG)}
    options = {key: value for key, value in chosen.items() if key not in entries}
    if spec.threads and THREADS in target.settings.options:
        entries["intra_op_num_threads"] = spec.threads
    if spec.level != usual.level:
        entries[_LEVEL] = LEVELS[spec.level]
    if spec.disabled_passes:
        entries["optimization.disable_specified_optimizers"] = ";".join(spec.disabled_passes)
    return options, entries


def _drop_writing(options: Any) -> Iterator[str]:
    """Removes the entries that could write into the user's folder, and yields their keys."""
    for holder in [each for each in _values(options) if isinstance(each, dict)]:
        for key, value in list(holder.items()):
            if not isinstance(value, str):
                continue
            place = PureWindowsPath(value)
            if _RECORDS.search(key) or (_WRITTEN_PLACES.search(key) and (place.anchor or ".." in place.parts)):
                del holder[key]
                yield from [key] * (value.lower() not in ("", "0", "false", "off"))
            elif value.lstrip().startswith("{"):  # An option can be a config of its own.
                with suppress(ValueError, RecursionError):
                    inner = json.loads(value)
                    if dropped := list(_drop_writing(inner)):
                        holder[key] = json.dumps(inner)
                        yield from dropped


def _values(value: Any) -> Iterator[Any]:
    """It, and all that it holds."""
    waiting = [value]
    while waiting:
        yield (each := waiting.pop())
        waiting += reversed(each.values()) if isinstance(each, dict) else each[::-1] if isinstance(each, list) else ()
