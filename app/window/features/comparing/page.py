"""The Compare button and page."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from .....model.folders.results import stage_of
from .....profiler.comparison.results import Entry
from .....report.document import Report, Run
from .....widgets.popovers import ComparisonChooser
from ....jobs import tasks
from ....jobs.job import Job
from ....workspace.stages import for_every_stage
from ...main_window import MainWindow
from ...state import Selection
from ..provider_choice import provider_entry
from .files import FileComparison

if TYPE_CHECKING:
    from .....widgets.comparison.view import ComparisonView

_PAGE = "compare"


class ComparePage:
    def __init__(self, window: MainWindow, files: FileComparison, explain: Callable[[Entry], object]) -> None:
        """`explain` shows how an entry's outputs differ from the first's."""
        self._window, self._state, self._files, self._explain = window, window.state, files, explain
        self._view: ComparisonView | None = None
        self._job: Job[Report] | None = None
        self._chosen: list[str] = []
        self._is_announced = False
        self._action = window.commands.add(
            "&Compare", self._choose, order=120, toolbar=320, icon="compare", shortcut="Ctrl+K",
            tip="Put providers, options, models or saved reports side by side", needs="report",
        )  # fmt: skip
        window.add_page(_PAGE, "Compare", self.build_view)
        window.hooks.views[_PAGE] = self.show_or_start
        files.shown.connect(self._show_files)
        self._state.opened.connect(self._forget)
        self._state.changed.connect(self._update)
        self._state.selection_changed.connect(self._show_selection)
        window.page_changed.connect(lambda _: self._update())
        window.reveal_requested.connect(self._reveal)

    def build_view(self) -> "ComparisonView":
        from .....widgets.comparison.view import ComparisonView

        view = self._view = ComparisonView()
        view.nodes_selected.connect(lambda nodes: self._select(Selection(tuple(nodes))))
        view.edge_selected.connect(lambda tensor: self._select(Selection(tensor=tensor)))
        view.explanation_requested.connect(self._explain)
        view.run_chosen.connect(self._show_run)
        return view

    def show_or_start(self) -> None:
        report = self._state.report
        if report and self._state.whole and not self._state.whole.comparison:
            if self._state.has_model:
                providers = [run.provider for run in report.runs]
                self.compare(providers if len(providers) > 1 else self._usual_choice())
            elif len(report.runs) > 1:
                self._files.compare_with_saved([])
        self._show_page()

    def compare(self, providers: list[str], with_own_options: bool = False) -> None:
        """`with_own_options` gives each provider the options last chosen for it, not all of them those in use."""
        self._files.forget()
        self._chosen, request = providers, for_every_stage(self._state.request)
        if with_own_options:
            providers = [self._with_options(provider) for provider in providers]
            request = replace(request, settings=replace(request.settings, options={}, force_cpu=[]))
        job = self._window.controller.analyse("Comparing", tasks.compare, replace(request, providers=providers))
        self._job = job
        job.ended.connect(self._update)
        self._show_page()

    def _show_files(self) -> None:
        if (job := self._files.job) and job is not self._job:
            self._job = job
            job.ended.connect(self._update)
        self._show_page()

    def _usual_choice(self) -> list[str]:
        usable = [each for each in self._window.devices.statuses if each.available and not each.environment.is_remote]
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
                self._files.choose()
            return
        usable = (each for each in window.devices.statuses if each.available)
        offered = [provider_entry(each) for each in usable]
        chooser = ComparisonChooser(window, offered, self._chosen or self._usual_choice())
        chooser.accepted.connect(lambda: self.compare(chooser.chosen(), with_own_options=True))
        chooser.files_requested.connect(self._files.choose)
        chooser.show_below(window.commands.toolbar.widgetForAction(self._action) or window.commands.toolbar)

    def _show_run(self, run: Run) -> None:
        if self._files.report:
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
        self._job, self._is_announced = None, False
        if self._view:
            self._view.show_report(None, None, False)

    def _update(self) -> None:
        whole = self._state.whole
        if whole and whole.comparison and self._window.page == _PAGE and not self._files.report:
            # A folder's comparison has the graph of one stage.
            self._window.controller.show_stage(stage_of(whole))
        report = self._files.on_show
        if report and report.comparison and not self._is_announced and not self._window.is_unattended:
            self._show_page()
        elif self._view and self._window.page == _PAGE:
            self._view.show_report(report, self._state.run, bool(self._job and not self._job.is_over))
            self._show_selection(None)

    @property
    def _shares_selection(self) -> bool:
        return not self._files.report or self._files.is_open(self._files.report.model.sha256)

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
