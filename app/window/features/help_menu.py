"""The Help menu."""

from importlib.metadata import PackageNotFoundError, version

from PySide6.QtCore import QSize, qVersion
from PySide6.QtGui import QAction, QKeySequence

from ....runtime.home import home
from ....runtime.logs import log_path, read_log
from ....widgets.details_panel import DetailsPanel
from ....widgets.parts import Row, Section
from ....widgets.text_view import show_in_dialog, show_text
from ..main_window import MainWindow


def install(window: MainWindow) -> None:
    window.commands.add("&Keyboard shortcuts", lambda: _show_shortcuts(window), menu="Help", shortcut="F1")
    window.commands.add("onnxscope's &log", lambda: _show_log(window), menu="Help", order=60)
    about = window.commands.add("&About onnxscope", lambda: _show_about(window), menu="Help", order=100)
    about.setMenuRole(QAction.MenuRole.AboutRole)


def _show(window: MainWindow, title: str, subtitle: str, sections: list[Section], height: int) -> None:
    panel = DetailsPanel()
    panel.show_details(title, subtitle, sections)
    show_in_dialog(window, title, panel, QSize(440, height), (0, 0, 0, 0))


def _shortcut_rows(actions: list[QAction]) -> list[Row]:
    native = QKeySequence.SequenceFormat.NativeText
    keyed = [action for action in actions if not action.shortcut().isEmpty()]
    return [Row(each.shortcut().toString(native), each.text().replace("&", "").rstrip("…")) for each in keyed]


def _show_shortcuts(window: MainWindow) -> None:
    sections = [Section(name, _shortcut_rows(menu.actions())) for name, menu in window.commands.menus.items()]
    sections.append(Section("In the graph", _shortcut_rows(list(window.graph.view.commands.values()))))
    _show(window, "Keyboard shortcuts", "", [section for section in sections if section.rows], 680)


def _show_log(window: MainWindow) -> None:
    show_text(window, f"Log: {log_path()}", read_log() or "Nothing has been logged.", at_end=True)


def _show_about(window: MainWindow) -> None:
    try:
        own_version = version("onnxscope")
    except PackageNotFoundError:
        own_version = "not installed"
    rows = [Row("Version", own_version), Row("Qt", qVersion()), Row("Settings and caches", str(home()))]
    privacy = "Your model is never written to. It stays on this machine, unless you run it on another of yours."
    subtitle = "Where each node of an ONNX model runs, why, and what to change."
    _show(window, "onnxscope", subtitle, [Section("This copy", rows, privacy)], 220)
