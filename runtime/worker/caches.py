"""One step of a language model, run as its loop runs it: the caches never leave the device."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .bound import Buffers
from .messages import Caches
from .residence import Resident
from .values import Values


def with_room(feeds: Values, caches: Caches) -> Values:
    """A buffer that past and present share is long enough for the new tokens too."""
    padded = dict(feeds)
    for name in caches.shared.values():
        past = np.asarray(feeds[name])
        padded[name] = np.pad(past, [*[(0, 0)] * (past.ndim - 2), (0, max(0, caches.length - past.shape[-2])), (0, 0)])
    return padded


def changing(feeds: Values, caches: Caches) -> Values:
    return {name: value for name, value in feeds.items() if name not in caches.inputs}


def buffer_transfers(
    buffers: Buffers, feeds: Values, caches: Caches | None
) -> tuple[Callable[[], None], Callable[[], list[Any]]]:
    """What goes before a run through fixed buffers, and what after it."""
    if not caches:
        return partial(buffers.upload, feeds), buffers.download
    names = [each.name for each in buffers._session.get_outputs()]

    def download() -> list[Any]:
        outputs = zip(names, buffers._outputs, strict=True)
        return [None if name in caches.outputs else value.numpy() for name, value in outputs]

    return partial(buffers.upload, changing(feeds, caches)), download


class Stepper(Resident):
    """Only what changes from step to step is uploaded, and no cache is read back. Call it once before any `run`."""

    def __init__(self, session: Any, feeds: Values, caches: Caches) -> None:
        self._shared: dict[str, Any] = {}
        super().__init__(session, changing(feeds, caches))
        self._caches, self._kept = caches, set(caches.outputs)
        self._first_feeds = with_room(feeds, caches)
        self.bind(self._first_feeds)

    def __call__(self) -> list[Any]:
        """A whole step. A cache's place among the outputs holds None."""
        self.upload()
        outputs = self.run_keeping(self._homes, self._caches.outputs, self._shared)
        if not self._shared:  # Only a session's own outputs are sure to be on its device, so they become the buffers.
            self._shared = {name: outputs[name] for name in self._caches.shared}
            self.bind({self._caches.shared[name]: buffer for name, buffer in self._shared.items()})
        return [None if name in self._kept else value for name, value in outputs.items()]

    def _bind_output(self, name: str, home: Any) -> None:
        if name in self._shared:
            self._binding.bind_ortvalue_output(name, self._shared[name])
        else:
            super()._bind_output(name, home)

    def release(self) -> None:
        self._binding.clear_binding_outputs()
