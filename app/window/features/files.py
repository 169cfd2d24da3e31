"""The File menu, recent files, and noticing that the open file has changed."""

import os
from functools import partial
from pathlib import Path

from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QMenu

from ....resources.samples import SAMPLES_FOLDER
from ....widgets.dialogs import choose_files, choose_folder
from ....widgets.parts import Command, make_timer, menu_text
from ..main_window import MainWindow

FOLDER_TIP = "A language model, a speech model or a diffusion pipeline"
_WATCH_MS = 1000
_NOTICE = "file changed"
_NO_COPY = "The store has no copy of this version, so its results can be read, but it cannot be run."
_KINDS = {"Models and reports": (".onnx", ".ONNX", ".onnxtxt", ".onnxjson", ".textproto", ".json", ".zip")}


def choose_and_open(window: MainWindow) -> None:
    choose_files(window, "Open", _KINDS, _last_place(window), window.open_files)


def choose_and_open_folder(window: MainWindow) -> None:
    choose_folder(window, "Open folder", _last_place(window), lambda folder: window.open_files([folder]))


def _last_place(window: MainWindow) -> Path:
    return next((Path(path).parent for path in window.settings.recent_files), Path())


def install(window: MainWindow) -> None:
    add, keys = partial(window.commands.add, menu="File"), QKeySequence.StandardKey
    add("&Open…", partial(choose_and_open, window), order=10, toolbar=10, icon="open", shortcut=keys.Open)
    add("Open &folder…", partial(choose_and_open_folder, window), order=15, shortcut="Ctrl+Shift+O", tip=FOLDER_TIP)
    recent = QMenu("Open &recent", window)
    recent.aboutToShow.connect(partial(_list_recent_files, window, recent))
    window.commands.place(recent, menu="File", order=20)
    add("Re&load", window.controller.reload, order=100, icon="reload", shortcut="F5", needs="report")
    window.state.graph_changed.connect(partial(_remember, window))
    _watch(window)


def _remember(window: MainWindow) -> None:
    path = Path(window.state.document.path) if window.state.document else None
    is_own = path and window.state.report and path.parent != SAMPLES_FOLDER
    if path and is_own and not window.is_unattended and window.settings.recent_files[:1] != [str(path)]:
        window.settings.remember_file(path)


def _list_recent_files(window: MainWindow, menu: QMenu) -> None:
    def forget() -> None:
        window.settings.recent_files = []
        window.settings.save()
        window.refresh()

    menu.clear()
    for path in window.settings.recent_files:
        menu.addAction(menu_text(path), partial(window.open_files, [Path(path)]))
    menu.addSeparator()
    menu.addAction("Clear the list", forget).setEnabled(bool(window.settings.recent_files))


def _watch(window: MainWindow) -> None:
    """By polling, which also works on network drives and for files that are replaced by a rename."""
    state, controller = window.state, window.controller
    has_told = False

    def check() -> None:
        nonlocal has_told
        version, document = state.version, state.document
        is_lost = bool(document and not document.is_report and not state.has_model)
        is_changed = state.report is not None and (is_lost or controller.is_file_changed)
        if is_changed and not has_told:
            controller.use_copy()
            is_there = os.path.exists(version.source)
            name = next(iter(version.changed_files), version.file_name) if is_there else version.file_name
            text = f"`{name}` {'has changed' if is_there else 'has gone'} since it was read. "
            if version.file:
                text += "This is how it was, from the store's copy."
            else:
                text += "This is how it was." if document and document.is_report else _NO_COPY
            reload = [Command("Reload", controller.reload, "Read it as a new version")]
            window.notify(text, "warning", reload if is_there and controller.is_file_changed else [], key=_NOTICE)
        elif has_told and not is_changed:
            window.notices.dismiss(_NOTICE)
        has_told = is_changed

    def start_over() -> None:
        nonlocal has_told
        has_told = False

    state.opened.connect(start_over)
    state.graph_changed.connect(lambda: state.has_model or check())
    make_timer(window, check, _WATCH_MS).start()
