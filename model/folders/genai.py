"""A folder for onnxruntime-genai, which `genai_config.json` describes."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

from ..configs import Config
from ..units import listed
from .layout import Layout, config_or_problem, models_in
from .optimum import role_by_name
from .results import GENAI_CONFIG, Folder, Part, Phase, Role

_ROLES: dict[str, Role] = {
    "encoder": "encoder", "vision": "encoder", "speech": "encoder", "embedding": "embedding", "decoder": "decoder",
}  # fmt: skip
_PHASE_SWITCHES: dict[Phase, str] = {"prefill": "run_on_prompt", "decode": "run_on_token_gen"}
# These hold names of tensors, which may well begin with a slash.
_TENSOR_KEYS = ("inputs", "outputs", "output_names_forwarder")
_LIBRARY_KEY = "custom_ops_library"
_LIBRARY = re.compile(r"(?i)\.(dll|dylib|pyd|so(\.\d+)*)[\s.]*$")
_MOST_DEPTH = 16


def read_layout(path: Path, is_trusted: bool) -> Layout | None:
    if not os.path.lexists(path / GENAI_CONFIG):
        return None
    folder = Folder(path.name, "genai")
    stated = config_or_problem(path / GENAI_CONFIG, folder)
    config = stated if is_trusted else Config(_without_foreign(stated.content, folder.withheld))
    model, search = config.part("model"), config.part("search")
    layout = Layout(folder, config)
    for section, role in _ROLES.items():
        for name, entry, file in _entries(section, model.part(section), stated.part("model").part(section)):
            folder.parts.append(_part(name, role, entry, file, folder))
            layout.renames += _texts(entry.part("output_names_forwarder")).items()
            if library := entry.part("session_options").text(_LIBRARY_KEY):
                layout.libraries.append(path / library)
    if not folder.parts:
        if stated.content:
            folder.problems.append(f"{GENAI_CONFIG} names no model file, so the folder's own are shown.")
        folder.parts = [Part(each.stem, role_by_name(each.stem), each.name) for each in models_in(path)]
    _match_names(model, layout)
    folder.model_type, folder.context_length = model.text("type"), model.count("context_length")
    folder.max_length = search.count("max_length") or folder.context_length
    folder.beams, folder.shares_cache = search.count("num_beams") or 1, shares_cache(config)
    if stated.content and json.detect_encoding((path / GENAI_CONFIG).read_bytes()) != "utf-8":
        folder.refusals.append("It has a byte order mark, or is not UTF-8. Save it as plain UTF-8.")
    if quoted := [f"`{key}`" for key in _quoted_numbers(model, model.part("decoder"), search)]:
        folder.refusals.append(f"Take the quotation marks off the number in {listed(quoted)}.")
    decoders = [entry for _, entry, _ in _entries("decoder", model.part("decoder"), model.part("decoder"))]
    providers = (each for entry in (model.part("decoder"), *decoders) for each in providers_of(entry))
    folder.provider, folder.provider_options = next(providers, ("", {}))
    return layout


def _quoted_numbers(*sections: Config) -> list[str]:
    return [key for each in sections for key, text in _texts(each).items() if re.fullmatch(r"-?\d+(\.\d+)?", text)]


def shares_cache(config: Config) -> bool:
    """A search with several beams makes onnxruntime-genai ignore the switch, but for Whisper."""
    return config.part("search").get("past_present_share_buffer") is True and not beams_forbid_sharing(config)


def beams_forbid_sharing(config: Config) -> bool:
    return (config.part("search").count("num_beams") or 1) > 1 and config.part("model").text("type") != "whisper"


def named_entries(entries: Any) -> Iterator[tuple[str, Config]]:
    """A list of objects that each hold their entries by name, or one such object."""
    for each in entries if isinstance(entries, list) else [entries]:
        yield from ((name, Config(entry)) for name, entry in Config(each).content.items())


def _entries(section: str, own: Config, stated: Config) -> Iterator[tuple[str, Config, str]]:
    """Each model's name, its settings, and its file as the config has it, withheld or not."""
    stages = dict(named_entries(own.get("pipeline")))
    files = {name: entry.text("filename") for name, entry in named_entries(stated.get("pipeline"))}
    yield from ((name, stages.get(name, Config(None)), file) for name, file in files.items() if file)
    if not any(files.values()) and stated.text("filename"):
        yield section, own, stated.text("filename")


def _part(name: str, role: Role, entry: Config, file: str, folder: Folder) -> Part:
    while folder.part(name):
        name = f"{role} {name}"
    part = Part(name, role, entry.text("filename").replace("\\", "/"))
    if role != "encoder":
        part.phases = [phase for phase, switch in _PHASE_SWITCHES.items() if entry.get(switch) is not False]
    if not part.file:
        part.file = PureWindowsPath(file).name
        part.problem = "It lies outside the folder, so it was not opened. If you trust the config, add --trust-config."
    return part


def _texts(config: Config) -> dict[str, str]:
    return {key: value for key, value in config.content.items() if isinstance(value, str)}


def providers_of(entry: Config) -> Iterator[tuple[str, dict[str, str]]]:
    for name, options in named_entries(entry.part("session_options").get("provider_options")):
        yield name, _texts(options)


def _match_names(model: Config, layout: Layout) -> None:
    inputs = _texts(model.part("decoder").part("inputs"))
    for section in _ROLES:
        for key, name in _texts(model.part(section).part("outputs")).items():
            if "present" in key and (taker := inputs.get(key.replace("present", "past"))):
                layout.caches.append((name, taker))
            elif taker := inputs.get(key) or inputs.get(f"encoder_{key}"):
                layout.renames.append((name, taker))


def _without_foreign(value: Any, withheld: list[str], depth: int = 0) -> Any:
    """`value` without the entries that name a library, or a path outside the folder. Those go into `withheld`."""
    if depth > _MOST_DEPTH:
        return None
    if isinstance(value, list):
        return [_without_foreign(each, withheld, depth + 1) for each in value if not _withholds("", each, withheld)]
    if not isinstance(value, dict):
        return value
    return {
        key: each if key in _TENSOR_KEYS else _without_foreign(each, withheld, depth + 1)
        for key, each in value.items()
        if not _withholds(key, each, withheld)
    }


def _withholds(key: str, value: Any, withheld: list[str]) -> bool:
    if not isinstance(value, str) or not value:
        return False
    if value.lstrip().startswith("{"):  # An option can be a config of its own.
        with suppress(ValueError, RecursionError):
            inner = json.loads(value)
            return _without_foreign(inner, withheld) != inner
    # By Windows' rules, which take both kinds of slash, so that a config means the same on every system.
    path = PureWindowsPath(value)
    is_foreign = bool(path.anchor or ".." in path.parts or "library" in key.lower() or _LIBRARY.search(value))
    if is_foreign and value not in withheld:
        withheld.append(value)
    return is_foreign
