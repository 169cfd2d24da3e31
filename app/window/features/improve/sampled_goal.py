"""A goal with controls: it is held to an error on the user's samples."""

import os
from abc import abstractmethod
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from .....model.inputs.recipe import ImageRecipe
from .....workflows.request import Request
from ...main_window import MainWindow
from ...opening import is_model_folder, models_in
from ..provider_choice import settings_for
from .goal import Goal, OutcomeT, Plan

if TYPE_CHECKING:
    from .....widgets.improve.goal_view import ControlledView


@dataclass
class SampledPlan(Plan):
    data: Path | None = None
    images: ImageRecipe = field(default_factory=ImageRecipe)


PlanT = TypeVar("PlanT", bound=SampledPlan)
ViewT = TypeVar("ViewT", bound="ControlledView[Any]")


class SampledGoal(Goal[OutcomeT, PlanT, ViewT]):
    def __init__(self, window: MainWindow, plan_type: type[PlanT], order: int) -> None:
        super().__init__(window, plan_type, order)
        self._filled_for: tuple[object, object] = (None, None)
        window.hooks.openers.append(self._take_samples)

    @abstractmethod
    def _fill_controls(self, view: ViewT, plan: PlanT) -> None:
        """Those of its own."""

    @abstractmethod
    def _read_controls(self, view: ViewT, plan: PlanT) -> PlanT:
        """`plan`, with its own choices as they stand on screen."""

    @abstractmethod
    def _start(self, plan: PlanT) -> None: ...

    def start(self) -> None:
        self._start_when_ready(self._chosen_plan())

    def _chosen_plan(self) -> PlanT:
        view, plan = self._open(), self._plan()
        plan = plan if plan.provider == self._state.provider else self._plan_type(self._state.provider)
        return replace(self._read_controls(view, plan), data=view.controls.samples.folder, images=view.controls.images)

    def _start_when_ready(self, plan: PlanT) -> None:
        if self._is_ready(lambda: self._start_when_ready(plan)):
            self._start(plan)

    def _repeat(self) -> None:
        self._start(self._plan())

    def _open(self) -> ViewT:
        self._window.show_page(self._page)
        assert self._view
        return self._view

    def _request(self, plan: PlanT) -> Request:
        provider = plan.provider or self._state.provider
        settings = settings_for(self._window, provider)
        return replace(super()._request(plan), providers=[provider], settings=settings, images=plan.images)

    def _compare(self, **options: object) -> None:
        super()._compare(data=self._plan().data, **options)

    def _build(self) -> ViewT:
        view = super()._build()
        view.controls.started.connect(self.start)
        return view

    def _update(self) -> None:
        super()._update()
        if (view := self._view) is None:
            return
        state, controls, plan = self._state, view.controls, self._plan()
        document, result = self._filled_for
        # What was typed stays through a change of sizes or version, unless that brings choices of its own.
        if state.document is not document or (plan.provider and state.result is not result):
            controls.samples.beside = self._users_file.parent
            controls.samples.set_folder(plan.data)
            controls.images = plan.images if plan.provider else state.request.images
            self._fill_controls(view, plan)
        self._filled_for = state.document, state.result
        controls.setVisible(state.has_model)
        controls.offer_samples(not state.folder)
        controls.start_button.setText(f"{self._verb} again")
        controls.start_button.setVisible(self._outcome is not None)

    @property
    def _verb(self) -> str:
        return self.title

    def _take_samples(self, paths: list[Path]) -> bool:
        is_folder = (
            len(paths) == 1 and os.path.isdir(paths[0]) and not (models_in(paths[0]) or is_model_folder(paths[0]))
        )
        is_folder = is_folder and not self._state.folder
        if is_taken := is_folder and self._window.page == self._page and self._state.has_model:
            self._open().controls.samples.set_folder(paths[0])
        return is_taken
