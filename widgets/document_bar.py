"""The tabs of the open documents."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction, QIcon, QMouseEvent
from PySide6.QtWidgets import QTabBar, QToolButton, QWidget

from ..diagram.palette import mix
from .icons import icon
from .layouts import hbox
from .parts import menu_text, plain_tip, shortened
from .theme import ICONS, theme


@dataclass(frozen=True)
class Tab:
    title: str
    tip: str
    is_busy: bool = False


class _TabBar(QTabBar):
    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        place = self.tabAt(event.position().toPoint())
        if event.button() == Qt.MouseButton.MiddleButton and place >= 0:
            self.tabCloseRequested.emit(place)
        else:
            super().mouseReleaseEvent(event)


class DocumentBar(QWidget):
    chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("documents")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self.tabs = _TabBar(movable=True, tabsClosable=True, expanding=False, usesScrollButtons=True)
        self.tabs.setAccessibleName("Open documents")
        self.tabs.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.tabs.setElideMode(Qt.TextElideMode.ElideNone)
        self.tabs.currentChanged.connect(self.chosen)
        self.tabs.tabBarClicked.connect(self._choose_again)
        self._lead = QToolButton(toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        hbox(self._lead, self.tabs, None, on=self, margins=(4, 0, 4, 1), spacing=6)
        theme().changed.connect(self._recolour)
        self._recolour()

    def lead_with(self, action: QAction | None) -> None:
        """A button before the tabs."""
        if action:
            self._lead.setDefaultAction(action)

    def show_tabs(self, tabs: Sequence[Tab], current: int) -> None:
        bar = self.tabs
        bar.blockSignals(True)
        # While it is visible, a tab bar lays out all its tabs again after every call.
        is_rebuilt = len(tabs) != bar.count()
        bar.setVisible(not is_rebuilt)
        while bar.count() > len(tabs):
            bar.removeTab(bar.count() - 1)
        while bar.count() < len(tabs):
            bar.addTab("")
        for place, tab in enumerate(tabs):
            is_marked = tab.is_busy and place != current
            if bar.tabData(place) != (shown := f"{tab.title}\n{tab.tip}\n{is_marked}"):
                bar.setTabData(place, shown)
                bar.setTabText(place, menu_text(shortened(tab.title, 40)))
                bar.setTabToolTip(place, plain_tip(tab.tip))
                bar.setTabIcon(place, icon("run", theme().palette.accent) if is_marked else QIcon())
        bar.setCurrentIndex(current)
        bar.show()
        bar.blockSignals(False)

    def _choose_again(self, place: int) -> None:
        """A tab bar always has a current tab, even while no document is on screen."""
        if place == self.tabs.currentIndex() >= 0:
            self.chosen.emit(place)

    def _recolour(self) -> None:
        colours = theme().palette
        strip, border = mix(colours.window, colours.text, 0.05), f"1px solid {colours.border}"
        self.setStyleSheet(f"""
            #documents {{ background: {strip}; border-bottom: {border}; }}
            QTabBar::tab {{ border: 0; border-right: {border}; padding: 6px 6px 6px 12px; margin: 0; }}
            QTabBar::tab:first, QTabBar::tab:only-one {{ border-left: {border}; }}
            QTabBar::tab:selected {{ background: {colours.panel}; }}
            QTabBar::close-button {{ image: url("{ICONS}/control-close.svg"); border-radius: 3px; }}
            QTabBar::close-button:hover {{ background: {mix(colours.window, colours.text, 0.15)}; }}
            QTabBar::tear {{ width: 0; }}
            QTabBar > QToolButton {{ background: {strip}; border-radius: 0; padding: 0; }}
        """)
