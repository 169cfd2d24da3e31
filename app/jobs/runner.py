"""Starts jobs, and keeps a process warm so that the next one need not wait for imports."""

from typing import Any

from PySide6.QtCore import QObject, QTimer

from ..events import Event
from .codec import Pieces
from .job import Job
from .process import JobProcess


class JobRunner(QObject):
    def __init__(self, spare: JobProcess | None = None, parent: QObject | None = None) -> None:
        """Given a `spare`, it starts another whenever it falls idle. Every job still gets a fresh process."""
        super().__init__(parent)
        self.jobs: list[Job[Any]] = []
        """Running or waiting, oldest first."""
        self.changed: Event[[]] = Event()
        """A job came, went or made progress."""
        self.known: Pieces = {}
        """Parts of the open report, which jobs need not send again."""
        self._line: list[Job[Any]] = []
        self._processes: list[JobProcess] = []
        self._keeps_spare = spare is not None
        self._spare = self._adopt(spare) if spare else None
        self._next_turn = QTimer(self, singleShot=True, interval=0)
        self._next_turn.timeout.connect(self._move_on)

    @property
    def is_warm(self) -> bool:
        return self._spare is not None and self._spare.is_ready

    @property
    def in_line(self) -> list[Job[Any]]:
        """The jobs that take turns, of which the first is running."""
        return self._line[:]

    def start(self, job: Job[Any], in_turn: bool = False, cold: bool = False) -> None:
        """Jobs that take turns never run together, so none disturbs another's timing. `cold` leaves the spare."""
        self.jobs.append(job)
        job.progressed.connect(self.changed.emit)
        job.released.connect(lambda: self._forget(job))
        if in_turn:
            self._line.append(job)
        if not in_turn or self._line[0] is job:
            job.start(self._take_process(cold), self.known if in_turn else {})
        self.changed.emit()

    def shut_down(self) -> None:
        """Returns once no process or temporary file is left."""
        self._keeps_spare, self._spare = False, None
        for job in self.jobs[::-1]:
            job.abandon()
        for process in self._processes:
            process.kill()
        for process in self._processes[:]:
            process.wait()

    def _take_process(self, cold: bool) -> JobProcess:
        if cold or self._spare is None or not self._spare.is_alive:
            return self._adopt(JobProcess(preload=False))
        process, self._spare = self._spare, None
        return process

    def _adopt(self, process: JobProcess) -> JobProcess:
        process.setParent(self)
        process.ended.connect(self._release_ended)
        self._processes.append(process)
        return process

    def _release_ended(self) -> None:
        process = self.sender()
        if isinstance(process, JobProcess):
            self._processes.remove(process)
            self._spare = None if process is self._spare else self._spare
            process.deleteLater()

    def _forget(self, job: Job[Any]) -> None:
        self.jobs.remove(job)
        if job in self._line:
            self._line.remove(job)
        self._next_turn.start()
        self.changed.emit()

    def _move_on(self) -> None:
        if self._line and self._line[0].process is None:
            self._line[0].start(self._take_process(cold=False), self.known)
            self.changed.emit()
        elif self._keeps_spare and not self._line and self._spare is None:
            self._spare = self._adopt(JobProcess(preload=True))
