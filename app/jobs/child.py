"""The job process. It imports the heavy libraries ahead of time, waits for one job, runs it and ends.

It reads one line of JSON that describes the job, then any reports among the arguments, then perhaps `cancel`.
It writes lines of JSON that begin with `!`; a report follows its line in the form of `codec`.
Other arguments and results are small, and are pickled within their line.
"""

import _thread
import ctypes
import gc
import importlib
import inspect
import json
import logging
import os
import pickle
import signal
import sys
import tempfile
import threading
import time
import traceback
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from ...model.errors import InputError
from ...report.document import Report
from ...runtime.logs import log_about, start_logging
from ...runtime.results import MachineError, ProviderError
from ...workflows.request import Observer
from . import tasks
from .cleanup import clear_away, own_children
from .codec import Decoder, Encoder

_log = logging.getLogger(__package__)

_LONGEST_SILENCE_S = 2


class Channel(Observer):
    """The way back to the window."""

    def __init__(self, output: BinaryIO) -> None:
        self._output = output
        self._lock = threading.Lock()
        self._is_cancel_due = False
        self.encoder = Encoder()
        self.wants_bare_graph = True

    def progress(self, stage: str, fraction: float | None = None) -> None:
        self.send("progress", stage=stage, fraction=fraction)
        self._raise_if_cancelled()

    def publish(self, report: Report) -> None:
        if report.runs or self.wants_bare_graph:
            self.send("report", self.encoder.lines(report, Report))
        self._raise_if_cancelled()

    def send(self, event: str, value: Iterable[bytes] = (), **details: object) -> None:
        # A broken pipe means that the window has gone, which `_watch` deals with.
        with self._lock, suppress(OSError):
            self._output.write(b"!" + json.dumps({"event": event, **details}).encode() + b"\n")
            for line in value:
                self._output.write(line + b"\n")
            self._output.flush()

    def interrupt(self, *_: object) -> None:
        """Cancel now or, if a message is half written, as soon as it is whole."""
        self._is_cancel_due = True
        if not self._lock.locked():
            self._raise_if_cancelled()

    def _raise_if_cancelled(self) -> None:
        if self._is_cancel_due:
            self._is_cancel_due = False
            raise KeyboardInterrupt


def _take_standard_streams() -> tuple[BinaryIO, BinaryIO]:
    """Keep both pipes from libraries that print, and from workers that would inherit them."""
    orders, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return orders, answers


def _watch(orders: Iterator[bytes], folder: Path) -> None:
    with suppress(OSError):
        for _cancel in orders:
            if sys.platform == "win32":
                _thread.interrupt_main()
            else:
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    _leave(folder)


def _keep_pipe_awake(channel: Channel) -> None:
    """Wine ends a pool's thread after five idle seconds, and with it Qt's reading of the pipe. Windows does not."""
    while sys.platform == "win32" and hasattr(ctypes.windll.ntdll, "wine_get_version"):
        time.sleep(_LONGEST_SILENCE_S)
        channel.send("alive")


def _leave(folder: Path) -> None:
    """The pipe closes however the window ends, so this also runs after a kill."""
    try:
        clear_away(own_children(), folder)
    finally:
        os._exit(0)


def _use_folder(folder: Path) -> None:
    tempfile.tempdir = str(folder)
    os.environ.update(dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(folder)))


def _call(job: dict[str, Any], reports: dict[int | str, Report], channel: Channel) -> object:
    module, name = job["function"]
    function = getattr(importlib.import_module(module), name)
    given = pickle.loads(b64decode(job["arguments"])) | reports
    arguments = [given.pop(place) for place in list(given) if isinstance(place, int)]
    call = inspect.signature(function).bind(*arguments, **given)
    if "observer" in call.signature.parameters:
        call.arguments["observer"] = channel
    if request := call.arguments.get("request"):
        log_about(request.model, *call.arguments.get("others", ()))
    return function(*call.args, **call.kwargs)


def _run(job: dict[str, Any], reports: dict[int | str, Report], channel: Channel, orders: Iterator[bytes]) -> None:
    try:
        # A cancel may be waiting already. It would interrupt a `Thread` while that holds a lock to start.
        _thread.start_new_thread(_watch, (orders, Path(job["folder"])))
        result = _call(job, reports, channel)
        if isinstance(result, Report):
            channel.send("last report", list(channel.encoder.lines(result, Report)))
        else:
            channel.send("result", pickle=b64encode(pickle.dumps(result)).decode())
    except KeyboardInterrupt:
        channel.send("failure", kind="cancelled", message="Cancelled.")
    except InputError as error:
        channel.send("failure", kind="input", message=str(error))
    except ProviderError as error:
        channel.send("failure", kind="provider", message=error.failure.message, detail=error.failure.detail)
    except MachineError as error:
        channel.send("failure", kind="provider", message=str(error))
    except MemoryError:
        channel.send("failure", kind="input", message="This machine ran out of memory.")
    except Exception as error:
        message = f"onnxscope hit a fault of its own ({type(error).__name__}: {error})."
        channel.send("failure", kind="bug", message=message, detail=traceback.format_exc())


def main() -> None:
    if sys.platform != "win32":
        # Out of the terminal's process group, it survives a signal to the window for long enough to clean up.
        with suppress(OSError):
            os.setsid()
    order_pipe, answer_pipe = _take_standard_streams()
    start_logging("--verbose" in sys.argv)
    orders = (line.rstrip(b"\r\n") for line in order_pipe)
    channel = Channel(answer_pipe)
    if "--preload" in sys.argv:
        importlib.import_module(tasks.inspect.__module__)
    gc.freeze()
    channel.send("ready")
    threading.Thread(target=_keep_pipe_awake, args=(channel,), daemon=True).start()
    try:
        job = json.loads(next(orders))
        reports = {name: Decoder().decode(orders, Report) for name in job["reports"]}
    except (StopIteration, EOFError, ValueError) as error:
        _log.debug("The window went before it had sent a whole job: %r", error)
        return
    folder = Path(job["folder"])
    channel.encoder, channel.wants_bare_graph = Encoder(job["known"]), job["wants_bare_graph"]
    _use_folder(folder)
    try:
        signal.signal(signal.SIGINT, channel.interrupt)
        _run(job, reports, channel, orders)
    except Exception:
        _log.exception("The job process failed.")
    finally:
        _leave(folder)


if __name__ == "__main__":
    main()
