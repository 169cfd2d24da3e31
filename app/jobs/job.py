"""One call of a workflow in a job process."""

import json
from collections.abc import Generator, Mapping
from dataclasses import dataclass, is_dataclass
from pathlib import PurePath
from typing import Any, Generic, Literal, TypeVar

from pydantic_core import to_jsonable_python
from PySide6.QtCore import QTimer

from ...report.document import Report
from ...report.walking import field_names
from ...runtime.scratch import make_scratch_folder
from ...workflows.request import Request
from ..events import Event
from .codec import Decoder, Encoder, Pieces, digests
from .process import JobProcess

T = TypeVar("T")

_CANCEL_GRACE_MS = 3000


@dataclass(frozen=True)
class JobFailure:
    kind: Literal["input", "provider", "cancelled", "crash", "bug"]
    message: str
    stage: str = ""
    """The last one that the workflow announced."""
    detail: str = ""


class Job(Generic[T]):
    """Nothing is emitted before the event loop turns, so listeners can connect after the job was started."""

    def __init__(
        self, workflow: str, returns: type[T], title: str, request: Request, arguments: Mapping[str, object]
    ) -> None:
        self.workflow = workflow
        """A function's name within the package, such as `workflows.inspection.inspect`."""
        self.title = title
        self.request = request
        self.stage = title
        self.fraction: float | None = None
        self.is_over = False
        self.is_cancelling = False
        self.wants_bare_graph = True
        """Whether reports that have no run yet are published."""

        self.progressed: Event[[]] = Event()
        self.published: Event[[Report]] = Event()
        self.succeeded: Event[[T]] = Event()
        self.failed: Event[[JobFailure]] = Event()
        self.ended: Event[[]] = Event()
        """Last of all, and the only event of a job that was abandoned."""

        self.process: JobProcess | None = None
        self._returns = returns
        self._arguments = arguments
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
        reports = {name: value for name, value in self._arguments.items() if isinstance(value, Report)}
        order = {
            "workflow": self.workflow,
            "request": self.request,
            "arguments": {name: value for name, value in self._arguments.items() if name not in reports},
            "reports": list(reports),
            "folder": process.folder,
            "known": digests(known),
            "wants_bare_graph": self.wants_bare_graph,
        }
        process.hear = self._hear
        process.ended.connect(self._on_process_ended)
        process.send([json.dumps(order, default=_plain).encode()])
        for report in reports.values():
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
        QTimer.singleShot(_CANCEL_GRACE_MS, self.process, self.cancel)
        self.progressed.emit()

    def abandon(self) -> None:
        """End it at once, because nobody wants its answer any more."""
        if not self.is_over:
            self.is_over = True
            self._end()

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
            case "report" | "result" as event:
                self._is_reading_result = event == "result"
                self._reader = self._decoder.start(self._returns if self._is_reading_result else Report)
            case "value" if self._is_reading_result:
                self._finish(self.succeeded, message["value"])
            case "value":
                self.published.emit(message["value"])
            case "failure":
                self._fail(message["kind"], message["message"], str(message.get("detail", "")))

    def _on_process_ended(self) -> None:
        if self.process and not self.is_over:
            detail = self.process.error_output.decode(errors="replace")
            self._fail("crash", f"The analysis process {self.process.describe_end()}.", detail)

    def _fail(self, kind: Any, message: str, detail: str = "") -> None:
        self._finish(self.failed, JobFailure(kind, message, self.stage, detail))

    def _finish(self, event: Event[[Any]], outcome: object) -> None:
        if self.is_over:
            return
        self.is_over = True
        try:
            event.emit(outcome)
        finally:
            self._end()

    def _end(self) -> None:
        if self.process:
            self.process.kill()
        self.ended.emit()
        # Listeners hold reports; without these cycles they are freed at once, with no pause for the collector.
        for event in (self.progressed, self.published, self.succeeded, self.failed, self.ended):
            event.clear()
        self.process, self._reader, self._decoder, self._arguments = None, None, Decoder(), {}


def _plain(value: Any) -> object:
    """Not left to pydantic alone, which refuses file names that are not valid Unicode."""
    if isinstance(value, PurePath):
        return str(value)
    if is_dataclass(value):
        return {name: getattr(value, name) for name in field_names(value)}
    return to_jsonable_python(value)
