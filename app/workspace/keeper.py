"""Keeps this window's documents and the store in step, off the window's thread."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QObject, QTimer

from ...model.files import file_stamp
from ...report.document import Report
from ...runtime.scratch import remove_folder
from ..events import Event
from ..jobs.background import Background
from ..jobs.codec import Pieces
from .documents import Document, Result, Version
from .store import Entry, Store, folder_size, record_of

T = TypeVar("T")
_log = logging.getLogger(__name__)
_SAVE_AFTER_MS = 800
_MOST_LOADED = 6


class Keeper(QObject):
    def __init__(self, limit: int, on_screen: Callable[[], Result | None]) -> None:
        super().__init__()
        self.store = Store(limit)
        self.is_on = True
        """When off, nothing is read or written."""
        self.documents: list[Document] = []
        """Those that this window has had open."""
        self.not_kept: Event[[str]] = Event()
        """Carries the reason why something could not be stored."""
        self.damage_found: Event[[str]] = Event()
        self.forgotten: Event[[Document]] = Event()
        """It is no longer in the store."""
        self.loaded: Event[[Pieces]] = Event()
        self.stored: Event[[]] = Event()
        self.reader, self._writer = Background(self), Background(self)
        self._on_screen = on_screen
        self._changed: list[Document] = []
        self._loading: dict[Result, list[Callable[[], object]]] = {}
        self._timer = QTimer(self, singleShot=True, interval=_SAVE_AFTER_MS)
        self._timer.timeout.connect(self.save)

    @property
    def is_busy(self) -> bool:
        return self.reader.is_busy or self._writer.is_busy

    def find(self, path: Path) -> Document | None:
        """The document of this file, unless it is new or another window has it."""
        known = next((each for each in self.documents if each.path == str(path)), None)
        if known or not self.is_on:
            return known
        entries = self.store.entries(str(path))
        self._tell_of_damage(entries)
        found = next((each.document for each in entries if each.document and self.store.claim(each.folder)), None)
        self.documents += [found] if found else []
        return found

    def restore(self, then: Callable[[list[Document]], object]) -> None:
        """Hands over the documents that were left open, in the order of their tabs. No report is read."""

        def claim() -> tuple[list[Entry], list[Document]]:
            entries = self.store.entries()
            were_open = (each.document for each in entries if each.document and each.document.tab is not None)
            return entries, [each for each in were_open if self.store.claim(each.folder)]

        def adopt(found: tuple[list[Entry], list[Document]]) -> None:
            entries, claimed = found
            restored = []
            for document in claimed:
                if all(each.path != document.path for each in self.documents):
                    self.documents.append(document)
                    restored.append(document)
                elif all(each.folder != document.folder for each in self.documents):
                    self.store.release(document.folder)
            then(sorted(restored, key=lambda document: document.tab or 0))
            self._tell_of_damage(entries)

        if self.is_on:
            self.reader.run(claim, adopt, self.damage_found.emit)

    def note(self, document: Document | None) -> None:
        """It has changed, and is saved soon."""
        if self.is_on and document in self.documents and document and document not in self._changed:
            self._changed.append(document)
            self._timer.start()

    def save(self) -> None:
        changed, self._changed = self._changed, []
        for document in changed:
            if document not in self.documents:
                continue
            self.write(partial(self.store.write_record, document.folder, record_of(document)))
            for result in [] if document.is_report else document.results:
                if result.report and not result.is_stored:
                    work = partial(self.store.write_report, document.folder, result.id, result.report)
                    self.write(work, partial(self._mark_stored, result, result.report))
        self._unload()

    def write(self, work: Callable[[], T], then: Callable[[T], object] = lambda _: None) -> None:
        """Anything that changes the store. A failure is told to `not_kept`."""

        def done(outcome: T) -> None:
            self._forget_evicted()
            then(outcome)
            self.stored.emit()

        def failed(reason: str) -> None:
            _log.warning("Not stored: %s", reason)
            self._forget_evicted()
            self.not_kept.emit(reason)

        if not self.is_on:
            return
        self.store.in_use = {each.folder for each in self.documents if each.tab is not None or each.has_unsaved_work}
        self._writer.run(work, done, failed)

    def keep_bytes(self, version: Version) -> None:
        """Once it has been read whole, since only that tells where its weights are."""
        report = version.last_result and version.last_result.report
        is_whole = version.sha256 and report and not report.model.problems
        if is_whole and version.source and version.document in self.documents:
            self.write(partial(self.store.copy_model, version))

    def reserve(self, version: Version, parent: Version, draft: Path | None, then: Callable[[None], object]) -> None:
        """Room for a version that is made from `draft` and the weights of `parent`."""

        def work() -> None:
            weights = parent.size or (folder_size(parent.copy.parent) if parent.copy else 0)
            if version.copy:
                size = weights + ((draft and file_stamp(draft)) or (0,))[0]
                self.store.reserve(version.copy.parent, size, parent.file or parent.request.model)

        self.write(work, then)

    def drop_files(self, version: Version) -> None:
        if version.copy:
            self.write(partial(remove_folder, version.copy.parent))

    def retry(self) -> None:
        """Store what there was no room for."""
        for document in self.documents:
            self.note(document)
            for version in document.versions:
                self.keep_bytes(version)
        self.save()

    def load(self, document: Document | None, result: Result | None, then: Callable[[], object]) -> None:
        """Calls `then` once the report is in memory, at once if it is. A damaged result has been removed by then."""
        if document is None or result is None or result.report:
            then()
            return

        def arrive(read: tuple[Report, Pieces]) -> None:
            result.report = read[0]
            self.loaded.emit(read[1])
            proceed()

        def lose(message: str) -> None:
            for results in (document.comparisons, *(version.results for version in document.versions)):
                results[:] = [each for each in results if each is not result]
            self.note(document)
            proceed()
            self.damage_found.emit(message)

        def proceed() -> None:
            for waiting in self._loading.pop(result):
                waiting()

        if result not in self._loading:
            self.reader.run(partial(self.store.read_report, document.folder, result.id), arrive, lose)
        self._loading.setdefault(result, []).append(then)

    def clear(self, folder: Path, then: Callable[[bool], object] = lambda _: None) -> None:
        """`then` hears False if another window has it open."""
        self._forget(folder)
        self.write(partial(self.store.remove, folder), then)

    def shut_down(self) -> None:
        """Returns once all is written. The files of what was removed go only now, when that cannot be undone."""
        self._timer.stop()
        for document in self.documents:
            if any(not result.is_stored for result in document.results):
                self.note(document)
        self.save()
        for document in self.documents:
            self.write(partial(self.store.tidy, document.folder))
        self._writer.finish()
        self.is_on = False
        self.reader.abandon()
        self.store.release_all()

    def _mark_stored(self, result: Result, report: Report, _: None) -> None:
        result.is_stored = result.report is report

    def _unload(self) -> None:
        loaded = [result for each in self.documents for result in each.results if result.report and result.is_stored]
        for result in sorted(loaded, key=lambda result: -result.used)[_MOST_LOADED:]:
            if result is not self._on_screen():
                result.report = None

    def _forget_evicted(self) -> None:
        while self.store.evicted:
            self._forget(self.store.evicted.pop())

    def _forget(self, folder: Path) -> None:
        for document in [each for each in self.documents if each.folder == folder]:
            self.documents.remove(document)
            self.forgotten.emit(document)

    def _tell_of_damage(self, entries: list[Entry]) -> None:
        if any(entry.is_newly_damaged for entry in entries):
            self.damage_found.emit(
                "A stored document was damaged, and is set aside. Your files and the other documents are as they were."
            )
