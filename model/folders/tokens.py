"""The special tokens that a folder's configs name."""

from dataclasses import dataclass
from typing import Any

from ..configs import Config, config_beside
from .reader import OpenFolder


@dataclass(frozen=True)
class SpecialTokens:
    start: list[int]
    """What a decoder that follows an encoder begins with. Empty if no config says."""
    banned: list[int]
    """Never chosen."""
    banned_first: list[int]


def special_tokens(opened: OpenFolder) -> SpecialTokens:
    model = opened.layout.config
    generation = config_beside(next(iter(opened.models.values())).path, "generation_config.json")
    configs = (generation, model, model.part("model"))

    def setting(key: str) -> list[int]:
        return next(filter(None, (_tokens(config.get(key)) for config in configs)), [])

    start = (setting("decoder_start_token_id") or setting("bos_token_id"))[:1]
    # Whisper goes on with a language, a task and 'no timestamps'. Where it would detect the language, it is English.
    forced = _forced(model) | _forced(generation)
    if language := _tokens(generation.part("lang_to_id").get("<|en|>")):
        forced = dict(enumerate(language + _tokens(generation.part("task_to_id").get("transcribe")), 1)) | forced
    while start and len(start) in forced:
        start.append(forced[len(start)])
    start += [each for each in setting("no_timestamps_token_id") if start and each not in start]
    return SpecialTokens(start, setting("suppress_tokens"), setting("begin_suppress_tokens"))


def _tokens(value: Any) -> list[int]:
    return [each for each in (value if isinstance(value, list) else [value]) if type(each) is int and 0 <= each < 2**31]


def _forced(config: Config) -> dict[int, int]:
    pairs = value if isinstance(value := config.get("forced_decoder_ids"), list) else []
    return {pair[0]: pair[1] for pair in map(_tokens, pairs) if len(pair) == 2}
