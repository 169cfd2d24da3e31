"""Going from stage to stage of a folder, by the bar above the views or by the map in the Folder view."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from .....model.folders.results import Folder, Phase, StageName, stage_of, stage_title
from .....report.sections.blocks import Section, Table, facts
from .....widgets.parts import Command
from ....workspace.stages import nearest_stage
from ...main_window import MainWindow
from ...pages import FOLDER_PAGE, GRAPH_PAGE, PAGES_OF_THE_WHOLE

if TYPE_CHECKING:
    from .....widgets.folder.lengths import LengthsEditor
    from .....widgets.folder.stage_bar import StageBar
    from .....widgets.folder.standing import Standing
    from .....widgets.folder.view import FolderView

_VIEWS_OF_THE_WHOLE = (FOLDER_PAGE, "improve", "compare", "changes")
_NOTICE = "part"


class Stages:
    def __init__(self, window: MainWindow) -> None:
        self._window, self._state = window, window.state
        self._bar: StageBar | None = None
        self._view: FolderView | None = None
        window.add_page(FOLDER_PAGE, "Folder", self._build_view)
        window.hooks.offered[FOLDER_PAGE] = lambda: self._state.folder is not None
        window.hooks.views[FOLDER_PAGE] = lambda: self._state.folder and window.show_page(FOLDER_PAGE)
        window.hooks.remedies.append(self._remedies)
        window.hooks.advised["fix"] = self._advised_length
        add = partial(window.commands.add, menu="View")
        self._actions = [
            add("Folder", window.hooks.views[FOLDER_PAGE], order=10, shortcut="Ctrl+7", tip="The map of its parts"),
            add("Next stage", partial(self._step, 1), order=310, shortcut="Ctrl+]"),
            add("Previous stage", partial(self._step, -1), order=311, shortcut="Ctrl+["),
        ]
        self._lengths = add("&Tokens…", self._edit_lengths, menu="Model", order=205)
        controller = window.controller
        for event in (self._state.changed, self._state.request_changed, controller.analysis_started):
            event.connect(self._update)
        controller.analysis_ended.connect(self._update)
        window.page_changed.connect(lambda _: self._update())

    def _update(self) -> None:
        state, view = self._state, self._window.view
        folder = state.folder
        for action in self._actions:
            action.setVisible(folder is not None)
        is_pipeline = bool(folder and folder.kind == "diffusion")
        self._lengths.setText("&Steps…" if is_pipeline else "&Tokens…")
        self._lengths.setVisible(bool(folder and state.has_model and (folder.generates_text or is_pipeline)))
        has_bar = bool(folder and view not in _VIEWS_OF_THE_WHOLE and (folder.parts[1:] or folder.generates_text))
        if folder and has_bar:
            self._bar = self._bar or self._build_bar()
            self._bar.show_folder(folder, self._standings(), state.stage)
            self._bar.lengths.show_lengths(folder, state.request, state.has_model)
        if self._bar:
            self._bar.setVisible(has_bar)
        if folder and self._view and view == FOLDER_PAGE:
            self._fill(self._view, folder)

    def _standings(self) -> "dict[StageName, Standing]":
        from .....widgets.folder.standing import standing_of

        state, is_awaited = self._state, self._window.controller.is_analysing
        assert state.whole and state.folder
        runs = {
            stage_of(run): run
            for run in state.whole.runs
            if run.provider == self._state.shown_provider and not state.is_outdated
        }
        return {stage: standing_of(runs.get(stage), is_awaited) for stage in state.folder.stages}

    def _fill(self, view: "FolderView", folder: Folder) -> None:
        from .....report.sections.folder import folder_section, titled_stages

        about = folder_section(folder)
        # The map has the table's figures.
        about.blocks = [each for each in about.blocks if not isinstance(each, Table)]
        standings = self._standings()
        verdicts = facts({**titled_stages({stage: each.verdict for stage, each in standings.items()})})
        view.show_folder(folder, standings, [about, Section("Every stage", [verdicts])])
        view.lengths.show_lengths(folder, self._state.request, self._state.has_model)
        fits = {fit.provider: fit for fit in folder.fits if fit.points}
        view.show_fit(fits.get(self._state.shown_provider) or fits.get(""), self._state.request.memory_bytes)

    def _build_bar(self) -> "StageBar":
        from .....widgets.folder.stage_bar import StageBar

        bar = StageBar()
        bar.map.chosen.connect(self._choose_part)
        bar.phase_chosen.connect(self._choose_phase)
        bar.lengths.clicked.connect(lambda: self._edit_lengths(bar.lengths))
        self._window.set_stage_bar(bar)
        return bar

    def _build_view(self) -> "FolderView":
        from .....widgets.folder.view import FolderView

        view = self._view = FolderView()
        view.map.chosen.connect(lambda *stage: self._choose_part(*stage) and self._window.show_page(GRAPH_PAGE))
        view.fit.room_chosen.connect(self._choose_room)
        view.lengths.clicked.connect(lambda: self._edit_lengths(view.lengths))
        self._update()
        return view

    def _choose_part(self, name: str, phase: Phase | None) -> bool:
        folder = self._state.folder
        assert folder
        if (part := folder.part(name)) and part.problem:
            self._window.notify(f"`{name}`: {part.problem}", "bad", key=_NOTICE)
            return False
        return self._show(nearest_stage(folder, name, phase, self._state.stage))

    def _choose_phase(self, phase: Phase) -> None:
        """A part that lacks it gives way to the last that has it, which is the one that gives the token."""
        folder = self._state.folder
        assert folder
        stages = [stage for stage in folder.stages if stage[1] == phase]
        self._show(same if (same := (self._state.stage[0], phase)) in stages else stages[-1])

    def _step(self, by: int) -> None:
        if (folder := self._state.folder) and self._state.stage in (stages := folder.stages):
            self._show(stages[(stages.index(self._state.stage) + by) % len(stages)])

    def _show(self, stage: StageName) -> bool:
        window = self._window
        window.notices.dismiss(_NOTICE)
        window.controller.show_stage(stage)
        if window.page in PAGES_OF_THE_WHOLE:
            window.show_page("timeline")
        if self._state.stage != stage:
            window.notify(f"This report was saved without `{stage_title(*stage)}`.", key=_NOTICE)
        self._update()
        return self._state.stage == stage

    def _choose_room(self, size: int | None) -> None:
        self._state.set_request(replace(self._state.request, memory_bytes=size))

    def _edit_lengths(self, anchor: QWidget | None = None) -> "LengthsEditor | None":
        from .....widgets.folder.lengths import LengthsEditor

        window, request = self._window, self._state.request
        if (folder := self._state.folder) is None:
            return None
        editor = LengthsEditor(window, folder, request)
        editor.accepted.connect(lambda: window.controller.change_request(**editor.chosen()))
        editor.show_below(
            anchor or (self._bar.lengths if self._bar and self._bar.isVisible() else window.commands.toolbar)
        )
        return editor

    def _advised_length(self, flags: str, _nodes: Sequence[str]) -> Command | None:
        """Other advice to fix has the Fix page's own button."""
        named = re.search(r"--max-length (\w+)", flags)
        return Command("Fix with a max length…", partial(self._fix_with_length, named[1])) if named else None

    def _fix_with_length(self, advised: str) -> None:
        if editor := self._edit_lengths():
            editor.propose("max_length", int(advised) if advised.isdecimal() else None)
            editor.accepted.connect(self._window.hooks.views["improve"])

    def _remedies(self, message: str) -> list[Command]:
        is_about_lengths = any(flag in message for flag in ("--max-length", "--prompt-tokens", "new tokens are more"))
        return [Command("Set the tokens…", self._edit_lengths)] if is_about_lengths and self._state.folder else []
