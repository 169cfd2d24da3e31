"""Taking requests until standard input closes."""

from __future__ import annotations

import functools
import importlib
import json
import os
import queue
import sys
import threading
from collections.abc import Callable
from typing import Any

from . import EVENT_PREFIX, LOG_NAME


class Channel:
    """Takes over the standard streams, leaving native code a log file to print to."""

    def __init__(self, folder: str) -> None:
        self.requests: queue.Queue[str] = queue.Queue()
        self._events = os.fdopen(os.dup(1), "wb")
        self._input = os.fdopen(os.dup(0), "rb")
        log = os.open(os.path.join(folder, LOG_NAME), os.O_WRONLY | os.O_APPEND)
        os.dup2(log, 1)
        os.dup2(log, 2)
        # On Windows, loading a DLL deadlocks while another thread is reading the standard input.
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        threading.Thread(target=self._listen, daemon=True).start()

    def emit(self, **event: Any) -> None:
        sys.stdout.flush()
        self._events.write(f"\n{EVENT_PREFIX}{json.dumps(event)}\n".encode())
        self._events.flush()

    def answer(self, reply_name: str, work: Callable[[], dict[str, Any]]) -> bool:
        try:
            result = work()
            with open(reply_name, "w", encoding="ascii") as file:
                json.dump(result, file)
        except UnicodeDecodeError as error:  # Windows words some errors in the system's code page.
            self.emit(error=error.object.decode(errors="replace"))
        except Exception as error:
            self.emit(error=str(error) or type(error).__name__)
        else:
            self.emit(reply=reply_name)
            return True
        return False

    def _listen(self) -> None:
        for line in self._input:
            self.requests.put(line.decode().strip())
        os._exit(0)  # Providers are known to hang or crash while they shut down.


def _perform(host: Any, request_name: str) -> dict[str, Any]:
    with open(request_name, encoding="ascii") as file:
        request = json.load(file)
    os.remove(request_name)
    return importlib.import_module(f"{__package__}.tasks.{request['task']}").run(host, **request["arguments"])


def serve(folder: str) -> None:
    os.chdir(folder)
    channel = Channel(folder)
    hosts: list[Any] = []

    def start() -> dict[str, Any]:
        from .description import describe
        from .sessions import Host

        with open("binding.json", encoding="ascii") as file:
            hosts.append(Host(json.load(file), channel.emit))
        return describe(hosts[0])

    if not channel.answer("description.json", start):
        os._exit(1)
    while True:
        name = channel.requests.get()
        channel.answer(f"reply-{name}", functools.partial(_perform, hosts[0], name))
