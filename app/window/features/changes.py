"""What changed from one version to another: the notice after a reload, and the page that lists it."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from ....compiler.results import PlacedNode
from ....model.units import listed
from ....report.document import Report
from ....report.stages import stage_report
from ....widgets.parts import Command
from ...jobs import tasks
from ...jobs.job import Job
from ...workspace.documents import Version
from ..main_window import MainWindow
from ..state import Selection

if TYPE_CHECKING:
    from ....profiler.comparison.changes import Difference, Digests
    from ....widgets.changes_view import ChangesView

_PAGE = "changes"
Found = tuple[str, list["Difference"]]


def install(window: MainWindow) -> None:
    changes = Changes(window)
    window.add_page(_PAGE, "Changes", changes.build_view)
    # Other views have a headline of their own, above which this would stay for good.
    window.page_changed.connect(lambda _: window.notices.dismiss(_PAGE))
    window.controller.reexported.connect(changes.announce)
    window.versions.changes_requested.connect(changes.show)


class Changes:
    def __init__(self, window: MainWindow) -> None:
        self._window, self._state, self._tabs = window, window.state, window.controller.tabs
        self._view: ChangesView | None = None
        self._shown: list[Version] = []
        self._digested: dict[tuple[str, str], Digests] = {}

    def build_view(self) -> "ChangesView":
        from ....widgets.changes_view import ChangesView

        show = Command("Show in the graph", self._reveal, "The selected nodes, or all that are new or different")
        view = self._view = ChangesView([show, Command("Compare", self._compare, "Run both, on the same inputs")])
        view.table.rows_chosen.connect(lambda rows: self._state.select(_selection(rows), view))
        view.table.doubleClicked.connect(self._reveal)
        return view

    def announce(self, version: Version) -> None:
        document = version.document
        if document is None or (earlier := document.version(version.parent)) is None:
            return
        if earlier.source == version.source and earlier.sha256 == version.sha256 and len(version.stamps) == 1:
            earlier.stamps, earlier.request = version.stamps, version.request
            self._tabs.discard(version)
            self._window.statusBar().showMessage(f"{version.file_name} is the same as before.", 5000)
            return

        def tell(found: Found) -> None:
            version.note = found[0]
            if folder := version is self._state.version and self._state.folder:
                files = listed([f"`{each}`" for each in earlier.changed_files])
                part = self._state.stage[0] if len(folder.parts) > 1 else "the model"
                found = f"{files} changed. " * bool(files) + f"In {part}: {found[0]}", found[1]
                version.note = found[0].replace("`", "")
            self._tabs.touch(document)
            if version is self._state.version:
                show = [Command("Show changes", partial(self.show, earlier, version))] if found[1] else []
                self._window.notify(f"Since `{earlier.name}`: {found[0]}", commands=show, key=_PAGE)

        self._find(earlier, version, tell)

    def show(self, earlier: Version, later: Version) -> None:
        def fill(found: Found) -> None:
            if later is self._state.version:
                self._shown = [earlier, later]
                self._window.notices.dismiss(_PAGE)
                self._window.show_page(_PAGE)
                assert self._view
                self._view.show_differences(f"From `{earlier.name}` to `{later.name}`: {found[0]}", found[1])

        if later is not self._state.version:
            self._tabs.show(later)
        if not earlier.results:
            self._window.notify(f"`{earlier.name}` has not been read yet. Show it once, then ask again.", key=_PAGE)
        elif not later.results and (jobs := self._window.controller.own_analyses()):
            jobs[0].succeeded.connect(lambda _: self._find(earlier, later, fill))
        else:
            self._find(earlier, later, fill)

    def _find(self, earlier: Version, later: Version, use: Callable[[Found], object]) -> None:
        versions, keeper, document = self._window.versions, self._window.controller.keeper, later.document
        first, second = (each.result_for(later.request) or each.last_result for each in (earlier, later))

        stage = self._state.stage

        def compare(digests: "Digests | None", before: Report, after: Report) -> None:
            before, after = (stage_report(each, stage) or each for each in (before, after))
            find = partial(_differences, before, after, self._state.provider, digests)
            keeper.reader.run(find, use, self._window.notify)

        if document and first and second:
            with_first, with_second = (partial(versions.with_report, document, each) for each in (first, second))

            def read(digests: "Digests | None") -> None:
                if document in self._tabs.documents:  # It may have been closed meanwhile.
                    with_first(lambda before: with_second(partial(compare, digests, before)))

            self._digest(earlier, later, read)

    def _digest(self, earlier: Version, later: Version, use: Callable[["Digests | None"], object]) -> None:
        """`use` gets None if a version's weights are gone."""

        def keep(digests: "Digests") -> None:
            self._digested = {} if self._state.folder else {(earlier.id, later.id): digests}
            use(digests)

        if known := self._digested.get((earlier.id, later.id)):
            use(known)
        elif (first := earlier.file) and (second := later.file):
            if part := self._state.folder and self._state.folder.part(self._state.stage[0]):
                first, second = first / part.file, second / part.file
            job = Job("Comparing weights", tasks.digest_weights, first, second)
            self._window.controller.start(job, quiet=True, outlives_file=True)
            job.succeeded.connect(keep)
            job.failed.connect(lambda _: use(None))
        else:
            use(None)

    def _reveal(self) -> None:
        if self._view:
            chosen = self._state.selection if self._view.table.selectedIndexes() else None
            self._window.reveal(chosen or _selection(list(self._view.model.rows)))

    def _compare(self) -> None:
        if lost := [each.name for each in self._shown if not each.file]:
            self._window.notify(f"`{lost[0]}` cannot be run: its file has changed or gone.", "warning")
        else:
            self._window.hooks.compare_files([each.file for each in self._shown if each.file])


def _selection(rows: list["Difference"]) -> Selection:
    return Selection(tuple(dict.fromkeys(row.node for row in rows if row.node)))


def _differences(before: Report, after: Report, provider: str, digests: "Digests | None") -> Found:
    from ....profiler.comparison.changes import find_differences, summarise

    def placed(report: Report) -> list[PlacedNode]:
        return next((run.nodes for run in report.runs if run.provider == provider and run.summary), [])

    differences = find_differences(before.graph, after.graph, placed(before), placed(after), digests)
    return summarise(differences, placed(before), placed(after), digests is not None), differences
