"""What must be said of a folder: its damage, what its config wants loaded, and that a file is only a part of one."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from .....model.folders.results import Folder
from .....model.units import listed
from .....report.sections.fit import fit_headline
from .....widgets.dialogs import Question
from .....widgets.parts import Command, Row, Section
from .....workflows.request import Request
from ...main_window import MainWindow
from ...opening import whole_of
from ...pages import FOLDER_PAGE
from ...state import Selection

_DAMAGE, _WITHHELD, _WHOLE, _ROOM = "folder damage", "withheld", "whole folder", "room"
_MOST_PROBLEMS = 3
_CAUTION = (
    "A library runs its own code, with all your rights. Agree only if you trust whoever made this folder. "
    "Its config may then load libraries, and files outside the folder."
)


class Notices:
    """Each is said once for a version, so that one which the user has dismissed stays away."""

    def __init__(self, window: MainWindow) -> None:
        self._window, self._state = window, window.state
        self._said: dict[str, str] = {}
        self._unread: Request | None = None
        window.controller.analysis_started.connect(self._note_unread)
        self._state.opened.connect(self._said.clear)
        self._state.changed.connect(self._update)
        window.hooks.details.append(self._details)
        window.hooks.remedies.append(self._remedies)

    def _update(self) -> None:
        state, folder = self._state, self._state.folder
        if folder:
            more = len(folder.problems) - _MOST_PROBLEMS
            problems = [*folder.problems[:_MOST_PROBLEMS], *[f"The Folder view lists {more} more."] * (more > 0)]
            reload = [Command("Reload", self._window.controller.reload)] * state.has_model
            self._say(_DAMAGE, " ".join(problems), "bad", reload)
            self._say(_WITHHELD, _withheld(folder) * state.has_model, "warning", [Command("Load…", self._ask)])
            self._say(_ROOM, _lack_of_room(folder, state.provider), "warning", [Command("Show", self._show_fit)])
        elif state.report and state.has_model and _WHOLE not in self._said:
            self._said[_WHOLE] = ""
            if whole := whole_of(Path(state.version.source)) if state.version.source else None:
                text = f"This is one part of `{whole.name}`. The folder gives it the sizes that it really runs at."
                self._say(_WHOLE, text, "note", [Command("Open the folder", partial(self._window.open_files, [whole]))])

    def _say(self, key: str, text: str, level: str, commands: list[Command]) -> None:
        if self._said.get(key, "") != text:
            self._said[key] = text
            if text:
                self._window.notify(text, level, commands, key, waits=key in (_WHOLE, _ROOM))
            else:
                self._window.notices.dismiss(key)

    def _show_fit(self) -> None:
        self._window.notices.dismiss(_ROOM)
        self._window.show_page(FOLDER_PAGE)

    def _ask(self) -> None:
        """The banner has room for only a few of the names."""
        folder, version = self._state.folder, self._state.version
        trust = partial(self._window.controller.change_request, trust_config=True)
        self._ask_about(folder.withheld if folder else [], lambda: version is self._state.version and trust())

    def _ask_about(self, withheld: list[str], if_agreed: Callable[[], object]) -> None:
        names = (f"`{' '.join(each.replace('`', ' ').split())}`" for each in withheld)
        Question(self._window, "Trust the config", "\n".join((_CAUTION, *names)), "Trust and load").ask(if_agreed)

    def _note_unread(self) -> None:
        if self._state.whole is None:
            self._unread = self._state.request

    def _remedies(self, message: str) -> list[Command]:
        """A folder of which no part could be opened has lost its tab, so another document may be on screen."""
        if "--trust-config" not in message:
            return []
        if (request := self._unread) and message.startswith(f"No part of {request.model.name} "):
            reopen = partial(self._window.controller.open, request.model, replace(request, trust_config=True))
            return [Command("Load…", partial(self._ask_about, [], reopen))]
        return [Command("Load…", self._ask)] if self._state.folder and self._state.folder.withheld else []

    def _details(self, selection: Selection) -> list[Section]:
        folder, state = self._state.folder, self._state
        if selection or not (folder and state.has_model):
            return []
        if state.request.trust_config:
            stop = Command("Stop trusting it", partial(self._window.controller.change_request, trust_config=False))
            return [
                Section("Config", text="It may load libraries, and files outside the folder.", commands=[stop], order=8)
            ]
        rows = [Row("", each) for each in folder.withheld]
        return [Section("Not loaded", rows, commands=[Command("Load…", self._ask)], order=8)] if rows else []


def _lack_of_room(folder: Folder, provider: str) -> str:
    sentences = (fit_headline(fit) for fit in folder.fits if fit.provider == provider and fit.points)
    return next((each.text for each in sentences if each.tone in ("warning", "bad")), "")


def _withheld(folder: Folder) -> str:
    names = listed([f"`{each}`" for each in folder.withheld])
    return f"The config names {names}. Libraries, and files outside the folder, wait for your word." * bool(names)
