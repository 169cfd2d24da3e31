"""One SSH connection to an agent. Requests can be made at once: they wait in a queue while it connects."""

import functools
import queue
import re
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from ..processes import Workplace
from ..results import MachineError
from . import ssh
from .frames import PULSE_S, SILENCE_S, GarbledError, frame, read_frame
from .shells import READY, Start

_AGENT_MODULES = (
    "runtime/remote/agent", "runtime/remote/frames", "runtime/remote/search", "runtime/remote/store",
    "runtime/spawning", "model/wire", "model/limits", "model/errors",
)  # fmt: skip
# The agent's modules are imported from memory, so that nothing has to be installed.
_LOADER = """
import importlib.util
class Finder:
    def find_spec(self, name, path=None, target=None):
        if name.split(".")[0] == "sent":
            return importlib.util.spec_from_loader(name, self, is_package=name not in SOURCES)
    def create_module(self, spec):
        return None
    def exec_module(self, module):
        exec(compile(SOURCES.get(module.__name__, ""), module.__name__, "exec"), vars(module))
sys.meta_path.insert(0, Finder())
importlib.import_module("sent.runtime.remote.agent").serve(JANITOR)
"""
_STARTING_S, _CLOSING_S = 90.0, 8.0
# Waiting in slices lets Ctrl+C through on Windows.
_WAIT_S = 0.25


class NoPythonError(MachineError):
    """The machine was reached, and the command did not start the agent."""


@functools.cache
def _sources() -> tuple[dict[str, str], str]:
    root = Path(__file__).parents[2]
    modules = {f"sent.{name.replace('/', '.')}": (root / f"{name}.py").read_text("utf-8") for name in _AGENT_MODULES}
    return modules, (root / "runtime/janitor.py").read_text("utf-8")


class Link:
    """Once it has failed, every request fails with the same `MachineError`."""

    def __init__(self, name: str, host: str, start: Start) -> None:
        self._name, self._host = name, host
        self.on_output: Callable[[dict[str, Any], bytes], None] = lambda fields, line: None
        self.on_end: Callable[[], None] = lambda: None
        self.failure: MachineError | None = None
        self.last_words = ""
        """The shell's, after a `NoPythonError`. They may name the machine or its user, so no report gets them."""
        self._workplace = Workplace()
        self.folder = self._workplace.folder
        """A temporary one on this machine."""
        # Unlike other queues, this one may be used by a finalizer.
        self._outgoing: queue.SimpleQueue[tuple[bytes, Future[Any]] | None] = queue.SimpleQueue()
        self._unanswered: deque[Future[Any]] = deque()
        self._greeted, self._ended = threading.Event(), threading.Event()
        self._heard, self._said, self._printed = time.monotonic(), b"", b""
        self.is_up = False
        """The agent has been heard from."""
        self._ssh: subprocess.Popen[bytes] | None = None
        try:
            self._ssh = process = ssh.start_ssh(name, host, start.command)
        except MachineError as error:
            self.failure = error
            return
        except BaseException:
            self._workplace.close()
            raise
        self._workplace.adopt(process)
        self._complaints = threading.Thread(target=self._keep_complaints, args=(process.stderr,), daemon=True)
        self._complaints.start()
        threading.Thread(target=self._write, args=(process.stdin, start.script), daemon=True).start()
        threading.Thread(target=self._read, args=(process, process.stdout), daemon=True).start()

    def post(self, request: str, *arguments: object, content: bytes = b"") -> Future[Any]:
        """`request` is a method of `Agent`. If that fails, so does the link."""
        answer = Future[Any]()
        if not self.failure:
            self._outgoing.put((frame({"do": request, "with": arguments}, content), answer))
        return answer

    def result(self, answer: Future[Any], on_wait: Callable[[], None] = lambda: None) -> Any:
        while not answer.done():
            if self.failure:
                raise type(self.failure)(self._name, replace(self.failure.failure))
            on_wait()
            wait([answer], _WAIT_S)
        return answer.result()

    def has_succeeded(self, answer: Future[Any]) -> bool:
        """Waits for it, and raises nothing."""
        while not (answer.done() or self.failure):
            wait([answer], _WAIT_S)
        return answer.done()

    def call(self, request: str, *arguments: object) -> Any:
        return self.result(self.post(request, *arguments))

    def close(self) -> None:
        """The end of its input makes the agent end the worker and remove the folder."""
        self._outgoing.put(None)
        try:
            if self.is_up:
                self._ended.wait(_CLOSING_S)
        finally:
            self._workplace.close()

    def _write(self, pipe: IO[bytes], script: bytes) -> None:
        def send(content: bytes) -> None:
            pipe.write(content)
            pipe.flush()

        with suppress(OSError, ValueError), pipe:  # The reader finds out why.
            send(script)
            # Only then, or the shell could take the program for more of its script.
            if not self._greeted.wait(_STARTING_S):
                self._kill()
            program = f"SOURCES, JANITOR = {_sources()!a}{_LOADER}".encode()
            send(b"%d\n%s" % (len(program), program))
            threading.Thread(target=self._watch, daemon=True).start()
            while not self._ended.is_set():
                try:
                    if (request := self._outgoing.get(timeout=PULSE_S)) is None:
                        return
                    self._unanswered.append(request[1])
                    send(request[0])
                except queue.Empty:
                    send(frame({}))

    def _watch(self) -> None:
        """ssh notices a network that has failed, but not an agent that has."""
        while not self._ended.wait(PULSE_S):
            if time.monotonic() - self._heard > SILENCE_S:
                self._kill()

    def _kill(self) -> None:
        if self._ssh:
            self._ssh.kill()

    def _read(self, process: "subprocess.Popen[bytes]", pipe: IO[bytes]) -> None:
        with suppress(EOFError), pipe:
            if self._finds_greeting(pipe):
                self._heard = time.monotonic()
                self._greeted.set()
                while True:
                    try:
                        self._take(*read_frame(pipe))
                    except GarbledError:
                        self._give_up(ssh.garbled(self._name, self._host))
        self._greeted.set()
        with suppress(subprocess.TimeoutExpired):
            process.wait(_CLOSING_S)
        self._kill()
        if not self.is_up:
            self._complaints.join(_CLOSING_S)
        self.failure = self.failure or self._why_ended(process.wait())
        self._ended.set()
        self.on_end()

    def _finds_greeting(self, pipe: IO[bytes]) -> bool:
        for line in pipe:
            if line.rstrip().endswith(READY):
                return True
            self._printed = line.strip() or self._printed
        return False

    def _give_up(self, failure: MachineError) -> None:
        """The connection is left to close by itself, so that the agent tidies up."""
        self.failure = self.failure or failure
        self._outgoing.put(None)

    def _take(self, fields: dict[str, Any], content: bytes) -> None:
        self._heard, self.is_up = time.monotonic(), True
        if "output" in fields:
            self.on_output(fields, content)
        elif "gone" in fields:  # ssh would also wait for anything else there that holds its output open.
            self._kill()
        elif "error" in fields:
            self._give_up(ssh.full_disk(self._name) if fields["is_full"] else ssh.refused(self._name, fields["error"]))
        elif "pulse" not in fields and not self.failure:
            self._unanswered.popleft().set_result(fields.get("reply", content))

    def _keep_complaints(self, pipe: IO[bytes]) -> None:
        with pipe:
            for line in pipe:
                self._said = (self._said + line)[-8000:]

    def _why_ended(self, status: int) -> MachineError:
        said = (self._said.strip() or self._printed).decode(errors="replace")  # nologin explains on its output.
        said = re.sub(r"\x1b\[[\d;]*m", "", said)  # PowerShell colours its errors.
        if self.is_up:
            return ssh.dropped(self._name, self._host)
        if status == ssh.OWN_FAILURE:
            return ssh.not_connected(self._name, self._host, said)
        advice = "Remove it and add it again, and name a Python that has ONNX Runtime with --python."
        failure = ssh.machine_error(self._name, "did not start the runtime's Python.", advice).failure
        self.last_words = " ".join(" ".join(said.strip().splitlines()[-2:]).split())[:300]
        return NoPythonError(self._name, failure)
