"""macOS, which shows a process only its own memory. Not run."""

from __future__ import annotations

import ctypes
import os
import struct
import sys

from .base import Counters, HostMemory

_TASK_INFO, _TASK_INFO_BYTES = 4, 96


class MacOs(Counters):
    def host_memory(self) -> HostMemory | None:
        info = ctypes.create_string_buffer(_TASK_INFO_BYTES)
        if sys.platform != "darwin":
            return None
        import resource

        if ctypes.CDLL(None).proc_pidinfo(os.getpid(), _TASK_INFO, ctypes.c_uint64(0), info, len(info)) <= 0:
            return None
        return HostMemory(struct.unpack_from("8xQ", info)[0], resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
