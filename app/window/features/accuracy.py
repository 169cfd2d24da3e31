"""A run against the CPU: its page, the graph coloured by error, the node at fault, and the details panel."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from ....compiler.results import Cause, Finding
from ....diagram.painting.colouring import Heat, error_heat
from ....profiler.accuracy.results import Accuracy
from ....report.document import Run
from ....report.sections import accuracy
from ....widgets.details_panel import panel_section
from ....widgets.empty_state import Invitation
from ....widgets.parts import Command, Section
from ...jobs import tasks
from ..hooks import ColourMode
from ..main_window import GRAPH_PAGE, MainWindow
from ..state import Selection

if TYPE_CHECKING:
    from ....widgets.comparison.account_view import AccountView

_VIEW, _PAGE = "accuracy", "against-cpu"
_BY_ERROR, _BY_OWN_ERROR = "error", "own error"
_ORDER = 30


def install(window: MainWindow) -> None:
    window.graph.colour_modes[_BY_ERROR] = ColourMode("Error", _is_probed, _accumulated_error)
    window.graph.colour_modes[_BY_OWN_ERROR] = ColourMode("Each node's own error", _is_probed, _own_error)
    window.commands.add(
        "Measure each node's &error", partial(_colour_by_error, window), order=125, needs="model",
        tip="Check every intermediate result against the CPU, and colour the graph by it",
    )  # fmt: skip
    window.hooks.verdict_buttons.append(partial(_verdict_buttons, window))
    window.hooks.finding_buttons.append(partial(_finding_buttons, window))
    window.hooks.details.append(partial(_details, window))
    _Page(window)


class _Page:
    def __init__(self, window: MainWindow) -> None:
        self._window, self._state = window, window.state
        self._view: AccountView | None = None
        self._shown: Accuracy | None = None
        self._measure = partial(_measure_every_node, window)
        window.add_page(_PAGE, "Against the CPU", self._build, inside=_VIEW, order=10)
        window.hooks.invitations[_PAGE] = self._invitation
        window.hooks.views[_VIEW] = self._measure_and_show
        self._state.changed.connect(self._update)
        self._state.selection_changed.connect(self._show_selection)
        window.page_changed.connect(lambda _: self._update())
        window.reveal_requested.connect(lambda _: self._show_selection(None, reveal=True))

    def _measure_and_show(self) -> None:
        self._measure()
        self._window.show_page(_VIEW)

    def _invitation(self) -> Invitation | None:
        run = self._state.run
        if run and run.accuracy:
            return None
        if not self._state.has_model:
            return Invitation("The outputs were not checked", "This report was saved before the model was run.")
        if self._window.controller.is_analysing:
            return Invitation("Working on it…", "The outputs are shown here once they have been checked.")
        if run and run.error:
            return Invitation("There are no outputs to check", run.error.message)
        if run and run.evidence in ("predicted", "compiled"):
            return Invitation("There are no outputs to check", f"{run.title} does not run models on this machine.")
        text = "Run the model, and hold its outputs and every layer against those of the CPU at its most exact."
        return Invitation("Is it right, and where does it go wrong?", text, Command("Check the outputs", self._measure))

    def _build(self) -> "AccountView":
        from ....widgets.comparison.account_view import AccountView

        view = self._view = AccountView()
        view.nodes_selected.connect(lambda nodes: self._state.select(Selection(tuple(nodes)), self))
        view.output_activated.connect(lambda tensor: self._window.hooks.show_tensor(tensor))
        view.graph_requested.connect(lambda nodes: self._window.show_in_graph(Selection(tuple(nodes))))
        view.output_requested.connect(lambda tensor: self._window.show_in_graph(Selection(tensor=tensor)))
        view.node_activated.connect(self._show_values)
        self._update()
        return view

    def _update(self) -> None:
        view, report, run = self._view, self._state.report, self._state.run
        if view and report and run and run.accuracy and run.accuracy is not self._shown and self._window.page == _PAGE:
            self._shown = run.accuracy
            view.show_account(accuracy.run_account(report, run, run.accuracy))
            view.set_commands(list(self._commands(run)))
            if self._state.selection.nodes:
                self._show_selection(None)

    def _commands(self, run: Run) -> Iterator[Command]:
        if self._state.has_model:
            if not _is_probed(run):
                yield Command("Measure each node's error", self._measure)
            tip = "Of the selected layer, or else the worst output, beside the CPU's. A double click does the same."
            yield Command("Show the values", self._show_selected_values, tip)

    def _show_selected_values(self) -> None:
        assert self._view and self._view.account
        if nodes := self._view.graph.selected_nodes:
            self._show_values(nodes[0])
        elif outputs := self._view.account.outputs.tensors:
            self._window.hooks.show_tensor(outputs[0])

    def _show_values(self, node: str) -> None:
        if (graph := self._state.graph) and (result := next(filter(None, graph.node[node].outputs), None)):
            self._window.hooks.show_tensor(result)

    def _show_selection(self, source: object, reveal: bool = False) -> None:
        if self._view and source is not self and self._window.page == _PAGE:
            self._view.set_selection(self._state.selection.nodes, reveal)


def _is_probed(run: Run) -> bool:
    return bool(run.accuracy and run.accuracy.nodes)


def _accumulated_error(run: Run) -> Heat:
    errors = {each.node: each.error for each in (run.accuracy.nodes if run.accuracy else ())}
    return error_heat(errors, "error against the CPU")


def _own_error(run: Run) -> Heat:
    nodes = run.accuracy.nodes if run.accuracy else ()
    return error_heat(
        {each.node: each.own_error for each in nodes if each.own_error is not None}, "own error against the CPU"
    )


def _measure_every_node(window: MainWindow) -> None:
    run = window.state.run
    if window.state.has_model and (window.state.is_outdated or not (run and _is_probed(run))):
        job = window.controller.analyse("Measuring errors", tasks.check_outputs, every_node=True)
        stage = window.state.stage
        job.succeeded.connect(lambda _: stage == window.state.stage and _explain_if_unprobed(window))


def _colour_by_error(window: MainWindow) -> None:
    _measure_every_node(window)
    window.graph.set_colour_mode(_BY_ERROR)
    window.show_page(GRAPH_PAGE)


def _explain_if_unprobed(window: MainWindow) -> None:
    run = window.state.run
    if run and not (run.error or _is_probed(run)):
        why = run.accuracy.text if run.accuracy else f"{run.title} cannot run models here."
        window.notify(f"No node's error could be measured. {why}", "warning")


def _verdict_buttons(window: MainWindow, run: Run) -> Iterator[Command]:
    if run.accuracy and run.accuracy.first_divergent_node and not run.error:
        yield Command("Show the node", partial(window.reveal, Selection((run.accuracy.first_divergent_node,))))
        yield from _colour_button(window, run)


def _finding_buttons(window: MainWindow, item: Cause | Finding) -> Iterator[Command]:
    if item.code in ("wrong-answer", "suspect-kernel") and window.state.run:
        yield from _colour_button(window, window.state.run)


def _colour_button(window: MainWindow, run: Run) -> Iterator[Command]:
    if _is_probed(run):
        yield Command("Colour by error", partial(_colour_by_error, window))
    elif window.state.has_model:
        yield Command("Measure each node's error", partial(_colour_by_error, window))


def _details(window: MainWindow, selection: Selection) -> Iterator[Section]:
    report, run = window.state.report, window.state.run
    if not (report and run and run.accuracy):
        return
    if not selection:
        buttons = list(_colour_button(window, run))
        for section in accuracy.for_run(report, run):
            yield panel_section(section, _ORDER, lambda tensor: window.reveal(Selection(tensor=tensor)), buttons)
    elif len(selection.nodes) == 1:
        yield panel_section(accuracy.node_accuracy(run.accuracy, selection.nodes[0]), _ORDER)
