"""Recording what an NVIDIA GPU does, through the activity interface of NVIDIA's profiling library, CUPTI.

NVIDIA's own Python binding has no package for Windows, and only five functions are needed. Not run on Windows.
"""

from __future__ import annotations

import ctypes
import functools
import json
import struct
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_MEMCPY, _MEMSET, _DRIVER, _RUNTIME, _KERNEL = _KINDS = 1, 2, 4, 5, 10
# The fields that are read lie at the same places in every version of these records from CUDA 12 to 13.5.
_CALL = struct.Struct("=8xQQ8xI")  # start, end, correlationId
_MEMORY = struct.Struct("=4xB11xQQ12xI")  # copyKind, start, end, correlationId
_LAUNCHED = struct.Struct("=16xQQ60xI")  # start, end, correlationId
_DIRECTIONS = {1: "to-device", 2: "to-host"}
_BUFFER_BYTES = 2**22
_FORCED = 1
_LIBRARY = "cupti64_*.dll" if sys.platform == "win32" else "libcupti.so.1[2-9]"
# The clock that C++ calls high_resolution_clock, by which ONNX Runtime's profiler goes.
_profiler_ns = time.perf_counter_ns if sys.platform == "win32" else time.time_ns

_SIZE = ctypes.c_size_t
_Requested = ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.c_void_p), ctypes.POINTER(_SIZE), ctypes.POINTER(_SIZE))
_Completed = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_uint32, ctypes.c_void_p, _SIZE, _SIZE)


class Recorder:
    """Writes the device's work during a `with` block to `file`, if one is named. It never fails the block.

    The file is a JSON list of [kind, start, end, launch]. `launch` is when the host asked for the work, or null.
    Times are microseconds since `origin_ns`, as in ONNX Runtime's profile.
    """

    def __init__(self, file: str, origin_ns: int) -> None:
        self._file, self._origin_ns = file, origin_ns
        self._cupti: _Cupti | None = None
        self.error = ""
        """Why nothing was written."""

    def __enter__(self) -> Recorder:
        if self._file:
            try:
                self._cupti = _loaded()
                self._cupti.start()
            except OSError as error:
                self._cupti, self.error = None, str(error)
        return self

    def __exit__(self, *_: object) -> None:
        if self._cupti:
            try:
                origin = self._origin_ns + self._cupti.lead_ns()
                Path(self._file).write_text(json.dumps(_work_in(self._cupti.stop(), origin)))
            except OSError as error:
                self.error = str(error)


def _work_in(records: Iterator[tuple[int, int]], origin_ns: int) -> list[tuple[str, float, float, float | None]]:
    calls: dict[int, float] = {}
    work = []
    for kind, address in records:
        layout = _LAUNCHED if kind == _KERNEL else _MEMORY if kind in (_MEMCPY, _MEMSET) else _CALL
        *direction, start, end, correlation = layout.unpack(ctypes.string_at(address, layout.size))
        if layout is _CALL:
            calls[correlation] = ((start + end) // 2 - origin_ns) / 1000
        elif 0 < start <= end:  # Both are 0 for work that had not finished.
            name = "kernel" if kind == _KERNEL else (kind == _MEMCPY and _DIRECTIONS.get(direction[0])) or "memory"
            work.append((name, (start - origin_ns) / 1000, (end - origin_ns) / 1000, correlation))
    return [(name, start, end, calls.get(correlation)) for name, start, end, correlation in work]


class _Cupti:
    def __init__(self, library: Any) -> None:
        self._library = library
        self._buffers: dict[int, Any] = {}
        self._filled: list[tuple[int, int]] = []
        self._callbacks = _Requested(self._give_buffer), _Completed(self._take_buffer)

    def start(self) -> None:
        self._call("cuptiActivityRegisterCallbacks", *self._callbacks)
        try:
            for kind in _KINDS:
                self._call("cuptiActivityEnable", kind)
        except OSError:
            self._disable()
            raise

    def stop(self) -> Iterator[tuple[int, int]]:
        """The kind and address of each record, which is valid until the next is asked for."""
        self._disable()
        self._call("cuptiActivityFlushAll", _FORCED)
        while self._filled:
            address, size = self._filled.pop(0)
            record, buffer = ctypes.c_void_p(), self._buffers.pop(address)
            while not self._library.cuptiActivityGetNextRecord(buffer, _SIZE(size), ctypes.byref(record)):
                if record.value and (kind := ctypes.c_uint32.from_address(record.value).value) in _KINDS:
                    yield kind, record.value

    def lead_ns(self) -> int:
        """How far CUPTI's clock is ahead of the profiler's, by the quickest of a few readings."""
        now, readings = ctypes.c_uint64(), []
        for _ in range(20):
            before = _profiler_ns()
            self._library.cuptiGetTimestamp(ctypes.byref(now))
            after = _profiler_ns()
            readings.append((after - before, now.value - (before + after) // 2))
        return min(readings)[1]

    def _disable(self) -> None:
        for kind in _KINDS:
            self._library.cuptiActivityDisable(kind)

    def _give_buffer(self, address: Any, size: Any, most_records: Any) -> None:
        buffer = (ctypes.c_uint64 * (_BUFFER_BYTES // 8))()
        self._buffers[ctypes.addressof(buffer)] = buffer
        address[0], size[0], most_records[0] = ctypes.addressof(buffer), _BUFFER_BYTES, 0

    def _take_buffer(self, context: int, stream: int, address: int, size: int, used: int) -> None:
        self._filled.append((address, used))

    def _call(self, function: str, *arguments: Any) -> None:
        if status := getattr(self._library, function)(*arguments):
            name = ctypes.c_char_p()
            self._library.cuptiGetResultString(status, ctypes.byref(name))
            raise OSError(f"CUPTI answered {(name.value or b'an error').decode(errors='replace')} ({status})")


@functools.cache
def _loaded() -> _Cupti:
    """Kept for the life of the process, since CUPTI may call back at any time."""
    for folder in (Path(each, "nvidia") for each in sys.path):
        if found := sorted(folder.glob(f"**/{_LIBRARY}")):
            return _Cupti(ctypes.CDLL(str(found[0])))
    raise OSError("This runtime does not have the package nvidia-cuda-cupti")
