"""The frame of the window, and the places in it that features fill."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDragLeaveEvent, QDropEvent
from PySide6.QtWidgets import QMainWindow, QStackedWidget, QTabWidget, QWidget

from ...model.discovery import modules_in
from ...report.document import Report
from ...widgets.banner import Banner, NoticeStack
from ...widgets.graph.view import GraphView
from ...widgets.icons import icon
from ...widgets.layouts import hbox, vbox
from ...widgets.parts import Command, LazyWidget, tool_button
from ...widgets.theme import theme
from ...workflows.request import Request
from ..events import Event
from ..jobs.process import JobProcess
from ..jobs.runner import JobRunner
from ..settings import Settings
from . import features
from .actions import Actions
from .controller import Controller
from .devices import Devices
from .docks import Docks, close_button
from .graph_pane import GraphPane
from .hooks import Hooks
from .opening import open_files
from .state import Selection, State

GRAPH_PAGE = "graph"
_LEAST_PAGE_PX = 480
_LEAST_GRAPH_PX = 180


class MainWindow(QMainWindow):
    def __init__(self, request: Request | None = None, spare: JobProcess | None = None) -> None:
        super().__init__()
        self.settings = Settings.load()
        theme().apply(self.settings.appearance)
        self.state = State(request or Request(Path()))
        self.runner = JobRunner(spare, self)
        self.controller = Controller(self.state, self.runner, self.settings)
        self.devices = Devices(self.controller)
        self.hooks = Hooks()
        self.commands = Actions(self, self.state)
        self.graph = GraphPane(self.state, self.hooks)
        self.verdict = Banner()
        self.notices = NoticeStack()
        self.docks = Docks()
        self.is_unattended = False
        """Set for `--screenshot` and `--timings`: nobody is there to answer a dialog, and nothing is remembered."""

        self.installed: Event[[]] = Event()
        """Every feature has been installed."""
        self.closing: Event[[]] = Event()
        """Comes before the window remembers its layout."""
        self.dragging_changed: Event[[bool]] = Event()
        self.refresh_requested: Event[[]] = Event()
        self.reveal_requested: Event[[Selection]] = Event()
        """The user asked to be taken to the selection: each view scrolls to it."""
        self.page_changed: Event[[str]] = Event()
        self.files_compared: Event[[Report]] = Event()
        """A comparison of several files has finished."""

        self._pages = QTabWidget(documentMode=True)
        # Qt would keep room for the tallest page even while it is hidden, and push the window off a low screen.
        self._pages.setMinimumHeight(_LEAST_GRAPH_PX)
        self._page_names = [GRAPH_PAGE]
        self._pages.addTab(self.graph, "Graph")
        self._pages.currentChanged.connect(lambda index: self.page_changed.emit(self._page_names[index]))
        self._tabs = QTabWidget(documentMode=True)
        self._closed_tabs = QWidget()
        """Stands in for the bottom panel while it is closed."""
        self._tab_buttons = hbox(None, on=self._closed_tabs, margins=(4, 2, 4, 2), spacing=2)
        self._tab_places: list[tuple[int, str]] = []
        self._has_lent_bottom = False
        self._lay_out()
        self.page_changed.connect(lambda name: self.make_room(name != GRAPH_PAGE))
        self._show_page_tabs()
        self.state.opened.connect(self._on_opened)
        for feature in modules_in(features):
            feature.install(self)
        self.installed.emit()
        self.docks.remember_defaults()
        self.restoreGeometry(QByteArray.fromBase64(self.settings.geometry.encode(errors="ignore")))
        self.docks.restore(self.settings.docks)
        self._tabs.setCurrentIndex(0)
        self.state.reset(None, False, self.state.request)

    def _lay_out(self) -> None:
        self.setWindowIcon(icon("app"))
        self.setAcceptDrops(True)
        self.resize(self.screen().availableSize().boundedTo(self.docks.sizeHint()))
        self.docks.setCentralWidget(_column(self._pages, self._closed_tabs, stretching=self._pages))
        self.bottom_dock = self.docks.add("bottom", "Bottom panel", self._tabs, Qt.DockWidgetArea.BottomDockWidgetArea)
        self.bottom_dock.setTitleBarWidget(QWidget())
        self.bottom_dock.visibilityChanged.connect(lambda: self._closed_tabs.setVisible(self.bottom_dock.isHidden()))
        self._tabs.setCornerWidget(close_button(self.bottom_dock, "collapse"))
        self._stack = QStackedWidget()
        self._stack.addWidget(self.docks)
        self.setCentralWidget(_column(self.verdict, self.notices, self._stack, stretching=self._stack))

    def set_welcome(self, widget: QWidget) -> None:
        """What is shown while no file is open."""
        self._stack.addWidget(widget)

    def add_tab(self, name: str, title: str, build: Callable[[], QWidget], order: int = 50) -> None:
        """A tab of the bottom panel. `build` is called when it is first shown."""
        self._tab_places = sorted([*self._tab_places, (order, name)])
        index = self._tab_places.index((order, name))
        self._tabs.insertTab(index, LazyWidget(build), title)
        self._tab_buttons.insertWidget(index, tool_button(title, lambda: self.show_tab(name)))

    def show_tab(self, name: str) -> QWidget:
        self._tabs.setCurrentIndex([each for _, each in self._tab_places].index(name))
        self._has_lent_bottom = False
        self.docks.reveal(self.bottom_dock)
        return _content(self._tabs.currentWidget())

    def add_page(self, name: str, title: str, build: Callable[[], QWidget]) -> None:
        """A page beside the graph. Its tab appears with `show_page`, and goes when another file is opened."""
        self._page_names.append(name)
        self._pages.setTabVisible(self._pages.addTab(LazyWidget(build), title), False)
        self._show_page_tabs()

    def show_page(self, name: str) -> QWidget:
        self._pages.setTabVisible(self._page_names.index(name), True)
        self._pages.setCurrentIndex(self._page_names.index(name))
        self._show_page_tabs()
        return _content(self._pages.currentWidget())

    def hide_page(self, name: str) -> None:
        if name == self.page:
            self._pages.setCurrentIndex(0)
        self._pages.setTabVisible(self._page_names.index(name), False)
        self._show_page_tabs()

    @property
    def page(self) -> str:
        return self._page_names[self._pages.currentIndex()]

    def reveal(self, selection: Selection, source: object = None) -> None:
        """Select, and bring the selection into view."""
        self.state.select(selection, source)
        graph, nodes = self.state.graph, list(selection.nodes)
        if graph and selection.tensor and not nodes:
            producer = graph.producer.get(selection.tensor)
            nodes = [node.id for node in ([producer] if producer else graph.consumers.get(selection.tensor, []))]
        if nodes and not self._pages.currentWidget().findChild(GraphView):
            self.show_page(GRAPH_PAGE)
        if nodes and not self.graph.is_taken_over:
            self.graph.view.fly_to(nodes)
        self.reveal_requested.emit(selection)

    def notify(self, text: str, level: str = "note", commands: Sequence[Command] = (), key: str = "notice") -> None:
        """A line under the verdict that stays until it is dismissed, replaced by its `key`, or the file is closed."""
        self.notices.post(key, text, level, commands)

    def refresh(self) -> None:
        """Ask the hooks again, because a feature now has other buttons or details to offer."""
        self.refresh_requested.emit()

    def make_room(self, is_needed: bool) -> None:
        """On a low screen the bottom panel would leave a page only a strip, so it waits until the room is free."""
        dock = self.bottom_dock
        if not is_needed and self._has_lent_bottom:
            self._has_lent_bottom = False
            self.docks.reveal(dock)
        elif is_needed and dock.isVisible() and not dock.isFloating() and self._pages.height() < _LEAST_PAGE_PX:
            self._has_lent_bottom = True
            dock.hide()

    def open_files(self, paths: Sequence[Path]) -> None:
        open_files(self, list(paths))

    def _show_page_tabs(self) -> None:
        self._pages.tabBar().setVisible(any(map(self._pages.isTabVisible, range(1, self._pages.count()))))

    def _on_opened(self) -> None:
        path = self.state.path
        kind = "" if self.state.has_model else " (saved report)"
        self.setWindowTitle(f"{path.name}{kind} – onnxscope".replace("[*]", "[*][*]") if path else "onnxscope")
        self.notices.dismiss_all()
        for name in self._page_names[1:]:
            self.hide_page(name)
        self._stack.setCurrentIndex(0 if path else self._stack.count() - 1)
        self.docks.set_active(path is not None)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if event.mimeData().hasUrls():
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()
            self.dragging_changed.emit(True)

    def dragLeaveEvent(self, event: QDragLeaveEvent) -> None:
        self.dragging_changed.emit(False)

    def dropEvent(self, event: QDropEvent) -> None:
        self.dragging_changed.emit(False)
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        if paths := [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]:
            self.open_files(paths)
        else:
            self.notify("That is a link, and onnxscope downloads nothing. Save the file, then drop it here.", "warning")

    def closeEvent(self, event: QCloseEvent) -> None:
        self.closing.emit()
        if not self.is_unattended:
            self.settings.geometry = bytes(self.saveGeometry().toBase64().data()).decode()
            self.settings.docks = self.docks.save()
            self.settings.save()
        self.docks.set_active(False)
        self.runner.shut_down()
        super().closeEvent(event)


def _column(*widgets: QWidget, stretching: QWidget) -> QWidget:
    vbox(*widgets, on=(holder := QWidget()), grow=stretching, spacing=0)
    return holder


def _content(widget: QWidget) -> QWidget:
    return widget.content() if isinstance(widget, LazyWidget) else widget
