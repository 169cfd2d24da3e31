"""The menus and the toolbar, in an order that does not depend on which feature was installed first."""

import bisect
from collections.abc import Callable
from typing import get_args

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QKeySequence, QResizeEvent
from PySide6.QtWidgets import QMainWindow, QMenu, QToolBar, QToolButton, QWidget, QWidgetAction

from ...widgets.icons import set_icon
from .hooks import MenuName, Needs
from .state import State


class _Ordered:
    """Keeps the actions of a menu or toolbar sorted, with a separator between hundreds."""

    def __init__(self, holder: QMenu | QToolBar) -> None:
        self._holder = holder
        self._entries: list[tuple[float, QAction]] = []

    def add(self, action: QAction, order: int) -> None:
        hundred = order // 100 * 100
        if hundred and all(place != hundred - 0.5 for place, _ in self._entries):
            separator = QAction(self._holder)
            separator.setSeparator(True)
            self._insert(separator, hundred - 0.5)
        self._insert(action, order)

    def _insert(self, action: QAction, place: float) -> None:
        index = bisect.bisect(self._entries, place, key=lambda entry: entry[0])
        if index < len(self._entries):
            self._holder.insertAction(self._entries[index][1], action)
        else:
            self._holder.addAction(action)
        self._entries.insert(index, (place, action))


class _Toolbar(QToolBar):
    """In a narrow window its buttons lose their text, and none is hidden."""

    def __init__(self) -> None:
        super().__init__("Toolbar", movable=False, iconSize=QSize(16, 16))
        self.toggleViewAction().setVisible(False)
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self._width_with_text = 0

    def resizeEvent(self, event: QResizeEvent) -> None:
        styles = Qt.ToolButtonStyle
        if self.toolButtonStyle() == styles.ToolButtonTextBesideIcon:
            self._width_with_text = self.sizeHint().width()
        has_room = self.width() >= self._width_with_text
        self.setToolButtonStyle(styles.ToolButtonTextBesideIcon if has_room else styles.ToolButtonIconOnly)


class Actions:
    def __init__(self, window: QMainWindow, state: State) -> None:
        self._window, self._state = window, state
        self._needs: list[tuple[QAction, Needs]] = []
        self.toolbar = _Toolbar()
        window.addToolBar(self.toolbar)
        self._in_toolbar = _Ordered(self.toolbar)
        self.menus = {name: window.menuBar().addMenu(f"&{name}") for name in get_args(MenuName)}
        self._in_menu = {name: _Ordered(menu) for name, menu in self.menus.items()}
        state.changed.connect(self._enable)

    def add(
        self,
        text: str,
        run: Callable[[], object],
        *,
        menu: MenuName | None = "Analyse",
        order: int = 50,
        toolbar: int | None = None,
        icon: str = "",
        shortcut: str | QKeySequence.StandardKey = "",
        tip: str = "",
        needs: Needs = "nothing",
    ) -> QAction:
        """`order` is its place in the menu, and `toolbar` its place in the toolbar if it has one."""
        action = QAction(text, self._window)
        action.triggered.connect(lambda: run())
        action.setShortcut(QKeySequence(shortcut))
        keys = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        action.setToolTip((tip or action.iconText()) + (f" ({keys})" if keys else ""))
        action.setStatusTip(tip)
        if icon:
            set_icon(action, icon)
        self.place(action, menu=menu, order=order, toolbar=toolbar, needs=needs)
        return action

    def place(
        self,
        item: QAction | QMenu | QWidget,
        *,
        menu: MenuName | None = None,
        order: int = 50,
        toolbar: int | None = None,
        needs: Needs = "nothing",
    ) -> QAction:
        """Put a ready-made action, submenu or toolbar widget in its place."""
        if isinstance(item, QMenu):
            action = item.menuAction()
        elif isinstance(item, QWidget):
            action = QWidgetAction(self.toolbar)
            action.setDefaultWidget(item)
            if isinstance(item, QToolButton):
                self.toolbar.toolButtonStyleChanged.connect(item.setToolButtonStyle)
        else:
            action = item
        if menu:
            self._in_menu[menu].add(action, order)
        if toolbar is not None:
            self._in_toolbar.add(action, toolbar)
        if needs != "nothing":
            self._needs.append((action, needs))
            action.setEnabled(self._is_met(needs))
        return action

    def _is_met(self, needs: Needs) -> bool:
        state = self._state
        return state.report is not None and {"run": state.run is not None, "model": state.has_model}.get(needs, True)

    def _enable(self) -> None:
        for action, needs in self._needs:
            action.setEnabled(self._is_met(needs))
