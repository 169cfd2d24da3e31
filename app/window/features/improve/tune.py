"""The Tune page: choosing among the ways to run a model, and running the one that was chosen."""

import re
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from .....compiler.tuning.results import TuneChoices, Tuning
from .....report.document import Report
from .....report.sections import tuning
from .....widgets.empty_state import Invitation
from .....widgets.parts import Command
from .....workflows.request import Request
from ....jobs import tasks
from ....jobs.job import Job
from ....workspace.documents import Version
from ...main_window import MainWindow
from ...run_choices import run_every_stage
from .goal import for_new_folder, moved, without_pinned
from .sampled_goal import SampledGoal, SampledPlan

if TYPE_CHECKING:
    from .....widgets.improve.tune_view import TuneView

_TIP = "Look for the fastest way to run it, and get the code"
_ABOUT = (
    "Try settings, fusions and float16 in combination, keep what is measurably faster and still right, "
    "and get the code that runs it so. Your file stays as it is."
)
_UNTIMED = "This provider cannot be timed here, so only what needs no timing is applied, and the rest is listed."


@dataclass
class _Plan(SampledPlan):
    choices: TuneChoices = field(default_factory=TuneChoices)


class Tuner(SampledGoal[Tuning, _Plan, "TuneView"]):
    title, doing, done, section = "Tune", "Tuning", "Tuned", "tuning"

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window, _Plan, order=20)
        window.commands.add("Tune…", self._open, order=131, tip=_TIP, needs="model")
        window.hooks.advised["tune"] = lambda flags, _: Command("Tune…", partial(self._offer, flags), _TIP)

    def _make_view(self) -> "TuneView":
        from .....widgets.improve.tune_view import TuneView

        view = TuneView()
        view.choice_picked.connect(lambda choice: self._steer(choice.skip, choice.keep))
        view.step_declined.connect(lambda step: self._steer([step], []))
        view.offer_accepted.connect(lambda offer: self._ask_to_pin(offer, self._start))
        return view

    def _invitation(self) -> Invitation:
        is_untimed = (run := self._state.run) and run.evidence not in ("hardware", None)
        text = f"{_ABOUT}\n\n{_UNTIMED}" if is_untimed else _ABOUT
        return Invitation("Make it as fast as it can be", text, Command("Tune", self.start))

    def _offer(self, flags: str) -> None:
        error = self._open().controls.error
        if named := re.search(r"--max-error (\d+(\.\d+)?)", flags):
            error.setValue(100 * float(named[1]))

    def _fill_controls(self, view: "TuneView", plan: _Plan) -> None:
        view.controls.error.setValue(100 * (plan.choices.max_error or 0))
        view.controls.seconds.setValue(round(plan.choices.seconds))

    def _read_controls(self, view: "TuneView", plan: _Plan) -> _Plan:
        controls = view.controls
        choices = replace(plan.choices, max_error=controls.max_error, seconds=controls.seconds.value())
        return replace(plan, choices=choices)

    def _steer(self, skip: list[str], keep: list[str]) -> None:
        choices = (plan := self._plan()).choices
        choices.skip, choices.keep = moved(choices.skip, skip, keep), moved(choices.keep, keep, skip)
        self._start(plan)

    def _start(self, plan: _Plan) -> None:
        request, choices = self._request(plan), replace(plan.choices, data=plan.data)
        self._run(plan, request, lambda draft: Job(self.doing, tasks.tune, request, choices=choices, draft=draft))

    def _has_draft(self, outcome: Tuning) -> bool:
        return outcome.changes_model

    def _request_for(self, outcome: Tuning, plan: _Plan, asked: Request) -> Request | None:
        if not outcome.steps:
            return None
        made = replace(without_pinned(asked) if outcome.changes_model else asked, settings=outcome.settings)
        return for_new_folder(made, asked, bool(outcome.config_changes)) if outcome.parts else made

    def _best_so_far(self, outcome: Tuning, report: Report) -> str:
        return outcome.text if outcome.steps else "Nothing has been worth keeping so far."

    def _show(self, view: "TuneView", outcome: Tuning, editable: bool) -> None:
        view.show_outcome(outcome, editable)

    def _announce(self, view: "TuneView", outcome: Tuning, editable: bool) -> None:
        commands = self._model_commands(outcome) if editable else []
        if editable and (kept := self._kept) and outcome.evidence in ("hardware", "emulated"):
            tip = "Open the tuned version, and run it with its settings"
            commands.append(Command("Run it", partial(self._run_version, kept), tip))
        if editable and ((plan := self._plan()).choices.skip or plan.choices.keep):
            forget = partial(self._start, replace(plan, choices=replace(plan.choices, skip=[], keep=[])))
            commands.append(Command("Reset steps", forget, "Tune for speed alone, with every step allowed"))
        view.banner.show_message(outcome.text, tuning.tone_of(outcome), commands=commands)

    def _run_version(self, version: Version) -> None:
        self._window.controller.tabs.show(version)
        run_every_stage(self._window)
        self._window.show_page("performance")
