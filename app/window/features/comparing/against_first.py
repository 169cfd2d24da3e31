"""The page of the Accuracy view on which one model is held against another."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from .....profiler.comparison.results import AgainstFirst, Entry, Layer
from .....report.document import Report
from .....report.storage import is_report
from .....widgets.empty_state import Invitation
from .....widgets.parts import Command, shortened
from ...main_window import MainWindow
from ...state import Selection
from .files import FileComparison

if TYPE_CHECKING:
    from .....report.sections.accuracy import Account
    from .....widgets.comparison.account_view import AccountView

_PAGE = "against-first"
_ABOUT = (
    "Run a quantized, converted or re-exported model on the same inputs as this one, and see how far its outputs are "
    "off and at which layer the two part."
)


class AgainstFirstPage:
    def __init__(self, window: MainWindow, files: FileComparison) -> None:
        self._window, self._files = window, files
        self._view: AccountView | None = None
        self._report: Report | None = None
        self._accounts: list[tuple[Entry, Account]] = []
        self._invitation = Invitation(
            "Does another model give the same answers?", _ABOUT, Command("Compare with…", files.choose)
        )
        window.add_page(_PAGE, "Against another model", self._build, inside="accuracy", order=20)
        window.hooks.invitations[_PAGE] = lambda: None if self._has_accounts else self._invitation
        for event in (window.state.changed, files.shown):
            event.connect(self._update)
        window.page_changed.connect(lambda _: self._update())

    def show(self, entry: Entry) -> None:
        self._window.show_page(_PAGE)
        self._update()
        if self._view:
            self._view.subjects.setCurrentIndex([each.label for each, _ in self._accounts].index(entry.label))

    @property
    def _has_accounts(self) -> bool:
        report = self._files.on_show
        return bool(
            report and report.comparison and any(each.was_held_against_first for each in report.comparison.entries)
        )

    def _build(self) -> "AccountView":
        from .....widgets.comparison.account_view import AccountView

        view = self._view = AccountView()
        view.subjects.currentIndexChanged.connect(self._show_account)
        view.nodes_selected.connect(self._select)
        view.graph_requested.connect(lambda nodes: self._show_in_graph(self._in_open_model(nodes)))
        view.output_requested.connect(self._show_output_in_graph)
        view.node_activated.connect(self._show_layer_values)
        view.output_activated.connect(self._show_output_values)
        self._update()
        return view

    def _update(self) -> None:
        view, report = self._view, self._files.on_show
        if not (view and report and self._window.page == _PAGE):
            return
        if report is self._report:
            if self._accounts:
                view.set_commands(list(self._commands()))  # The files may have changed since.
            return
        from .....report.sections.against_first import accounts

        self._report, self._accounts = report, accounts(report)
        view.subjects.clear()
        view.subjects.addItems([shortened(entry.label, 60) for entry, _ in self._accounts])
        view.subjects.setVisible(len(self._accounts) > 1)

    def _show_account(self, index: int) -> None:
        if self._view and index >= 0:
            self._view.show_account(self._accounts[index][1])
            self._view.set_commands(list(self._commands()))

    def _commands(self) -> Iterator[Command]:
        if origin := self._files.origin:
            if self._can_show_values and self._against.layers:
                tip = "Of the selected layer, or else the worst output, in both models. A double click does the same."
                yield Command("Show the values", self._show_selected_values, tip)
            yield Command("Samples and limit…", partial(self._files.ask, origin), "Compare these models again")
        yield Command("Compare with…", self._files.choose)

    @property
    def _entry(self) -> Entry:
        assert self._view
        return self._accounts[self._view.subjects.currentIndex()][0]

    @property
    def _against(self) -> AgainstFirst:
        assert self._entry.against_first
        return self._entry.against_first

    def _layers_of(self, nodes: list[str]) -> list[Layer]:
        against = self._against
        return [each for each in (*filter(None, [against.parting]), *against.layers) if each.node in nodes]

    def _in_open_model(self, nodes: list[str]) -> Selection | None:
        """None while the open model is neither of the two."""
        report = self._report
        if report and self._files.is_open((self._entry.other or report).model.sha256):
            return Selection(tuple(nodes))
        if report and self._files.is_open(report.model.sha256):
            return Selection(tuple(dict.fromkeys(each.first_node for each in self._layers_of(nodes))))
        return None

    def _select(self, nodes: list[str]) -> None:
        if (selection := self._in_open_model(nodes)) is not None:
            self._window.state.select(selection)

    def _show_in_graph(self, selection: Selection | None) -> None:
        if selection is None:
            self._window.notify("The Graph view shows neither of these two models. Open one of them first.")
        else:
            self._window.show_in_graph(selection)

    def _show_output_in_graph(self, tensor: str) -> None:
        self._show_in_graph(
            self._in_open_model([each.node for each in self._against.layers if each.first_tensor == tensor])
        )

    @property
    def _can_show_values(self) -> bool:
        """Each entry is then one of the files."""
        origin = self._files.origin
        return bool(origin and len(origin.request.providers) == 1 and not any(map(is_report, origin.paths)))

    def _show_selected_values(self) -> None:
        assert self._view and self._view.account
        if layers := self._layers_of(self._view.graph.selected_nodes):
            self._show_values(layers[0])
        else:
            self._show_output_values(self._view.account.outputs.tensors[0])

    def _show_layer_values(self, node: str) -> None:
        self._show_values(self._layers_of([node])[0])

    def _show_output_values(self, tensor: str) -> None:
        if layer := next((each for each in self._against.layers if each.first_tensor == tensor), None):
            self._show_values(layer)

    def _show_values(self, layer: Layer) -> None:
        """On the inputs on which the layers were measured."""
        origin, report, sample = self._files.origin, self._report, self._against.sample
        if not (origin and report and report.comparison and self._can_show_values):
            return
        inputs = [*origin.request.inputs, *([str(origin.data / sample)] if origin.data else [])]
        request = replace(origin.request, model=origin.paths[0], inputs=inputs)
        index = [each.label for each in report.comparison.entries].index(self._entry.label)
        self._window.hooks.show_tensor(layer.first_tensor, origin.paths[index], layer.tensor, request)
