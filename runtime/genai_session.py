"""A folder loaded by onnxruntime-genai, as an app has it: alone in a new process."""

import json
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from .client import Worker
from .session import WorkerFile
from .targets import Target
from .transport import Progress
from .worker import messages
from .worker.messages import GenaiLoaded, GenaiSteps, GenerateGenai
from .worker.values import Values, load_values, save_values


class GenaiSession:
    """Use it in a `with` block. Its methods raise `ProviderError`.

    It has a worker of its own, which makes no session: providers do not expect two copies of ONNX Runtime to use them.
    """

    def __init__(self, target: Target, timeout: float, progress: Progress) -> None:
        self._target, self._timeout, self._progress = target, timeout, progress

    def __enter__(self) -> Self:
        target = self._target
        binding = replace(target.binding(), makes_trial_session=False, needs_model_file=False)
        self.worker = Worker(target.provider, target.runtime, binding, self._timeout)
        self.worker.progress = self._progress
        return self

    def __exit__(self, *_: object) -> None:
        self.worker.__exit__()

    def load(
        self, config: dict[str, Any], provider: str, folder: Path, models: Collection[str], others: Collection[str]
    ) -> GenaiLoaded:
        """`models`, which has their weights too, and `others` are the files of `folder` that the config needs."""
        shared = self.worker.share_weights(folder, {*models, *others})
        task = messages.LoadGenai(json.dumps(config), shared, sorted(models), sorted(others), provider, self._metered)
        return self.worker.ask(task, None, self._on_event)

    def generate(
        self, task: GenerateGenai, inputs: Values, with_memory: bool = False, with_logits: bool = False
    ) -> tuple[list[GenaiSteps], np.ndarray | None]:
        """`inputs` are those besides the prompt."""
        given, logits = (WorkerFile(self.worker, self.worker.new_name(".npz")) for _ in range(2))
        if inputs:
            with self.worker.transport.put(given.name) as content:
                save_values(content, inputs)
        metered = self._metered if with_memory else None
        task = replace(task, metered=metered, inputs=given.name * bool(inputs), save_to=logits.name * with_logits)
        steps = self.worker.ask(task, None, self._on_event)
        return steps, np.asarray(load_values(str(logits.path))["logits"]) if with_logits else None

    def _on_event(self, event: messages.Event) -> None:
        """Each sign of life is passed on, which is when a cancel takes effect."""
        self._progress("Generating" if event.stage == "run" else "Loading with onnxruntime-genai", None)

    @cached_property
    def _metered(self) -> messages.Metered:
        return messages.Metered(self._target.provider.device, self._target.identify(self.worker.describe())[1].adapter)
