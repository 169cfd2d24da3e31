"""Adding, saving and removing the versions and results of a document."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from ...model.folders.results import folder_of
from ...report.document import Report
from ...workflows.request import Request
from ..events import Event
from ..jobs import tasks
from ..jobs.job import Job
from ..workspace.documents import Document, Result, Version
from .controller import Controller
from .state import State

T = TypeVar("T")


class Versions:
    def __init__(self, state: State, controller: Controller) -> None:
        self.unkept: dict[tuple[Version, str], Callable[[], object]] = {}
        """By parent and name, how to store each draft that is not stored yet. One that the user saves is removed."""
        self.changes_requested: Event[[Version, Version]] = Event()
        self._state, self._controller = state, controller
        self._keeper, self._tabs = controller.keeper, controller.tabs
        self._keeper.forgotten.connect(self._forget_drafts)

    def keep_draft(
        self,
        parent: Version,
        draft: Path | None,
        name: str,
        request: Request,
        note: str = "",
        replacing: Version | None = None,
    ) -> Version:
        """Keep a model that a workflow made from `parent` as a version called `name`, such as "Fixed".

        `draft` has no weights of its own (see `save_draft`), and must stay until the store has written it. Only then
        is the version listed, with `request` as its choices. It replaces an earlier try that the user has not used.
        With no draft, it is the same model with other settings.
        """
        document, original = parent.document, parent.file or parent.request.model
        file_name = f"{Path(parent.file_name).stem}.{name.lower()}.onnx"
        file_name = f"{parent.file_name}-{name.lower()}" if original.is_dir() else file_name
        version = Version(request, name, file_name=file_name, parent=parent.id, note=note, is_unsaved=True)
        if document is None or not self._keeper.is_on:
            return version
        copy = document.adopt(version).copy
        assert copy

        def write(_: None) -> None:
            if draft:
                job = Job(f"Keeping {file_name}", tasks.save_draft, original, parent.sha256, draft, copy)
            else:
                job = Job(f"Keeping {file_name}", tasks.save_copy, original, copy, [])
            job.released.connect(lambda: job.result and enter())
            self._controller.start(job, outlives_file=True)

        def enter() -> None:
            self.unkept.pop((parent, name), None)
            if version in document.versions:
                return
            if replacing and replacing in document.versions and replacing.is_unsaved and not replacing.results:
                document.versions.remove(replacing)
                version.name = replacing.name
                self._keeper.drop_files(replacing)
            document.versions.append(version)
            self._tabs.touch(document)
            self._keeper.save()

        self.unkept[parent, name] = partial(self._keeper.reserve, version, parent, draft, write)
        self.unkept[parent, name]()
        return version

    def retry(self) -> None:
        """Store the drafts that there was no room for."""
        for keep in list(self.unkept.values()):
            keep()

    def add_file(self, document: Document, path: Path) -> None:
        """A model of the user's, such as one that another tool has optimised."""
        version = document.newest_of(str(path := (folder_of(path) or path).absolute()))
        if version is None or not version.is_source_unchanged:
            version = document.add(Version.of_file(path, path.name, self._controller.blank_request()))
            version.parent = document.current
        self._tabs.show(version)

    def add_comparison(self, document: Document | None, report: Report, values: dict[str, Any]) -> None:
        if document:
            document.comparisons.append(result := Result(values=values))
            result.set_report(report)
            self._tabs.touch(document)

    def rename(self, document: Document, item: Version | Result, name: str) -> None:
        def call_it(chosen: str) -> None:
            item.name = chosen
            self._tabs.touch(document)

        before = item.name
        if name != before and (name or isinstance(item, Result)):
            self._controller.history.record(f"renaming to {name}", lambda: call_it(before), lambda: call_it(name))
            call_it(name)

    def remove(self, document: Document, item: Version | Result) -> None:
        """Its files stay until the window closes, so that this can be undone."""
        if isinstance(item, Version):
            self._remove(document, document.versions, item, item.name)
        else:
            lists = (document.comparisons, *(version.results for version in document.versions))
            self._remove(document, next(each for each in lists if item in each), item, item.name or "a result")

    def save_as(self, version: Version, output: Path) -> Job[Path]:
        def mark_saved() -> None:
            if job.result:
                version.is_unsaved = False
                self._tabs.touch(version.document)

        documents = [version.document] if version.document else []
        sources = [path for document in documents for each in document.versions for path in each.stamps]
        job = Job(f"Saving {output.name}", tasks.save_copy, version.file or Path(version.file_name), output, sources)
        job.released.connect(mark_saved)
        return self._controller.start(job, outlives_file=True)

    def with_report(self, document: Document, result: Result, use: Callable[[Report], object]) -> None:
        self._keeper.load(document, result, lambda: result.report and use(result.report))

    def _forget_drafts(self, document: Document) -> None:
        self.unkept = {key: keep for key, keep in self.unkept.items() if key[0] not in document.versions}

    def _remove(self, document: Document, items: list[T], item: T, name: str) -> None:
        state, place = self._state, items.index(item)

        def take() -> None:
            if item not in items:
                return
            items.remove(item)
            if isinstance(item, Version):
                self._tabs.dropped.emit(item)
            if item is state.result and (left := state.version.last_result):
                self._controller.show_result(state.version, left, is_step=False)
            elif item in (state.version, state.result):
                self._tabs.show(document.current_version)
            self._tabs.touch(document)

        def put_back() -> None:
            items.insert(place, item)
            if isinstance(item, Version):
                self._tabs.show(item)
            self._tabs.touch(document)

        self._controller.history.record(f"removing {name}", put_back, take)
        take()
