"""One call of a workflow in a job process."""

import json
import logging
import pickle
from base64 import b64decode, b64encode
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, Generic, Literal, ParamSpec, TypeVar

from PySide6.QtCore import QTimer

from ...report.document import Report
from ...runtime.scratch import make_scratch_folder
from ..events import Event
from .codec import Decoder, Encoder, Pieces, digests
from .process import JobProcess

P = ParamSpec("P")
T = TypeVar("T")

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class JobFailure:
    kind: Literal["input", "provider", "cancelled", "crash", "bug"]
    message: str
    stage: str = ""
    """The last one that the workflow announced."""
    detail: str = ""


class Job(Generic[T]):
    """Nothing is emitted before the event loop turns, so listeners can connect after the job was started."""

    def __init__(self, title: str, function: Callable[P, T], /, *arguments: P.args, **options: P.kwargs) -> None:
        """`function` is one of `tasks`. If it takes an `observer`, it gets the job's own."""
        self.title, self.function = title, function
        self.stage = title
        self.fraction: float | None = None
        self.is_over = False
        self.is_cancelling = False
        self.cancel_grace_ms = 3000
        """How long it has, once it is cancelled, to hand over what it has."""
        self.wants_bare_graph = True
        """Whether reports that have no run yet are published."""

        self.progressed: Event[[]] = Event()
        self.published: Event[[Report]] = Event()
        self.succeeded: Event[[T]] = Event()
        self.failed: Event[[JobFailure]] = Event()
        self.ended: Event[[]] = Event()
        """Last of all, and the only event of a job that was abandoned."""
        self.reported: Event[[Report]] = Event()
        """For each report, published or last. Unlike the four events above, it is never held back."""
        self.released: Event[[]] = Event()
        """It needs its process no longer. Never held back either; `result` is set if it succeeded."""
        self.result: T | None = None

        self._held: dict[Event[...], tuple[Any, ...]] | None = None
        self.process: JobProcess | None = None
        given: dict[int | str, object] = {**dict(enumerate(arguments)), **options}
        self._reports = {place: value for place, value in given.items() if isinstance(value, Report)}
        # Pickled now, so that what the caller changes later does not reach a job that waits for its turn.
        self._arguments = pickle.dumps(given | dict.fromkeys(self._reports))
        self._decoder = Decoder()
        self._reader: Generator[None, bytes, Any] | None = None
        self._is_reading_result = False

    @property
    def pieces(self) -> Pieces:
        """The parts of the last report, which a later job need not send again."""
        return self._decoder.pieces

    def start(self, process: JobProcess, known: Pieces) -> None:
        self.process, self._decoder = process, Decoder(known)
        try:
            process.folder = make_scratch_folder()
        except OSError as error:
            message = f"Cannot make a temporary folder: {error.strerror or error}."
            QTimer.singleShot(0, process, lambda: self._fail("input", message))
            return
        order = {
            "function": [self.function.__module__, self.function.__name__],
            "arguments": b64encode(self._arguments).decode(),
            "reports": list(self._reports),
            "folder": str(process.folder),
            "known": digests(known),
            "wants_bare_graph": self.wants_bare_graph,
        }
        process.hear = self._hear
        process.ended.connect(self._on_process_ended)
        process.send([json.dumps(order).encode()])
        for report in self._reports.values():
            process.send(Encoder().lines(report, Report))

    def cancel(self) -> None:
        """Interrupt the workflow, which may still hand over what it has. Asking twice ends it at once."""
        if self.is_over:
            return
        if self.process is None or self.is_cancelling:
            self._fail("cancelled", "Cancelled.")
            return
        self.is_cancelling = True
        self.process.send([b"cancel"])
        QTimer.singleShot(self.cancel_grace_ms, self.process, self.cancel)
        self.progressed.emit()

    def abandon(self) -> None:
        """End it at once, because nobody wants its answer any more."""
        if not self.is_over:
            self.is_over, self._held = True, None
            self._end()
        elif self._held is not None:
            self._held = None
            self._tell(self.ended)

    def hold(self) -> None:
        """It works on, but its listeners hear nothing until `resume`, because what it is about is off screen."""
        if self._held is None and not self.is_over:
            self._held = {}

    def resume(self) -> None:
        held, self._held = self._held or {}, None
        for event, values in held.items():
            self._tell(event, *values)

    def _tell(self, event: Event[...], *values: object) -> None:
        if self._held is not None:
            self._held[event] = values
            return
        event.emit(*values)
        if event is self.ended:
            # Listeners hold reports; without these cycles they are freed at once, with no pause for the collector.
            for each in (self.published, self.succeeded, self.failed, self.ended):
                each.clear()

    def _hear(self, line: bytes) -> None:
        try:
            if line.startswith(b"!"):
                self._reader = None
                message = json.loads(line[1:])
            elif self._reader:
                self._reader.send(line)
                return
            else:
                return
        except StopIteration as arrived:
            message = {"event": "value", "value": arrived.value}
        except (ValueError, KeyError, TypeError) as error:
            message = {"event": "failure", "kind": "bug", "message": "The job's answer is unreadable.", "detail": error}
        self._act_on(message)

    def _act_on(self, message: dict[str, Any]) -> None:
        match message["event"]:
            case "progress":
                self.stage, self.fraction = message["stage"], message["fraction"]
                self.progressed.emit()
            case "result":
                self._finish(self.succeeded, pickle.loads(b64decode(message["pickle"])))
            case "report" | "last report" as event:
                self._is_reading_result = event == "last report"
                self._reader = self._decoder.start(Report)
            case "value" if self._is_reading_result:
                self._finish(self.succeeded, message["value"])
            case "value":
                self.reported.emit(message["value"])
                self._tell(self.published, message["value"])
            case "failure":
                self._fail(message["kind"], message["message"], str(message.get("detail", "")))

    def _on_process_ended(self) -> None:
        if self.is_cancelling:  # A cancel that comes before the workflow has begun ends the process without a word.
            self._fail("cancelled", "Cancelled.")
        elif self.process and not self.is_over:
            detail = self.process.error_output.decode(errors="replace")
            self._fail("crash", f"The analysis process {self.process.describe_end()}.", detail)

    def _fail(self, kind: Any, message: str, detail: str = "") -> None:
        if not self.is_over:
            level = logging.INFO if kind in ("cancelled", "input") else logging.ERROR
            _log.log(level, "%s ended at '%s': %s", self.title, self.stage, f"{message}\n{detail}".strip())
        self._finish(self.failed, JobFailure(kind, message, self.stage, detail))

    def _finish(self, event: Event[[Any]], outcome: Any) -> None:
        if self.is_over:
            return
        self.is_over = True
        try:
            if event is self.succeeded:
                self.result = outcome
                if isinstance(outcome, Report):
                    self.reported.emit(outcome)
            self._tell(event, outcome)
        finally:
            self._end()

    def _end(self) -> None:
        if self.process:
            self.process.kill()
        self.released.emit()
        self._tell(self.ended)
        for event in (self.progressed, self.reported, self.released):
            event.clear()
        self.result = None
        self.process, self._reader, self._decoder, self._reports = None, None, Decoder(), {}
