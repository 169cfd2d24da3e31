"""Generating tokens with plain sessions. The caches stay on the device, and nothing but the work is timed."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..host import Host
from ..messages import Counted, LoopStage, LoopSteps, RunLoop
from ..residence import Resident
from ..stopwatch import Stopwatch
from ..values import Values, load_values, save_values
from . import perform
from .app_use import meter_for
from .models import held_on_device, held_runner


class _Part:
    """A session whose inputs stay bound from step to step, so that only those which change are uploaded."""

    def __init__(self, host: Host, stage: LoopStage) -> None:
        self.resident = Resident(held_runner(host, stage.session, stage.handle).session, {})
        self.stage: LoopStage | None = None
        self.inputs: Values = {}
        self.waiting: Values = {}
        """What has been handed over since its last run."""


class _Loop:
    def __init__(self, task: RunLoop, host: Host) -> None:
        stages = [*task.encoders, *task.first, *task.later]
        self._task, self.text, self.chosen, self.logits = task, [*task.start], [], np.empty(0)
        self._fixed = {stage.inputs: load_values(stage.inputs) for stage in stages}
        self.parts = {stage.handle: _Part(host, stage) for stage in stages}
        self._banned = np.array(task.banned, int), np.array([*task.banned, *task.banned_first], int)

    def encode(self) -> None:
        for stage in self._task.encoders:
            self._run(stage, [], 0)

    def step(self) -> None:
        """It ends when the token is known. Reading the logits back waits for the device."""
        task, text = self._task, self.text
        past = len(text) - 1 if self.chosen and task.later else 0
        for stage in task.later if past else task.first:
            outputs = self._run(stage, text[past:], past, bool(task.shared_length))
            if stage.logits:
                logits = outputs[stage.logits]
                self.logits = logits[0, -1] if logits.ndim == 3 else logits.reshape(-1, logits.shape[-1])[0]
        scores, banned = self.logits.astype(np.float32), self._banned[not self.chosen]
        scores[banned[banned < len(scores)]] = -np.inf
        self.chosen.append(int(scores.argmax()))
        text.append((task.forced or self.chosen)[len(self.chosen) - 1])

    def allocate_caches(self) -> None:
        """Only a session's own outputs are sure to be on its device, so a first run makes the buffers.

        A new buffer may hold NaN, which DirectML lets through its mask. So that run fills a place for every token,
        the last one too, although no step writes there.
        """
        task = self._task
        self.encode()
        for stage in task.first:
            fixed = self._fixed[stage.inputs]
            for name in (each.input for each in stage.gives if each.handle == stage.handle):
                fixed[name] = np.zeros(self._buffer_shape(stage, name), fixed[name].dtype)
            outputs = self._run(stage, task.start[:1] * (len(task.start) + task.steps), 0)
            held_on_device(stage.handle).update((name, outputs[name]) for name in _kept(stage))

    def has_caches(self) -> bool:
        return all(
            (held := held_on_device(stage.handle).get(each.output))
            and held.shape() == self._buffer_shape(stage, each.input)
            for stage in self._task.first
            for each in stage.gives
            if each.output in _kept(stage)
        )

    def _buffer_shape(self, stage: LoopStage, name: str) -> list[int]:
        """A cache that starts with a length keeps it."""
        *outer, length, width = self._fixed[stage.inputs][name].shape
        return [*outer, length or self._task.shared_length, width]

    def _run(self, stage: LoopStage, tokens: list[int], past: int, shares: bool = False) -> Values:
        part = self.parts[stage.handle]
        shared = {name: held_on_device(stage.handle)[name] for name in _kept(stage)} if shares else {}
        inputs = {name: _counted(each, tokens, past) for name, each in stage.counted.items()} | part.waiting
        if part.stage is not stage:
            buffers = {each.input: shared[each.output] for each in stage.gives if each.output in shared}
            inputs = self._fixed[stage.inputs] | inputs | buffers
        part.resident.bind(inputs)
        part.inputs.update(inputs)
        part.stage, part.waiting = stage, {}
        kept = [] if self._task.saves_inputs else _kept(stage)
        read = [each.output for each in stage.gives] + [stage.logits] * bool(stage.logits)
        outputs = part.resident.run_keeping(read, kept, shared)
        for each in (each for each in stage.gives if each.output not in shared):
            self.parts[each.handle].waiting[each.input] = outputs[each.output]
        return outputs


def _kept(stage: LoopStage) -> list[str]:
    """What another session takes goes through the host: the two may not share a device."""
    leaving = {each.output for each in stage.gives if each.handle != stage.handle}
    return [each.output for each in stage.gives if each.output not in leaving]


def _counted(counted: Counted, tokens: list[int], past: int) -> np.ndarray:
    role, shape, total = counted.role, counted.shape, past + len(tokens)
    if role in ("past", "total", "last"):
        return np.full(shape, {"past": past, "total": total, "last": total - 1}[role], counted.dtype)
    values: Any
    if role == "mask" and len(shape) > 2:
        is_seen = np.arange(total) <= np.arange(past, total)[:, None]
        is_added = np.dtype(counted.dtype).kind == "f"
        values = np.where(is_seen, 0, np.finfo(counted.dtype).min) if is_added else is_seen
    elif role == "mask":
        values = np.ones(total)
    else:
        values = {"tokens": tokens, "positions": np.arange(past, total), "zeros": np.zeros(len(tokens))}[role]
    values = np.asarray(values, counted.dtype)
    return np.tile(values, (*shape[: -values.ndim], *[1] * values.ndim))


@perform.register
def _run_loop(task: RunLoop, host: Host) -> LoopSteps:
    loop, watch, meter = _Loop(task, host), Stopwatch(host.enter), meter_for(task.metered)
    if task.shared_length and not loop.has_caches():
        watch.time([_Loop(task, host).allocate_caches])
    steps, logits = LoopSteps(loop.chosen, [], watch.time([loop.encode])[0], []), []
    for index in range(task.steps):
        steps.step_ms += watch.time([loop.step])
        if task.save_to:
            logits.append(loop.logits.astype(np.float32))
        if index == 0:
            steps.memory.append(meter.read_memory())
    steps.memory.append(meter.read_memory())
    if task.save_to:
        parts = loop.parts.items() if task.saves_inputs else ()
        inputs = {f"{handle}/{name}": value for handle, part in parts for name, value in part.inputs.items()}
        save_values(task.save_to, {"logits": np.stack(logits), **inputs})
    return steps
