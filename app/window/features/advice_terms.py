"""Advice names a button only while that button can be pressed."""

from ....widgets.parts import AdviceTerms
from ..main_window import MainWindow


def install(window: MainWindow) -> None:
    def choose_terms(names_buttons: bool) -> None:
        AdviceTerms.names_buttons = names_buttons

    window.state.opened.connect(lambda: choose_terms(window.state.has_model or window.state.path is None))
    window.closing.connect(lambda: choose_terms(True))
