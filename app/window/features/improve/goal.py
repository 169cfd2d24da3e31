"""What Fix, Tune and Quantize share: the search, its best so far, and keeping, saving and comparing the result."""

import logging
import secrets
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Generic, Protocol, TypeVar

from pydantic import TypeAdapter, ValidationError

from .....compiler.rewrites.results import Offer
from .....report.document import Report
from .....runtime.scratch import make_scratch_folder, remove_folder
from .....widgets.dialogs import choose_destination, choose_new_folder
from .....widgets.empty_state import Invitation
from .....widgets.parts import Command
from .....workflows.request import Request
from ....jobs import tasks
from ....jobs.job import Job, JobFailure
from ....workspace.documents import Result, Version
from ....workspace.stages import at_stage, nearest_stage
from ...main_window import MainWindow
from ...run_choices import covers_the_folder

if TYPE_CHECKING:
    from .....widgets.improve.goal_view import GoalView

_log = logging.getLogger(__name__)
_WRITING_MS = 60_000
"""How long a search that was cancelled may take to write its best model."""


class Outcome(Protocol):
    text: str


@dataclass
class Plan:
    """What the user has decided. It is stored with the result."""

    provider: str = ""
    pins: dict[str, int] = field(default_factory=dict)
    run_dims: dict[str, int] = field(default_factory=dict)
    version: str = ""
    """The id of the version that holds the model that was made."""


OutcomeT = TypeVar("OutcomeT", bound=Outcome)
PlanT = TypeVar("PlanT", bound=Plan)
ViewT = TypeVar("ViewT", bound="GoalView")


@dataclass
class _Search(Generic[OutcomeT, PlanT]):
    job: Job[Report]
    plan: PlanT
    draft: Path
    outcome: OutcomeT | None
    """The best so far."""
    best_text: str = ""
    """Empty while `outcome` is still that of the search before."""
    is_finished: bool = False
    problem: str = "Nothing was changed."
    """Why it ended with no outcome, where no notice says so."""


class Goal(ABC, Generic[OutcomeT, PlanT, ViewT]):
    """Every change of mind runs the search again with another plan, so what is shown has always been checked."""

    title: ClassVar[str]
    """Of its page and its button, such as "Fix"."""
    doing: ClassVar[str]
    """Such as "Fixing"."""
    done: ClassVar[str]
    """The name of the version that it makes, such as "Fixed"."""
    section: ClassVar[str]
    """The field of a report that holds its outcome."""

    def __init__(self, window: MainWindow, plan_type: type[PlanT], order: int) -> None:
        self._window, self._state, self._plan_type = window, window.state, plan_type
        self._page = self.title.lower()
        self._view: ViewT | None = None
        self._searches: weakref.WeakKeyDictionary[Result, _Search[OutcomeT, PlanT]] = weakref.WeakKeyDictionary()
        self._shown: object = None
        window.add_page(self._page, self.title, self._build, inside="improve", order=order)
        window.hooks.invitations[self._page] = self._stand_in
        self._state.changed.connect(self._follow_result)
        window.controller.tabs.changed.connect(self._update)

    @abstractmethod
    def start(self) -> None:
        """With the choices as they stand."""

    @abstractmethod
    def _make_view(self) -> ViewT: ...

    @abstractmethod
    def _invitation(self) -> Invitation: ...

    @abstractmethod
    def _show(self, view: ViewT, outcome: OutcomeT, editable: bool) -> None:
        """Fill the body of the view."""

    @abstractmethod
    def _announce(self, view: ViewT, outcome: OutcomeT, editable: bool) -> None:
        """Fill its banner, once the search is over."""

    @abstractmethod
    def _has_draft(self, outcome: OutcomeT) -> bool: ...

    @abstractmethod
    def _request_for(self, outcome: OutcomeT, plan: PlanT, asked: Request) -> Request | None:
        """The choices of the version that holds the outcome, or None if it is to have none."""

    def _best_so_far(self, outcome: OutcomeT, report: Report) -> str:
        """A sentence to go under the stage, where the body does not say it."""
        return ""

    @property
    def _search(self) -> _Search[OutcomeT, PlanT] | None:
        """The last one of this session, for the result on screen."""
        return self._searches.get(self._state.result) if self._state.result else None

    @property
    def _outcome(self) -> OutcomeT | None:
        return self._search.outcome if self._search else getattr(self._state.whole, self.section, None)

    @property
    def _is_editable(self) -> bool:
        return self._state.has_model and (self._search.is_finished if self._search else self._outcome is not None)

    @property
    def _kept(self) -> Version | None:
        """The version that holds the outcome on screen. After one that got none, the plan names an earlier one."""
        state, outcome, plan = self._state, self._outcome, self._plan()
        version = state.document and state.document.version(plan.version)
        return (
            version
            if version and version.file and outcome and self._request_for(outcome, plan, state.request)
            else None
        )

    @property
    def _users_file(self) -> Path:
        return Path(self._state.document.path) if self._state.document else self._state.request.model

    @cached_property
    def _plans(self) -> TypeAdapter[PlanT]:
        return TypeAdapter(self._plan_type)

    @cached_property
    def _folder(self) -> Path:
        weakref.finalize(self, remove_folder, folder := make_scratch_folder())
        return folder

    def _plan(self) -> PlanT:
        """A copy of the one behind what is on screen."""
        stored = self._state.result.values.get(self._page, {}) if self._state.result else {}
        try:
            return self._plans.validate_python(self._plans.dump_python(self._search.plan) if self._search else stored)
        except ValidationError as error:
            _log.warning("The stored choices for %s are damaged, and have their defaults: %s", self.title, error)
            return self._plan_type()

    def _request(self, plan: PlanT) -> Request:
        self._window.controller.use_copy()
        now = self._state.request
        if self._state.folder:
            now = at_stage(now if covers_the_folder(self._state) else replace(now, inputs=[]), ("", None))
        return replace(now, dims=now.dims | plan.pins, run_dims=now.run_dims | plan.run_dims)

    def _is_ready(self, otherwise: Callable[[], object]) -> bool:
        """An outcome belongs to a result, so a search may have to wait for the inspection that makes one."""
        controller, state = self._window.controller, self._state
        controller.follow_file()
        if state.folder and state.request.settings.force_cpu:
            text = f"{self.title} takes the whole folder, and nodes are forced onto the CPU in one of its parts."
            release = partial(controller.change_request, settings=without_forced(state.request).settings)
            self._window.notify(text, "warning", [Command("Release them", release)], key="failure")
            return False
        inspections = controller.own_analyses() if state.result is None or state.is_outdated else []
        if inspections:
            inspections[-1].succeeded.connect(lambda _: otherwise())
        return not inspections

    def _ask_to_pin(self, offer: Offer, then: Callable[[PlanT], object]) -> None:
        def go_on(dims: dict[str, int], run_dims: dict[str, int]) -> None:
            plan = self._plan()
            then(replace(plan, pins=plan.pins | dims, run_dims=plan.run_dims | run_dims))

        if (folder := self._state.folder) and offer.part:
            self._window.controller.show_stage(nearest_stage(folder, offer.part, None, self._state.stage))
        self._window.hooks.offer_pins(offer.pin, offer.caution, go_on)

    def _run(self, plan: PlanT, request: Request, make_job: Callable[[Path], Job[Report]]) -> None:
        """`make_job` is given the path for the draft."""
        window, version, result = self._window, self._state.version, self._state.result
        if result is None:
            return
        if self._search:
            self._search.job.abandon()
        earlier = self._search
        draft = self._folder / secrets.token_hex(4)
        job = make_job(draft)
        search = self._searches[result] = _Search(job, plan, draft, self._outcome)

        def take(report: Report) -> None:
            if outcome := getattr(report, self.section):
                search.outcome, search.best_text = outcome, self._best_so_far(outcome, report)
                job.cancel_grace_ms = _WRITING_MS

        def finish() -> None:
            report = job.result
            # A folder's draft has the hashes of its parts, and is held to those when it is saved.
            report = report if report and (report.folder or report.model.sha256 == version.sha256) else None
            if report and (outcome := getattr(report, self.section)):
                search.is_finished = True
                self._keep_model(version, search, outcome, request)
                result.values[self._page] = self._plans.dump_python(plan, mode="json")
                window.controller.amend(version, result, **{self.section: outcome})
            elif report:
                search.outcome, search.problem = None, _problem_of(report)
            elif earlier and earlier.is_finished:  # It is still good, and a notice says why this one ended.
                self._searches[result] = earlier
            elif getattr(result.report, self.section, None):
                del self._searches[result]

        def say_it_once(failure: JobFailure) -> None:
            if failure.kind == "cancelled" and self._search is search and window.page == self._page:
                window.notices.dismiss("failure")

        job.reported.connect(take)
        job.released.connect(finish)
        for event in (job.progressed, job.ended):
            event.connect(self._update)
        job.published.connect(lambda _: self._update())
        window.notices.dismiss("failure")
        window.controller.start(job, in_turn=True).failed.connect(say_it_once)
        window.show_page(self._page)
        self._update()

    def _keep_model(self, parent: Version, search: _Search[OutcomeT, PlanT], outcome: OutcomeT, asked: Request) -> None:
        versions, plan = self._window.versions, search.plan
        versions.unkept.pop((parent, self.done), None)
        earlier = parent.document and parent.document.version(plan.version)
        if request := self._request_for(outcome, plan, asked):
            draft, note = search.draft if self._has_draft(outcome) else None, outcome.text.replace("`", "")
            plan.version = versions.keep_draft(parent, draft, self.done, request, note, earlier).id

    def _build(self) -> ViewT:
        view = self._view = self._make_view()
        view.code_saving_requested.connect(self._save_code)
        self._update()
        return view

    def _stand_in(self) -> Invitation | None:
        if self._search or self._outcome or self._state.has_model:
            return None
        return Invitation(f"No {self.section} in this report", f"Open the model to {self._page} it.")

    def _follow_result(self) -> None:
        state, outcome = self._state, self._outcome
        if self._shown != (shown := (state.result, outcome, state.provider)):
            self._shown = shown
            if outcome and not state.has_model:
                self._window.show_page(self._page)
            self._update()

    def _update(self) -> None:
        if (view := self._view) is None:
            return
        search, outcome, editable = self._search, self._outcome, self._is_editable
        job = search.job if search and not search.job.is_over else None
        again = Command("Try again", self.start)
        if outcome:
            view.invite(None, has_banner=True)
            self._show(view, outcome, editable)
        elif job:
            view.invite(Invitation(f"{self.doing}…", "The best so far is shown here as it is found."), has_banner=True)
        elif search:
            view.invite(Invitation(f"{self.doing} did not finish", search.problem, again))
        else:
            view.invite(self._invitation())
        if search and job:
            stop = Command("Cancel", job.cancel, "Stop, and keep the best so far")
            view.banner.show_message(f"{_stage_of(job)}…", "note", search.best_text, [stop], has_primary=False)
        elif outcome and (editable or not self._state.has_model):
            self._announce(view, outcome, editable)
        elif outcome:
            view.banner.show_message(f"{self.doing} did not finish, and made no model.", "warning", commands=[again])

    def _model_commands(self, outcome: OutcomeT) -> list[Command]:
        if not self._has_draft(outcome):
            return []
        compare = Command("Compare", self._compare, "Run it beside the original, on the same inputs", bool(self._kept))
        return [Command("Save as…", self._choose_destination, "Your own file stays as it is"), compare]

    def _compare(self, **options: object) -> None:
        if (kept := self._kept) and kept.file and (original := self._state.version.file):
            request = without_forced(self._request(self._plan()))
            self._window.hooks.compare_files([original, kept.file], request=request, **options)

    def _choose_destination(self) -> None:
        original, done = self._users_file, self.done.lower()
        if self._state.folder:
            suggested = original.with_name(f"{original.name}-{done}")
            choose_new_folder(self._window, f"{self.done} folder", suggested, self._save)
        else:
            suggested = original.with_name(f"{original.stem}.{done}.onnx")
            choose_destination(self._window, f"{self.done} model", suggested, self._save)

    def _save(self, output: Path) -> None:
        window, parent, report, search = self._window, self._state.version, self._state.report, self._search
        if report is None or (outcome := self._outcome) is None:
            return
        if kept := self._kept:
            job = window.versions.save_as(kept, output)
            reopen = partial(window.controller.tabs.show, kept)
        elif search and search.is_finished:
            original, sources = parent.file or parent.request.model, report.sources.paths
            job = Job(f"Saving {output.name}", tasks.save_draft, original, parent.sha256, search.draft, output, sources)
            window.controller.start(job, outlives_file=True)
            job.succeeded.connect(lambda _: window.versions.unkept.pop((parent, self.done), None))
            request = self._request_for(outcome, search.plan, self._request(search.plan))
            reopen = partial(window.controller.open, output, request)
        else:
            text = f"The {self.done.lower()} model is no longer in the store."
            window.notify(text, "warning", [Command("Make it again", self._repeat)], key="saved")
            return
        commands = [Command("Open it", reopen)]
        job.succeeded.connect(lambda _: window.notify(f"Saved `{output.name}`.", "good", commands, key="saved"))

    def _repeat(self) -> None:
        """Make the model that is on screen once more."""
        self.start()

    def _save_code(self, code: str, suffix: str) -> None:
        def write(output: Path) -> None:
            sources = [str(self._users_file), *(self._state.report.sources.paths if self._state.report else ())]
            job = Job(f"Saving {output.name}", tasks.save_text, code, output, sources)
            job.succeeded.connect(lambda _: self._window.notify(f"Saved `{output.name}`.", "good", key="saved"))
            self._window.controller.start(job, outlives_file=True)

        choose_destination(self._window, "Code", self._users_file.with_name(f"run_model{suffix}"), write)


def without_pinned(asked: Request) -> Request:
    """For a model into which the pinned sizes were written, so that they are no longer free."""
    run_dims = {name: size for name, size in asked.run_dims.items() if name not in asked.dims}
    return replace(asked, dims={}, run_dims=run_dims)


def for_new_folder(made: Request, asked: Request, has_own_config: bool) -> Request:
    """A config that has the settings needs no others, and forced nodes are those of one part."""
    return without_forced(replace(made, settings=asked.settings) if has_own_config else made)


def without_forced(asked: Request) -> Request:
    """Node ids mean other nodes in another file."""
    return replace(asked, settings=replace(asked.settings, force_cpu=[]))


def moved(names: list[str], joining: list[str], leaving: list[str]) -> list[str]:
    """For two lists of a plan, of which a name may be in only one."""
    return [name for name in dict.fromkeys([*names, *joining]) if name not in leaving]


def _stage_of(job: Job[Report]) -> str:
    return "Cancelling" if job.is_cancelling else job.stage if job.process else "Waiting for its turn"


def _problem_of(report: Report) -> str:
    return next(iter([*report.model.problems, *(run.error.message for run in report.runs if run.error)]), "")
