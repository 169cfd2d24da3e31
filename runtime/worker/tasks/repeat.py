"""Time a model with its data on the device, free of the cost of starting it and waiting for it."""

from __future__ import annotations

import functools
import json
from typing import Any

import numpy as np
import onnxruntime as ort

from ..residence import Link, Resident
from ..sessions import Host
from ..stopwatch import Stopwatch

_SLOW_MS = 40.0
_MOST_PAIRS = 25


def run(
    host: Host, session: dict[str, Any], inputs: dict[str, list[Any]], link: dict[str, Any], seconds: float
) -> dict[str, Any]:
    """`inputs` has the element type and shape of each. `run_ms` is the slope of the time over runs queued at once."""
    device = _kept_link(host, json.dumps(link))
    feeds = {name: _filled(*kind) for name, kind in inputs.items()}
    resident, watch = Resident(host.open_session(session, _in_priority_order), feeds), Stopwatch(host.emit)
    resident.upload()

    def queue(count: int) -> float:
        return sum(watch.time([*[resident.run] * count, lambda: device.drain(resident)]))

    queue(1)  # Compiles shaders and fills the pool of buffers.
    once = queue(1)
    if once > _SLOW_MS:
        return {"run_ms": min(once, queue(1) if once < 10 * _SLOW_MS else once) - queue(0)}
    pairs = [(queue(1), queue(3)) for _ in range(max(3, min(_MOST_PAIRS, round(seconds * 250 / once))))]
    # Other programs only ever add time, so the quickest of each length is the truest.
    few, many = map(min, zip(*pairs))  # noqa: B905
    return {"run_ms": (many - few) / 2 if many > few else many / 3}


@functools.lru_cache(maxsize=1)
def _kept_link(host: Host, spec: str) -> Link:
    """WebGPU closes the device with its last session, and opening it for every kernel would take longer than timing."""
    return Link(host, json.loads(spec))


def _in_priority_order(options: Any) -> None:
    """This order runs a Shape node as soon as it can, which frees the tensor that it reads."""
    options.execution_order = ort.ExecutionOrder.PRIORITY_BASED


def _filled(dtype: str, shape: list[int]) -> np.ndarray:
    """Positive floats suit every operator, and 1 does not divide by zero."""
    if not dtype.startswith("float"):
        return np.ones(shape, dtype)
    pattern = np.random.default_rng(0).uniform(0.1, 1.0, 4099).astype(dtype)
    return np.resize(pattern, shape)
