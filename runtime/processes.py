"""Child processes that end when asked, and never outlive their parent."""

import ctypes
import functools
import os
import signal
import struct
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

import psutil

from .scratch import make_scratch_folder, remove_folder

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
) -> "subprocess.Popen[bytes]":
    """Start a child with a pipe for its input, no console window, and out of reach of the terminal's Ctrl+C."""
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=stdout, stderr=stderr, env=env, cwd=cwd,
        creationflags=flags, start_new_session=sys.platform != "win32",
    )  # fmt: skip


def kill_family(process_id: int) -> None:
    """Kill a process and its descendants, sparing the calling process. Nothing is waited for."""
    with suppress(psutil.Error):
        root = psutil.Process(process_id)
        for member in (root, *root.children(recursive=True)):
            if member.pid != os.getpid():
                with suppress(psutil.Error):
                    member.kill()


def end_tree(process: "subprocess.Popen[bytes]") -> None:
    """Kill a child and all that it started, and close its input."""
    if process.poll() is None:
        kill_family(process.pid)
    process.wait()
    if process.stdin:
        with suppress(OSError):
            process.stdin.close()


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


def _join_job_object(process_id: int) -> None:
    if sys.platform == "win32":
        kernel = ctypes.windll.kernel32
        set_quota_and_terminate = 0x0101
        handle = ctypes.c_void_p(kernel.OpenProcess(set_quota_and_terminate, False, process_id))
        kernel.AssignProcessToJobObject(ctypes.c_void_p(_job_object()), handle)
        kernel.CloseHandle(handle)


class Workplace:
    """A temporary folder and one child process at a time. Both go on `close`, or when this process dies."""

    def __init__(self) -> None:
        self.folder = make_scratch_folder()
        self._child: subprocess.Popen[bytes] | None = None
        janitor = [sys.executable, "-I", "-S", str(Path(__file__).with_name("janitor.py")), str(self.folder)]
        self._janitor = spawn(janitor, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def adopt(self, child: "subprocess.Popen[bytes]") -> None:
        """`child` must come from `spawn`."""
        self._child = child
        _join_job_object(child.pid)
        self._tell_janitor(child.pid)

    def end_child(self) -> None:
        if self._child:
            end_tree(self._child)
            self._child = None
            self._tell_janitor(0)

    def close(self) -> None:
        self.end_child()
        remove_folder(self.folder)
        if self.folder.exists() and self._janitor.stdin:
            self._janitor.stdin.close()
            self._janitor.wait()
        end_tree(self._janitor)

    def _tell_janitor(self, process_id: int) -> None:
        if self._janitor.stdin:
            with suppress(OSError):
                self._janitor.stdin.write(b"%d\n" % process_id)
                self._janitor.stdin.flush()
