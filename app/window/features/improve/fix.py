"""The Fix buttons, and the page on which changes are reviewed and undone."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from .....compiler.results import Cause, Finding
from .....compiler.rewrites.results import FixChoices, FixOutcome, FixStep, Offer
from .....model.faults import REPAIRABLE, TOO_LARGE
from .....report.document import Run
from .....runtime.results import SessionSettings
from .....widgets.empty_state import Invitation
from .....widgets.parts import Command
from .....workflows.request import Request
from ....jobs import tasks
from ....jobs.job import Job
from ...advice import advised_commands
from ...main_window import MainWindow
from ..provider_choice import settings_for
from .goal import Goal, Plan, for_new_folder, without_pinned

if TYPE_CHECKING:
    from .....widgets.improve.fix_view import FixView

_TIP = "Try rewrites on a copy, and keep those that help"


@dataclass
class _Plan(Plan):
    choices: FixChoices = field(default_factory=FixChoices)
    undone: list[FixStep] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    """If any, the one model is to be best over all of these."""


class Fixing(Goal[FixOutcome, _Plan, "FixView"]):
    title, doing, done, section = "Fix", "Fixing", "Fixed", "fix"

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window, _Plan, order=10)
        window.commands.add("Fix", self.fix, order=130, icon="fix", shortcut="Ctrl+Shift+F", tip=_TIP, needs="model")
        window.hooks.finding_buttons.append(self._finding_buttons)
        window.hooks.verdict_buttons.append(self._verdict_buttons)
        window.hooks.fix_for_all = self.fix_for_all
        window.hooks.views["improve"] = lambda: self.fix() if window.state.has_model else window.show_page("improve")

    def fix(self, causes: list[str] | None = None) -> None:
        """Work on the causes with these keys besides those chosen before, or on all."""
        if self._is_ready(partial(self.fix, causes)):
            plan = self._plan()
            if plan.provider != self._state.provider:
                plan = _Plan(self._state.provider, choices=FixChoices(causes=[]))
            earlier = plan.choices.causes
            plan.choices.causes = None if causes is None or earlier is None else [*earlier, *causes]
            self._start(replace(plan, targets=[]), only=None)

    def fix_for_all(self, providers: list[str]) -> None:
        if self._is_ready(partial(self.fix_for_all, providers)):
            (plan := self._plan()).choices.causes = None
            self._start(replace(plan, targets=providers), only=None)

    def start(self) -> None:
        """On all causes, for the same targets as before."""
        self.fix_for_all(self._plan().targets)

    def _make_view(self) -> "FixView":
        from .....widgets.improve.fix_view import FixView

        view = FixView()
        view.undo_requested.connect(self._undo)
        view.redo_requested.connect(self._redo)
        view.offer_accepted.connect(self._accept)
        return view

    def _invitation(self) -> Invitation:
        text = "Try rewrites on a copy, and keep those that help and give the same answers. Your file stays as it is."
        return Invitation("Move more of the model to the device", text, Command("Fix", self.fix))

    def _stand_in(self) -> Invitation | None:
        """It has no controls, so its view is not built until there is a search."""
        return super()._stand_in() or (None if self._search or self._outcome else self._invitation())

    def _finding_buttons(self, item: Cause | Finding) -> Iterator[Command]:
        if not self._state.has_model:
            return
        if isinstance(item, Cause) and item.path != "host":
            yield Command("Fix", partial(self.fix, [item.key]), "Try rewrites for this cause, on a copy")
        elif item.code in REPAIRABLE:
            yield Command("Fix", partial(self.fix, []), "Repair the file, on a copy")
        elif isinstance(item, Finding) and item.severity == "error" and item.code != TOO_LARGE:
            yield Command("Fix", partial(self.fix, []), "Try workarounds, on a copy")
        elif isinstance(item, Finding) and "`onnxscope fix`" in item.advice:
            yield Command("Fix", self.fix, _TIP)

    def _verdict_buttons(self, run: Run) -> Iterator[Command]:
        if not (self._state.has_model and run.evidence and run.verdict):
            return
        report = self._state.report
        if run.error and run.error.blame in ("file", "machine") and report and report.model.faults:
            yield Command("Fix", self.fix, "Repair the file's faults, on a copy")
        elif run.error and run.error.kind in ("error", "crash") and run.error.blame in ("provider", "unknown"):
            yield Command("Try workarounds", self.fix)
        elif not run.error and run.verdict.level != "good":
            yield Command("Fix", self.fix, _TIP)

    def _undo(self, step: FixStep) -> None:
        (plan := self._plan()).undone.append(step)
        self._start(plan, only=[each for each in self._step_ids() if each != step.id])

    def _redo(self, step: FixStep) -> None:
        plan = self._plan()
        plan.undone = [each for each in plan.undone if each.id != step.id]
        self._start(plan, only=[*self._step_ids(), step.id])

    def _accept(self, offer: Offer) -> None:
        def go_on(plan: _Plan) -> None:
            plan.choices.freeze += offer.freeze
            plan.choices.approved += [step.id for step in offer.steps]
            self._start(plan, only=None)

        self._ask_to_pin(offer, go_on)

    def _check_everywhere(self) -> None:
        usable = (each for each in self._window.devices.statuses if each.available)
        others = [each.id for each in usable if not each.environment.is_remote]
        self._start(replace(self._plan(), others=others), only=self._step_ids())

    def _repeat(self) -> None:
        self._start(self._plan(), only=self._step_ids())

    def _step_ids(self) -> list[str]:
        return [step.id for step in self._outcome.steps] if self._outcome else []

    def _start(self, plan: _Plan, only: list[str] | None) -> None:
        state = self._state
        plan.provider = plan.provider or state.provider
        seen = [run.provider for run in state.report.runs] if state.report else []
        providers = plan.targets or list(dict.fromkeys([plan.provider, *seen, *plan.others]))
        request = replace(self._request(plan), providers=providers, settings=SessionSettings())
        choices = replace(plan.choices, only=only, skip=[step.id for step in plan.undone], for_all=bool(plan.targets))
        choices.settings = {each: settings_for(self._window, each) for each in providers}
        self._run(plan, request, lambda draft: Job(self.doing, tasks.fix, request, choices=choices, draft=draft))

    def _has_draft(self, outcome: FixOutcome) -> bool:
        return outcome.changes_model

    def _request_for(self, outcome: FixOutcome, plan: _Plan, asked: Request) -> Request | None:
        if not outcome.changes_model:
            return None
        provider = plan.provider if plan.provider in (plan.targets or [plan.provider]) else plan.targets[0]
        made = replace(
            without_pinned(asked),
            providers=[provider],
            inputs=[] if plan.choices.freeze else asked.inputs,
            settings=(outcome.effect_on(provider) or outcome).settings,
        )
        return for_new_folder(made, asked, bool(outcome.config_changes)) if outcome.stages else made

    def _show(self, view: "FixView", outcome: FixOutcome, editable: bool) -> None:
        view.show_outcome(outcome, self._plan().undone, editable)

    def _announce(self, view: "FixView", outcome: FixOutcome, editable: bool) -> None:
        plan = self._plan()
        if editable and plan.undone and not outcome.steps:
            view.banner.show_message("Every change is undone: this is the model as it was.")
            return
        is_open = outcome.remaining or outcome.caution or outcome.unchecked or not outcome.is_complete
        is_open = is_open or any(each.is_worse for each in outcome.targets)
        level = "bad" if any(each.after.failure for each in outcome.effects) else "warning" if is_open else "good"
        note = f"Your {'folder' if outcome.stages else 'file'} is untouched until you save a copy."
        note = note if editable and outcome.changes_model else ""
        commands = [*view.leading_commands(outcome), *self._commands(outcome, plan)] if editable else []
        view.banner.show_message(outcome.text, level, note, commands)

    def _commands(self, outcome: FixOutcome, plan: _Plan) -> list[Command]:
        commands = self._model_commands(outcome)
        if not outcome.changes_model and (own := outcome.effect_on(self._state.provider)) and own.python:
            use = partial(self._window.controller.change_request, settings=own.settings)
            commands.append(Command("Use these settings", use, "Inspect the model again with them"))
        if outcome.changes_model and outcome.is_complete and not (plan.others or plan.targets):
            commands.append(Command("Check all providers", self._check_everywhere, "See what it does on the others"))
        if not outcome.is_complete or (plan.choices.causes is not None and outcome.remaining):
            commands.append(Command("Fix the rest", self.start))
        return [*commands, *advised_commands(self._window, outcome.text)]
