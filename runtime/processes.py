"""Child processes that end when asked, and never outlive their parent."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from .scratch import make_scratch_folder, remove_folder
from .spawning import join_job_object, spawn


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
        join_job_object(child.pid)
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
        self._janitor.kill()  # It starts nothing, which saves a search through all of the machine's processes.
        self._janitor.wait()
        end_tree(self._janitor)

    def _tell_janitor(self, process_id: int) -> None:
        if self._janitor.stdin:
            with suppress(OSError):
                self._janitor.stdin.write(b"%d\n" % process_id)
                self._janitor.stdin.flush()
