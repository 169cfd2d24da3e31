"""Generating through onnxruntime-genai itself, so that the figures are those of an app that ships the folder."""

import os
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Self

from ...model.compiled import side_files
from ...model.configs import Config
from ...model.folders.reader import OpenFolder
from ...model.folders.results import GENAI_CONFIG
from ...model.protos import stored_tensors
from ...model.skeleton import parse_without_weights
from ...runtime.genai_session import GenaiSession, Order
from ...runtime.worker.messages import GenaiLoaded, GenaiSteps
from ...runtime.worker.values import Values
from .engine import Generated, memory_by_phase
from .genai_config import AppConfig

PACKAGE = "onnxruntime-genai"
# What would change the order of the logits, or follow more than one text.
_PLAIN_SEARCH = {
    "do_sample": False, "num_beams": 1, "num_return_sequences": 1, "min_length": 0, "repetition_penalty": 1.0,
    "no_repeat_ngram_size": 0,
}  # fmt: skip


def genai_version(packages: Mapping[str, str]) -> str:
    """Of whichever build is among a runtime's packages; empty if none is."""
    return next((version for name, version in packages.items() if name.startswith(PACKAGE)), "")


class GenaiEngine:
    """An `Engine`. `inputs` are those besides the prompt, such as a sound's features."""

    def __init__(
        self, opened: OpenFolder, config: AppConfig, session: GenaiSession, max_length: int, inputs: Values
    ) -> None:
        self._opened, self._max_length, self._inputs = opened, max_length, inputs
        self._config, self._session = config, session
        self._loaded: GenaiLoaded | None = None
        self.notes = self._config.notes
        """How what is run differs from the folder's config."""

    def __enter__(self) -> Self:
        self._session.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._session.__exit__()

    def load(self) -> float:
        return self._load().seconds

    def generate(self, prompt: Sequence[int], new_tokens: int, forced: Sequence[int] | None = None) -> Generated:
        loaded, order = self._load(), self._order(prompt, new_tokens)
        order.search |= {} if forced is None else _PLAIN_SEARCH
        ends = Config(self._config.content).part("model").numbers("eos_token_id")
        steps, logits = self._session.generate(order, forced, list(map(int, ends)))
        memory = memory_by_phase(loaded.before, loaded.after, steps.memory[0], steps.memory[-1])
        return replace(_generated(steps), memory=memory, logits=logits)

    def repeat(self, prompt: Sequence[int], new_tokens: int, count: int) -> list[Generated]:
        self._load()
        return list(map(_generated, self._session.repeat(self._order(prompt, new_tokens), count)))

    def _order(self, prompt: Sequence[int], new_tokens: int) -> Order:
        length = len(prompt) + new_tokens
        search = {"max_length": max(self._max_length, length), "min_length": length, "batch_size": 1, "random_seed": 0}
        return Order(prompt, new_tokens, search, self._inputs)

    def _load(self) -> GenaiLoaded:
        if not self._loaded:
            config, folder = self._config, self._opened.path
            models = _files_in(folder, list(self._model_files()))
            others = _files_in(folder, sorted(config.texts())) - models - {GENAI_CONFIG}
            self._loaded = self._session.load(config.content, config.provider, folder, models, others)
        return self._loaded

    def _model_files(self) -> Iterator[str]:
        """As the files name each other. A working copy has where links lead, as in Hugging Face's cache."""
        for part in (part for part in self._opened.info.parts if part.name in self._opened.models):
            model = self._opened.models[part.name]
            yield part.file
            if len(model.stamps) > 1:
                proto = parse_without_weights(model.path)[0]
                entries = (entry for tensor in stored_tensors(proto) for entry in tensor.external_data)
                beside = {*side_files(proto), *(each.value for each in entries if each.key == "location")}
                yield from (posixpath.join(posixpath.dirname(part.file), each) for each in beside)


def _generated(steps: GenaiSteps) -> Generated:
    return Generated(steps.tokens, [each / 1000 for each in steps.step_ms], setup_s=steps.setup_ms / 1000)


def _files_in(folder: Path, names: Sequence[str]) -> set[str]:
    """Those names that stand for a file inside the folder, with '/'."""
    places = (each for each in map(PureWindowsPath, names) if not (each.anchor or ".." in each.parts))
    return {each.as_posix() for each in places if os.path.isfile(folder / each.as_posix())}
