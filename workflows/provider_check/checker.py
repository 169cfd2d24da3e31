"""Checking each provider's placement, answer and timing. Each has a worker of its own, so none can stop another."""

import importlib.metadata
import platform
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...model.errors import InputError
from ...model.operators import QUANTIZE_STEPS
from ...model.units import counted, format_error, format_ms, tallied
from ...profiler.accuracy.precision import INT8, float32_on_device
from ...report.provider_check import CheckedProvider, CheckResult, ProviderCheck, Step
from ...runtime.availability import list_providers
from ...runtime.chips import find_chips
from ...runtime.results import Failure, MachineError, ProviderStatus
from ...runtime.runtimes import DEFAULT, find_runtime
from ...runtime.scratch import scratch_folder
from ...runtime.target_sets import predicted_id
from ...runtime.targets import resolve_target
from ...runtime.worker.hardware import is_python_emulated
from ..analysis import Analysis
from ..default_provider import spell_out_all
from ..profiling import time_run
from ..request import CHECK_TIMEOUT_S, Observer, Request
from ..runs import LiveRun
from .known_model import KnownModel, write_known_model
from .sharing import shareable

_SECONDS_OF_TIMING = 0.3
_SLOW_MS = 50.0
"""A single old core needs about a hundredth of this."""


class _Counting(Observer):
    def __init__(self, observer: Observer, title: str, fraction: float) -> None:
        self._observer, self._title, self._fraction = observer, title, fraction

    def progress(self, stage: str, fraction: float | None = None) -> None:
        self._observer.progress(f"Checking {self._title}", self._fraction)


def check_providers(
    providers: Sequence[str] = (), timeout: float = CHECK_TIMEOUT_S, observer: Observer | None = None
) -> CheckResult:
    """With no `providers`, all that are installed on this machine. After a cancel it returns what it has."""
    observer = observer or Observer()
    request = Request(Path(), list(providers), timeout=timeout).require_valid()
    system = f"{platform.platform()}, Python {platform.python_version()}{' (emulated x64)' * is_python_emulated()}"
    check = ProviderCheck(importlib.metadata.version("onnxscope"), system)
    try:
        if providers:
            spell_out_all(request, observer)
            wanted = [ProviderStatus(each, resolve_target(each).provider.title, "", True) for each in request.providers]
        else:
            observer.progress("Starting each provider")
            statuses = list_providers()
            check.chips = find_chips(statuses)
            installed = (each for each in statuses if each.available or each.did_not_start)
            wanted = [each for each in installed if not (predicted_id(each.id) or each.environment.is_remote)]
        with scratch_folder() as folder:
            for number, status in enumerate(wanted):
                counting = _Counting(observer, status.id, number / len(wanted))
                check.providers.append(_check(status, folder, timeout, counting))
    except KeyboardInterrupt:
        check.is_cancelled = True
    return CheckResult(check, *shareable(check))


def _check(status: ProviderStatus, folder: Path, timeout: float, observer: Observer) -> CheckedProvider:
    try:
        if not status.available:  # It has just been tried, and one that hangs would take as long again.
            failure = Failure("start", status.reason, detail=status.detail, blame_reason=status.next_step)
            held = find_runtime(status.environment.runtime or DEFAULT).contents
            environment = replace(status.environment, packages=held.packages, os=held.os, python=held.python)
            return CheckedProvider(status.id, status.title, environment=environment, error=failure)
        checked = _try(status, write_known_model(folder), timeout, observer)
        if checked.placement.outcome == "failed" and resolve_target(status.id).provider.device == "npu":
            in_bytes = _try(status, write_known_model(folder, is_quantized=True), timeout, observer)
            if in_bytes.placement.outcome == "passed":
                in_bytes.notes.append("It did not take the model in floating point, so it was checked in 8 bits.")
                return in_bytes
    except MachineError as error:
        return CheckedProvider(status.id, status.title, error=error.failure)
    except InputError as error:  # Its runtime was removed meanwhile, or the disk is full.
        return CheckedProvider(status.id, status.title, error=Failure("start", str(error), blame="machine"))
    return checked


def _try(status: ProviderStatus, known: KnownModel, timeout: float, observer: Observer) -> CheckedProvider:
    request = Request(known.path, [status.id], inputs=[str(known.inputs)], timeout=timeout)
    with Analysis(request, observer) as analysis:
        run = analysis.add_run(analysis.targets[0]).place()
        result = run.result
        checked = CheckedProvider(status.id, status.title, result.evidence, result.environment)
        if not result.error:
            checked.placement = _placement(run)
        if run.can_run:
            with run.step():
                (actual,) = run.session.run(run.workload.feeds).values()
                checked.answer = _answer(run, known, np.asarray(actual))
        time_run(run, _SECONDS_OF_TIMING, isolate=False)
        checked.timing, checked.error = _timing(run), result.error
        checked.notes += [f"{each.analysis} was skipped. {each.reason}" for each in result.skipped]
    return checked


def _placement(run: LiveRun) -> Step:
    result, graph = run.result, run.model.graph
    # An NPU leaves rounding its inputs and outputs to the CPU by design.
    nodes = [node for node in result.nodes if graph.node[node.id].op_type not in QUANTIZE_STEPS]
    astray = [node for node in nodes if node.device != result.device and node.path != "removed"]
    if not astray:
        return Step("passed", f"all on the {result.device.upper()}")
    ops = tallied(graph.node[node.id].op_type for node in astray)
    if any(node.device is None for node in astray):
        return Step("failed", "unknown", f"ONNX Runtime did not tell where it put {ops}.")
    cause = next((each.text for each in result.causes if each.path == "fallback"), "")
    summary = f"{len(astray)} of {counted(len(nodes), 'node')} on the CPU"
    return Step("failed", summary, f"It left {ops} to the CPU. {cause}".strip())


def _answer(run: LiveRun, known: KnownModel, actual: np.ndarray) -> Step:
    expected = known.expected
    if actual.shape != expected.shape:
        return Step("failed", "wrong", f"Its answer has the shape {actual.shape}, not {expected.shape}.")
    if not np.isfinite(actual).all():
        return Step("failed", "wrong", "Its answer has NaNs or infinities in it.")
    error = float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))
    precision = INT8 if known.is_quantized else float32_on_device(run.session.provider)
    if error <= precision.tolerance:
        return Step("passed", f"right (error {format_error(error)})")
    allowed = f"{precision.name} allows {format_error(precision.tolerance)}"
    problem = f"Its answer is off by {format_error(error)}, where {allowed}."
    if error <= precision.limit:  # As when it computes in fewer bits than we know of.
        return Step("doubtful", f"rough (error {format_error(error)})", problem)
    return Step("failed", f"wrong (error {format_error(error)})", problem)


def _timing(run: LiveRun) -> Step:
    if (timing := run.result.timing) is None:
        return Step()
    if not timing.median_ms > 0:
        return Step("failed", "unknown", "The clock gave no time for a run.")
    summary = format_ms(timing.median_ms) + " (emulated)" * timing.emulated
    if not timing.kernels and not run.result.error:
        return Step("doubtful", summary, " ".join(["Its profile has no kernel in it.", *timing.notes]))
    if timing.median_ms > _SLOW_MS and not timing.emulated:
        return Step("doubtful", summary, "That is slow for so small a model. Is the machine busy, or saving power?")
    return Step("passed", summary)
