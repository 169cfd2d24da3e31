"""The choice of languages in which to copy the code that makes a session."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtGui import QCursor
from PySide6.QtWidgets import QApplication, QMenu

from ...widgets.parts import Command, add_to_menu
from .main_window import MainWindow

if TYPE_CHECKING:
    from ...runtime.session_code import SessionDescription

COPY_AS_CODE = "Copy as code"


def fill_with_languages(menu: QMenu, window: MainWindow, session: "SessionDescription", model: str) -> None:
    from ...runtime.session_code import LANGUAGES, session_code

    def copy(title: str, form: "SessionDescription", language: str) -> None:
        QApplication.clipboard().setText(session_code(form, model, language))
        window.statusBar().showMessage(f"Copied the {title} that makes this session.", 5000)

    for form in session.forms():
        menu.addSeparator()
        for language, about in LANGUAGES.items():
            title = about.title + " for Windows ML" * form.windows_ml
            add_to_menu(menu, Command(title, partial(copy, title, form, language)))


def offer_languages(window: MainWindow, session: "SessionDescription", model: str) -> None:
    """For a button, which has no menu of its own."""
    menu = QMenu(COPY_AS_CODE, window)
    menu.aboutToHide.connect(menu.deleteLater)
    fill_with_languages(menu, window, session, model)
    menu.popup(QCursor.pos())
