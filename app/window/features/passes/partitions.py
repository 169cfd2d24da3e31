"""The partitions page, and the buttons that try or measure a cheaper assignment."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from .....compiler.passes.results import ISLAND
from .....compiler.results import Cause, Finding
from .....widgets.empty_state import Invitation
from .....widgets.parts import Command
from ...main_window import MainWindow
from ...state import Selection
from .replay import Replay
from .what_if import WhatIf

if TYPE_CHECKING:
    from .....widgets.passes.partitions import PartitionsView

_PAGE = "partitions"


class Partitions:
    def __init__(self, window: MainWindow, replay: Replay, what_if: WhatIf) -> None:
        self._window, self._state, self._replay, self._what_if = window, window.state, replay, what_if
        self._view: PartitionsView | None = None
        window.add_page(_PAGE, "Partitions", self._build, inside="passes", order=20)
        window.hooks.invitations[_PAGE] = self._invitation
        tip = "Show the partitions as a graph, and which are not worth their copies"
        window.commands.add("Partitions", self.show, order=114, tip=tip, needs="run")
        window.hooks.finding_buttons.append(self._finding_buttons)
        window.page_changed.connect(self._follow_page)
        replay.changed.connect(self._update)
        self._state.selection_changed.connect(lambda _: self._show_selection())

    def show(self) -> None:
        self._window.show_page(_PAGE)

    def _invitation(self) -> Invitation | None:
        run = self._state.run
        if run and run.partitions:
            return None
        is_waiting = self._window.controller.is_analysing
        return Invitation("Placing the nodes…" if is_waiting else "No node has been placed")

    def _build(self) -> "PartitionsView":
        from .....widgets.passes.partitions import PartitionsView

        view = self._view = PartitionsView()
        view.nodes_selected.connect(lambda nodes: self._state.select(Selection(tuple(nodes)), source=self))
        self._update()
        return view

    def _follow_page(self, page: str) -> None:
        if page == _PAGE:
            self._replay.watch(self)
            self._update()
        else:
            self._replay.unwatch(self)

    def _update(self) -> None:
        graph, run = self._state.graph, self._state.run
        if self._view and self._window.page == _PAGE and graph and run:
            self._view.show_run(graph, run, self._replay.is_running, list(self._commands()))
            self._show_selection()

    def _show_selection(self) -> None:
        if self._view and self._window.page == _PAGE:
            self._view.set_selection(self._state.selection.nodes)

    def _commands(self) -> Iterator[Command]:
        run = self._state.run
        quality = run.pass_analysis.partition_quality if run and run.pass_analysis else None
        if quality and quality.islands and quality.can_apply and self._state.has_model:
            nodes = [node for island in quality.islands for node in island.nodes]
            measure = partial(self._replay.start, measure=True)
            yield Command("Measure", measure, "Run the model both ways")
            yield Command("Try it", partial(self._what_if.force_to_cpu, nodes), "Force the islands onto the CPU")

    def _finding_buttons(self, item: Cause | Finding) -> Iterator[Command]:
        if isinstance(item, Finding) and item.code == ISLAND:
            yield Command("Partitions", self.show)
            yield from self._commands()
