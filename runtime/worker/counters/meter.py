"""Reading the counters that this machine has for a device, once or while something goes on."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from ..hardware import nvidia_management
from ..messages import MemoryReading, Metered
from .base import Counters, EnergyCounter
from .linux import Linux
from .macos import MacOs
from .nvidia import Nvidia, is_nvidia
from .windows import Windows

T = TypeVar("T")

_SAMPLING_S = 0.01
_REST_PER_READING = 10


class Meter:
    def __init__(self, metered: Metered) -> None:
        self._has_device, self._started = metered.device != "cpu", time.perf_counter()
        self._metered = metered
        library = nvidia_management() if metered.device == "gpu" and is_nvidia(metered.adapter) else None
        driver = [Nvidia(library, metered.adapter)] if library else []
        # The first to answer counts. NVML knows nothing of single processes on Windows.
        self._sources: list[Counters]
        if sys.platform == "win32":
            self._sources = [Windows(metered.device), *driver]
        else:
            self._sources = [*driver, MacOs() if sys.platform == "darwin" else Linux(metered.device)]

    def read_memory(self) -> MemoryReading:
        reading = MemoryReading((time.perf_counter() - self._started) * 1000)
        if host := _first(each.host_memory() for each in self._sources):
            reading.host_bytes, reading.host_peak_bytes = host.used, host.peak
        if self._has_device and (device := _first(each.device_memory() for each in self._sources)):
            reading.device_bytes, reading.device_budget_bytes = device.used, device.budget
            reading.device_counter, reading.is_whole_device = device.counter, device.is_whole_device
        return reading

    @contextmanager
    def sampling_memory(self) -> Iterator[list[MemoryReading]]:
        """The readings taken during the block, and one at its end."""
        with polling(self.read_memory, _SAMPLING_S, _REST_PER_READING) as readings:
            yield readings
        readings.append(self.read_memory())

    def room(self) -> int | None:
        """An NPU works in the host's memory."""
        device, adapter = self._metered.device, self._metered.adapter
        return _first(each.device_room(adapter) if device == "gpu" else each.host_room() for each in self._sources)

    def energy_counter(self) -> EnergyCounter | None:
        return _first(each.energy() for each in self._sources)


@contextmanager
def polling(read: Callable[[], T], least_rest_s: float, rest_per_reading: float) -> Iterator[list[T]]:
    """Read from another thread during the block. It rests longer after a slow reading, so as to disturb little."""
    readings: list[T] = []
    is_over = threading.Event()

    def poll() -> None:
        took = 0.0
        while not is_over.wait(max(least_rest_s, rest_per_reading * took)):
            started = time.thread_time()  # Waiting for Python's lock disturbs nobody.
            readings.append(read())
            took = time.thread_time() - started

    thread = threading.Thread(target=poll, daemon=True)
    thread.start()
    try:
        yield readings
    finally:
        is_over.set()
        thread.join()


def _first(answers: Iterable[T | None]) -> T | None:
    return next(filter(None, answers), None)
