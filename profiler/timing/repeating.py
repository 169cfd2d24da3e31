"""Timing copies of one kernel free of the host's pace: a small kernel is over before the host has queued the next."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

from onnx import ModelProto

from ...runtime.results import ProviderError
from ...runtime.session import Operands, Session
from ...runtime.worker.messages import Pace

_SECONDS_A_KERNEL = 0.05
_WANTED_RUN_MS = 1.0
_MOST_REPEATS, _FIRST_PLANNED, _MORE_REPLAYED = 32, 8, 4
_MOST_FAILED_CAPTURES = 2
_SLOW_TO_LOAD_S = 0.5
# The host's quickest queuing is held against the time of a run, and its usual one is slower.
_HOST_PACED_SHARE = 0.75
# A replay that is quicker than this left the kernel out.
_QUICKEST_KERNEL_MS = 0.0004


@dataclass
class Timed:
    time_ms: float
    is_upper_bound: bool = False


class Repeater:
    """Replays the copies from a captured graph where the provider can. An emulator's times are taken as they come."""

    def __init__(self, session: Session, is_emulated: bool) -> None:
        self._session, self._is_emulated = session, is_emulated
        self._captures_left = 0 if is_emulated else _MOST_FAILED_CAPTURES * session.provider.replays_single_kernels

    def time(
        self, build: Callable[[int], ModelProto], operands: Operands, least_ms: float, may_replay: bool, plans: bool
    ) -> Timed:
        """Of one copy. Raises `ProviderError`.

        `build` makes a model of so many, and `least_ms` is the roof's time. A kernel that `plans` chooses its
        algorithm once for each copy, and may compile it, so it begins with few.
        """
        count = max(1, min(_MOST_REPEATS, round(_WANTED_RUN_MS / max(least_ms, 1e-6))))
        copies = min(count, _FIRST_PLANNED) if plans else count
        while may_replay:
            started = time.monotonic()
            pace = self._replayed(build(copies), operands)
            if pace is None or pace.run_ms < _QUICKEST_KERNEL_MS * max(copies, count):
                break
            if not _is_host_paced(pace) or copies > count or time.monotonic() - started > _SLOW_TO_LOAD_S:
                return Timed(pace.run_ms / copies, _is_host_paced(pace))
            copies *= _MORE_REPLAYED  # A replay has a cost of its own, which more copies share.
        pace = self._session.with_model(build(count)).time_on_device(operands, _SECONDS_A_KERNEL)
        return Timed(max(pace.run_ms, 0) / count, _is_host_paced(pace) and not self._is_emulated)

    def _replayed(self, model: ModelProto, operands: Operands) -> Pace | None:
        if not self._captures_left:
            return None
        try:
            return self._session.with_model(model).time_on_device(operands, _SECONDS_A_KERNEL, captured=True)
        except ProviderError as error:  # A kernel that waits for the device cannot be captured.
            if error.failure.kind == "timeout":
                raise
            logging.getLogger(__name__).warning("A kernel could not be captured: %s", error)
            self._captures_left -= 1
            self._session.worker.stop()  # A capture that broke off can leave the device unusable to this process.
            return None


def _is_host_paced(pace: Pace) -> bool:
    return pace.queuing_ms > _HOST_PACED_SHARE * pace.run_ms
