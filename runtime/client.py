"""The app's side of a worker: starts it, gives it tasks, and survives its crashes and hangs."""

import itertools
import json
import os
import queue
import shutil
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Self

from .processes import Workplace, describe_exit, spawn
from .results import Environment, Evidence, Failure, ProviderError
from .scratch import without_scratch_folders
from .targets import Target
from .worker import EVENT_PREFIX, LOG_NAME

# Starting includes importing ONNX Runtime from a cold disk, which a short --timeout is not meant to limit.
_LEAST_START_TIMEOUT_S = 120.0
_MOST_LOG_BYTES = 400_000_000


@dataclass
class Reply:
    data: dict[str, Any]
    log: str
    """All that ONNX Runtime and the provider printed during the task."""


@dataclass
class ModelFile:
    """A model in the worker's folder, with the folder that its weight references point into."""

    path: Path
    weights_dir: Path


class Worker:
    """One provider in one runtime. The process starts at once, and again for the next task after it has died."""

    def __init__(self, target: Target, timeout: float, custom_op_libraries: list[Path] | None = None) -> None:
        self.target = target
        self.timeout = timeout
        self._libraries = [str(path.absolute()) for path in custom_op_libraries or []]
        self._workplace = Workplace()
        self.folder = self._workplace.folder
        self._serial = itertools.count()
        self._process: subprocess.Popen[bytes] | None = None
        self._events: queue.Queue[dict[str, Any] | None] = queue.Queue()
        self._stray_output: list[str] = []
        self._description: dict[str, Any] | None = None
        self._reachable_weights: dict[Path, Path] = {}
        # A runtime may live in a sandbox that sees little but the temporary folder.
        shutil.copytree(Path(__file__).with_name("worker"), self.folder / "worker")
        with suppress(OSError):  # Reported by the first task.
            self._launch()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.stop()
        self._workplace.close()

    def stop(self) -> None:
        """End the process but keep the folder. The next task gets a fresh process."""
        if self._process and self._process.stdin:
            with suppress(OSError, subprocess.TimeoutExpired):  # A wrapper script gets the chance to tidy up.
                self._process.stdin.close()
                self._process.wait(0.2 if self._description is None else 3)
        self._kill()

    def new_path(self, suffix: str) -> Path:
        return self.folder / f"{next(self._serial)}{suffix}"

    def describe(self) -> dict[str, Any]:
        """Wait until the provider has started, and return the worker's account of it."""
        if self._description is None:
            try:
                if self._process is None:
                    self._launch()
            except OSError as error:
                runtime = self.target.runtime
                text = f"The runtime '{runtime.name}' cannot start {runtime.command[0]}: {error.strerror}."
                raise ProviderError(Failure("start", text)) from error
            self._description = self._await_reply("start", max(self.timeout, _LEAST_START_TIMEOUT_S), 0, None).data
        return self._description

    def identify(self, target: Target | None = None) -> tuple[Evidence, Environment]:
        target = target or self.target
        description = self.describe()
        provider = target.provider
        device = provider.identify(description, target.settings.options)
        is_predicted = device.evidence == "predicted"
        return device.evidence, Environment(
            runtime=target.runtime.name,
            execution_provider=provider.execution_provider if is_predicted else description["execution_provider"],
            adapter=device.adapter,
            driver=device.driver,
            provider_options=target.session_arguments()["options"],
            notes=[*device.notes, *filter(None, [description["overwritten"]]), *target.doubts_about_options()],
            **{key: description[key] for key in ("ort_version", "packages", "os", "architecture", "python")},
        )

    def why_cannot_run(self) -> str | None:
        """None if models can run here; otherwise a sentence for the user."""
        evidence, environment = self.identify()
        if evidence == "predicted":
            return f"{self.target.provider.id} predicts placement from rules and runs nothing. Use the real provider."
        if evidence == "compiled":
            return f"{environment.adapter} is only compiled for: this machine does not have the chip, so nothing runs."
        return None

    @cached_property
    def kernel_definitions(self) -> list[dict[str, Any]]:
        """The provider's kernel registry; empty where it has none or the runtime does not tell."""
        return self.call("registry", "load").data["kernels"]

    def put_model(
        self, serialized: bytes, weights_dir: Path | None = None, weight_files: set[str] | None = None
    ) -> ModelFile:
        """Place a model where the worker can load it. Weight files are copied only if the worker cannot see them."""
        path = self.new_path(".onnx")
        path.write_bytes(serialized)
        if weights_dir is None or not weight_files:
            return ModelFile(path, self.folder)
        beside = self.target.binding().needs_model_file
        if weights_dir not in self._reachable_weights:
            paths = [str(weights_dir / name) for name in weight_files]
            seen = not beside and self.call("reach", "start", paths=paths).data["all"]
            self._reachable_weights[weights_dir] = weights_dir if seen else self.new_path("-weights")
        folder = self._reachable_weights[weights_dir]
        for name in weight_files if folder != weights_dir else ():
            if not (folder / name).exists() and (weights_dir / name).is_file():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(weights_dir / name, folder / name)
        if beside and folder.exists():
            path = path.replace(folder / f"{self.folder.name}-{path.name}")
        return ModelFile(path, folder)

    def session(self, model: ModelFile, target: Target | None = None, **overrides: Any) -> dict[str, Any]:
        """The `session` argument of a task: see `worker.sessions.open_session` for the keys."""
        files = {"model": str(model.path), "weights_dir": str(model.weights_dir), "libraries": self._libraries}
        return files | (target or self.target).session_arguments() | overrides

    def call(
        self,
        task: str,
        stage: str,
        *,
        timeout: float | None = None,
        on_event: Callable[[dict[str, Any]], None] | None = None,
        **arguments: Any,
    ) -> Reply:
        """Run `worker/tasks/<task>.py`. Raises `ProviderError`; each event from the task restarts the timeout."""
        self.describe()
        request = self.new_path(".json")
        request.write_text(json.dumps({"task": task, "arguments": arguments}), encoding="ascii")
        log_start = (self.folder / LOG_NAME).stat().st_size
        if self._process and self._process.stdin:
            with suppress(OSError):  # A dead worker is noticed while waiting.
                self._process.stdin.write(request.name.encode() + b"\n")
                self._process.stdin.flush()
        reply = self._await_reply(stage, timeout or self.timeout, log_start, on_event)
        if (words := self.target.provider.fatal_words) and words in reply.log:
            said = words + reply.log.partition(words)[2].partition("\n")[0].partition("\x1b")[0]
            raise ProviderError(Failure(stage, said, detail=said), reply.log)
        return reply

    def _launch(self) -> None:
        binding = self.target.binding()
        (self.folder / "binding.json").write_text(json.dumps(asdict(binding)), encoding="ascii")
        (self.folder / LOG_NAME).write_bytes(b"")
        variables = self.target.provider.variables() | dict(os.environ) | {"ORT_DISABLE_TELEMETRY": "1"}
        if self.target.runtime.is_adopted:
            variables = without_scratch_folders(variables)
        command = [*self.target.runtime.command, str(self.folder / "worker" / "start.py")]
        self._process = spawn(command, env=variables, cwd=self.folder)
        self._workplace.adopt(self._process)
        self._events, self._stray_output = queue.Queue(), []
        listening = (self._process.stdout, self._events, self._stray_output)
        threading.Thread(target=_listen, args=listening, daemon=True).start()

    def _kill(self) -> None:
        self._workplace.end_child()
        self._process = self._description = None

    def _await_reply(
        self, stage: str, timeout: float, log_start: int, on_event: Callable[[dict[str, Any]], None] | None
    ) -> Reply:
        try:
            while event := self._next_event(timeout):
                stage = event.get("stage", stage)
                if "reply" in event or "error" in event:
                    break
                if on_event:
                    on_event(event)
        except queue.Empty:
            self._kill()
            failure = Failure(stage, f"It gave no answer for {timeout:g} s and was stopped.", kind="timeout")
            raise ProviderError(failure, self._read_log(log_start)) from None
        except BaseException:
            self._kill()
            raise
        if event is None:
            raise self._crash(stage, log_start)
        log = self._read_log(log_start)
        if "error" in event:
            if self._description is None:
                self._kill()
            raise ProviderError(Failure(stage, event["error"], detail=event["error"]), log)
        reply = self.folder / event["reply"]
        data = json.loads(reply.read_bytes())
        reply.unlink()
        return Reply(data, log)

    def _next_event(self, timeout: float) -> dict[str, Any] | None:
        # Waiting in slices lets Ctrl+C through on Windows.
        while timeout > 0.25:
            with suppress(queue.Empty):
                return self._events.get(timeout=0.25)
            timeout -= 0.25
        return self._events.get(timeout=timeout)

    def _crash(self, stage: str, log_start: int) -> ProviderError:
        process = self._process
        assert process is not None
        with suppress(subprocess.TimeoutExpired):
            process.wait(5)
        self._kill()
        log = self._read_log(log_start) + "".join(self._stray_output)
        last_words = "\n".join(log.strip().splitlines()[-6:])
        text = f"Its process ended ({describe_exit(process.returncode)})."
        return ProviderError(Failure(stage, text, kind="crash", detail=last_words), log)

    def _read_log(self, start: int) -> str:
        with (self.folder / LOG_NAME).open("rb") as file:
            file.seek(max(start, file.seek(0, os.SEEK_END) - _MOST_LOG_BYTES))
            # DirectML's build logs UTF-16 between other libraries' ASCII. Our names are ASCII, so NULs can just go.
            return file.read().replace(b"\0", b"").replace(b"\r", b"").decode(errors="replace")


def _listen(output: IO[bytes], events: "queue.Queue[dict[str, Any] | None]", stray: list[str]) -> None:
    with output:
        for raw in output:
            line = raw.decode(errors="replace")
            if line.startswith(EVENT_PREFIX) and line.endswith("\n"):
                events.put(json.loads(line.removeprefix(EVENT_PREFIX)))
            else:
                stray.append(line)
    events.put(None)
