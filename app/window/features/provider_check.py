"""Checking the providers, as `providers --check` does."""

from functools import cache
from pathlib import Path
from typing import Any

from ....widgets.dialogs import choose_destination
from ...jobs import tasks
from ...jobs.job import Job
from ..main_window import MainWindow


def install(window: MainWindow) -> None:
    checking = cache(lambda: Checking(window))
    window.hooks.check_providers = lambda: checking().start()
    tip = "Run a small known model on each provider, and get a report to share"
    window.commands.add("&Check providers…", window.hooks.check_providers, menu="Help", order=50, tip=tip)


class Checking:
    def __init__(self, window: MainWindow) -> None:
        from ....widgets.check_dialog import CheckDialog

        self._window = window
        self._job: Job[Any] | None = None
        self.dialog = dialog = CheckDialog(window)
        dialog.again_requested.connect(self.start)
        dialog.save_requested.connect(self._ask_where)
        dialog.progress.cancel_clicked.connect(lambda: self._job and self._job.cancel())
        dialog.finished.connect(lambda: self._job and self._job.abandon())

    def start(self) -> None:
        dialog = self.dialog
        dialog.show()
        dialog.raise_()
        if self._job and not self._job.is_over:
            return
        dialog.show_running()
        job = self._job = Job("Checking providers", tasks.check_providers)
        self._window.runner.start(job, True, cold=True)  # In turn, since it measures.
        job.progressed.connect(lambda: dialog.progress.show_progress(job.stage, job.fraction, 0))
        job.succeeded.connect(dialog.show_result)
        job.failed.connect(lambda failure: dialog.show_failure(failure.message))
        job.ended.connect(dialog.progress.show_idle)
        dialog.progress.show_progress(job.stage, None, 0)

    def _ask_where(self, text: str) -> None:
        def save(path: Path) -> None:
            job = Job("Saving the report", tasks.save_text, text, path, [])
            self._window.controller.start(job, quiet=True, outlives_file=True)
            job.succeeded.connect(lambda _: self.dialog.progress.show_remark(f"Saved {path.name}."))
            job.failed.connect(lambda failure: self.dialog.banner.show_message(failure.message, "bad"))

        choose_destination(self.dialog, "Report", Path.home() / "provider-check.md", save)
