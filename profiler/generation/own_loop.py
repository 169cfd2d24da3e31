"""Our own loop, for folders that onnxruntime-genai does not run. It follows the folder's flows, whatever the model."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Self

import numpy as np

from ...model.folders.reader import OpenFolder
from ...model.folders.results import StageName
from ...model.folders.steps import encodes_text
from ...model.folders.tokens import special_tokens
from ...model.reader import Model
from ...runtime.loop_session import LoopSession
from ...runtime.session import Session
from ...runtime.worker.messages import Handover, LoopStage, LoopSteps, MemoryReading
from ...runtime.worker.values import Values
from .engine import Generated, memory_by_phase
from .wiring import Wired, Wiring, wire

_SHARES_CACHE = "GroupQueryAttention"


class OwnLoop:
    """An `Engine`. `sized` and `feeds` give a stage's model and usual inputs, and `session` puts one on the target."""

    def __init__(
        self,
        opened: OpenFolder,
        sized: Callable[[StageName], Model],
        feeds: Callable[[StageName], Values],
        session: Callable[[Model], Session],
        max_length: int | None = None,
        shares_cache: bool = True,
    ) -> None:
        """With `shares_cache`, past and present are one buffer where the provider or the config calls for that."""
        self._opened, self._sized, self._feeds, self._session = opened, sized, feeds, session
        self._max_length, self._may_share = max_length, shares_cache
        self._special, self._encodes_text = special_tokens(opened), encodes_text(opened)
        self._sessions: dict[str, LoopSession] = {}
        self._cleanup = ExitStack()
        self._readings: list[MemoryReading] = []
        self.wiring = Wiring([], [], [])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()
        self._sessions = {}

    def load(self) -> float:
        self.wiring = wire(self._opened, self._sized)
        models = {stage.part: stage.model for stage in self.wiring.stages}
        for part, model in models.items():
            self._sessions[part] = self._cleanup.enter_context(LoopSession(self._session(model)))
        before = self._any.read_memory()
        seconds = sum(session.hold() for session in self._sessions.values())
        self._readings = [before, self._any.read_memory()]
        return seconds

    def generate(self, prompt: Sequence[int], new_tokens: int, forced: Sequence[int] | None = None) -> Generated:
        """With `forced` empty, the text is its own and the logits are kept all the same."""
        steps, saved = self._run(prompt, new_tokens, forced)
        seconds = [each / 1000 for each in steps.step_ms]
        seconds[0] += steps.encoder_ms / 1000
        memory = memory_by_phase(*self._readings, *steps.memory)
        encoder_s = steps.encoder_ms / 1000 if self.wiring.encoders else None
        return Generated(steps.tokens, seconds, encoder_s, memory, saved.get("logits"))

    def repeat(self, prompt: Sequence[int], new_tokens: int, count: int) -> list[Generated]:
        return [self.generate(prompt, new_tokens) for _ in range(count)]

    def inputs_at(self, prompt: Sequence[int], forced: Sequence[int], step: int) -> dict[StageName, Values]:
        """What the encoders and that step's stages are fed, by tensor id. Each cache is as long as the text so far."""
        saved = self._run(prompt, step + 1, forced, saves_inputs=True)[1]
        return {
            stage.name: {
                name: saved[f"{self._sessions[stage.part].handle}/{name}"] for name in stage.model.graph.inputs
            }
            for stage in (*self.wiring.encoders, *self.wiring.at_step(step))
        }

    @property
    def _any(self) -> LoopSession:
        return next(iter(self._sessions.values()))

    def _run(
        self, prompt: Sequence[int], steps: int, forced: Sequence[int] | None, saves_inputs: bool = False
    ) -> tuple[LoopSteps, Values]:
        if not self._sessions:
            self.load()
        wiring, special, prompt = self.wiring, self._special, [int(each) for each in prompt]
        start = (special.start or [0]) if self._encodes_text else prompt
        for session in self._sessions.values():
            session.forget_stages()
        stages = [[self._stage(x, prompt) for x in each] for each in (wiring.encoders, wiring.first, wiring.later)]
        # Room beyond the text is never written, and what it holds can spoil the logits. So it is only for timing.
        room = (self._max_length or 0) if forced is None else 0
        length = max(len(start) + steps, room) if self._shares_cache() and not saves_inputs else 0
        banned = special.banned, special.banned_first
        return self._any.run_loop(stages, start, steps, forced, banned, length, saves_inputs)

    def _stage(self, stage: Wired, prompt: list[int]) -> LoopStage:
        feeds = self._feeds(stage.name)
        fixed = {name: feeds[name] for name in stage.fixed}
        caches = self._opened.growing_caches(stage.part)
        # The text starts from nothing, whatever sizes or values the stage is timed with.
        for name in (each for each in fixed if stage.model.graph.tensors[each].name in caches):
            fixed[name] = np.zeros_like(fixed[name][..., :0, :] if name in stage.growing else fixed[name])
        for name in fixed if self._encodes_text else ():
            called = stage.model.graph.tensors[name].name
            if np.ndim(fixed[name]) == 2 and (called == "input_ids" or "mask" in called):
                row = prompt if called == "input_ids" else [1] * len(prompt)
                fixed[name] = np.tile(np.array(row, fixed[name].dtype), (len(fixed[name]), 1))
        gives = [Handover(output, self._sessions[part].handle, taker) for output, part, taker in stage.gives]
        return self._sessions[stage.part].stage(fixed, stage.counted, gives, stage.logits)

    def _shares_cache(self) -> bool:
        wiring, is_needed = self.wiring, _SHARES_CACHE in self._any.provider.in_place_caches
        if not (self._may_share and (is_needed or self._opened.info.shares_cache)):
            return False
        readers = {
            node.op_type
            for stage in wiring.first
            for _, part, taker in stage.gives
            if part == stage.part
            for node in stage.model.graph.consumers.get(taker, ())
        }
        return readers == {_SHARES_CACHE} and [each.part for each in wiring.first] == [e.part for e in wiring.later]
