"""NVIDIA's management library, NVML, which comes with the driver."""

from __future__ import annotations

import ctypes
import os
import struct
from typing import Any

from .base import Counters, DeviceMemory, EnergyCounter, Rise

_PROCESS = struct.Struct("IQII")
_MOST_PROCESSES = 512
_NOT_AVAILABLE = 2**64 - 1
_LISTS = ("nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetGraphicsRunningProcesses_v3")
_BRANDS = ("nvidia", "geforce", "quadro", "tesla", "titan")


def is_nvidia(adapter: str) -> bool:
    return any(brand in adapter.lower() for brand in _BRANDS)


class Nvidia(Counters):
    def __init__(self, library: Any, adapter: str) -> None:
        """`library` has been initialized. `adapter` is the name of the GPU in use."""
        count = ctypes.c_uint()
        library.nvmlDeviceGetCount_v2(ctypes.byref(count))
        gpus = [_Gpu(library, number) for number in range(count.value)]
        self._gpus = [gpu for gpu in gpus if gpu.name == adapter] or gpus

    def device_memory(self) -> DeviceMemory | None:
        return max(filter(None, (gpu.memory() for gpu in self._gpus)), key=lambda each: each.used, default=None)

    def device_room(self, adapter: str) -> int | None:
        return memory.budget if (memory := self.device_memory()) else None

    def energy(self) -> EnergyCounter | None:
        # Of several alike, the one in use is the one whose memory the session took.
        gpu = max(self._gpus, key=lambda gpu: memory.used if (memory := gpu.memory()) else 0, default=None)
        return EnergyCounter("the GPU's board", gpu.energy) if gpu and gpu.energy() else None


class _Gpu:
    def __init__(self, library: Any, number: int) -> None:
        self._library, self._handle, name = library, ctypes.c_void_p(), ctypes.create_string_buffer(96)
        library.nvmlDeviceGetHandleByIndex_v2(number, ctypes.byref(self._handle))
        library.nvmlDeviceGetName(self._handle, name, len(name))
        self.name = name.value.decode(errors="replace")
        self._rise = Rise(self._free_and_used()[1])
        # In a container the list has the host's process ids, one of which may equal ours.
        self._has_namesake = self._own_bytes() is not None

    def memory(self) -> DeviceMemory | None:
        free, used = self._free_and_used()
        if not free + used:
            return None
        own = None if self._has_namesake else self._own_bytes()
        held = self._rise.to(used) if own is None else own
        return DeviceMemory(held, "NVML", free + held, own is None)

    def energy(self) -> float:
        """0 before the Volta generation."""
        millijoules = ctypes.c_ulonglong()
        self._library.nvmlDeviceGetTotalEnergyConsumption(self._handle, ctypes.byref(millijoules))
        return millijoules.value

    def _free_and_used(self) -> tuple[int, int]:
        memory = (ctypes.c_ulonglong * 3)()
        self._library.nvmlDeviceGetMemoryInfo(self._handle, memory)
        return memory[1], memory[2]

    def _own_bytes(self) -> int | None:
        for name in _LISTS:
            count, entries = (
                ctypes.c_uint(_MOST_PROCESSES),
                ctypes.create_string_buffer(_PROCESS.size * _MOST_PROCESSES),
            )
            if (ask := getattr(self._library, name, None)) and not ask(self._handle, ctypes.byref(count), entries):
                for process, used, *_ in _PROCESS.iter_unpack(entries.raw[: count.value * _PROCESS.size]):
                    if process == os.getpid() and used != _NOT_AVAILABLE:
                        return used
        return None
