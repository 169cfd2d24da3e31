"""The views, of which one has the room at a time, and the pages inside them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QSizePolicy, QStackedWidget, QTabBar, QWidget

from ...widgets.empty_state import EmptyState, Invitation
from ...widgets.layouts import hbox, vbox
from ...widgets.parts import LazyWidget, menu_text, plain_tip, tool_button
from ..events import Event

GRAPH_PAGE, FOLDER_PAGE = "graph", "folder"
PAGES_OF_THE_WHOLE = GENERATION_PAGE, PIPELINE_PAGE = "generation", "pipeline"
"""Those of the Performance view that are the same for every stage of a folder."""
VIEWS = {
    GRAPH_PAGE: "Where does each node run, and why?",
    "targets": "How does it fare on each chip?",
    "passes": "What did the compiler do?",
    "performance": "Where do time and memory go?",
    "accuracy": "Is it right, and where does it go wrong?",
    "improve": "What would make it run better?",
    FOLDER_PAGE: "What are its parts, and will it fit?",
}
"""The permanent views, in their order, and what each answers. Any other view comes and goes."""
_LEAST_SIZE = (320, 180)
_BETWEEN_TABS = 20


def shortcut_of(view: str) -> str:
    return f"Ctrl+{list(VIEWS).index(view) + 1}"


@dataclass(frozen=True)
class _Page:
    title: str
    view: str
    order: int
    widget: LazyWidget


class _TabRows(QWidget):
    """The pages' tabs follow those of the views, or stand below them where both do not fit."""

    def __init__(self, views: QTabBar, pages: QTabBar) -> None:
        super().__init__()
        self._views, self._pages = views, pages
        self.page_row, self._rule = QWidget(), QWidget()
        self._rule.setProperty("rule", True)
        self._rule.setFixedSize(1, 16)
        self._row = hbox(self._rule, pages, None, on=self.page_row, spacing=12)
        self._layout = hbox(views, self.page_row, None, on=self, spacing=6)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def arrange(self) -> None:
        needed = self._views.sizeHint().width() + self._pages.sizeHint().width() + _BETWEEN_TABS
        wraps = not self.page_row.isHidden() and needed > self.width()
        self._layout.setDirection(QBoxLayout.Direction.TopToBottom if wraps else QBoxLayout.Direction.LeftToRight)
        self._rule.setVisible(not wraps)
        self._row.setContentsMargins(2 * wraps, 0, 0, 5 * wraps)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.arrange()


class Pages(QWidget):
    """A view is one page of its own name, or several pages, whose tabs follow those of the views."""

    def __init__(
        self, invitations: Mapping[str, Callable[[], Invitation | None]], offered: Mapping[str, Callable[[], bool]]
    ) -> None:
        super().__init__()
        self.changed: Event[[str]] = Event()
        self.closed: Event[[str]] = Event()
        """A view that comes and goes was put away."""
        self.current = GRAPH_PAGE
        self.view_tabs, self.page_tabs, self.empty = QTabBar(), QTabBar(), EmptyState()
        self._invitations, self._offered = invitations, offered
        self._pages: dict[str, _Page] = {}
        self._last_shown: dict[str, str] = {}
        self._visiting: list[str] = []
        self._lasting_page = GRAPH_PAGE
        self._stack = QStackedWidget()
        # Qt would keep room for the largest page even while it is hidden, and push the window off a small screen.
        self._stack.setMinimumSize(*_LEAST_SIZE)
        self._stack.addWidget(self.empty)
        vbox(self._stack, on=self)
        self.tabs = _TabRows(self.view_tabs, self.page_tabs)
        """The window places them."""
        for tabs, kind in ((self.view_tabs, "views"), (self.page_tabs, "pages")):
            tabs.setObjectName(kind)
            tabs.setExpanding(False)
            tabs.currentChanged.connect(partial(self._choose, tabs))

    @property
    def view(self) -> str:
        return self._pages[self.current].view

    @property
    def lasting_views(self) -> list[str]:
        return [view for view in VIEWS if self._inside(view)]

    @property
    def is_empty(self) -> bool:
        return self._stack.currentWidget() is self.empty

    def add(self, name: str, title: str, build: Callable[[], QWidget], view: str, order: int) -> None:
        page = self._pages[name] = _Page(title, view, order, LazyWidget(build))
        self._stack.addWidget(page.widget)

    def content(self) -> QWidget:
        return self._pages[self.current].widget.content()

    def open(self, name: str) -> None:
        """The name of a view stands for the page of it that was shown last."""
        if name not in self._pages:
            last, inside = self._last_shown.get(name), self._inside(name)
            name = last if last and last in inside else inside[0]
        is_new, self.current = name != self.current, name
        self._last_shown[self.view] = name
        if self.view in VIEWS:
            self._lasting_page = name
        elif self.view not in self._visiting:
            self._visiting.append(self.view)
        self.refresh()
        if is_new:
            self.changed.emit(name)

    def first_of(self, view: str) -> str:
        return self._inside(view)[0]

    def put_away(self, name: str) -> None:
        if name in self._visiting:
            self._visiting.remove(name)
            self.closed.emit(name)
        self.open(self._lasting_page if name == self.view else self.current)

    def start_over(self, page: str) -> None:
        self._visiting.clear()
        self.open(page)

    def refresh(self) -> None:
        view, pages = self.view, self._inside(self.view)
        if self.current not in pages:
            self.open(pages[0] if pages else GRAPH_PAGE)
            return
        for_view = self._invitation(view)
        if invitation := for_view or self._invitation(self.current):
            self.empty.invite(invitation, view if view in VIEWS else "note")
        self._stack.setCurrentWidget(self.empty if invitation else self._pages[self.current].widget)
        self.tabs.page_row.setVisible(len(pages) > 1 and not for_view)
        views = {each: each.capitalize() for each in self.lasting_views}
        self._fill(self.view_tabs, views | {each: self._pages[each].title for each in self._visiting}, view)
        self._fill(self.page_tabs, {each: self._pages[each].title for each in pages}, self.current)
        self.tabs.arrange()

    def _invitation(self, name: str) -> Invitation | None:
        return self._invitations[name]() if name in self._invitations else None

    def _inside(self, view: str) -> list[str]:
        names = [
            name for name, page in self._pages.items() if page.view == view and self._offered.get(name, lambda: True)()
        ]
        return sorted(names, key=lambda name: self._pages[name].order)

    def _choose(self, tabs: QTabBar, index: int) -> None:
        self.open(tabs.tabData(index))

    def _fill(self, tabs: QTabBar, titles: dict[str, str], current: str) -> None:
        tabs.blockSignals(True)
        if [tabs.tabData(index) for index in range(tabs.count())] != list(titles):
            while tabs.count():
                tabs.removeTab(0)
            for name, title in titles.items():
                index = tabs.addTab(menu_text(title))
                tabs.setTabData(index, name)
                if tabs is self.view_tabs and name in VIEWS:
                    tabs.setTabToolTip(index, plain_tip(f"{VIEWS[name]} ({shortcut_of(name)})"))
                elif tabs is self.view_tabs:
                    close = tool_button(f"Close {title}", partial(self.put_away, name), "close", small=True)
                    tabs.setTabButton(index, QTabBar.ButtonPosition.RightSide, close)
        tabs.setCurrentIndex(list(titles).index(current))
        tabs.blockSignals(False)
