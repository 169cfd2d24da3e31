"""Starting a child process and telling how it ended. Only the standard library is used, since the agent needs it."""

from __future__ import annotations

import ctypes
import functools
import signal
import struct
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

_WINDOWS_EXITS = {
    0xC0000005: "an access violation",
    0xC00000FD: "a stack overflow",
    0xC0000135: "a missing DLL",
    0xC0000374: "heap corruption",
    0xC0000409: "an abort",
}


def spawn(
    command: Sequence[str],
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    stdout: int | IO[bytes] = subprocess.PIPE,
    stderr: int | IO[bytes] | None = subprocess.STDOUT,
) -> subprocess.Popen[bytes]:
    """Start a child with a pipe for its input, no console window, and out of reach of the terminal's Ctrl+C."""
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=stdout, stderr=stderr, env=env, cwd=cwd,
        creationflags=flags, start_new_session=sys.platform != "win32",
    )  # fmt: skip


def describe_exit(status: int) -> str:
    if status < 0 and sys.platform != "win32":
        name = signal.strsignal(-status) or f"signal {-status}"
        return f"{name.lower()}, perhaps for want of memory" if -status == signal.SIGKILL else name.lower()
    return _WINDOWS_EXITS.get(status & 0xFFFFFFFF, f"exit status {status}")


@functools.cache
def _job_object() -> int:
    """A Windows job whose members are killed when this process ends, however it ends."""
    if sys.platform != "win32":
        return 0
    kernel = ctypes.windll.kernel32
    job = kernel.CreateJobObjectW(None, None)
    extended_limit_information, kill_on_close = 9, 0x2000
    limits = struct.pack("16xI124x", kill_on_close)
    kernel.SetInformationJobObject(ctypes.c_void_p(job), extended_limit_information, limits, len(limits))
    return job


def join_job_object(process_id: int) -> None:
    if sys.platform == "win32":
        kernel = ctypes.windll.kernel32
        set_quota_and_terminate = 0x0101
        handle = ctypes.c_void_p(kernel.OpenProcess(set_quota_and_terminate, False, process_id))
        kernel.AssignProcessToJobObject(ctypes.c_void_p(_job_object()), handle)
        kernel.CloseHandle(handle)
