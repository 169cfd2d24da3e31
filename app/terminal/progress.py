"""A workflow's progress on standard error, where that is a terminal."""

import sys
from typing import TYPE_CHECKING, Self

from ...model.units import printable
from ...workflows.request import Observer

if TYPE_CHECKING:
    from rich.progress import Progress

    from ...report.document import Report


class TerminalProgress(Observer):
    def __init__(self) -> None:
        self.stage = "Starting"
        self.report: Report | None = None
        self._display: Progress | None = None

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

            columns = SpinnerColumn("line"), TextColumn("{task.description}", markup=False), BarColumn(20)
            console = Console(stderr=True)
            self._display = Progress(
                *columns, TimeElapsedColumn(), console=console, transient=True, refresh_per_second=4
            )
            self._display.add_task(self.stage, total=None)
            self._display.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._display:
            self._display.stop()

    def progress(self, stage: str, fraction: float | None = None) -> None:
        self.stage = stage
        if self._display:
            (task,) = self._display.tasks
            task.total = None if fraction is None else 1.0
            self._display.update(task.id, description=printable(stage), completed=fraction or 0)

    def warn(self, text: str) -> None:
        print(printable(f"onnxscope: {text}"), file=sys.stderr)

    def publish(self, report: "Report") -> None:
        self.report = report
