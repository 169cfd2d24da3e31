"""A part's session options in a genai config: where they stand, and how onnxruntime-genai reads them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..configs import Config
from .genai import named_entries, providers_of
from .results import Part

SESSION, PROVIDERS = "session_options", "provider_options"


@dataclass(frozen=True)
class PartOptions:
    session: Config
    providers: dict[str, dict[str, str]]
    """The options of each provider that is named. With none, the part runs on the CPU."""
    is_meant_for_cpu: bool
    """It names no provider in options of its own, although other parts do."""


def entries(config: Config) -> Iterator[Config]:
    """Each object that describes a model, or a pipeline of them. They are the config's own, and not copies."""
    for section in map(Config, config.part("model").content.values()):
        yield section
        yield from (stage for _, stage in named_entries(section.get("pipeline")))


def entry_of(config: Config, part: Part) -> Config:
    found = [each for each in entries(config) if each.text("filename").replace("\\", "/") == part.file]
    return found[-1] if found else Config(None)


def options_of(config: Config, part: Part) -> PartOptions:
    """A part that has no options of its own takes the decoder's."""
    entry, decoder = entry_of(config, part), config.part("model").part("decoder")
    has_own = isinstance(entry.get(SESSION), dict)
    holders = [decoder] * (not has_own or entry.get("inherit_session_options") is True) + [entry] * has_own
    session = {key: value for each in holders for key, value in each.part(SESSION).content.items()}
    providers = {name: options for each in holders for name, options in providers_of(each)}
    others = any(next(providers_of(each), None) for each in entries(config))
    return PartOptions(Config(session), providers, others and not providers and entry.content is not decoder.content)


def search_of(content: dict[str, Any]) -> dict[str, Any]:
    """The config's own object, which is added if it has none."""
    if not isinstance(content.get("search"), dict):
        content["search"] = {}
    return content["search"]
