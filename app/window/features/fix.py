"""The Fix buttons, and the page on which changes are reviewed, undone and saved."""

import shutil
import weakref
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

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
from ..main_window import MainWindow
from .provider_choice import settings_for

if TYPE_CHECKING:
    from ....widgets.fix_view import FixView

_PAGE = "fix"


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


class Fixing:
    """Every change of mind runs the search again with other choices, so what is shown has always been checked."""

    def __init__(self, window: MainWindow) -> None:
        self._window = window
        self._view: FixView | None = None
        self._job: Job[Report] | None = None
        self._folder: Path | None = None
        self._forget()
        window.state.opened.connect(self._forget)
        window.state.request_changed.connect(self._forget_if_outdated)
        window.state.changed.connect(self._show_saved_fix)

    def build_view(self) -> "FixView":
        from ....widgets.fix_view import FixView

        self._view = FixView()
        self._view.undo_requested.connect(self._undo)
        self._view.redo_requested.connect(self._redo)
        self._view.offer_accepted.connect(self._accept)
        self._update()
        return self._view

    def invitation(self) -> Invitation | None:
        if self._job or self._outcome:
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
        earlier = self._choices.causes if self._request else []
        self._choices.causes = None if causes is None or earlier is None else [*earlier, *causes]
        self._targets = []
        self._start(only=None)

    def fix_for_all(self, providers: list[str]) -> None:
        self._targets, self._choices.causes = providers, None
        self._start(only=None)

    def _fix_rest(self) -> None:
        """For the same targets as before."""
        self.fix_for_all(self._targets)

    def _undo(self, step: FixStep) -> None:
        self._undone.append(step)
        self._start(only=[each.id for each in self._steps() if each.id != step.id])

    def _redo(self, step: FixStep) -> None:
        self._undone.remove(step)
        self._start(only=[*(each.id for each in self._steps()), step.id])

    def _accept(self, offer: Offer) -> None:
        def go_on(dims: dict[str, int], run_dims: dict[str, int]) -> None:
            self._pins |= dims
            self._run_dims |= run_dims
            self._choices.freeze += offer.freeze
            self._choices.approved += [step.id for step in offer.steps]
            self._start(only=None)

        self._window.hooks.offer_pins(offer.pin, offer.caution, go_on)

    def _check_everywhere(self) -> None:
        self._others = [each.id for each in self._window.devices.statuses if each.available]
        self._start(only=[each.id for each in self._steps()])

    def _steps(self) -> list[FixStep]:
        return self._outcome.steps if self._outcome else []

    def _start(self, only: list[str] | None) -> None:
        window, state = self._window, self._window.state
        if self._job:
            self._job.abandon()
        self._request, self._finished = state.request, None
        seen = [run.provider for run in state.report.runs] if state.report else []
        providers = self._targets or list(dict.fromkeys([state.provider, *seen, *self._others]))
        dims, run_dims = state.request.dims | self._pins, state.request.run_dims | self._run_dims
        request = replace(state.request, providers=providers, dims=dims, run_dims=run_dims, settings=SessionSettings())
        choices = replace(
            self._choices, only=only, skip=[step.id for step in self._undone], for_all=bool(self._targets)
        )
        choices.settings = {each: settings_for(window, each) for each in providers}
        self._job = job = Job("Fixing", tasks.fix, request, choices=choices, draft=self._draft)
        window.controller.start(job, in_turn=True)
        job.published.connect(self._take)
        job.succeeded.connect(self._finish)
        job.progressed.connect(self._update)
        job.ended.connect(self._update)
        window.show_page(_PAGE)
        self._update()

    @property
    def _draft(self) -> Path:
        if self._folder is None:
            self._folder = make_scratch_folder()
            weakref.finalize(self, remove_folder, self._folder)
        return self._folder / "draft"

    def _take(self, report: Report) -> None:
        self._outcome = report.fix or self._outcome
        self._update()

    def _finish(self, report: Report) -> None:
        self._finished, self._outcome = report, report.fix
        if (shown := self._window.state.report) is not None:
            self._window.state.show(shown.model_copy(update={"fix": report.fix}))

    def _show_saved_fix(self) -> None:
        state = self._window.state
        if not state.has_model and state.report and state.report.fix is not self._outcome:
            self._outcome = state.report.fix
            if self._outcome:
                self._window.show_page(_PAGE)
            self._update()

    def _update(self) -> None:
        if self._view is None:
            return
        job, outcome, banner = self._job, self._outcome, self._view.banner
        is_busy = job is not None and not job.is_over
        self._view.show_outcome(outcome, self._undone, editable=self._finished is not None)
        if job and is_busy:
            banner.show_message(f"{job.stage or 'Waiting for its turn'}…")
        elif outcome and self._finished and self._undone and not outcome.steps:
            banner.show_message("Every change is undone: this is the model as it was.")
        elif outcome and (self._finished or not self._window.state.has_model):
            is_open = outcome.remaining or outcome.caution or outcome.unchecked or not outcome.is_complete
            is_open = is_open or any(each.is_worse for each in outcome.targets)
            level = "bad" if any(each.after.failure for each in outcome.effects) else "warning" if is_open else "good"
            note = "Your file is untouched until you save a copy." if self._finished and outcome.changes_model else ""
            banner.show_message(outcome.text, level, note, self._commands(outcome) if self._finished else ())
        else:
            banner.show_message("The fix did not finish.", "warning", commands=[Command("Try again", self._fix_rest)])

    def _commands(self, outcome: FixOutcome) -> list[Command]:
        commands = self._view.leading_commands(outcome) if self._view else []
        if outcome.changes_model:
            commands.append(Command("Save as…", self._choose_destination))
        elif (own := outcome.effect_on(self._window.state.provider)) and own.python:
            use = partial(self._window.controller.change_request, settings=own.settings)
            commands.append(Command("Use these settings", use, "Inspect the model again with them"))
        if outcome.changes_model and outcome.is_complete and not (self._others or self._targets):
            commands.append(Command("Check all providers", self._check_everywhere, "See what it does on the others"))
        if not outcome.is_complete or (self._choices.causes is not None and outcome.remaining):
            commands.append(Command("Fix the rest", self._fix_rest))
        return commands

    def _choose_destination(self) -> None:
        original = self._window.state.request.model
        choose_destination(self._window, "Fixed model", original.with_name(f"{original.stem}.fixed.onnx"), self._save)

    def _save(self, output: Path) -> None:
        window, report = self._window, self._finished
        if report is None or report.fix is None:
            return
        # The next search may replace the draft while this one is being saved.
        draft = Path(shutil.copy(self._draft, self._draft.with_name("saving")))
        own = report.fix.effect_on(window.state.provider) or window.state.request
        original, settings = window.state.request.model, own.settings
        sha256, sources = report.model.sha256, report.sources.paths
        job = Job(f"Saving {output.name}", tasks.save_draft, original, sha256, draft, output, sources)
        window.controller.start(job)
        request = replace(window.controller.blank_request(), settings=settings)
        reopen = Command("Open it", partial(window.controller.open, output, request))
        job.succeeded.connect(lambda _: window.notify(f"Saved `{output.name}`.", "good", [reopen], key="saved"))

    def _forget_if_outdated(self) -> None:
        if self._request and self._request != self._window.state.request:
            self._forget()
            self._window.refresh()
            if (shown := self._window.state.report) and shown.fix:
                self._window.state.show(shown.model_copy(update={"fix": None}))

    def _forget(self) -> None:
        if self._job:
            self._job.abandon()
        self._job = None
        self._request: Request | None = None
        self._outcome: FixOutcome | None = None
        self._finished: Report | None = None
        self._choices = FixChoices()
        self._undone: list[FixStep] = []
        self._pins: dict[str, int] = {}
        self._run_dims: dict[str, int] = {}
        self._others: list[str] = []
        self._targets: list[str] = []
