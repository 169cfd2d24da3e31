"""A folder loaded by onnxruntime-genai, as an app has it: alone in a new process."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from .client import Worker
from .session import WorkerFile
from .targets import Target
from .transport import Progress
from .worker import messages
from .worker.messages import GenaiLoaded, GenaiSteps
from .worker.values import Values, load_values, save_values


@dataclass
class Order:
    """What to generate."""

    prompt: Sequence[int]
    steps: int
    search: dict[str, Any]
    """In place of the config's."""
    inputs: Values
    """Those besides the prompt."""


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
        self, order: Order, forced: Sequence[int] | None = None, end_tokens: Sequence[int] = ()
    ) -> tuple[GenaiSteps, np.ndarray | None]:
        """Once, with the memory. With `forced`, those tokens follow the prompt, and each step's logits come back."""
        if forced is None:
            return self._ask(order, metered=self._metered)[0], None
        file = WorkerFile(self.worker, self.worker.new_name(".npz"))
        forcing = {"forced": list(map(int, forced)), "end_tokens": list(end_tokens), "save_to": file.name}
        (steps,) = self._ask(order, metered=self._metered, **forcing)
        return steps, np.asarray(load_values(str(file.path))["logits"])

    def repeat(self, order: Order, count: int) -> list[GenaiSteps]:
        return self._ask(order, count=count)

    def _ask(self, order: Order, **more: Any) -> list[GenaiSteps]:
        file = WorkerFile(self.worker, self.worker.new_name(".npz"))
        task = messages.GenerateGenai(list(map(int, order.prompt)), order.steps, order.search, **more)
        if order.inputs:
            task.inputs = file.name
            with self.worker.transport.put(file.name) as content:
                save_values(content, order.inputs)
        return self.worker.ask(task, None, self._on_event)

    def _on_event(self, event: messages.Event) -> None:
        """Each sign of life is passed on, which is when a cancel takes effect."""
        self._progress("Generating" if event.stage == "run" else "Loading with onnxruntime-genai", None)

    @cached_property
    def _metered(self) -> messages.Metered:
        return messages.Metered(self._target.provider.device, self._target.identify(self.worker.describe())[1].adapter)
