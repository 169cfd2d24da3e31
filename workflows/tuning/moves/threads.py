"""How many threads share a node's work. ONNX Runtime's own choice is one for each physical core."""

from collections.abc import Iterator

import psutil

from ....model.units import counted
from ....runtime.providers.base import THREADS
from ..move import Move, Setting, Start

ORDER = 60

_CAUTION = "The best number of threads is that of the measured machine, as busy as it was. Others need their own."


def moves(start: Start) -> Iterator[Move]:
    if start.provider.device != "cpu" or start.provider.compiles:
        return
    if machine := start.provider.machine:  # Its physical cores are not known, so ONNX Runtime's choice is tried too.
        logical, cores, usual = machine.threads, machine.threads, 0
    else:
        logical = psutil.cpu_count() or 1
        cores = usual = psutil.cpu_count(logical=False) or logical
    usual = start.subject.target.usual_threads or usual
    for count in sorted({cores, cores // 2, cores // 4, 1, logical} - {0, usual}, key=lambda each: abs(each - cores)):
        words = f"Use {counted(count, 'thread')}"
        yield from Setting.of(start, f"{THREADS}={count}", words, is_major=False, caution=_CAUTION)
