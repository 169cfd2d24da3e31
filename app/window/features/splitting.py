"""Splitting the model at a node or an edge."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ....report.document import Report
from ....widgets.dialogs import choose_folder
from ....widgets.parts import Command
from ...jobs import tasks
from ...jobs.job import Job
from ..main_window import MainWindow
from ..state import Selection

_TIP = "Write the model as parts. The later one begins here"


def install(window: MainWindow) -> None:
    window.hooks.graph_menu.append(partial(_graph_commands, window))
    window.hooks.advised["split"] = partial(_advised, window)


def _graph_commands(window: MainWindow, selection: Selection) -> Iterator[Command]:
    graph = window.state.graph
    if window.state.has_model and graph and len(selection.nodes) == 1:
        yield Command("Split here…", partial(_ask, window, selection.nodes[0]), _TIP)
    elif window.state.has_model and graph and selection.tensor in graph.producer:
        yield Command("Split here…", partial(_ask, window, graph.tensors[selection.tensor].name), _TIP)


def _advised(window: MainWindow, _flags: str, nodes: Sequence[str]) -> Command | None:
    return Command("Split here…", partial(_ask, window, nodes[0]), _TIP) if nodes else None


def _ask(window: MainWindow, place: str) -> None:
    beside = window.state.path or Path()
    choose_folder(window, "Folder for the parts", beside.parent, partial(start_split, window, place))


def start_split(window: MainWindow, place: str, folder: Path) -> None:
    request = replace(window.state.request, providers=[window.state.provider])
    job = Job("Splitting", tasks.split, request, at=[place], folder=folder)
    window.controller.start(job, in_turn=True).succeeded.connect(partial(_announce, window, folder))


def _announce(window: MainWindow, folder: Path, report: Report) -> None:
    if splitting := report.splitting:
        paths = [folder / part.file for part in splitting.parts]
        window.open_files(paths)
        level = "bad" if not paths else "warning" if splitting.error is None else "good"
        window.notify(splitting.text, level, key="saved")
