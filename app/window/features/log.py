"""ONNX Runtime's log of the run on screen, in the names of the user's file."""

import re

from ....model.graph import Graph
from ....widgets.text_view import TextView
from ..main_window import MainWindow

_ID = re.compile(r"\b[nt]\d+\b")


def install(window: MainWindow) -> None:
    def build() -> TextView:
        view = TextView("ONNX Runtime logged nothing beyond its routine lines.")

        def update() -> None:
            run = window.state.run
            if view.isVisible():
                view.set_text(run.log if run else "", lambda line: _with_names(line, window.state.graph))

        view.shown.connect(update)
        window.state.changed.connect(update)
        return view

    window.add_page("log", "Log", build, inside="passes", order=90)
    window.commands.add(
        "&Log",
        lambda: window.show_page("log"),
        menu="View",
        order=140,
        shortcut="Ctrl+L",
        needs="report",
    )


def _with_names(line: str, graph: Graph | None) -> str:
    if graph is None:
        return line

    def name(match: re.Match[str]) -> str:
        if match[0] in graph.node:
            return graph.label(match[0])
        return graph.tensors[match[0]].name if match[0] in graph.tensors else match[0]

    return _ID.sub(name, line)
