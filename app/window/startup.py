"""What the command line asked of the window: the first file and view, and `--screenshot` and `--timings`."""

import json
import logging
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from types import TracebackType
from typing import Any

from PySide6.QtCore import QBuffer, QObject

from ...model.errors import InputError
from ...model.files import write_atomically
from ...runtime.scratch import sweep_abandoned_folders
from ...widgets.graph.view import GraphView
from ...widgets.parts import Command, make_timer
from ...widgets.text_view import show_text
from ...workflows.request import Request
from ..commands import Status
from ..jobs.job import Job, JobFailure
from .main_window import GRAPH_PAGE, MainWindow

_log = logging.getLogger(__name__)
_POLL_MS = 20
_QUIET_S = 0.25
"""How long nothing must have happened for the window to count as idle."""

Steps = Iterator[Callable[[], bool]]
"""A script that yields what it waits for."""


class Startup(QObject):
    def __init__(
        self, window: MainWindow, path: Path | None, request: Request, screenshot: Path | None, view: str, timings: bool
    ) -> None:
        super().__init__(window)
        self._status = Status.DONE
        self._window, self._path, self._request = window, path, request
        self._screenshot, self._view, self._wants_timings = screenshot, view, timings
        self._timings: dict[str, float | None] = {"graph_s": None, "coloured_s": None}
        self._opened_at = self._busy_at = time.perf_counter()
        self._awaited: Callable[[], bool] = lambda: True
        self._steps = self._run_unattended() if screenshot or timings else self._run_attended()
        self._timer = make_timer(self, self._advance, _POLL_MS)
        self._timer.start()

    @property
    def exit_status(self) -> int:
        is_cut_short = self._window.is_unattended and self._timer.isActive()
        return Status.CANCELLED if is_cut_short else self._status

    def report_fault(self, kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        """For `sys.excepthook`: a fault in the window's own code is neither silent nor the end of the window."""
        detail = "".join(traceback.format_exception(kind, error, trace))
        _log.error("A fault in the window.\n%s", detail)
        if self._window.is_unattended:
            self._fail(detail, Status.NOT_ACHIEVED)
        elif "fault" not in self._window.notices.banners:
            details = Command("Details", lambda: show_text(self._window, "Fault", detail))
            text = f"onnxscope hit a fault of its own ({kind.__name__}: {error}). Please report it with its details."
            self._window.notify(text, "bad", [details], key="fault")

    def _advance(self) -> None:
        try:
            while self._awaited():
                self._awaited = next(self._steps)
        except StopIteration:
            self._timer.stop()

    def _run_attended(self) -> Steps:
        window = self._window
        job = self._open()
        opened = window.state.version
        window.controller.tabs.restore(show=job is None)
        if job:
            yield lambda: job.is_over or window.state.run is not None
        else:
            yield lambda: window.runner.is_warm or bool(window.runner.jobs)
        if not window.devices.statuses:
            window.devices.survey()
        sweep_abandoned_folders()
        if job:
            yield lambda: not window.runner.jobs
            if window.state.version is opened:
                self._show_view()

    def _run_unattended(self) -> Steps:
        window = self._window
        window.is_unattended, window.controller.keeper.is_on = True, False
        window.controller.job_failed.connect(self._note_failure)
        try:
            if self._wants_timings:
                # The clock starts as it would for a drop on a window that is already open.
                yield lambda: window.runner.is_warm or time.perf_counter() > self._opened_at + 30
                window.graph.view.graph_painted.connect(lambda: self._note_time("graph_s"))
                window.graph.view.colours_painted.connect(lambda: self._note_time("coloured_s"))
            self._open()
            yield self._is_idle
            if self._screenshot:
                window.devices.refresh()
                yield self._is_idle
                self._show_view()
                yield self._is_idle
                self._save_screenshot(self._screenshot)
            if self._wants_timings and window.state.report:
                print(json.dumps(self._timings), flush=True)
            if window.state.has_model and (whole := window.state.whole):
                for problem in whole.folder.problems if whole.folder else ():
                    self._fail(problem, Status.BAD_INPUT)
                for run in whole.runs:
                    if run.error:
                        self._fail(f"{run.provider}: {run.error.message}", Status.PROVIDER_FAILED)
        except InputError as error:
            self._fail(str(error), Status.BAD_INPUT)
        finally:
            window.close()

    def _open(self) -> Job[Any] | None:
        if self._path is None:
            return None
        request = self._request
        if not request.providers:
            usual = self._window.state.request
            # With no flag at all, a stored document keeps its own choices.
            is_bare = request == Request(request.model)
            request = None if is_bare else replace(request, providers=usual.providers, settings=usual.settings)
        self._opened_at = time.perf_counter()
        return self._window.controller.open(self._path, request)

    def _show_view(self) -> None:
        state, part = self._window.state, self._request.part
        if part and state.report and state.path and state.stage[0] != part:
            self._window.notify(f"`{state.path.name}` has no part called `{part}` that can be shown.", "warning")
        if self._window.state.report and self._view != GRAPH_PAGE and self._view in self._window.hooks.views:
            self._window.hooks.views[self._view]()
        # Afterwards, or a view that is slow to build would count as idle before it was laid out.
        self._busy_at = time.perf_counter()

    def _is_idle(self) -> bool:
        graphs = self._window.findChildren(GraphView)
        if self._window.runner.jobs or any(view.isVisible() and view.is_busy for view in graphs):
            self._busy_at = time.perf_counter()
        return time.perf_counter() > self._busy_at + _QUIET_S

    def _note_time(self, name: str) -> None:
        if self._timings[name] is None and self._window.state.report:
            self._timings[name] = round(time.perf_counter() - self._opened_at, 3)

    def _note_failure(self, _job: Job[Any], failure: JobFailure) -> None:
        self._fail(failure.message, Status.BAD_INPUT if failure.kind == "input" else Status.PROVIDER_FAILED)
        if failure.kind in ("bug", "crash"):
            print(failure.detail, file=sys.stderr)

    def _fail(self, message: str, status: Status) -> None:
        print(message, file=sys.stderr)
        self._status = min(self._status or status, status)

    def _save_screenshot(self, path: Path) -> None:
        picture = QBuffer()
        self._window.grab().save(picture, "PNG")
        write_atomically(path, bytes(picture.data().data()))
