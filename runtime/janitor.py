"""Cleans up after a process that dies without doing so itself: `python janitor.py FOLDER`.

It waits for its standard input to close, which happens however the owner ends. Then it kills the process whose id it
was sent and removes the folder. A worker cannot do this for itself, because a hung provider holds Python's lock.
"""

import os
import shutil
import signal
import sys
import time
from contextlib import suppress


def main(folder: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    process_ids = sys.stdin.read().split()
    if process_ids and int(process_ids[-1]) and sys.platform != "win32":  # On Windows a job object ends it.
        with suppress(OSError):
            os.killpg(int(process_ids[-1]), signal.SIGKILL)
    for _ in range(50):  # Windows frees a dying process's files a moment later.
        shutil.rmtree(folder, ignore_errors=True)
        if not os.path.exists(folder):
            return
        time.sleep(0.1)


if __name__ == "__main__":
    main(sys.argv[1])
