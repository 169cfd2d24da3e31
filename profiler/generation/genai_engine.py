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
from ...runtime.genai_session import GenaiSession
from ...runtime.worker.messages import GenaiLoaded, GenaiSteps, GenerateGenai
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
        loaded, task = self._load(), self._task(prompt, new_tokens)
        if forced is not None:
            ends = Config(self._config.content).part("model").numbers("eos_token_id")
            task.forced, task.end_tokens = list(map(int, forced)), list(map(int, ends))
            task.search |= _PLAIN_SEARCH
        (steps,), logits = self._session.generate(task, self._inputs, with_memory=True, with_logits=forced is not None)
        memory = memory_by_phase(loaded.before, loaded.after, steps.memory[0], steps.memory[-1])
        return replace(_generated(steps), memory=memory, logits=logits)

    def repeat(self, prompt: Sequence[int], new_tokens: int, count: int) -> list[Generated]:
        self._load()
        task = replace(self._task(prompt, new_tokens), count=count)
        return list(map(_generated, self._session.generate(task, self._inputs)[0]))

    def _task(self, prompt: Sequence[int], new_tokens: int) -> GenerateGenai:
        length = len(prompt) + new_tokens
        search = {"max_length": max(self._max_length, length), "min_length": length, "batch_size": 1, "random_seed": 0}
        return GenerateGenai(list(map(int, prompt)), new_tokens, search)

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
