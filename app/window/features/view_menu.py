"""The View menu: views, panels, the graph's own commands and colours, and light or dark."""

from functools import partial

from PySide6.QtGui import QActionGroup, QKeySequence
from PySide6.QtWidgets import QMenu, QToolButton

from ....widgets.icons import set_icon
from ....widgets.parts import Command, add_to_menu, menu_text
from ....widgets.theme import MODES, Mode, theme
from ..graph_pane import BY_DEVICE
from ..main_window import MainWindow
from ..pages import VIEWS, shortcut_of

_PANEL_KEYS = {"findings": "F7", "details": "F8"}


def install(window: MainWindow) -> None:
    window.installed.connect(partial(_add_views, window))
    window.installed.connect(partial(_add_panels, window))
    window.commands.add("&Reset the layout", window.docks.reset, menu="View", order=150, needs="report")
    graph_menu = QMenu("&In the graph", window)
    graph_menu.addActions(list(window.graph.view.commands.values()))
    window.commands.place(graph_menu, menu="View", order=200, needs="report")
    _add_colour_modes(window)
    _add_appearance(window)


def _add_views(window: MainWindow) -> None:
    for place, view in enumerate(window.pages.lasting_views):
        show, keys = partial(window.pages.open, view), shortcut_of(view)
        window.commands.add(
            view.capitalize(), show, menu="View", order=place, shortcut=keys, tip=VIEWS[view], needs="report"
        )


def _add_panels(window: MainWindow) -> None:
    for place, (name, keys) in enumerate(_PANEL_KEYS.items()):
        action = window.docks.panels[name].toggle
        action.setShortcut(QKeySequence(keys))
        action.setToolTip(f"Show or hide {name} ({keys})")
        action.setIconVisibleInMenu(False)
        set_icon(action, name, muted=True)
        window.commands.place(action, menu="View", order=100 + place)
        button = QToolButton()
        button.setProperty("quiet", True)
        button.setDefaultAction(action)
        window.add_view_tool(button)


def _add_colour_modes(window: MainWindow) -> None:
    pane, menu = window.graph, QMenu("&Colour the graph by", window)
    button = QToolButton(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
    button.setMenu(menu)
    button.setProperty("small", True)
    window.commands.place(menu, menu="View", order=210, needs="report")
    pane.view.add_to_legend(button)

    def available() -> dict[str, str]:
        run = window.state.run
        modes = {name: mode.title for name, mode in pane.colour_modes.items() if run and mode.is_available(run)}
        return {BY_DEVICE: "Device"} | modes

    def fill() -> None:
        menu.clear()
        usable = available()
        current = pane.colour_mode if pane.colour_mode in usable else BY_DEVICE
        for name, title in (usable | {name: mode.title for name, mode in pane.colour_modes.items()}).items():
            choose = Command(title, partial(pane.set_colour_mode, name), enabled=name in usable)
            add_to_menu(menu, choose, name == current)

    def update() -> None:
        usable = available()
        button.setText(f"Colour: {menu_text(usable.get(pane.colour_mode, usable[BY_DEVICE]))}")
        button.setVisible(len(usable) > 1)

    menu.aboutToShow.connect(fill)
    pane.colour_mode_changed.connect(update)
    window.state.changed.connect(update)


def _add_appearance(window: MainWindow) -> None:
    def choose(mode: Mode) -> None:
        theme().apply(mode)
        window.settings.appearance = mode
        window.settings.save()

    menu = QMenu("&Appearance", window)
    group = QActionGroup(menu)
    for mode in MODES:
        command = Command(mode.capitalize(), partial(choose, mode))
        group.addAction(add_to_menu(menu, command, mode == window.settings.appearance))
    window.commands.place(menu, menu="View", order=300)
