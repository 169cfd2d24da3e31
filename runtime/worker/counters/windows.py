"""Windows: the working set, DXGI for a GPU's memory, and performance counters for an NPU's memory and for energy."""

from __future__ import annotations

import ctypes
import itertools
import os
import struct
import uuid
from collections.abc import Iterator
from typing import Any

from .base import PACKAGE, Counters, DeviceMemory, EnergyCounter, HostMemory, Rise

_system: Any = ctypes  # Much of it is there only on Windows.

_FACTORY_1 = uuid.UUID("770aae78-f26f-4dba-a829-253c83d1b387").bytes_le
_ADAPTER_3 = uuid.UUID("645967a4-1392-4310-a798-8053ce3e93fd").bytes_le
# Places in the tables of methods.
_QUERY_INTERFACE, _GET_DESC_1, _ENUM_ADAPTERS_1, _QUERY_VIDEO_MEMORY_INFO = 0, 10, 12, 14
_MEMORY_COUNTERS = struct.Struct("8x2Q48x")
_ADAPTER_DESCRIPTION = struct.Struct("272xQ32x")
_ADAPTER_NAME_BYTES = 256
_MEMORY_STATUS = struct.Struct("I4xQ48x")
_MOST_INTEGRATED_BYTES = 512 * 1024**2
_COUNTER_ITEM = struct.Struct("P16xq16x")
_MJ_IN_A_PICOWATT_HOUR = 3.6e-6


class Windows(Counters):
    def __init__(self, device: str) -> None:
        self._device = device
        self._adapters = list(_adapters()) if device == "gpu" else []
        paths = (rf"\GPU Process Memory(pid_{os.getpid()}_*)\{kind} Usage" for kind in ("Dedicated", "Shared"))
        self._npu_memory = [_PerformanceCounter(path) for path in paths] if device == "npu" else []

    def host_memory(self) -> HostMemory | None:
        counters = ctypes.create_string_buffer(_MEMORY_COUNTERS.size)
        if not _system.windll.kernel32.K32GetProcessMemoryInfo(ctypes.c_void_p(-1), counters, len(counters)):
            return None
        peak, used = _MEMORY_COUNTERS.unpack(counters.raw)
        return HostMemory(used, peak)

    def device_memory(self) -> DeviceMemory | None:
        """An NPU's has not been run."""
        if used := sum(sum(counter.read().values()) for counter in self._npu_memory):
            return DeviceMemory(used, "Windows' GPU Process Memory")
        return max(filter(None, (each.memory() for each in self._adapters)), key=lambda each: each.used, default=None)

    def host_room(self) -> int | None:
        status = ctypes.create_string_buffer(_MEMORY_STATUS.pack(_MEMORY_STATUS.size, 0), _MEMORY_STATUS.size)
        return _MEMORY_STATUS.unpack(status.raw)[1] if _system.windll.kernel32.GlobalMemoryStatusEx(status) else None

    def device_room(self, adapter: str) -> int | None:
        return next((each.budget for each in self._adapters if each.name and each.name in adapter), None)

    def energy(self) -> EnergyCounter | None:
        """Not run."""
        if self._device == "gpu" and not any(each.is_integrated and each.memory() for each in self._adapters):
            return None
        counter = _PerformanceCounter(r"\Energy Meter(*)\Energy")
        names = counter.read().keys()
        for ending, covers in (("_PKG", PACKAGE), ("SOC", PACKAGE), ("SYS", "the whole PC")):
            if meters := [name for name in names if name.upper().endswith(ending)]:
                return EnergyCounter(covers, lambda: counter.sum_of(meters) * _MJ_IN_A_PICOWATT_HOUR)
        return None


def _call(interface: ctypes.c_void_p, method: int, *arguments: Any) -> bool:
    """Whether a COM method succeeded."""
    table = ctypes.cast(interface, ctypes.POINTER(ctypes.POINTER(ctypes.c_void_p)))[0]
    kinds = [ctypes.c_uint if isinstance(each, int) else ctypes.c_void_p for each in arguments]
    return _system.WINFUNCTYPE(ctypes.c_long, ctypes.c_void_p, *kinds)(table[method])(interface, *arguments) >= 0


def _adapters() -> Iterator[_Adapter]:
    """All of them, since the process holds memory only on the one that it uses."""
    factory = ctypes.c_void_p()
    if _system.windll.dxgi.CreateDXGIFactory1(_FACTORY_1, ctypes.byref(factory)) < 0:
        return
    for number in itertools.count():
        listed, adapter = ctypes.c_void_p(), ctypes.c_void_p()
        if not _call(factory, _ENUM_ADAPTERS_1, number, ctypes.byref(listed)):
            return
        if _call(listed, _QUERY_INTERFACE, _ADAPTER_3, ctypes.byref(adapter)):
            yield _Adapter(adapter)


class _Adapter:
    def __init__(self, interface: ctypes.c_void_p) -> None:
        self._interface, description = interface, ctypes.create_string_buffer(_ADAPTER_DESCRIPTION.size)
        _call(interface, _GET_DESC_1, description)
        self.name = description.raw[:_ADAPTER_NAME_BYTES].decode("utf-16-le", "replace").partition("\0")[0]
        self.is_integrated = _ADAPTER_DESCRIPTION.unpack(description.raw)[0] <= _MOST_INTEGRATED_BYTES
        # Windows starts at 0. Wine passes on what Vulkan says, which may be for all programs.
        self.budget, used = self._budget_and_used()
        self._rise = Rise(used)

    def memory(self) -> DeviceMemory | None:
        budget, used = self._budget_and_used()
        return DeviceMemory(self._rise.to(used), "DXGI", budget or None, self._rise.least > 0) if used else None

    def _budget_and_used(self) -> tuple[int, int]:
        """Of the local segments: a card's own memory, or all that an integrated GPU uses."""
        info = (ctypes.c_uint64 * 4)()
        _call(self._interface, _QUERY_VIDEO_MEMORY_INFO, 0, 0, info)
        return info[0], info[1]


class _PerformanceCounter:
    def __init__(self, path: str) -> None:
        self._library, self._query, self._counter = _system.windll.pdh, ctypes.c_void_p(), ctypes.c_void_p()
        self._exists = not (
            self._library.PdhOpenQueryW(None, None, ctypes.byref(self._query))
            or self._library.PdhAddEnglishCounterW(self._query, path, None, ctypes.byref(self._counter))
        )

    def read(self) -> dict[str, int]:
        """By instance. Empty where the PC lacks the counter."""
        if not self._exists or self._library.PdhCollectQueryData(self._query):
            return {}
        size, count, ask = ctypes.c_ulong(), ctypes.c_ulong(), self._library.PdhGetRawCounterArrayW
        ask(self._counter, ctypes.byref(size), ctypes.byref(count), None)
        items = ctypes.create_string_buffer(size.value)
        if ask(self._counter, ctypes.byref(size), ctypes.byref(count), items):
            return {}
        listed = _COUNTER_ITEM.iter_unpack(items.raw[: count.value * _COUNTER_ITEM.size])
        return {ctypes.wstring_at(name): value for name, value in listed}

    def sum_of(self, instances: list[str]) -> int:
        return sum(value for name, value in self.read().items() if name in instances)
