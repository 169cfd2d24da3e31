"""The dialog that shows and clears the store, and notices of a store that is full or damaged."""

from functools import partial
from typing import TYPE_CHECKING

from ....model.units import counted, listed
from ....widgets.dialogs import Question
from ....widgets.parts import Command
from ...workspace.documents import store_folder
from ...workspace.store import Entry
from ...workspace.wording import describe_time
from ..main_window import MainWindow

if TYPE_CHECKING:
    from ....widgets.store_dialog import Stored, StoreDialog

_NOTICE = "store"


def install(window: MainWindow) -> None:
    StoredWork(window)


class StoredWork:
    def __init__(self, window: MainWindow) -> None:
        self._window, self._keeper = window, window.controller.keeper
        self._dialog: StoreDialog | None = None
        self._has_told = False
        self._command = Command("Stored work…", self._show)
        window.commands.add("Stored &work…", self._show, menu="File", order=800, tip="See and clear what is kept")
        self._keeper.not_kept.connect(self._tell_not_kept)
        self._keeper.damage_found.connect(lambda text: window.notify(text, "warning", [self._command], key=_NOTICE))

    def _tell_not_kept(self, reason: str) -> None:
        if not self._has_told or self._window.versions.unkept:
            self._has_told = True
            text = f"{reason} Nothing stored is lost, but new work lasts only until you quit, unless you save it."
            self._window.notify(text, "warning", [self._command], key=_NOTICE)

    def _show(self) -> None:
        from ....widgets.store_dialog import StoreDialog

        if self._dialog is None:
            self._dialog = StoreDialog(self._window, store_folder(), self._window.settings.store_limit_mb)
            self._dialog.limit_chosen.connect(self._set_limit)
            self._dialog.clearing_requested.connect(self._ask_to_clear)
        self._dialog.message.clear()
        self._dialog.open()
        self._keeper.save()
        self._measure()

    def _measure(self) -> None:
        def fill(entries: list[Entry]) -> None:
            if self._dialog:
                self._dialog.show_contents([self._row(entry) for entry in entries], self._keeper.store.limit)

        self._keeper.write(self._keeper.store.measured_entries, fill)

    def _row(self, entry: Entry) -> "Stored":
        from ....widgets.store_dialog import Stored

        if (document := entry.document) is None:
            return Stored(entry.folder, entry.folder.name, "", "", "", entry.size, entry.problem or "Unfinished")
        contents = f"{counted(len(document.versions), 'version')}, {counted(len(document.results), 'result')}"
        is_unsaved = document.has_unsaved_work
        status = ("Closed" if document.tab is None else "Open") + ", unsaved work" * is_unsaved
        used = describe_time(document.used)
        return Stored(entry.folder, document.name, document.path, contents, used, entry.size, status, is_unsaved)

    def _set_limit(self, megabytes: int) -> None:
        """A lower limit clears nothing until something more has to be stored."""
        self._window.settings.store_limit_mb = megabytes
        self._window.settings.save()
        self._keeper.store.limit = megabytes * 10**6
        self._try_again()

    def _ask_to_clear(self, rows: "list[Stored]") -> None:
        unsaved = [f"`{row.name}`" for row in rows if row.has_unsaved_work]
        what = f"`{rows[0].name}`" if len(rows) == 1 else counted(len(rows), "model")
        text = f"Clear the stored versions and results of {what}? Your own files stay as they are."
        text += " Those that are open will be closed." * any(row.status.startswith("Open") for row in rows)
        text += f"\nThe unsaved versions of {listed(unsaved)} will be lost." if unsaved else ""
        Question(self._dialog or self._window, "Clear", text, "Clear").ask(partial(self._clear, list(rows)))

    def _clear(self, rows: "list[Stored]") -> None:
        def tell(row: "Stored", is_cleared: bool) -> None:
            if not is_cleared and self._dialog:
                self._dialog.message.setText(f"{row.name} is open in another window, so it stays.")

        shown = self._window.state.document
        for row in sorted(rows, key=lambda row: bool(shown and shown.folder == row.folder)):
            self._keeper.clear(row.folder, partial(tell, row))
        self._try_again()

    def _try_again(self) -> None:
        self._has_told = False
        self._window.notices.dismiss(_NOTICE)
        self._keeper.retry()
        self._window.versions.retry()
        self._measure()
