"""Taking requests until standard input closes."""

from __future__ import annotations

import ctypes
import functools
import importlib
import os
import queue
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .builds import import_onnxruntime
from .messages import BINDING_NAME, EVENT_PREFIX, LOG_NAME, Event, decode, encode

_LATER_HANDLERS = ("timing", "app_use", "generation", "own_loop", "quantizing")
"""The files of `tasks/` that a worker imports only once a task has no handler, since placing needs none of them."""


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

    def emit(self, event: Event) -> None:
        sys.stdout.flush()
        self._events.write(b"\n%s%s\n" % (EVENT_PREFIX.encode(), encode(event)))
        self._events.flush()

    def answer(self, reply_name: str, work: Callable[[], object]) -> bool:
        try:
            result = work()
            with open(reply_name, "wb") as file:
                file.write(encode(result))
        except UnicodeDecodeError as error:  # Windows words some errors in the system's code page.
            self.emit(Event(error=error.object.decode(errors="replace")))
        except Exception as error:
            self.emit(Event(error=str(error) or type(error).__name__))
        else:
            self.emit(Event(reply=reply_name))
            return True
        return False

    def _listen(self) -> None:
        for line in self._input:
            self.requests.put(line.decode().strip())
        os._exit(0)  # Providers are known to hang or crash while they shut down.


def _take(name: str) -> Any:
    with open(name, "rb") as file:
        message = decode(file.read())
    os.remove(name)
    return message


def _perform(host: Any, name: str) -> object:
    from .tasks import perform

    task = _take(name)
    for handlers in _LATER_HANDLERS:
        if type(task) not in perform.registry:
            importlib.import_module(f"{__package__}.tasks.{handlers}")
    return perform(task, host)


def _return_freed_memory() -> None:
    """glibc keeps what a session has freed, so an idle worker would hold as much as the weights.

    While a session stays loaded, memory is left as it would be in an app.
    """
    from .tasks.models import holds_a_session

    if sys.platform == "linux" and not holds_a_session() and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def serve(folder: str) -> None:
    os.chdir(folder)
    channel = Channel(folder)
    hosts: list[Any] = []

    def start() -> object:
        started = time.perf_counter()
        # Imported here, so that a runtime without ONNX Runtime answers with that error.
        import_onnxruntime()
        from .description import describe
        from .host import Host

        hosts.append(Host(_take(BINDING_NAME), channel.emit))
        start_ms = (time.perf_counter() - started) * 1000
        from .tasks import machine, models  # noqa: F401 - importing them registers their handlers

        return replace(describe(hosts[0]), start_ms=start_ms)

    if not channel.answer("description.json", start):
        os._exit(1)
    while True:
        name = channel.requests.get()
        channel.answer(f"reply-{name}", functools.partial(_perform, hosts[0], name))
        _return_freed_memory()
