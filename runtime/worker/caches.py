"""One step of a language model, run as its loop runs it: the caches never leave the device."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnxruntime as ort

from .bound import Buffers
from .messages import Caches
from .residence import HOST, UNCAPTURED, Resident
from .values import Values


def with_room(feeds: Values, caches: Caches) -> Values:
    """A buffer that past and present share is long enough for the new tokens too."""
    padded = dict(feeds)
    for name, length in caches.lengths.items():
        past = np.asarray(feeds[name])
        padded[name] = np.pad(past, [*[(0, 0)] * (past.ndim - 2), (0, max(0, length - past.shape[-2])), (0, 0)])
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
    """Only what changes from step to step is bound again, and no cache is read back. Call it once before any `run`."""

    def __init__(self, session: Any, feeds: Values, caches: Caches) -> None:
        super().__init__(session, changing(feeds, caches))
        self._caches, self._kept, self._shared = caches, set(caches.outputs), set[str]()
        self._first_feeds = with_room(feeds, caches)
        self.bind(self._first_feeds)

    def __call__(self) -> list[Any]:
        """A whole step. A cache's place among the outputs holds None."""
        self.upload()
        for name, home in self._homes.items():
            self._bind_output(name, home if name in self._kept else HOST)
        self._session.run_with_iobinding(self._binding, UNCAPTURED)
        outputs = self._binding._iobinding.get_outputs()
        # Only a session's own outputs are sure to be on its device, so the first ones become the buffers.
        for index, name in enumerate(self._homes) if len(self._shared) < len(self._caches.shared) else ():
            if past := self._caches.shared.get(name):
                buffer = ort.OrtValue(outputs[index])
                self._binding.bind_ortvalue_input(past, buffer)
                self._binding.bind_ortvalue_output(name, buffer)
                self._shared.add(name)
        return [None if name in self._kept else outputs[index].numpy() for index, name in enumerate(self._homes)]

    def _bind_output(self, name: str, home: Any) -> None:
        if name not in self._shared:
            super()._bind_output(name, home)

    def release(self) -> None:
        """Nothing: the caches stay bound."""
