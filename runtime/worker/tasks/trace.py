"""Run a model a few times under ONNX Runtime's profiler."""

from __future__ import annotations

import os
import statistics
from functools import partial
from typing import Any

import numpy as np

from ..sessions import Host
from ..stopwatch import Stopwatch
from ..values import feeds_for, load_values


def run(
    host: Host, session: dict[str, Any], inputs: str, empty: dict[str, Any], most_runs: int, seconds: float
) -> dict[str, Any]:
    """`empty_ms` is what a profiled call costs that has nothing to do."""
    created = host.open_session(session, partial(_profiled, "model"))
    action, watch = [partial(created.run, None, feeds_for(created, load_values(inputs)))], Stopwatch(host.emit)
    walls = watch.time(action)
    # The first run is cold, so a second is worth waiting for unless it would take very long.
    while len(walls) < most_runs and (sum(walls[1:]) if walls[1:] else walls[0] / 10) < seconds * 1000:
        walls += watch.time(action)
    profile = os.path.basename(created.end_profiling())

    idle = host.open_session(empty, partial(_profiled, "empty"))
    action = [partial(idle.run, None, {"x": np.ones(1, np.float32)})]
    empty_ms = statistics.median(watch.time(action)[0] for _ in range(15))
    os.remove(idle.end_profiling())
    return {"profile": profile, "empty_ms": empty_ms}


def _profiled(prefix: str, options: Any) -> None:
    options.enable_profiling = True
    options.profile_file_prefix = prefix
