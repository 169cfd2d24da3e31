"""Loading, compiling and running a model."""

import time
from dataclasses import dataclass
from typing import Any

import onnxruntime as ort
from onnxruntime.capi.onnxruntime_pybind11_state import get_model_compatibility_for_ep_devices

from ..host import Host, logging_at
from ..messages import Assignment, Compile, Hold, JudgeCompiled, Load, Loaded, Release, Run, SessionSpec
from ..residence import Resident, Runner
from ..values import feeds_for, load_values, save_values
from . import perform


@dataclass
class _Open:
    on_device: dict[str, Any]  # First, so that it is freed before its session.
    runner: Runner


_open: dict[str, _Open] = {}


def _held(host: Host, spec: SessionSpec, handle: str) -> _Open:
    held = _open.get(handle) or _Open({}, Runner(host, spec))
    if handle:
        _open[handle] = held
    return held


def holds_a_session() -> bool:
    return bool(_open)


def held_runner(host: Host, spec: SessionSpec, handle: str) -> Runner:
    """It is loaded if need be, and stays so until `handle` is released."""
    return _held(host, spec, handle).runner


def held_on_device(handle: str) -> dict[str, Any]:
    """A place for buffers of a loaded session, which are freed before it."""
    return _open[handle].on_device


@perform.register
def _hold(task: Hold, host: Host) -> float:
    started = time.perf_counter()
    _held(host, task.session, task.handle)
    return time.perf_counter() - started


@perform.register
def _load(task: Load, host: Host) -> Loaded:
    def adjust(options: Any) -> None:
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        if task.save_to:
            options.optimized_model_filepath = task.save_to

    started = time.perf_counter()
    session = host.open_session(task.session, adjust)
    seconds = time.perf_counter() - started
    assignments = [
        Assignment(part.ep_name, [(node.name, node.op_type) for node in part.get_nodes()])
        for part in session.get_provider_graph_assignment_info()
    ]
    return Loaded(assignments, seconds)


@perform.register
def _compile(task: Compile, host: Host) -> Loaded:
    spec = task.session
    options = host.session_options(spec)
    if spec.disabled_passes:
        options.add_session_config_entry("optimization.disable_specified_optimizers", ";".join(spec.disabled_passes))
    host.add_provider(options, spec.options)
    with logging_at(options.log_severity_level):
        level = options.graph_optimization_level
        compiler = ort.ModelCompiler(options, spec.model, task.embeds, graph_optimization_level=level)
        compiler.compile_to_file(task.save_to)
    return Loaded()


@perform.register
def _judge_compiled(task: JudgeCompiled, host: Host) -> str:
    if host.device is None:
        return "EP_NOT_APPLICABLE"
    session = host.open_session(task.session)  # QNN answers through its last session, and crashes if that is gone.
    opinion = get_model_compatibility_for_ep_devices([host.device], task.compatibility_info).name
    del session
    return opinion


@perform.register
def _run(task: Run, host: Host) -> None:
    held = _held(host, task.session, task.handle)
    host.enter("run")
    session, feeds = held.runner.session, feeds_for(held.runner.session, load_values(task.values))
    names = [output.name for output in session.get_outputs()]
    if task.keep or task.feed_back or task.shared:
        if lost := set(task.feed_back.values()) - held.on_device.keys():
            raise RuntimeError(f"No earlier run of this session kept {', '.join(sorted(lost))} on the device.")
        resident = Resident(session, feeds)
        resident.upload()
        fed_back = {name: held.on_device[kept] for name, kept in task.feed_back.items()}
        resident.bind(fed_back)
        results = resident.run_keeping(names, task.keep, {name: fed_back[past] for name, past in task.shared.items()})
        held.on_device.update((name, results.pop(name)) for name in task.keep)
        save_values(task.values, results)
    else:
        save_values(task.values, dict(zip(names, held.runner.run_of(feeds)(), strict=True)))


@perform.register
def _release(task: Release, host: Host) -> None:
    _open.pop(task.handle, None)
