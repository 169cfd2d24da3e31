"""The list of a document's versions and results, and what can be done with them."""

import re
import weakref
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from PySide6.QtGui import QAction, QKeySequence

from ....model.units import counted
from ....report.document import Report
from ....runtime.scratch import make_scratch_folder, remove_folder
from ....widgets.dialogs import choose_destination, choose_files, choose_folder, choose_new_folder
from ....widgets.icons import set_icon
from ....widgets.parts import Command, make_timer
from ....widgets.versions_panel import Line, VersionsPanel
from ...jobs import tasks
from ...jobs.job import Job
from ...workspace.documents import Document, Result, Version
from ...workspace.wording import describe_time
from ..main_window import MainWindow
from ..opening import stem_of
from .exporting import announce_saved

TOGGLE = "versions"
Item = Version | Result


def install(window: MainWindow) -> None:
    Sidebar(window)


class Sidebar:
    def __init__(self, window: MainWindow) -> None:
        self._window, self._state, self._versions = window, window.state, window.versions
        self._is_wanted: bool | None = None
        """The user's choice. Until there is one, it opens for a document that has several versions."""
        add = Command("Add a file as a &version…", self._choose_files)
        self._panel = panel = VersionsPanel(Command("Add a file as a version…", add.run), self._commands)
        panel.chosen.connect(self._show)
        panel.renamed.connect(lambda item, name: self._versions.rename(self._document, item, name))
        panel.removal_requested.connect(self._remove)
        panel.selection_changed.connect(self._offer_comparison)
        panel.compare.clicked.connect(lambda: self._compare(self._to_compare()))
        window.set_sidebar(panel)
        window.commands.add(add.text, add.run, menu="File", order=105, needs="model")
        self._toggle = QAction("&Versions", window, checkable=True)
        self._toggle.setObjectName(TOGGLE)
        self._toggle.setShortcut(QKeySequence("Ctrl+B"))
        self._toggle.setToolTip("This model's versions and results (Ctrl+B)")
        self._toggle.triggered.connect(self._want)
        set_icon(self._toggle, "versions")
        window.commands.place(self._toggle, menu="View", order=99)
        soon = make_timer(window, self._update, once=True)
        for event in (window.controller.tabs.changed, window.controller.keeper.stored, self._state.changed):
            event.connect(soon.start)
        self._update()

    @property
    def _document(self) -> Document:
        assert self._state.document, "The list is empty without one."
        return self._state.document

    @property
    def _selected(self) -> list[Item]:
        return [each for each in self._panel.selected if isinstance(each, Item)]

    def _want(self, is_wanted: bool) -> None:
        self._is_wanted = is_wanted
        self._update()

    def _update(self) -> None:
        document = self._state.document
        lines = list(self._lines(document)) if document else []
        has_several = bool(document and (len(document.versions) > 1 or document.comparisons))
        is_open = bool(document) and (has_several if self._is_wanted is None else self._is_wanted)
        versions, results = len(document.versions) if document else 0, sum(line.is_result for line in lines)
        count = counted(versions, "version") if versions > 1 else counted(results, "result") if results > 1 else ""
        self._toggle.setIconText(count or "Versions")
        self._toggle.setEnabled(document is not None)
        self._toggle.setChecked(is_open)
        self._panel.show_lines(lines)
        self._panel.setVisible(is_open)

    def _lines(self, document: Document) -> Iterator[Line]:
        state = self._state
        for version in document.versions:
            is_gone = not document.is_report and version.file is None
            warning = "file gone" if is_gone else "not saved" if version.is_unsaved else ""
            detail, tip = describe_time(version.created), "\n".join(filter(None, (version.note, _whereabouts(version))))
            yield Line(version, version.name, detail, tip, is_shown=version is state.version, warning=warning)
            for result in (each for each in version.results if each.basis and each.title):
                title, is_shown = result.name or result.title, result is state.result
                yield Line(result, title, result.contents, is_result=True, is_inside=True, is_shown=is_shown)
        for result in document.comparisons:
            yield Line(result, result.name or "Comparison", result.title, result.contents, is_result=True)

    def _owner(self, result: Result) -> Version | None:
        return next((each for each in self._document.versions if result in each.results), None)

    def _show(self, item: Item) -> None:
        controller = self._window.controller
        if isinstance(item, Version):
            if item is not self._state.version:
                controller.tabs.show(item)
        elif version := self._owner(item):
            controller.show_result(version, item)
        else:
            show = self._window.hooks.show_comparison
            self._versions.with_report(self._document, item, lambda report: show(report, item.values))

    def _commands(self) -> Iterator[Command]:
        selected, compared = self._selected, self._to_compare()
        one = selected[0] if len(selected) == 1 else None
        yield Command(self._panel.compare.text(), partial(self._compare, compared), enabled=bool(compared))
        versions = [each for each in (compared or selected) if isinstance(each, Version)]
        if isinstance(one, Version) and (parent := self._document.version(one.parent)):
            versions = [parent, one]
        if len(versions) == 2:
            show_changes = partial(self._versions.changes_requested.emit, *versions)
            yield Command(f"Show what changed since {versions[0].name}", show_changes)
        yield Command("Rename", self._panel.start_renaming, enabled=one is not None)
        can_save = isinstance(one, Result) or bool(one and one.file and not self._document.is_report)
        yield Command("Save as…", lambda: one and self._save(one), enabled=can_save)
        yield Command("Remove", self._remove, enabled=bool(self._removable()))

    def _removable(self) -> list[Item]:
        """A document keeps one version."""
        selected = self._selected
        return [] if selected and all(each in selected for each in self._document.versions) else selected

    def _remove(self) -> None:
        document, items, history = self._document, self._removable(), self._window.controller.history
        if len(items) > 1:
            history.beginMacro(f"removing {len(items)} items")
        for item in items[::-1]:
            self._versions.remove(document, item)
        if len(items) > 1:
            history.endMacro()

    def _save(self, item: Item) -> None:
        window, document = self._window, self._document
        folder = Path(document.path).parent

        def save(version: Version, path: Path) -> None:
            self._versions.save_as(version, path).succeeded.connect(partial(announce_saved, window))

        if isinstance(item, Version) and item.file and item.file.is_dir():
            name = f"{document.name}-{_file_stem(item.name)}" if item.source else item.file_name
            choose_new_folder(window, "Folder", folder / name, partial(save, item))
        elif isinstance(item, Version):
            stem = _file_stem(f"{Path(document.path).stem}.{item.name}") if item.source else Path(item.file_name).stem
            choose_destination(window, "Model", folder / f"{stem}.onnx", partial(save, item))
        else:
            suggested = folder / f"{stem_of(Path(document.path))}.onnxscope.json"
            write = partial(self._export, document, item)
            choose_destination(window, "Report", suggested, lambda to: write(to, partial(announce_saved, window, to)))

    def _export(self, document: Document, result: Result, path: Path, then: Callable[[], object]) -> None:
        def write(report: Report) -> None:
            job = Job(f"Writing {path.name}", tasks.export, report, path)
            self._window.controller.start(job, outlives_file=True).succeeded.connect(lambda _: then())

        self._versions.with_report(document, result, write)

    def _to_compare(self) -> list[Item]:
        """What is selected, or one version and the first."""
        document = self._state.document
        if document is None or document.is_report:
            return []
        items: list[Item] = [each for each in self._selected if each not in document.comparisons]
        if len(items) < 2:
            owners = [each if isinstance(each, Version) else self._owner(each) for each in items]
            first, last = document.versions[0], document.versions[-1]
            items = [first, next((each for each in owners if each and each is not first), last)]
        is_usable = all(isinstance(each, Result) or each.file or each.last_result for each in items)
        return items if is_usable and items[0] is not items[1] else []

    def _offer_comparison(self) -> None:
        items = self._to_compare()
        names = [each.name or (each.title if isinstance(each, Result) else "") for each in items]
        text = "Compare with the original" if items and len(self._selected) < 2 else "Compare"
        self._panel.offer_comparison(text, names)

    def _compare(self, items: list[Item]) -> None:
        """Versions are run. A result, or a version whose file is gone, is compared as it was recorded."""
        document, paths, waiting = self._document, [], []
        for item in items:
            if isinstance(item, Version) and item.file:
                paths.append(item.file)
            elif result := item if isinstance(item, Result) else item.last_result:
                owner = self._owner(result)
                folder = make_scratch_folder()
                weakref.finalize(self, remove_folder, folder)
                name = _file_stem(f"{owner.name if owner else ''} {result.name or result.title}")
                paths.append(folder / f"{name}.json")
                waiting.append((result, paths[-1]))

        def proceed() -> None:
            if waiting:
                result, path = waiting.pop()
                self._export(document, result, path, proceed)
            else:
                self._window.hooks.compare_files(paths)

        proceed()

    def _choose_files(self) -> None:
        document = self._document

        def add(paths: list[Path]) -> None:
            for path in paths:
                self._versions.add_file(document, path)

        if self._state.folder:
            choose_folder(self._window, "Add as a version", Path(document.path).parent, lambda path: add([path]))
        else:
            choose_files(self._window, "Add as a version", {"Models": (".onnx",)}, Path(document.path).parent, add)


def _file_stem(text: str) -> str:
    return re.sub(r"[^\w.=]+", "-", text.lower()).strip("-.")[:80]


def _whereabouts(version: Version) -> str:
    if version.is_source_unchanged:
        return version.source
    if version.file:
        return "Kept in the store." if not version.source else f"The store's copy of {version.source}"
    return "Its file has changed or gone, and the store has no copy. Its results can be read, but it cannot be run."
