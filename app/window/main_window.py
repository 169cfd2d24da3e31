"""The frame of the window, and the places in it that features fill."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QByteArray, QSize, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDragLeaveEvent, QDropEvent
from PySide6.QtWidgets import QMainWindow, QSplitter, QStackedWidget, QWidget

from ...model.discovery import modules_in
from ...widgets.banner import BannerSlot
from ...widgets.graph.view import GraphView
from ...widgets.icons import icon
from ...widgets.layouts import hbox, order_tab_stops, vbox
from ...widgets.parts import Command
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
from .docks import Docks
from .graph_pane import GraphPane
from .hooks import Hooks
from .opening import open_files
from .pages import GRAPH_PAGE, Pages
from .state import Selection, State
from .versions import Versions

_USUAL_SIZE = QSize(1440, 900)
_LEAST_WIDTH = 760
_VIEWS_OF_FIGURES = ("performance", "accuracy")


class MainWindow(QMainWindow):
    def __init__(self, request: Request | None = None, spare: JobProcess | None = None) -> None:
        super().__init__()
        self.settings = Settings.load()
        theme().apply(self.settings.appearance)
        self.state = State(request or Request(Path()))
        self.runner = JobRunner(spare, self)
        self.controller = Controller(self.state, self.runner, self.settings)
        self.versions = Versions(self.state, self.controller)
        self.devices = Devices(self.controller)
        self.hooks = Hooks()
        self.commands = Actions(self, self.state)
        self.graph = GraphPane(self.state, self.hooks)
        self.notices = BannerSlot()
        self.verdict = self.notices.verdict
        self.pages = Pages(self.hooks.invitations, self.hooks.offered)
        self.docks = Docks(self.pages)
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
        self.page_changed = self.pages.changed

        self._document = self.state.document
        self._lay_out()
        self.add_page(GRAPH_PAGE, "Graph", lambda: self.graph)
        self.show_page(GRAPH_PAGE)
        self.state.opened.connect(self._on_opened)
        for feature in modules_in(features):
            feature.install(self)
        self.installed.emit()
        for event in (self.state.changed, self.refresh_requested, self.controller.analysis_started):
            event.connect(self._rearrange)
        self.controller.analysis_ended.connect(self._rearrange)
        self.page_changed.connect(lambda _: self.docks.refresh())
        self.state.selection_changed.connect(lambda _: self.docks.refresh())
        self.restoreGeometry(QByteArray.fromBase64(self.settings.geometry.encode(errors="ignore")))
        self.docks.restore(self.settings.docks)
        self.state.reset(None, False, self.state.request)

    def _lay_out(self) -> None:
        self.setWindowIcon(icon("app"))
        self.setAcceptDrops(True)
        self.setMinimumWidth(_LEAST_WIDTH)
        self.resize(self.screen().availableSize().boundedTo(_USUAL_SIZE))
        self._view_row = QWidget()
        self._view_row.setProperty("bar", True)
        self._view_tools = hbox(spacing=2)
        hbox(self.pages.tabs, self._view_tools, on=self._view_row, grow=self.pages.tabs, margins=(4, 0, 6, 0))
        self._stack = QStackedWidget()
        self._stack.addWidget(self.docks)
        document = QWidget()
        self._column = vbox(self._view_row, self.notices, self._stack, on=document, grow=self._stack, spacing=0)
        self._beside_sidebar = QSplitter(childrenCollapsible=False)
        self._beside_sidebar.addWidget(document)
        self._beside_sidebar.setStretchFactor(0, 1)
        self._rows = vbox(self._beside_sidebar, on=(centre := QWidget()), grow=self._beside_sidebar, spacing=0)
        self.setCentralWidget(centre)

    def set_welcome(self, widget: QWidget) -> None:
        """What is shown while no file is open."""
        self._stack.addWidget(widget)

    def set_document_bar(self, widget: QWidget) -> None:
        """Across the window, under the toolbar. The feature shows and hides it."""
        self._rows.insertWidget(0, widget)

    def set_stage_bar(self, widget: QWidget) -> None:
        """Between the views' tabs and the banner. The feature shows and hides it."""
        self._column.insertWidget(1, widget)

    def set_sidebar(self, widget: QWidget) -> None:
        """To the left of every view, as wide as its size hint. The feature shows and hides it."""
        self._beside_sidebar.insertWidget(0, widget)

    def add_view_tool(self, widget: QWidget) -> None:
        """At the far end of the views' tabs."""
        self._view_tools.addWidget(widget)

    def add_page(self, name: str, title: str, build: Callable[[], QWidget], inside: str = "", order: int = 50) -> None:
        """A view, or a page `inside` a permanent one. `build` is called when it is first shown.

        The tab of a view that is not in `pages.VIEWS` appears with `show_page`, and goes when another file is opened.
        """
        self.pages.add(name, title, build, inside or name, order)
        self.hooks.views.setdefault(inside or name, partial(self.pages.open, inside or name))

    def show_page(self, name: str) -> QWidget:
        self.pages.open(name)
        self.docks.refresh()
        return self.pages.content()

    @property
    def page(self) -> str:
        return self.pages.current

    @property
    def view(self) -> str:
        """The view that `page` is, or is inside."""
        return self.pages.view

    def reveal(self, selection: Selection, source: object = None) -> None:
        """Select, and bring the selection into view."""
        self.state.select(selection, source)
        graph, nodes = self.state.graph, list(selection.nodes)
        if graph and selection.tensor and not nodes:
            producer = graph.producer.get(selection.tensor)
            nodes = [node.id for node in ([producer] if producer else graph.consumers.get(selection.tensor, []))]
        if nodes and not any(each.isVisibleTo(self.pages) for each in self.pages.findChildren(GraphView)):
            self.show_page(GRAPH_PAGE)
        if nodes and self.page == GRAPH_PAGE:
            self.graph.view.fly_to(nodes)
        self.reveal_requested.emit(selection)

    def show_in_graph(self, selection: Selection) -> None:
        self.show_page(GRAPH_PAGE)
        self.reveal(selection)

    def notify(
        self, text: str, level: str = "note", commands: Sequence[Command] = (), key: str = "notice", waits: bool = False
    ) -> None:
        """It has the verdict's place until it is dismissed, replaced by its `key`, or the file is closed.

        One that `waits` is not urgent, and stays a click away while there is anything else to say.
        """
        self.notices.post(key, text, level, commands, waits)

    def refresh(self) -> None:
        """Ask the hooks again, because a feature now has other buttons or details to offer."""
        self.refresh_requested.emit()

    def open_files(self, paths: Sequence[Path]) -> None:
        open_files(self, list(paths))

    def _rearrange(self) -> None:
        self.pages.refresh()
        self.docks.refresh()

    def _on_opened(self) -> None:
        path = self.state.path
        is_lost = self.state.document and not self.state.document.is_report
        kind = "" if self.state.has_model else " (file gone)" if is_lost else " (saved report)"
        self.setWindowTitle(f"{path.name}{kind} – onnxscope".replace("[*]", "[*][*]") if path else "onnxscope")
        self.notices.dismiss_all()
        # Going through a document's versions is a way to compare their figures.
        document, self._document = self._document, self.state.document
        is_kept = document is not None and document is self._document and self.view in _VIEWS_OF_FIGURES
        self.pages.start_over(self.page if is_kept else GRAPH_PAGE)
        self._stack.setCurrentIndex(0 if path else self._stack.count() - 1)
        self._view_row.setVisible(path is not None)

    def focusNextPrevChild(self, next: bool) -> bool:
        order_tab_stops(self)
        return super().focusNextPrevChild(next)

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
        self.runner.shut_down()
        super().closeEvent(event)
