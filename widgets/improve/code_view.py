"""Code for the user's app, in each language, to read, copy and save."""

from collections.abc import Callable, Mapping

from PySide6.QtGui import QFontDatabase, QGuiApplication
from PySide6.QtWidgets import QComboBox, QFrame, QPlainTextEdit, QTabBar

from ...runtime.session_code import LANGUAGES
from ..layouts import hbox, vbox
from ..parts import Command, command_button

_CARD_HEIGHT = 300


class CodeView(QFrame):
    def __init__(self, save: Callable[[str, str], object]) -> None:
        """`save` is given the code on show, and the suffix for its file."""
        super().__init__()
        self._forms: tuple[Mapping[str, str], Mapping[str, str]] = ({}, {})
        self.languages, self.runtime = QTabBar(expanding=False, usesScrollButtons=False), QComboBox()
        for language in LANGUAGES.values():
            self.languages.addTab(language.title)
        self.runtime.addItems(["ONNX Runtime", "Windows ML"])
        self.runtime.setAccessibleName("Where the provider comes from")
        self.editor = QPlainTextEdit(readOnly=True, undoRedoEnabled=False)
        self.editor.setAccessibleName("Code")
        self.editor.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.editor.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        copy = command_button(Command("Copy", lambda: QGuiApplication.clipboard().setText(self.code)))
        keep = command_button(Command("Save code…", lambda: save(self.code, LANGUAGES[self._language].suffix)))
        bar = hbox(self.languages, None, self.runtime, copy, keep, margins=(4, 4, 8, 4), spacing=6)
        vbox(bar, self.editor, on=self, grow=self.editor, margins=(2, 0, 2, 2), spacing=0)
        self.languages.currentChanged.connect(self._refill)
        self.runtime.currentIndexChanged.connect(self._refill)

    @property
    def code(self) -> str:
        plain, windows_ml = self._forms
        return (windows_ml if windows_ml and self.runtime.currentIndex() else plain).get(self._language, "")

    @property
    def _language(self) -> str:
        return list(LANGUAGES)[self.languages.currentIndex()]

    def show_code(self, code: Mapping[str, str], windows_ml: Mapping[str, str] = {}) -> None:
        """Both are by language. The second is given where Windows ML takes other code."""
        if (code, windows_ml) != self._forms:
            self._forms = code, windows_ml
            self.runtime.setVisible(bool(windows_ml))
            for place, language in enumerate(LANGUAGES):
                self.languages.setTabVisible(place, language in code)
            self._refill()

    def _refill(self) -> None:
        self.editor.setPlainText(self.code)


def code_card(code: Mapping[str, str], save: Callable[[str, str], object]) -> CodeView:
    view = CodeView(save)
    view.setProperty("card", True)
    view.setFixedHeight(_CARD_HEIGHT)
    view.show_code(code)
    return view
