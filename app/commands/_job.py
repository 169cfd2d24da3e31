"""Running a workflow from the command line: progress, cancelling, output and exit status.

Each form of output is imported only when it is asked for, since importing is most of the time on a small model.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import typer

from ...compiler.results import WILL_NOT_LOAD
from ...model.units import printable
from ...report.document import Report
from ...runtime.results import Failure, MachineError, is_out_of_reach
from ...runtime.scratch import sweep_abandoned_folders
from ...workflows.default_provider import with_a_provider
from ...workflows.request import Request
from ..terminal.progress import TerminalProgress
from . import Status


def has_failed(report: Report) -> bool:
    """A session that is foreseen not to load counts as it would on the real provider."""
    runs = (run.error or any(each.code == WILL_NOT_LOAD for each in run.findings) for run in report.runs)
    return any(runs) or any(each.error for each in report.generations or ())


class ModelJob:
    def __init__(self, request: Request, as_json: bool, report_path: Path | None, share_values: bool) -> None:
        self.request, self.as_json, self.report_path = request, as_json, report_path
        self.share_values = share_values

    def run(self, workflow: Callable[..., Report], **arguments: Any) -> Report:
        """After Ctrl+C, what was learnt so far is written and the command ends."""
        sweep_abandoned_folders()
        progress = TerminalProgress()
        try:
            with progress:
                return with_a_provider(workflow, self.request, progress, **arguments)
        except MachineError as error:
            if error.report is None:
                raise
            self.finish(error.report)
        except KeyboardInterrupt:
            message = f"Cancelled at this stage: {progress.stage}."
            print(f"onnxscope: {message}", file=sys.stderr)
            if progress.report is None:
                raise typer.Exit(Status.CANCELLED) from None
            runs = progress.report.runs
            for run in [each for each in runs if each.summary is None and each.error is None] or runs[-1:]:
                run.error = run.error or Failure(progress.stage, message, kind="cancelled")
            self._deliver(progress.report, is_cancelled=True)
            raise typer.Exit(Status.CANCELLED) from None

    def finish(self, report: Report, status: Status | None = None) -> NoReturn:
        """With no `status`, it is 3 if a provider failed, 2 if the file is at fault, and otherwise 0."""
        self._deliver(report)
        if status is None or any(is_out_of_reach(run.error) for run in report.runs):
            status = Status.PROVIDER_FAILED if has_failed(report) else Status.DONE
        raise typer.Exit(Status.BAD_INPUT if report.has_problems else status)

    def _deliver(self, report: Report, is_cancelled: bool = False) -> None:
        if self.as_json:
            from ...report.storage import report_json

            print(report_json(report))
            for run in (*report.runs, *(report.generations or ())):
                if run.error:
                    print(f"onnxscope: {printable(run.error.message)}", file=sys.stderr)
        else:
            from ...report.exports.terminal import print_report

            print_report(report)
        if self.report_path:
            from ..terminal.saving import save

            save(report, self.report_path, None if is_cancelled else self.request, self.share_values)
