"""Going from whatever is selected, in any view, to its place in the graph."""

from ....widgets.copying import SHOW_IN_GRAPH
from ..main_window import MainWindow


def install(window: MainWindow) -> None:
    state = window.state

    def show() -> None:
        window.show_in_graph(state.selection)

    def enable(*_: object) -> None:
        action.setEnabled(bool(state.selection.nodes or state.selection.tensor))

    action = window.commands.add("Show the selection in the graph", show, menu="View", order=90, shortcut="Ctrl+G")
    action.setObjectName(SHOW_IN_GRAPH)
    state.selection_changed.connect(enable)
    state.opened.connect(enable)
