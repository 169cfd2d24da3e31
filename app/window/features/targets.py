"""The Targets page: the user's set of targets, and asking each of them about the open model."""

from dataclasses import replace
from typing import TYPE_CHECKING

from ....report.document import Run
from ....runtime.results import ProviderStatus, labelled
from ....runtime.target_sets import every_accelerator
from ....widgets.parts import Command, make_timer
from ...jobs import tasks
from ...workspace.stages import for_every_stage
from ..main_window import GRAPH_PAGE, MainWindow
from ..state import Selection
from .provider_choice import provider_entry, settings_for, use_provider

if TYPE_CHECKING:
    from ....report.sections.targets import TargetRow
    from ....widgets.targets_view import TargetsView

_PAGE = "targets"
_CHOSEN = "targets.chosen"


def install(window: MainWindow) -> None:
    window.add_page(_PAGE, "Targets", Targets(window).build_view)


class Targets:
    """Nothing is asked while the page is hidden. The answers are runs of the open report, like any others."""

    def __init__(self, window: MainWindow) -> None:
        self._window, self._state = window, window.state
        self._view: TargetsView | None = None
        given = window.state.request.providers
        self._given = list(given) if len(given) > 1 else []
        """Several that were named on the command line stand in for the stored set."""
        self._asked: set[str] = set()
        """Each is asked once, so that one which fails or is cancelled is not asked for ever."""

    def build_view(self) -> "TargetsView":
        from ....widgets.targets_view import TargetsView

        window = self._window
        self._view = view = TargetsView()
        view.target_opened.connect(self._open)
        view.cause_opened.connect(self._open)
        view.choice_changed.connect(self._choose)
        view.get_requested.connect(lambda status: window.hooks.get_provider(status))
        # Not at once: a request that has just changed is about to start its own inspection.
        soon = make_timer(view, self._ask, once=True)
        for event in (self._state.request_changed, window.devices.changed, window.page_changed):
            event.connect(lambda *_: self._asked.clear())
            event.connect(lambda *_: soon.start())
        for event in (self._state.changed, window.controller.analysis_ended):
            event.connect(soon.start)
        self._state.changed.connect(self._show)
        window.page_changed.connect(lambda _: self._show())
        soon.start()
        self._show()
        return view

    @property
    def _chosen(self) -> list[str]:
        stored = [each for each in self._window.settings.value(_CHOSEN, []) if isinstance(each, str)]
        statuses = self._window.devices.statuses
        elsewhere = [each.id for each in statuses if each.environment.is_remote and each.id == self._state.provider]
        return self._given or stored or [*every_accelerator(statuses), *elsewhere]

    @property
    def _askable(self) -> list[str]:
        return [each for each in self._chosen if each in self._given or self._status(each).available]

    @property
    def _runs(self) -> dict[str, Run]:
        return {run.provider: run for run in self._state.report.runs} if self._state.report else {}

    def _status(self, provider: str) -> ProviderStatus:
        gone = ProviderStatus(provider, provider, "gpu", False, reason="Its runtime or device is no longer here.")
        return self._window.devices.status(provider) or gone

    def _choose(self, providers: list[str]) -> None:
        self._given = []
        self._window.settings.store(_CHOSEN, providers)
        self._ask()

    def _ask(self, again: bool = False) -> None:
        window, state, runs = self._window, self._state, self._runs
        if again:
            self._asked.clear()
        if window.page == _PAGE and state.has_model and not window.devices.statuses and not self._asked:
            self._asked.add("")
            window.devices.survey()
        if window.page == _PAGE and state.has_model and state.report and not window.controller.is_analysing:
            answered = {
                name for name, run in runs.items() if (run.summary and not run.error) or (run.error and not again)
            }
            if wanted := [each for each in self._askable if each not in answered | self._asked]:
                # A request has one set of settings, so targets with others of their own wait for the next.
                settings = settings_for(window, wanted[0])
                wanted = [each for each in wanted if settings_for(window, each) == settings]
                self._asked.update(wanted)
                request = for_every_stage(replace(state.request, providers=wanted, settings=settings))
                window.controller.analyse("Asking each target", tasks.inspect, request)
        self._show()

    def _open(self, provider: str, nodes: list[str] | None = None) -> None:
        window, state = self._window, self._state
        if state.has_model and provider not in self._askable:
            return
        if not state.has_model:
            state.show_run(self._runs[provider])
        elif provider != state.provider:
            use_provider(window, provider)
        window.show_page(GRAPH_PAGE)
        if nodes:
            window.reveal(Selection(tuple(nodes)))

    def _show(self) -> None:
        from ....report.sections.targets import headline, shared_causes
        from ....widgets.targets_view import Choice

        window, state, runs = self._window, self._state, self._runs
        if self._view is None or window.page != _PAGE:
            return
        statuses = [each for each in window.devices.statuses if each.device != "cpu"] if state.has_model else []
        askable = self._askable if state.has_model else list(runs)
        chosen = self._chosen if state.has_model and statuses else askable
        rows = {provider: self._row(provider, provider in askable) for provider in chosen}
        asked = [rows[each] for each in askable]
        causes = shared_causes([runs[each] for each in askable if each in runs], state.graph) if state.graph else []
        if asked:
            text = headline(asked).text
        elif state.has_model:
            text = "None of these targets can be asked here." if statuses else "Looking for devices…"
        else:
            text = "This report has no target."
        self._view.show_targets(text, list(rows.values()), causes)
        listed = {each.id: each for each in statuses} | {each: self._status(each) for each in chosen if statuses}
        choices = [Choice(*provider_entry(each)[:2], each.id in chosen) for each in listed.values()]
        choices.sort(key=lambda each: not listed[each.provider].available)
        self._view.show_commands(self._commands(asked) if state.has_model else [], choices)
        missing = (each for each in listed.values() if not each.available and each.id not in askable)
        self._view.show_missing(
            sorted(missing, key=lambda each: (each.id not in chosen, not each.did_not_start, not each.idle_npu))
        )

    def _row(self, provider: str, can_ask: bool) -> "TargetRow":
        from ....report.sections.targets import TargetRow, target_row

        run, status, graph = self._runs.get(provider), self._status(provider), self._state.graph
        title = labelled(status.title, provider)
        if not can_ask:
            return TargetRow(provider, title, worst="Not available here", account=f"{status.reason} {status.next_step}")
        if run and graph and (run.summary or run.error):
            return target_row(run, graph)
        return TargetRow(provider, title, worst="Asking…" if self._window.controller.is_analysing else "Not asked")

    def _commands(self, rows: "list[TargetRow]") -> list[Command]:
        window, report = self._window, self._state.report
        is_idle = not window.controller.is_analysing
        again = Command("Ask again", lambda: self._ask(again=True), "Those that gave no answer")
        can_gain = any(row.tone in ("warning", "bad") for row in rows) or bool(report and report.model.faults)
        tip = "Look for one model that is best over all these targets, on a copy"
        fix = Command("Fix for all", lambda: window.hooks.fix_for_all(self._askable), tip, bool(rows) and can_gain)
        return [again, fix] if is_idle and any(row.share is None for row in rows) else [fix]
