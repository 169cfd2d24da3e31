"""Which documents are open, and which version is on screen."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ...workflows.request import Request
from ..events import Event
from ..workspace.documents import Document, Version
from ..workspace.keeper import Keeper
from .history import History
from .state import State


class Tabs:
    def __init__(self, state: State, keeper: Keeper, history: History, blank_request: Callable[[], Request]) -> None:
        self.documents: list[Document] = []
        self.changed: Event[[]] = Event()
        """The tabs, or the versions or results of one of them."""
        self.leaving: Event[[]] = Event()
        """The version on screen is about to give way."""
        self.shown: Event[[]] = Event()
        """The state has been emptied for another version, which has yet to be given a report."""
        self.dropped: Event[[Version]] = Event()
        """Its tab was closed, or it was removed."""
        self._state, self._keeper, self._history, self._blank_request = state, keeper, history, blank_request
        keeper.forgotten.connect(self._forget)

    def restore(self, show: bool = True) -> None:
        """Bring back the tabs that were open last time. Only the one that is shown is read."""

        def add(documents: list[Document]) -> None:
            self.documents[:0] = documents
            self._renumber()
            if show and documents and self._state.path is None:
                self.show(max(documents, key=lambda document: document.used).current_version)

        self._keeper.restore(add)

    def add(self, document: Document, place: int | None = None) -> None:
        if document not in self._keeper.documents:
            self._keeper.documents.append(document)
        if document not in self.documents:
            self.documents.insert(len(self.documents) if place is None else place, document)
            self._renumber()

    def show(self, version: Version | None) -> None:
        self.leaving.emit()
        if version is None or (document := version.document) is None:
            self._state.reset(None, False, self._blank_request())
        else:
            document.current, document.used = version.id, time.time()
            file = Path(document.path) if document.is_report else version.file
            # A file that has never been read is left to the reader, which says what is wrong with it.
            path = file or Path(version.source or version.file_name)
            has_model = not document.is_report and (file is not None or not version.results)
            version.request = replace(version.request, model=path)
            self.add(document)
            self._state.reset(path, has_model, version.request, version)
        self.touch(self._state.document)
        self.shown.emit()

    def step(self, by: int) -> None:
        """To the next tab, or the one before."""
        if self.documents:
            place = self.documents.index(self._state.document) + by if self._state.document in self.documents else 0
            if (document := self.documents[place % len(self.documents)]) is not self._state.document:
                self.show(document.current_version)

    def move(self, source: int, target: int) -> None:
        self.documents.insert(target, self.documents.pop(source))
        self._renumber()

    def close(self, document: Document) -> None:
        """It stays in the store, and comes back when its file is opened again."""

        def reopen() -> None:
            self.add(document, place)
            self.show(document.current_version)

        place = self.documents.index(document)
        self._history.record(f"closing {document.name}", reopen, lambda: self._take_out(document))
        self._take_out(document)

    def discard(self, version: Version) -> None:
        """As if it had never been opened, because its file cannot be read or holds nothing new."""
        document = version.document
        if document is None or version not in document.versions:
            return
        if len(document.versions) == 1:
            self._keeper.clear(document.folder)
            return
        document.versions.remove(version)
        self.dropped.emit(version)
        if version is self._state.version:
            self.show(document.version(version.parent) or document.versions[-1])

    def touch(self, document: Document | None) -> None:
        """Call it after changing a document or anything in it."""
        self._keeper.note(document)
        self.changed.emit()

    def _forget(self, document: Document) -> None:
        self._take_out(document)
        if document.results:
            self._history.clear()

    def _take_out(self, document: Document) -> None:
        if document not in self.documents:
            return
        self.documents.remove(document)
        document.tab = None
        self._keeper.note(document)
        for version in document.versions:
            self.dropped.emit(version)
        if document is self._state.document:
            last = max(self.documents, key=lambda each: each.used, default=None)
            self.show(last and last.current_version)
        self._renumber()

    def _renumber(self) -> None:
        for place, document in enumerate(self.documents):
            if document.tab != place:
                document.tab = place
                self._keeper.note(document)
        self.changed.emit()
