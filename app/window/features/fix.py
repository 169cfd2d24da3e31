"""The Fix buttons, and the page on which changes are reviewed, undone and saved."""

import logging
import secrets
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import TypeAdapter, ValidationError

from ....compiler.results import Cause, Finding
from ....compiler.rewrites.results import FixChoices, FixOutcome, FixStep, Offer
from ....model.faults import REPAIRABLE, TOO_LARGE
from ....report.document import Report, Run
from ....runtime.results import SessionSettings
from ....runtime.scratch import make_scratch_folder, remove_folder
from ....widgets.dialogs import choose_destination
from ....widgets.empty_state import Invitation
from ....widgets.parts import Command
from ....workflows.request import Request
from ...jobs import tasks
from ...jobs.job import Job
from ...workspace.documents import Result, Version
from ..main_window import MainWindow
from .provider_choice import settings_for

if TYPE_CHECKING:
    from ....widgets.fix_view import FixView

_PAGE = "fix"
_log = logging.getLogger(__name__)


def install(window: MainWindow) -> None:
    fixing = Fixing(window)
    window.add_page(_PAGE, "Fix", fixing.build_view, inside="improve", order=10)
    window.hooks.invitations[_PAGE] = fixing.invitation
    tip = "Try rewrites on a copy, and keep those that help"
    window.commands.add("Fix", fixing.fix, order=130, icon="fix", shortcut="Ctrl+Shift+F", tip=tip, needs="model")
    window.hooks.finding_buttons.append(fixing.finding_buttons)
    window.hooks.fix_for_all = fixing.fix_for_all
    window.hooks.verdict_buttons.append(fixing.verdict_buttons)
    window.hooks.views[_PAGE] = lambda: fixing.fix() if window.state.has_model else window.show_page(_PAGE)
    window.hooks.views["improve"] = window.hooks.views[_PAGE]


@dataclass
class _Plan:
    """What the user has decided about a fix. It is stored with the result."""

    provider: str = ""
    choices: FixChoices = field(default_factory=FixChoices)
    undone: list[FixStep] = field(default_factory=list)
    pins: dict[str, int] = field(default_factory=dict)
    run_dims: dict[str, int] = field(default_factory=dict)
    others: list[str] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    """If any, the one model is to be best over all of these."""
    version: str = ""
    """The id of the version that holds the fixed model."""


@cache
def _plans() -> TypeAdapter[_Plan]:
    return TypeAdapter(_Plan)


@dataclass
class _Search:
    job: Job[Report]
    draft: Path
    outcome: FixOutcome | None
    """The best so far."""
    is_finished: bool = False


class Fixing:
    """Every change of mind runs the search again with other choices, so what is shown has always been checked."""

    def __init__(self, window: MainWindow) -> None:
        self._window, self._state = window, window.state
        self._view: FixView | None = None
        self._folder: Path | None = None
        self._searches: weakref.WeakKeyDictionary[Result, _Search] = weakref.WeakKeyDictionary()
        self._shown: tuple[Result | None, FixOutcome | None, str] = (None, None, "")
        self._state.changed.connect(self._follow_result)

    @property
    def _search(self) -> _Search | None:
        """The last one of this session, for the result on screen."""
        return self._searches.get(self._state.result) if self._state.result else None

    @property
    def _outcome(self) -> FixOutcome | None:
        search, report = self._search, self._state.report
        return search.outcome if search else report.fix if report else None

    @property
    def _is_editable(self) -> bool:
        return self._state.has_model and (self._search.is_finished if self._search else self._outcome is not None)

    def _plan(self) -> _Plan:
        values = self._state.result.values if self._state.result else {}
        try:
            return _plans().validate_python(values.get(_PAGE, {}))
        except ValidationError as error:
            _log.warning("The stored choices of a fix are damaged, and have their defaults: %s", error)
            return _Plan()

    def build_view(self) -> "FixView":
        from ....widgets.fix_view import FixView

        self._view = FixView()
        self._view.undo_requested.connect(self._undo)
        self._view.redo_requested.connect(self._redo)
        self._view.offer_accepted.connect(self._accept)
        self._update()
        return self._view

    def invitation(self) -> Invitation | None:
        if self._search or self._outcome:
            return None
        if not self._window.state.has_model:
            return Invitation("No fix in this report", "Open the model to look for one.")
        text = "Try rewrites on a copy, and keep those that help and give the same answers. Your file stays as it is."
        return Invitation("Move more of the model to the device", text, Command("Fix", self.fix))

    def finding_buttons(self, item: Cause | Finding) -> Iterator[Command]:
        if not self._window.state.has_model:
            return
        if isinstance(item, Cause) and item.path != "host":
            yield Command("Fix", partial(self.fix, [item.key]), "Try rewrites for this cause, on a copy")
        elif item.code in REPAIRABLE:
            yield Command("Fix", partial(self.fix, []), "Repair the file, on a copy")
        elif isinstance(item, Finding) and item.severity == "error" and item.code != TOO_LARGE:
            yield Command("Fix", partial(self.fix, []), "Try workarounds, on a copy")

    def verdict_buttons(self, run: Run) -> Iterator[Command]:
        if not (self._window.state.has_model and run.evidence and run.verdict):
            return
        report = self._window.state.report
        if run.error and run.error.blame in ("file", "machine") and report and report.model.faults:
            yield Command("Fix", self.fix, "Repair the file's faults, on a copy")
        elif run.error and run.error.kind in ("error", "crash") and run.error.blame in ("provider", "unknown"):
            yield Command("Try workarounds", self.fix)
        elif not run.error and run.verdict.level != "good":
            yield Command("Fix", self.fix, "Try rewrites on a copy, and keep those that help")

    def fix(self, causes: list[str] | None = None) -> None:
        """Work on the causes with these keys besides those chosen before, or on all."""
        if self._is_ready(partial(self.fix, causes)):
            plan = self._plan()
            if plan.provider != self._state.provider:
                plan = _Plan(self._state.provider, FixChoices(causes=[]))
            earlier = plan.choices.causes
            plan.choices.causes = None if causes is None or earlier is None else [*earlier, *causes]
            self._start(replace(plan, targets=[]), only=None)

    def fix_for_all(self, providers: list[str]) -> None:
        if self._is_ready(partial(self.fix_for_all, providers)):
            (plan := self._plan()).choices.causes = None
            self._start(replace(plan, targets=providers), only=None)

    def _fix_rest(self) -> None:
        """For the same targets as before."""
        self.fix_for_all(self._plan().targets)

    def _is_ready(self, otherwise: Callable[[], object]) -> bool:
        """A fix belongs to a result, so it may have to wait for the inspection that makes one."""
        controller, state = self._window.controller, self._state
        controller.follow_file()
        inspections = controller.own_analyses() if state.result is None or state.is_outdated else []
        if inspections:
            inspections[-1].succeeded.connect(lambda _: otherwise())
        return not inspections

    def _undo(self, step: FixStep) -> None:
        (plan := self._plan()).undone.append(step)
        self._start(plan, only=[each for each in self._step_ids() if each != step.id])

    def _redo(self, step: FixStep) -> None:
        plan = self._plan()
        plan.undone = [each for each in plan.undone if each.id != step.id]
        self._start(plan, only=[*self._step_ids(), step.id])

    def _accept(self, offer: Offer) -> None:
        def go_on(dims: dict[str, int], run_dims: dict[str, int]) -> None:
            plan = self._plan()
            plan.pins |= dims
            plan.run_dims |= run_dims
            plan.choices.freeze += offer.freeze
            plan.choices.approved += [step.id for step in offer.steps]
            self._start(plan, only=None)

        self._window.hooks.offer_pins(offer.pin, offer.caution, go_on)

    def _check_everywhere(self) -> None:
        others = [each.id for each in self._window.devices.statuses if each.available]
        self._start(replace(self._plan(), others=others), only=self._step_ids())

    def _step_ids(self) -> list[str]:
        return [step.id for step in self._outcome.steps] if self._outcome else []

    def _start(self, plan: _Plan, only: list[str] | None) -> None:
        window, state = self._window, self._state
        window.controller.use_copy()
        version, result = state.version, state.result
        if result is None:
            return
        if self._search:
            self._search.job.abandon()
        plan.provider = plan.provider or state.provider
        seen = [run.provider for run in state.report.runs] if state.report else []
        request = replace(
            state.request,
            providers=plan.targets or list(dict.fromkeys([plan.provider, *seen, *plan.others])),
            dims=state.request.dims | plan.pins,
            run_dims=state.request.run_dims | plan.run_dims,
            settings=SessionSettings(),
        )
        choices, draft = replace(plan.choices, only=only, skip=[step.id for step in plan.undone]), self._new_draft()
        choices.for_all = bool(plan.targets)
        choices.settings = {each: settings_for(window, each) for each in request.providers}
        job = Job("Fixing", tasks.fix, request, choices=choices, draft=draft)
        search = self._searches[result] = _Search(job, draft, self._outcome)
        _remember(result, plan)

        def take(report: Report) -> None:
            search.outcome = report.fix or search.outcome

        def finish() -> None:
            if (report := job.result) and report.model.sha256 == version.sha256:
                search.outcome, search.is_finished = report.fix, True
                self._keep_model(version, search, plan, request)
                _remember(result, plan)
                window.controller.amend(version, result, fix=report.fix)

        job.reported.connect(take)
        job.released.connect(finish)
        for event in (job.progressed, job.ended):
            event.connect(self._update)
        job.published.connect(lambda _: self._update())
        window.controller.start(job, in_turn=True)
        window.show_page(_PAGE)
        self._update()

    def _new_draft(self) -> Path:
        if self._folder is None:
            self._folder = make_scratch_folder()
            weakref.finalize(self, remove_folder, self._folder)
        return self._folder / secrets.token_hex(4)

    def _keep_model(self, parent: Version, search: _Search, plan: _Plan, asked: Request) -> None:
        outcome, versions = search.outcome, self._window.versions
        versions.unkept.pop(parent, None)
        if outcome and outcome.changes_model and parent.document:
            provider = plan.provider if plan.provider in (plan.targets or [plan.provider]) else plan.targets[0]
            # The sizes that were pinned are no longer free, and frozen inputs are gone.
            request = replace(
                asked,
                providers=[provider],
                dims={},
                run_dims={name: size for name, size in asked.run_dims.items() if name not in asked.dims},
                inputs=[] if plan.choices.freeze else asked.inputs,
                settings=(outcome.effect_on(provider) or outcome).settings,
            )
            note, earlier = outcome.text.replace("`", ""), parent.document.version(plan.version)
            plan.version = versions.keep_draft(parent, search.draft, "Fixed", request, note, earlier).id

    def _follow_result(self) -> None:
        state, outcome = self._state, self._outcome
        if self._shown != (shown := (state.result, outcome, state.provider)):
            self._shown = shown
            if outcome and not state.has_model:
                self._window.show_page(_PAGE)
            self._update()

    def _update(self) -> None:
        if self._view is None:
            return
        search, outcome, banner, plan = self._search, self._outcome, self._view.banner, self._plan()
        is_editable = self._is_editable
        self._view.show_outcome(outcome, plan.undone, editable=is_editable)
        if search and not search.job.is_over:
            banner.show_message(f"{search.job.stage or 'Waiting for its turn'}…")
        elif outcome and is_editable and plan.undone and not outcome.steps:
            banner.show_message("Every change is undone: this is the model as it was.")
        elif outcome and (is_editable or not self._state.has_model):
            is_open = outcome.remaining or outcome.caution or outcome.unchecked or not outcome.is_complete
            is_open = is_open or any(each.is_worse for each in outcome.targets)
            level = "bad" if any(each.after.failure for each in outcome.effects) else "warning" if is_open else "good"
            note = "Your file is untouched until you save a copy." if is_editable and outcome.changes_model else ""
            banner.show_message(outcome.text, level, note, self._commands(outcome, plan) if is_editable else ())
        else:
            banner.show_message("The fix did not finish.", "warning", commands=[Command("Try again", self._fix_rest)])

    def _commands(self, outcome: FixOutcome, plan: _Plan) -> list[Command]:
        commands = self._view.leading_commands(outcome) if self._view else []
        if outcome.changes_model:
            commands.append(Command("Save as…", self._choose_destination))
        elif (own := outcome.effect_on(self._state.provider)) and own.python:
            use = partial(self._window.controller.change_request, settings=own.settings)
            commands.append(Command("Use these settings", use, "Inspect the model again with them"))
        if outcome.changes_model and outcome.is_complete and not (plan.others or plan.targets):
            commands.append(Command("Check all providers", self._check_everywhere, "See what it does on the others"))
        if not outcome.is_complete or (plan.choices.causes is not None and outcome.remaining):
            commands.append(Command("Fix the rest", self._fix_rest))
        return commands

    def _choose_destination(self) -> None:
        original = Path(self._state.document.path) if self._state.document else self._state.request.model
        choose_destination(self._window, "Fixed model", original.with_name(f"{original.stem}.fixed.onnx"), self._save)

    def _save(self, output: Path) -> None:
        window, parent, report, search = self._window, self._state.version, self._state.report, self._search
        kept = parent.document and parent.document.version(self._plan().version)
        if report is None or report.fix is None:
            return
        if kept and kept.file:
            job = window.versions.save_as(kept, output)
            reopen = partial(window.controller.tabs.show, kept)
        elif search:
            original, sources = parent.file or parent.request.model, report.sources.paths
            job = Job(f"Saving {output.name}", tasks.save_draft, original, parent.sha256, search.draft, output, sources)
            window.controller.start(job, outlives_file=True)
            job.succeeded.connect(lambda _: window.versions.unkept.pop(parent, None))
            own = report.fix.effect_on(self._state.provider) or self._state.request
            request = replace(window.controller.blank_request(), settings=own.settings)
            reopen = partial(window.controller.open, output, request)
        else:
            again = Command("Make it again", partial(self._start, self._plan(), self._step_ids()))
            window.notify("The fixed model is no longer in the store.", "warning", [again], key="saved")
            return
        commands = [Command("Open it", reopen)]
        job.succeeded.connect(lambda _: window.notify(f"Saved `{output.name}`.", "good", commands, key="saved"))


def _remember(result: Result, plan: _Plan) -> None:
    result.values[_PAGE] = _plans().dump_python(plan, mode="json")
