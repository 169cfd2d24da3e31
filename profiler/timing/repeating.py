"""Timing copies of one kernel free of the host's pace: a small kernel is over before the host has queued the next."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from onnx import ModelProto

from ...runtime.results import ProviderError
from ...runtime.session import Operands, Session
from ...runtime.worker.messages import Pace
from .probes import with_ballast
from .results import DeviceRates

_SECONDS_A_KERNEL = 0.04
_WANTED_RUN_MS = 1.0
_MOST_REPEATS = 32
_MOST_FAILED_CAPTURES = 2
# The host's quickest queuing is held against the time of a run, and its usual one is slower.
_HOST_PACED_SHARE = 0.75
_MORE_REPLAYED = 4
_BALLAST_MS, _MOST_BALLAST_BYTES = 0.25, 120 * 2**20
_SAMPLE_BALLAST, _MOST_BALLAST, _SECONDS_FOR_BALLAST = 16, 256, 0.2
# By this share the ballast's own time differs from one session to another.
_BALLAST_NOISE = 0.02


@dataclass
class Timed:
    time_ms: float
    is_upper_bound: bool = False


class Repeater:
    """Replays the copies from a captured graph where that keeps them as they are.

    Elsewhere it puts *ballast* before them: long kernels, which keep the device busy while the host queues the copies,
    and whose own time is taken off. An emulator's times are not judged, so it gets neither.
    """

    def __init__(self, session: Session, rates: DeviceRates | None, is_emulated: bool) -> None:
        self._session, self._is_emulated = session, is_emulated
        self._captures_left = _MOST_FAILED_CAPTURES * session.provider.replays_single_kernels
        self._launch_ms = (rates and rates.launch_ms) or 0.0
        size = min(((rates and rates.memory_bytes) or 0) * _BALLAST_MS / 1000, _MOST_BALLAST_BYTES)
        self._side = int(math.sqrt(size / 4)) // 4 * 4

    def time(self, build: Callable[[int], ModelProto], operands: Operands, least_ms: float) -> Timed:
        """Of one copy. `build` makes a model of so many, and `least_ms` is the roof's time. Raises `ProviderError`."""
        count = max(1, min(_MOST_REPEATS, round(_WANTED_RUN_MS / max(least_ms, 1e-6))))
        model = build(count)
        if self._is_emulated:
            return Timed(max(self._pace(model, operands).run_ms, 0) / count)
        pace = self._replayed(model, operands)
        if pace and _is_host_paced(pace):  # A replay has a cost of its own, which more copies share.
            count *= _MORE_REPLAYED
            pace = self._replayed(model := build(count), operands)
        if pace:
            return Timed(pace.run_ms / count, _is_host_paced(pace))
        ballast = self._ballast_for(count * (self._launch_ms - least_ms))
        pace = self._pace(model, operands, ballast)
        if _is_host_paced(pace) and (more := self._ballast_for(pace.queuing_ms)) > ballast:
            ballast, pace = more, self._pace(model, operands, more)
        ballast_ms = ballast and ballast * self._one_ballast.run_ms
        own_ms, noise_ms = max(pace.run_ms - ballast_ms, 0), _BALLAST_NOISE * ballast_ms
        if _is_host_paced(pace) or own_ms <= noise_ms:
            return Timed((own_ms + noise_ms) / count, is_upper_bound=True)
        return Timed(own_ms / count)

    def _replayed(self, model: ModelProto, operands: Operands) -> Pace | None:
        if not self._captures_left:
            return None
        try:
            return self._session.with_model(model).time_on_device(operands, _SECONDS_A_KERNEL, captured=True)
        except ProviderError as error:  # A kernel that waits for the device cannot be captured.
            if error.failure.kind == "timeout":
                raise
            logging.getLogger(__name__).info("A kernel could not be captured: %s", error)
            self._captures_left -= 1
            self._session.worker.stop()  # A capture that broke off can leave the device unusable to this process.
            return None

    def _pace(self, model: ModelProto, operands: Operands, ballast: int = 0) -> Pace:
        model = with_ballast(model, ballast, self._side) if ballast else model
        return self._session.with_model(model).time_on_device(operands, _SECONDS_A_KERNEL)

    @cached_property
    def _one_ballast(self) -> Pace:
        session = self._session.with_model(with_ballast(ModelProto(), _SAMPLE_BALLAST, self._side))
        pace = session.time_on_device({}, _SECONDS_FOR_BALLAST)
        return Pace(pace.run_ms / _SAMPLE_BALLAST, pace.queuing_ms / _SAMPLE_BALLAST)

    def _ballast_for(self, host_ms: float) -> int:
        """How many of its kernels keep the device busy while the host spends that long, and queues them too."""
        if host_ms <= 0 or not self._side:
            return 0
        lead_ms = _HOST_PACED_SHARE * self._one_ballast.run_ms - self._one_ballast.queuing_ms
        return min(math.ceil(host_ms / lead_ms), _MOST_BALLAST) if lead_ms > 0 else 0


def _is_host_paced(pace: Pace) -> bool:
    return pace.queuing_ms > _HOST_PACED_SHARE * pace.run_ms
