"""The status bar: what is running with its Cancel button, and the device that the run on screen was bound to."""

from typing import Any

from ....widgets.status import DeviceLabel, ProgressLine
from ...jobs.job import Job
from ..main_window import MainWindow


def install(window: MainWindow) -> None:
    line, device = ProgressLine(), DeviceLabel()
    window.statusBar().setSizeGripEnabled(False)
    # Qt hides a widget that is not permanent behind every tip and message, so the line shows those itself.
    window.statusBar().addPermanentWidget(line, 1)
    window.statusBar().messageChanged.connect(line.show_remark)
    window.statusBar().addPermanentWidget(device)

    def foremost() -> Job[Any] | None:
        running = [job for job in window.runner.jobs if job.process]
        return running[-1] if running else None

    def cancel() -> None:
        if job := foremost():
            job.cancel()

    def update() -> None:
        job = foremost()
        action.setEnabled(job is not None)
        if job:
            stage, document = "Cancelling" if job.is_cancelling else job.stage, window.controller.document_of(job)
            # Cancel must not seem to be about the tab on screen.
            whose = f"{document.name}: " if document and document is not window.state.document else ""
            line.show_progress(whose + stage, job.fraction, len(window.runner.jobs) - 1)
        else:
            line.show_idle()

    action = window.commands.add(
        "&Cancel", cancel, order=900, icon="stop", shortcut="Ctrl+.", tip="Stop the running job"
    )
    line.cancel_clicked.connect(cancel)
    window.runner.changed.connect(update)
    window.state.opened.connect(update)
    window.state.changed.connect(lambda: device.show_run(window.state.run))
    update()
