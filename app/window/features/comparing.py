"""The Compare button and page."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ....report.document import Report, Run
from ....report.storage import is_report
from ....widgets.dialogs import choose_files
from ....widgets.popovers import ComparisonChooser
from ...jobs import tasks
from ...jobs.job import Job
from ..main_window import MainWindow
from ..state import Selection
from .provider_choice import provider_entry

if TYPE_CHECKING:
    from ....widgets.comparison.view import ComparisonView

_PAGE = "compare"


def install(window: MainWindow) -> None:
    comparing = Comparing(window)
    window.add_page(_PAGE, "Compare", comparing.build_view)
    window.hooks.views[_PAGE] = comparing.show_or_start
    window.hooks.openers.append(comparing.open_several_reports)
    window.hooks.compare_files = comparing.compare_files
    window.hooks.show_comparison = comparing.show_files


class Comparing:
    def __init__(self, window: MainWindow) -> None:
        self._window, self._state = window, window.state
        self._view: ComparisonView | None = None
        self._job: Job[Report] | None = None
        self._files: Report | None = None
        """A comparison of files. It stands apart from the open report, and has the page while it is set."""
        self._chosen: list[str] = []
        self._is_announced = False
        self._action = window.commands.add(
            "&Compare", self._choose, order=120, toolbar=320, icon="compare", shortcut="Ctrl+K",
            tip="Put providers, options or saved reports side by side", needs="report",
        )  # fmt: skip
        window.commands.add("Compare with a saved report…", self._choose_reports, order=121, needs="run")
        self._state.opened.connect(self._forget)
        self._state.changed.connect(self._update)
        self._state.selection_changed.connect(self._show_selection)
        window.page_changed.connect(lambda _: self._update())
        window.reveal_requested.connect(self._reveal)

    def build_view(self) -> "ComparisonView":
        from ....widgets.comparison.view import ComparisonView

        view = self._view = ComparisonView()
        view.nodes_selected.connect(lambda nodes: self._select(Selection(tuple(nodes))))
        view.edge_selected.connect(lambda tensor: self._select(Selection(tensor=tensor)))
        view.run_chosen.connect(self._show_run)
        return view

    def show_or_start(self) -> None:
        report = self._state.report
        if report and not report.comparison:
            if self._state.has_model:
                providers = [run.provider for run in report.runs]
                self.compare(providers if len(providers) > 1 else self._usual_choice())
            elif len(report.runs) > 1:
                self.compare_with_saved([])
        self._show_page()

    def compare(self, providers: list[str], with_own_options: bool = False) -> None:
        """`with_own_options` gives each provider the options last chosen for it, not all of them those in use."""
        self._chosen, self._files, request = providers, None, self._state.request
        if with_own_options:
            providers = [self._with_options(provider) for provider in providers]
            request = replace(request, settings=replace(request.settings, options={}, force_cpu=[]))
        job = self._window.controller.analyse("Comparing", tasks.compare, replace(request, providers=providers))
        self._job = job
        job.ended.connect(self._update)
        self._show_page()

    def compare_with_saved(self, paths: list[Path]) -> None:
        """The open report as it stands against saved ones. Nothing is run."""
        report, path = self._state.report, self._state.path
        if report and path:
            self._start(Job("Comparing", tasks.compare_with_saved, report, path, paths))

    def compare_files(self, paths: list[Path]) -> None:
        state = self._state
        request = state.request if state.path in paths else self._window.controller.blank_request()
        # Node ids mean other nodes in another file.
        settings = replace(request.settings, force_cpu=[])
        request = replace(request, model=paths[0], providers=request.providers or ["cpu"], settings=settings)
        self._start(Job("Comparing", tasks.compare, request, others=paths[1:]))

    def show_files(self, report: Report) -> None:
        self._files = report
        self._show_page()

    def _start(self, job: Job[Report]) -> None:
        self._job = job
        job.succeeded.connect(self.show_files)
        job.succeeded.connect(self._window.files_compared.emit)
        job.ended.connect(self._update)
        self._window.controller.start(job, in_turn=True)

    def open_several_reports(self, paths: list[Path]) -> bool:
        if len(paths) < 2 or not all(map(is_report, paths)):
            return False
        self._window.controller.open(paths[0]).succeeded.connect(lambda _: self.compare_with_saved(paths[1:]))
        return True

    def _usual_choice(self) -> list[str]:
        usable = [each for each in self._window.devices.statuses if each.available]
        chosen = [self._state.provider, *(each.id for each in usable if each.evidence == "hardware"), "cpu"]
        if len(set(chosen)) < 2:
            chosen += [each.id for each in usable]
        return list(dict.fromkeys(filter(None, chosen)))

    def _with_options(self, provider: str) -> str:
        is_current = provider == self._state.provider
        saved = self._window.settings.provider_options.get(provider, {})
        options = self._state.request.settings.options if is_current else saved
        return ",".join([provider, *(f"{key}={value}" for key, value in options.items())])

    def _choose(self) -> None:
        window, report = self._window, self._state.report
        if not self._state.has_model:
            if report and len(report.runs) > 1 and window.page != _PAGE:
                self.show_or_start()
            else:
                self._choose_reports()
            return
        usable = (each for each in window.devices.statuses if each.available)
        offered = [provider_entry(each) for each in usable]
        chooser = ComparisonChooser(window, offered, self._chosen or self._usual_choice())
        chooser.accepted.connect(lambda: self.compare(chooser.chosen(), with_own_options=True))
        chooser.saved_report_requested.connect(self._choose_reports)
        chooser.show_below(window.commands.toolbar.widgetForAction(self._action) or window.commands.toolbar)

    def _choose_reports(self) -> None:
        folder = self._state.path.parent if self._state.path else Path()
        choose_files(self._window, "Compare with", {"Reports": [".json"]}, folder, self.compare_with_saved)

    def _show_run(self, run: Run) -> None:
        if self._files:
            return
        if not self._state.has_model:
            self._state.show_run(run)
        elif run.provider != self._state.provider and not self._window.controller.is_analysing:
            self._window.controller.choose_provider(run.provider)

    def _show_page(self) -> None:
        self._is_announced = True
        self._window.show_page(_PAGE)
        self._update()

    def _forget(self) -> None:
        self._job, self._files, self._is_announced = None, None, False
        if self._view:
            self._view.show_report(None, None, False)

    def _update(self) -> None:
        report = self._files or self._state.report
        if report and report.comparison and not self._is_announced and not self._window.is_unattended:
            self._show_page()
        elif self._view and self._window.page == _PAGE:
            self._view.show_report(report, self._state.run, bool(self._job and not self._job.is_over))
            self._show_selection(None)

    @property
    def _shares_selection(self) -> bool:
        """Ids mean the same on the page as in the rest of the window only if its first model is the open one."""
        shown, opened = self._files, self._state.report
        return not shown or bool(opened and opened.model.sha256 == shown.model.sha256)

    def _select(self, selection: Selection) -> None:
        if self._shares_selection:
            self._state.select(selection)
        elif self._view:
            self._view.set_selection(selection.nodes, selection.tensor)

    def _show_selection(self, _source: object) -> None:
        if self._view and self._window.page == _PAGE and self._shares_selection:
            self._view.set_selection(self._state.selection.nodes, self._state.selection.tensor)

    def _reveal(self, selection: Selection) -> None:
        if self._view and self._window.page == _PAGE and selection.nodes and self._shares_selection:
            self._view.graphs.fly_to(selection.nodes)
