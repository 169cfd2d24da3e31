"""Showing each step's graph in a view of its own, with the selection carried both ways."""

from itertools import pairwise
from typing import TYPE_CHECKING

from .....compiler.passes.catalogue import PARTITIONING
from .....compiler.passes.colouring import compiles, marks_after, marks_before, stage_placement, with_members_grouped
from .....compiler.passes.history import ENDINGS, History, Stage
from .....compiler.passes.results import NodeChange
from .....compiler.results import Crossing, PlacedNode
from .....report.document import Run
from .....widgets.empty_state import Invitation
from .....widgets.parts import Command, make_timer
from ...main_window import MainWindow
from ...state import Selection
from .replay import Replay
from .what_if import WhatIf

if TYPE_CHECKING:
    from .....widgets.passes.steps import StepsView

_PAGE = "steps"


class Scrubbing:
    def __init__(self, window: MainWindow, replay: Replay, what_if: WhatIf) -> None:
        self._window, self._state, self._replay, self._what_if = window, window.state, replay, what_if
        self._is_asked_for = False
        """Once it is, the passes are replayed for every new request while this page is open."""
        self.number = 0
        self._wanted: tuple[str, int] | None = None
        """The step that the user chose, by name and number. Until there is one, the view follows the replay."""
        self._stage: Stage | None = None
        self._painted: tuple[object, ...] = ()
        self._listed: tuple[object, ...] = ()
        self._stages: dict[int, Stage] = {}
        self._placements: dict[int, tuple[list[PlacedNode], list[Crossing]]] = {}
        self._prepared = 0
        self._follows: dict[str, str] = {}
        self._page: StepsView | None = None
        window.add_page(_PAGE, "Steps", self._build, inside="passes", order=10)
        window.hooks.invitations[_PAGE] = self._invitation
        self._add_commands()
        self._ahead = make_timer(window, self._prepare_next, once=True)
        self._catch_up = make_timer(window, self._update, once=True)

        replay.changed.connect(self._update)
        window.page_changed.connect(lambda _: self._follow_page())
        self._state.opened.connect(self._forget)
        self._state.selection_changed.connect(lambda source: source is not self and self._show_selection())
        window.reveal_requested.connect(self._fly)

    def _add_commands(self) -> None:
        commands, tip = self._window.commands, "Step through ONNX Runtime's passes"
        commands.add("Replay the passes", self.open, order=110, shortcut="Ctrl+P", tip=tip, needs="report")
        self._moves = [
            commands.add("Previous step", lambda: self.go_to(self.number - 1), order=111, shortcut=","),
            commands.add("Next step", lambda: self.go_to(self.number + 1), order=112, shortcut="."),
        ]

    @property
    def is_open(self) -> bool:
        return self._window.page == _PAGE

    def open(self) -> None:
        self._is_asked_for = True
        self._window.show_page(_PAGE)
        self._follow_page()

    def go_to(self, number: int, before: bool = False) -> None:
        if (history := self._replay.history) and self._page:
            number = max(0, min(number, len(history.steps)))
            self._wanted = (history.steps[number - 1].name if number else "", number)
            self._page.scrubber.before.setChecked(before)
            self._update()

    def show_change(self, number: int, changes: list[NodeChange]) -> None:
        """Go to a step, and to the nodes that these changes of it made or took away."""
        if not self.is_open:
            self.open()
        is_loss = all(change.kind in ENDINGS for change in changes)
        self.go_to(number, before=is_loss)
        if self._stage and self._page:
            shown = self._stage.graph.node
            made = (([each.after] if each.after in shown and not is_loss else each.before) for each in changes)
            nodes = [node for some in made for node in some]
            self._select_nodes(nodes)
            self._page.view.set_selection(nodes)
            self._page.view.fly_to(nodes)

    def _invitation(self) -> Invitation | None:
        if self._replay.history:
            return None
        if self._replay.is_running or self._state.report is None:
            return Invitation("Replaying the passes…", "Each step appears as soon as it is known.")
        if not self._state.has_model:
            return Invitation("No passes in this report", "Open the model to replay them.")
        replay = Command("Replay the passes", self.open)
        if (run := self._state.run) and run.error:
            return Invitation("No pass could be replayed", "The banner says why.", replay)
        if run and run.pass_analysis:
            undo = self._what_if.back_to_defaults()
            return Invitation(
                "No pass changes this model", "With these settings, ONNX Runtime leaves it as it is.", undo
            )
        text = "Step through what ONNX Runtime removes, fuses and inserts before it runs the model."
        return Invitation("See what the compiler does", text, replay)

    def _build(self) -> "StepsView":
        from .....widgets.passes.steps import StepsView

        page = self._page = StepsView(self._what_if.menu)
        scrubber, view = page.scrubber, page.view
        scrubber.stage_chosen.connect(lambda number: self.go_to(number, scrubber.before.isChecked()))
        scrubber.before.clicked.connect(lambda checked: self.go_to(self.number, checked))
        scrubber.switch_requested.connect(self._what_if.toggle_pass)
        page.lists.changes.chosen.connect(lambda changes: self.show_change(self.number, changes))
        page.lists.chains.chosen.connect(lambda nodes: self._window.reveal(Selection(tuple(nodes))))
        view.nodes_selected.connect(self._select_nodes)
        view.edge_selected.connect(self._select_edge)
        view.context_menu_requested.connect(lambda menu: self._window.graph.extend_menu(menu, self._state.selection))
        self._catch_up.start()
        return page

    def _follow_page(self) -> None:
        if self.is_open and (self._is_asked_for or self._replay.history):
            self._replay.watch(self)
        else:
            self._replay.unwatch(self)
        self._update()
        self._fly(self._state.selection)

    def _forget(self) -> None:
        self._is_asked_for, self._wanted, self._stage, self._painted = False, None, None, ()
        if self._page:
            self._page.scrubber.before.setChecked(False)
            self._page.view.set_graph(None)

    def _update(self) -> None:
        history, page = self._replay.history, self._page
        for move in self._moves:
            move.setEnabled(self.is_open)
        steps = history.steps if history else []
        self.number = len(steps)
        if self._wanted:
            name, number = self._wanted
            same = [index for index, step in enumerate(steps, 1) if step.name == name]
            self.number = min(same, key=lambda index: abs(index - number), default=min(number, len(steps)))
        if self.is_open:
            self._window.pages.refresh()
        if self.is_open and history and page:
            off = self._switched_off(page)
            page.scrubber.show_stage(len(history.graph.nodes), steps, off, self.number, self._replay.is_running)
            page.scrubber.set_abilities(self._state.has_model)
            if self._replay.is_running and not self._wanted and history.built < self.number:
                # Several steps can arrive together, and building all their stages in one turn would stall the window.
                history.stage(history.built + 1)
                self._catch_up.start()
            else:
                self._show_graph(history, page)
                self._update_lists(history, page)

    def _switched_off(self, page: "StepsView") -> dict[str, str]:
        """Each with the row that it followed when it was first seen, so that it keeps its place."""
        for earlier, row in pairwise(page.scrubber.track.rows):
            if row.stage is not None:
                self._follows.setdefault(row.name, earlier.name)
        off = self._state.run.settings.disabled_passes if self._state.run else []
        known = {name: after for name, after in self._follows.items() if name in off}
        return known | {name: "" for name in off if name not in known}

    def _show_graph(self, history: History, page: "StepsView") -> None:
        run, view = self._state.run, page.view
        assert run
        is_before = self.number > 0 and page.scrubber.before.isChecked()
        number = self.number - is_before
        if not self._painted or self._painted[0] is not history or self._painted[3] is not run.nodes:
            self._prepared, self._stages, self._placements = 0, {}, {}
        stage = self._stage_to_show(history, number)
        painted = (history, stage, is_before, run.nodes)
        if list(map(id, painted)) != list(map(id, self._painted)):
            self._stage, self._painted = stage, painted
            is_following = self._replay.is_running and not self._wanted and stage.graph is not view.graph
            view.set_graph(stage.graph, keep_view=view.graph is not None and not is_following)
            view.set_placement(*self._placement(history, run, number), run.causes)
            marks = marks_before if is_before else marks_after
            view.set_marks(marks(history.steps[self.number - 1]) if self.number else None)
            self._show_selection()
        self._ahead.start()

    def _stage_to_show(self, history: History, number: int) -> Stage:
        """A compiled partition is shown with its members, in the step that makes it."""
        if not (number and compiles(history.steps[number - 1])):
            return history.stage(number)
        if number not in self._stages:
            self._stages[number] = with_members_grouped(history.stage(number - 1), history.steps[number - 1])
        return self._stages[number]

    def _placement(self, history: History, run: Run, number: int) -> tuple[list[PlacedNode], list[Crossing]]:
        if not any(step.name == PARTITIONING for step in history.steps[:number]):
            return [], []
        if number not in self._placements:
            placed, kernels = {each.id: each for each in run.nodes}, {each.id: each for each in run.kernels}
            self._placements[number] = stage_placement(
                self._stage_to_show(history, number), placed, kernels, run.crossings
            )
        return self._placements[number]

    def _prepare_next(self) -> None:
        """One stage in each turn of the event loop, and then all their layouts on the view's thread."""
        history, run = self._replay.history, self._state.run
        if self._stage and self._page and history and run and self._prepared < len(history.steps):
            self._prepared += 1
            history.stage(self._prepared)
            self._placement(history, run, self._prepared)
            if self._prepared < len(history.steps):
                self._ahead.start()
            else:
                self._page.view.prepare(
                    [self._stage_to_show(history, number).graph for number in range(self._prepared, -1, -1)]
                )

    def _update_lists(self, history: History, page: "StepsView") -> None:
        run = self._state.run
        listed = (history, self.number, run.pass_analysis if run else None)
        if list(map(id, listed[:2])) != list(map(id, self._listed[:2])):
            page.lists.show_step(history, self.number)
        if not self._listed or listed[2] is not self._listed[2]:
            page.lists.show_headroom(listed[2])
        self._listed = listed

    def _nodes_in_view(self, selection: Selection) -> list[str]:
        stage = self._stage
        if stage and selection.kernel and selection.kernel in stage.inserted:
            return [selection.kernel]
        return stage.nodes_for(selection.nodes) if stage else []

    def _show_selection(self) -> None:
        if self._stage and self._page:
            tensor = self._state.selection.tensor
            self._page.view.set_selection(
                self._nodes_in_view(self._state.selection), tensor if tensor in self._stage.graph.tensors else None
            )

    def _fly(self, selection: Selection) -> None:
        if self._stage and self._page and self.is_open:
            maker = self._stage.graph.producer.get(selection.tensor or "")
            self._page.view.fly_to(self._nodes_in_view(selection) or ([maker.id] if maker else []))

    def _select_nodes(self, nodes: list[str]) -> None:
        stage, run = self._stage, self._state.run
        if stage is None or run is None:
            return
        origins = stage.file_nodes(nodes)
        node = stage.graph.node.get(nodes[0]) if len(nodes) == 1 else None
        # A kernel that is just its node of the file is best described as that node.
        is_kernel = (
            node is not None
            and len(origins) > 1
            and any((kernel.id, kernel.op_type) == (node.id, node.op_type) for kernel in run.kernels)
        )
        kernel = node.id if node and (is_kernel or not origins) else None
        self._state.select(Selection(tuple(origins), kernel=kernel), source=self)

    def _select_edge(self, tensor: str) -> None:
        if self._stage and self._state.graph:
            is_known = tensor in self._state.graph.tensors
            self._state.select(Selection(tensor=tensor if is_known else None), source=self)
