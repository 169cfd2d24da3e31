"""The tabs of the open documents, the Edit menu, and asking before work is cut short."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from weakref import WeakKeyDictionary

from PySide6.QtCore import QEvent, QObject
from PySide6.QtGui import QAction, QKeySequence

from ....model.units import listed
from ....widgets.dialogs import Question
from ....widgets.document_bar import DocumentBar, Tab
from ...workspace.documents import Document
from ..controller import is_automatic
from ..main_window import MainWindow
from ..pages import VIEWS
from .sidebar import TOGGLE


def install(window: MainWindow) -> None:
    Documents(window)
    history, keys = window.controller.history, QKeySequence.StandardKey
    undo, redo = history.createUndoAction(window, "&Undo"), history.createRedoAction(window, "&Redo")
    # A text field that has the focus takes these keys for itself.
    undo.setShortcut(keys.Undo)
    redo.setShortcuts([QKeySequence("Ctrl+Shift+Z"), QKeySequence("Ctrl+Y")])
    window.commands.place(undo, menu="Edit", order=10)
    window.commands.place(redo, menu="Edit", order=20)


class Documents(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._state, self._tabs = window, window.state, window.controller.tabs
        self._bar = DocumentBar()
        self._bar.chosen.connect(self._choose)
        self._bar.tabs.tabCloseRequested.connect(lambda place: self._close(self._tabs.documents[place]))
        self._bar.tabs.tabMoved.connect(self._tabs.move)
        window.set_document_bar(self._bar)
        add = window.commands.add
        self._close_action = add(
            "&Close", lambda: self._close(self._state.document), menu="File", order=110, shortcut="Ctrl+W"
        )
        add("&Quit", self._quit, menu="File", order=900, shortcut="Ctrl+Q").setMenuRole(QAction.MenuRole.QuitRole)
        self._steps = [
            add("Ne&xt document", lambda: self._tabs.step(1), menu="View", order=300, shortcut="Ctrl+Tab"),
            add("Previous document", lambda: self._tabs.step(-1), menu="View", order=301, shortcut="Ctrl+Shift+Tab"),
        ]
        self._pages: WeakKeyDictionary[Document, str] = WeakKeyDictionary()
        self._tabs.leaving.connect(self._note_page)
        self._tabs.shown.connect(self._return_to_page)
        self._tabs.changed.connect(self._update)
        window.closing.connect(window.controller.keeper.shut_down)
        window.installed.connect(lambda: self._bar.lead_with(window.findChild(QAction, TOGGLE)))
        window.installEventFilter(self)
        self._update()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """The title bar's button asks as Quit does."""
        if event.type() == QEvent.Type.Close and event.spontaneous() and self._losses_on_quitting():
            event.ignore()
            self._quit()
            return True
        return False

    def _update(self) -> None:
        documents, controller = self._tabs.documents, self._window.controller
        names = Counter(each.name for each in documents)
        tabs = [
            Tab(
                each.name if names[each.name] == 1 else f"{Path(each.path).parent.name}/{each.name}",
                each.path,
                bool(controller.running_jobs(each)),
            )
            for each in documents
        ]
        self._bar.show_tabs(tabs, documents.index(shown) if (shown := self._state.document) in documents else -1)
        self._bar.setVisible(bool(documents))
        self._close_action.setEnabled(self._state.document is not None)
        for action in self._steps:
            action.setEnabled(len(documents) > 1)

    def _note_page(self) -> None:
        if self._state.document and self._window.view in VIEWS:
            self._pages[self._state.document] = self._window.page

    def _return_to_page(self) -> None:
        """Each tab keeps its view, also from one version to another."""
        if self._state.document in self._pages and self._state.document:
            self._window.show_page(self._pages[self._state.document])

    def _choose(self, place: int) -> None:
        if (document := self._tabs.documents[place]) is not self._state.document:
            self._tabs.show(document.current_version)

    def _close(self, document: Document | None) -> None:
        def close() -> None:
            if document in self._tabs.documents:
                self._tabs.close(document)

        if document:
            self._ask_first("Close", self._losses([document]), close)

    def _quit(self) -> None:
        self._ask_first("Quit", self._losses_on_quitting(), self._window.close)

    def _losses_on_quitting(self) -> list[str]:
        unkept = list({f"`{version.file_name}`": None for version, _ in self._window.versions.unkept})
        lost = [f"The changes to {listed(unkept)} are neither saved nor stored, and will be lost."] * bool(unkept)
        return self._losses(self._tabs.documents) + lost

    def _losses(self, documents: list[Document]) -> list[str]:
        return [
            f"“{job.title}” has not finished for `{document.name}`, and will be stopped."
            for document in documents
            for job in self._window.controller.running_jobs(document)
            if not is_automatic(job)
        ]

    def _ask_first(self, verb: str, losses: list[str], proceed: Callable[[], object]) -> None:
        if losses:
            Question(self._window, verb, "\n".join(losses), f"{verb} anyway").ask(proceed)
        else:
            proceed()
