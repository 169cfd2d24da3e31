"""Timing and profiling runs."""

import functools
import os
import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import onnxruntime as ort

from .. import messages
from ..bound import Buffers, graph_options, is_on_device
from ..caches import Stepper, buffer_transfers, changing
from ..cupti import Recorder
from ..host import Host
from ..residence import UNCAPTURED, Link, Resident, Runner, one_thread, without_waiting
from ..stopwatch import Action, Stopwatch
from ..values import Values, feeds_for, load_values
from . import perform
from .models import held_runner

_EMPTY = messages.SessionSpec(level="none", cpu_only=True)
_QUICK_MS, _SLOW_MS = 0.2, 40.0
_MOST_PAIRS = 25


def _plain_run(session: Any, feeds: Values, options: Any = None) -> Action:
    return [partial(session.run, None, feeds_for(session, feeds), options)]


def _empty_run(session: Any) -> Action:
    return _plain_run(session, {"x": np.ones(1, np.float32)})


@perform.register
def _time_in_turns(task: messages.TimeInTurns, host: Host) -> messages.Turns:
    actions: dict[str, Action] = {}
    warmups = []
    quiet = messages.QUIET if len(task.sessions) > 1 else {}
    for index, spec in enumerate(task.sessions):
        runner = held_runner(host, replace(spec, config=quiet | spec.config), task.handles[index])
        action = actions[str(index)] = [runner.run_of(load_values(task.inputs[index]))]
        watch = Stopwatch(host.enter)
        warmups.append(watch.warm_up(action, task.seconds / 2 - watch.time(action)[0] / 4000))
    return messages.Turns(list(Stopwatch(host.enter).take_turns(actions, task.seconds).values()), warmups)


@perform.register
def _time_stages(task: messages.TimeStages, host: Host) -> messages.Stages:
    started = time.perf_counter()
    runner = held_runner(host, task.session, task.handle)
    creation_ms, session = (time.perf_counter() - started) * 1000, runner.session
    feeds, watch = feeds_for(session, load_values(task.inputs)), Stopwatch(host.enter)
    results: list[Any] = []
    caches, run_of = task.caches, partial(_step_of, runner, task.caches) if task.caches else runner.run_of
    stages = messages.Stages(
        creation_ms,
        watch.time([lambda: results.extend(run_of(feeds)())])[0],
        _crossing(
            session.get_inputs(), session.get_input_memory_infos(), [feeds[x.name] for x in session.get_inputs()]
        ),
        _crossing(session.get_outputs(), session.get_output_memory_infos(), results),
    )
    results.clear()
    if caches:
        stages.uploads = changing(stages.uploads, caches)
        stages.readbacks = {name: size for name, size in stages.readbacks.items() if name not in caches.outputs}
    actions: dict[str, Action] = {
        "plain": [run_of(feeds)],
        "empty": _empty_run(host.open_session(_EMPTY, one_thread)),
    }
    try:
        link = Link(host, task.link)
        if runner.bound:
            actions |= _through_buffers(link, runner.bound.buffers_for(feeds), feeds, caches)
        else:
            actions |= _on_device(link, session, feeds, list(stages.readbacks.values()), caches)
    except Exception as error:  # Strings and sequences cannot be bound, for one.
        stages.binding_error = str(error) or type(error).__name__
    stages.warmups = watch.warm_up(actions["plain"], task.seconds / 2 - stages.first_run_ms / 4000)
    stages.samples = Stopwatch(host.enter).take_turns(actions, task.seconds)
    return stages


def _crossing(arguments: list[Any], memories: list[Any], values: list[Any]) -> dict[str, int]:
    return {
        argument.name: getattr(values[index], "nbytes", 0)
        for index, argument in enumerate(arguments)
        if index < len(memories) and is_on_device(memories[index])
    }


def _step_of(runner: Runner, caches: messages.Caches, feeds: Values) -> Callable[[], list[Any]]:
    if not runner.bound:
        return Stepper(runner.session, feeds, caches)
    buffers = runner.bound.buffers_for(feeds)
    upload, download = buffer_transfers(buffers, feeds, caches)
    return lambda: (upload(), buffers.run(), download())[-1]


def _through_buffers(link: Link, buffers: Buffers, feeds: Values, caches: messages.Caches | None) -> dict[str, Action]:
    options = without_waiting(graph_options(buffers.graph_id))
    queue, drain = partial(buffers.run, options), partial(link.drain, buffers)
    upload, download = buffer_transfers(buffers, feeds, caches)
    staged = [upload, queue, drain, download]
    return {"staged": staged, "resident": [queue, drain], "drain": [drain]} if link.exists else {}


def _on_device(
    link: Link, session: Any, feeds: Values, output_sizes: list[int], caches: messages.Caches | None
) -> dict[str, Action]:
    if not link.exists:
        return {}
    if any(not each.type.startswith("tensor(") or "string" in each.type for each in session.get_outputs()):
        raise TypeError("An output is not a tensor of numbers.")
    staged, resident = (Stepper(session, feeds, caches) if caches else Resident(session, feeds) for _ in range(2))
    for each in (staged, resident):
        if isinstance(each, Stepper):
            each()
    resident.upload()
    carriers = [link.carrier(size) for size in output_sizes if size]

    def read_back() -> None:
        staged.release()
        for carrier in carriers:
            carrier.read_back()

    return {
        "staged": [staged.upload, staged.run, partial(link.drain, staged), read_back],
        "resident": [resident.run, partial(link.drain, resident)],
        "drain": [partial(link.drain, staged)],
    }


@perform.register
def _time_on_device(task: messages.TimeOnDevice, host: Host) -> messages.Pace:
    """The time is the slope over runs that are queued at once."""
    device = _kept_link(host, messages.encode(task.link))
    feeds = {name: _filled(*kind) for name, kind in task.inputs.items()}
    resident, watch = Resident(host.open_session(task.session, _in_priority_order), feeds), Stopwatch(host.enter)
    resident.upload()

    queuing: list[float] = []

    def queue(count: int) -> float:
        phases = watch.time([*[resident.run] * count, lambda: device.drain(resident)])
        queuing.extend(phases[:count])
        return sum(phases)

    queue(1)  # Compiles shaders and fills the pool of buffers.
    once = queue(1)
    if once > _SLOW_MS:
        return messages.Pace(min(once, queue(1) if once < 10 * _SLOW_MS else once) - queue(0), min(queuing))
    more = 8 if once < _QUICK_MS else 2
    pairs = [(queue(1), queue(1 + more)) for _ in range(max(3, min(_MOST_PAIRS, round(task.seconds * 250 / once))))]
    # Other programs only ever add time, so the quickest of each length is the truest.
    few, many = map(min, zip(*pairs, strict=True))
    if many <= few:  # The device's share is lost in the noise, so all of it may be the host's.
        return messages.Pace(many / (1 + more), many / (1 + more))
    return messages.Pace((many - few) / more, min(queuing))


@functools.lru_cache(maxsize=1)
def _kept_link(host: Host, spec: bytes) -> Link:
    """WebGPU closes the device with its last session, and opening it for every kernel would take longer than timing."""
    return Link(host, messages.decode(spec))


def _in_priority_order(options: Any) -> None:
    """This order runs a Shape node as soon as it can, which frees the tensor that it reads."""
    options.execution_order = ort.ExecutionOrder.PRIORITY_BASED


def _filled(dtype: str, shape: list[int]) -> np.ndarray:
    """Positive floats suit every operator, and 1 does not divide by zero."""
    if not dtype.startswith("float"):
        return np.ones(shape, dtype)
    pattern = np.random.default_rng(0).uniform(0.1, 1.0, 4099).astype(dtype)
    return np.resize(pattern, shape)


@perform.register
def _time_transfers(task: messages.TimeTransfers, host: Host) -> messages.Transfers:
    device = Link(host, task.link)
    if not device.exists:
        return messages.Transfers()
    carrier, watch = device.carrier(task.size), Stopwatch(host.enter)
    phases = [carrier.upload, lambda: device.drain(carrier), carrier.read_back, lambda: device.drain(carrier)]
    runs = [watch.time(phases) for _ in range(9)][2:]
    return messages.Transfers(
        statistics.median(phases[0] + phases[1] for phases in runs),
        statistics.median(phases[2] for phases in runs),
        statistics.median(watch.time(phases[3:])[0] for _ in range(15)),
    )


@perform.register
def _profile(task: messages.Profile, host: Host) -> messages.Profiled:
    session = host.open_session(task.session, partial(_profiled, "model"))
    # A replay would leave no event of any node.
    feeds, watch = feeds_for(session, load_values(task.inputs)), Stopwatch(host.enter)
    action = [Stepper(session, feeds, task.caches)] if task.caches else _plain_run(session, feeds, UNCAPTURED)
    walls = watch.time(action)
    with Recorder(task.activity, session.get_profiling_start_time_ns()) as recorder:
        # The first run is cold, so a second is worth waiting for unless it would take very long.
        while len(walls) < task.most_runs and (sum(walls[1:]) if walls[1:] else walls[0] / 10) < task.seconds * 1000:
            walls += watch.time(action)
    file = os.path.basename(session.end_profiling())

    idle = host.open_session(_EMPTY, partial(_profiled, "empty"))
    action = _empty_run(idle)
    empty_ms = statistics.median(watch.time(action)[0] for _ in range(15))
    os.remove(idle.end_profiling())
    return messages.Profiled(file, empty_ms, recorder.error)


def _profiled(prefix: str, options: Any) -> None:
    options.enable_profiling = True
    options.profile_file_prefix = prefix
