"""The Export menu."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QApplication, QMenu, QToolButton

from ....model.errors import InputError
from ....model.files import write_atomically
from ....report.document import Report, Run
from ....report.privacy import BundleOffer
from ....report.verdict import is_providers_fault
from ....runtime.scratch import make_scratch_folder, remove_folder
from ....widgets.dialogs import BundleDialog, choose_destination
from ....widgets.icons import set_icon
from ....widgets.parts import Command, add_to_menu
from ....workflows.destinations import check_destination
from ....workflows.request import Observer, Request
from ...jobs import tasks
from ...jobs.job import Job
from ...workspace.stages import with_room
from ..main_window import MainWindow
from ..opening import stem_of

_BUNDLE, _ISSUE, _TIMELINE = ".zip", ".md", ".trace.json"
_ABOUT_ONE_RUN = (_BUNDLE, _ISSUE, ".svg", ".png")


def install(window: MainWindow) -> None:
    saving = Saving(window)
    commands = window.commands
    save = partial(saving.export, ".json", "Report")
    commands.add("Save report…", save, menu="File", order=200, shortcut="Ctrl+S", needs="report")
    menu = QMenu("Export", window)
    menu.aboutToShow.connect(partial(saving.fill, menu))
    commands.place(menu, menu="File", order=210, needs="run")
    button = QToolButton(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
    button.setText("Export")
    button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    button.setMenu(menu)
    button.setShortcut("Ctrl+E")
    button.setToolTip("Save or copy the report (Ctrl+E)")
    set_icon(button, "export")
    commands.place(button, toolbar=400, needs="run")
    window.hooks.verdict_buttons.append(saving.verdict_buttons)


def announce_saved(window: MainWindow, path: Path) -> None:
    folder = QUrl.fromLocalFile(str(path.parent))
    show = Command("Show in folder", lambda: QDesktopServices.openUrl(folder))
    window.notify(f"Saved `{path.name}`.", "good", [show], key="saved")


class Saving:
    def __init__(self, window: MainWindow) -> None:
        self._window = window

    def verdict_buttons(self, run: Run) -> list[Command]:
        report = self._window.state.report
        is_bug = report is not None and is_providers_fault(run, report.model)
        return [Command("Report this…", self.bundle, "Make a bundle for a bug report")] if is_bug else []

    def fill(self, menu: QMenu) -> None:
        """When opened, because the formats are not worth importing at start-up."""
        from ....report.exports import formats

        report = self._window.state.report
        is_timed = bool(report and any(run.timing for run in report.runs))
        menu.clear()
        menu.addAction("Bundle for a bug report…", self.bundle)
        menu.addAction("Copy as GitHub issue", self.copy_issue)
        menu.addSeparator()
        for each in formats():
            if each.suffix != _BUNDLE:
                export = partial(self.export, each.suffix, each.title)
                can_write = is_timed or each.suffix != _TIMELINE
                add_to_menu(menu, Command(f"{each.title} ({each.suffix})…", export, enabled=can_write))

    def export(self, suffix: str, title: str) -> None:
        report = self._report_for(suffix)
        request = self._request_to_reduce(report, suffix)

        def write(path: Path) -> None:
            job = Job(f"Writing {path.name}", tasks.export, report, path, request, Observer())
            self._window.controller.start(job, in_turn=request is not None, outlives_file=True)
            job.succeeded.connect(lambda _: announce_saved(self._window, path))

        choose_destination(self._window, title, self._suggested(suffix), write)

    def copy_issue(self) -> None:
        def copy(text: str) -> None:
            QApplication.clipboard().setText(text)
            self._window.notify("Copied. Paste it into a new issue on GitHub.", "good", key="saved")

        report = self._report_for(_ISSUE)
        request = self._request_to_reduce(report, _ISSUE)
        job = Job("Writing the issue", tasks.issue_text, report, request, Observer())
        self._window.controller.start(job, in_turn=request is not None).succeeded.connect(copy)

    def bundle(self) -> None:
        """Build it aside first, so that the user sees every file before anything is saved."""
        window, state = self._window, self._window.state
        folder = make_scratch_folder()
        suggested = self._suggested(_BUNDLE)
        report = self._report_for(_BUNDLE)
        job = Job("Making the bundle", tasks.stage_bundle, report, folder, state.has_model, state.request, Observer())
        window.controller.start(job, in_turn=True)

        def review(offers: list[BundleOffer]) -> None:
            contents = {offer.path: offer.path.read_bytes() for offer in offers}
            dialog = BundleDialog(window, offers)
            dialog.ask(lambda: choose(contents[dialog.offer.path]))

        def choose(content: bytes) -> None:
            choose_destination(window, "Bundle", suggested, partial(keep, content))

        def keep(content: bytes, path: Path) -> None:
            try:
                check_destination(path, report.sources.paths)
                write_atomically(path, content)
            except InputError as error:
                window.notify(str(error), "bad", [Command("Save elsewhere…", partial(choose, content))], key="saved")
            else:
                announce_saved(window, path)

        job.succeeded.connect(review)
        job.ended.connect(lambda: remove_folder(folder))

    def _request_to_reduce(self, report: Report, suffix: str) -> Request | None:
        """Only where there is a bug, since reducing must wait for its turn on the device."""
        from ....report.bugs import wants_reduction

        state = self._window.state
        return state.request if state.has_model and wants_reduction(report, suffix) else None

    def _report_for(self, suffix: str) -> Report:
        """A form that tells of one run would pick the worst, but the user means the one on screen."""
        state = self._window.state
        report, run = state.report, state.run
        assert report and state.whole, "Every export needs a report."
        if suffix not in _ABOUT_ONE_RUN:
            return report if suffix == _TIMELINE else with_room(state.whole, state.request.memory_bytes)
        if run and run is not report.main_run:
            return report.model_copy(update={"runs": [run], "comparison": None})
        return report

    def _suggested(self, suffix: str) -> Path:
        source = self._window.state.path or Path("report")
        return source.with_name(f"{stem_of(source).removesuffix('.onnxscope')}.onnxscope{suffix}")
