"""The app's side of a worker: starts it, gives it tasks, and survives its crashes and hangs.

Other layers only start and stop a `Worker`, and do their work through a `Session`.
"""

import itertools
import logging
import os
import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from .providers.base import Provider
from .results import Failure, ProviderError
from .runtimes import Runtime
from .skipping import skipping
from .transport import LocalTransport, Progress, Transport
from .worker import messages
from .worker.messages import EVENT_PREFIX, LOG_NAME, Binding, Description, Event, R, Task, decode, encode

_log = logging.getLogger(__name__)

# Starting includes importing ONNX Runtime from a cold disk, which a short --timeout is not meant to limit.
START_TIMEOUT_S = 120.0
_MOST_LOG_BYTES = 400_000_000

OnEvent = Callable[[Event], object] | None


class Worker:
    """One provider in one runtime. The process starts at once, and again for the next task after it has died."""

    def __init__(
        self, provider: Provider, runtime: Runtime, binding: Binding | None = None, timeout: float = START_TIMEOUT_S
    ) -> None:
        self.provider, self.runtime, self.binding = provider, runtime, binding or provider.binding()
        self.timeout = timeout
        self.progress: Progress = lambda stage, fraction: None
        """Hears of files on their way to and from another machine."""
        self.transport = self._open_transport()
        self._serial = itertools.count()
        self._is_launched = False
        self._events: queue.Queue[Event | None] = queue.Queue()
        self._stray_output: list[str] = []
        self._description: Description | None = None
        self._weight_folders: dict[Path, str] = {}
        self._copied_weights: set[str] = set()
        self._is_cancelled = False
        code = Path(__file__).with_name("worker")
        try:
            for path in filter(Path.is_file, code.rglob("*")):
                self.transport.put_copy(path.relative_to(code.parent).as_posix(), path)
            with suppress(OSError):  # Reported by the first task.
                self._launch()
        except BaseException:
            self.transport.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.stop()
        finally:
            self.transport.close()

    @property
    def is_running(self) -> bool:
        return self._description is not None

    def stop(self) -> None:
        """End the process, and so free all that it holds. The next task gets a fresh one."""
        self._kill(3 if self.is_running else 0.2)  # A wrapper script gets the chance to tidy up.

    def cancel(self) -> None:
        """From another thread: the task in hand, and any later one, ends in `KeyboardInterrupt`."""
        self._is_cancelled = True

    def take_turn(self) -> None:
        """On another machine, wait until no other process has a job there. The turn lasts as long as this worker."""
        self.transport.take_turn()

    def describe(self) -> Description:
        """Wait until the provider has started, and return the worker's account of it."""
        if self._description is not None:
            return self._description
        try:
            if not self._is_launched:
                self._launch()
        except OSError as error:
            text = f"The runtime '{self.runtime.name}' cannot start {self.runtime.command[0]}: {error.strerror}."
            raise ProviderError(Failure("start", text)) from error
        description, _ = self._await_reply("start", max(self.timeout, START_TIMEOUT_S), 0, None)
        self._description = description
        return description

    def restart_untried(self) -> Description:
        """Go on in a new process, which makes no trial session: the next one is its first, as in an app."""
        self.stop()
        self.binding = replace(self.binding, makes_trial_session=False)
        return self.describe()

    @cached_property
    def kernel_definitions(self) -> list[messages.KernelDefinition]:
        """The provider's kernel registry; empty where it has none or the runtime does not tell."""
        # To list them, ONNX Runtime creates every provider of its build, and crashes if one lacks its libraries.
        with skipping("Listing the provider's kernels"):
            return self.ask(messages.ListKernels())
        return []

    def new_name(self, suffix: str) -> str:
        return f"{next(self._serial)}{suffix}"

    def share_weights(self, folder: Path, files: set[str]) -> str:
        """The folder in which the worker finds these files. They are copied only if they must be."""
        if not files:
            return "."
        if self.runtime.machine:
            return self.transport.put_folder(folder, files)
        if folder not in self._weight_folders:
            in_place = self.transport.put_folder(folder, files)
            paths = [str(Path(in_place, name)) for name in files]
            # On Windows, ONNX Runtime's log ends for good at the first letter outside the code page.
            ends_log = not in_place.isascii() and self.describe().os.startswith("Windows")
            is_seen = not (ends_log or self.binding.needs_model_file) and self.ask(messages.FindFiles(paths))
            self._weight_folders[folder] = in_place if is_seen else self.new_name("-weights")
        shared = self._weight_folders[folder]
        for name in files if not os.path.isabs(shared) else ():
            if f"{shared}/{name}" not in self._copied_weights and (folder / name).is_file():
                self.transport.put_copy(f"{shared}/{name}", folder / name)
                self._copied_weights.add(f"{shared}/{name}")
        return shared

    def share_library(self, path: str) -> str:
        """The path at which the worker finds it."""
        folder, name = os.path.split(path)
        return f"{self.transport.put_folder(Path(folder), [name])}/{name}" if self.runtime.machine else path

    def ask(self, task: Task[R], timeout: float | None = None, on_event: OnEvent = None) -> R:
        """Raises `ProviderError`. Each event from the task restarts the timeout."""
        self.describe()
        name, started = self.new_name(".json"), time.monotonic()
        with self.transport.put(name) as file:
            file.write(encode(task))
        log_start = self.transport.size(LOG_NAME)
        self.transport.tell(name.encode() + b"\n")  # A dead worker is noticed while waiting.
        reply, log = self._await_reply(task.stage, timeout or self.timeout, log_start, on_event)
        _log.debug("%s: %s took %.3f s", self.provider.id, type(task).__name__, time.monotonic() - started)
        if (words := self.provider.fatal_words) and words in log:
            said = words + log.partition(words)[2].partition("\n")[0].partition("\x1b")[0]
            raise self._failed(Failure(task.stage, said, detail=said), log)
        if isinstance(task, messages.Load | messages.Compile):
            reply.log = log
        return reply

    def _open_transport(self) -> Transport:
        if not self.runtime.machine:
            return LocalTransport(self.runtime)
        from .remote.transport import SshTransport

        return SshTransport(self.runtime, self.runtime.machine, self._report)

    def _report(self, stage: str, fraction: float | None) -> None:
        if self._is_cancelled:
            raise KeyboardInterrupt
        if stage:
            self.progress(stage, fraction)

    def _launch(self) -> None:
        for name, content in ((messages.BINDING_NAME, encode(self.binding)), (LOG_NAME, b"")):
            with self.transport.put(name) as file:
                file.write(content)
        _log.debug("Starting %s in the runtime '%s'", self.provider.id, self.runtime.name)
        output = self.transport.spawn("worker/start.py", self.provider.variables())
        self._is_launched, self._events, self._stray_output = True, queue.Queue(), []
        threading.Thread(target=_listen, args=(output, self._events, self._stray_output), daemon=True).start()

    def _kill(self, patience: float = 0.0) -> str:
        self._is_launched, self._description = False, None
        return self.transport.end_process(patience)

    def _await_reply(self, stage: str, timeout: float, log_start: int, on_event: OnEvent) -> tuple[Any, str]:
        try:
            while (event := self._next_event(timeout)) and not (event.reply or event.error):
                stage = event.stage or stage
                if on_event:
                    on_event(event)
            # A full disk cuts logs and files short, in ways that would pass for the provider's doing.
            self.transport.require_room()
        except queue.Empty:
            self._kill()
            failure = Failure(stage, f"It gave no answer for {timeout:g} s and was stopped.", kind="timeout")
            raise self._failed(failure, self._read_log(log_start)) from None
        except BaseException:
            self._kill()
            raise
        if event is None:
            raise self._crash(stage, log_start)
        log = self._read_log(log_start)
        if event.error:
            if not self.is_running or any(words in event.error for words in self.provider.spoiling_errors):
                self._kill()
            raise self._failed(Failure(stage, event.error, detail=event.error), log)
        reply = decode(self.transport.read(event.reply))
        self.transport.remove(event.reply)
        return reply, log

    def _next_event(self, timeout: float) -> Event | None:
        # Waiting in slices lets Ctrl+C through on Windows.
        while timeout > 0.25:
            if self._is_cancelled:
                raise KeyboardInterrupt
            with suppress(queue.Empty):
                return self._events.get(timeout=0.25)
            timeout -= 0.25
        return self._events.get(timeout=timeout)

    def _crash(self, stage: str, log_start: int) -> ProviderError:
        ending = self._kill(5)
        log = self._read_log(log_start) + "".join(self._stray_output)
        last_words = "\n".join(log.strip().splitlines()[-6:])
        text = f"Its process ended ({ending})."
        return self._failed(Failure(stage, text, kind="crash", detail=last_words), log)

    def _failed(self, failure: Failure, log: str) -> ProviderError:
        """Every failure passes through here, so the log has it even if the caller carries on without a word."""
        _log.info("%s: %s at stage %s: %s", self.provider.id, failure.kind, failure.stage, failure.message[:1000])
        return ProviderError(failure, log)

    def _read_log(self, start: int) -> str:
        """If the link to another machine has dropped, this is where a task finds out."""
        size = self.transport.size(LOG_NAME)
        log = self.transport.read(LOG_NAME, max(start, size - _MOST_LOG_BYTES)) if size > start else b""
        # DirectML's build logs UTF-16 between other libraries' ASCII. Our names are ASCII, so NULs can just go.
        return log.replace(b"\0", b"").replace(b"\r", b"").decode(errors="replace")


def _listen(output: Iterator[bytes], events: "queue.Queue[Event | None]", stray: list[str]) -> None:
    for raw in output:
        line = raw.decode(errors="replace")
        if line.startswith(EVENT_PREFIX) and line.endswith("\n"):
            events.put(decode(line.removeprefix(EVENT_PREFIX)))
        else:
            stray.append(line)
    events.put(None)
