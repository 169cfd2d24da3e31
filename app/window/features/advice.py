"""Advice that names a command gets its button, and names that button only while it can be pressed."""

from functools import partial

from ....report.document import Run
from ....widgets.parts import AdviceTerms, Command
from ..advice import advised_commands
from ..main_window import MainWindow


def install(window: MainWindow) -> None:
    def choose_terms(names_buttons: bool) -> None:
        AdviceTerms.names_buttons = names_buttons

    window.state.opened.connect(lambda: choose_terms(window.state.has_model or window.state.path is None))
    window.closing.connect(lambda: choose_terms(True))
    window.installed.connect(partial(_add_buttons, window))


def _add_buttons(window: MainWindow) -> None:
    """After those of other features, so that Fix stays the first."""
    window.hooks.finding_buttons.append(lambda item: advised_commands(window, item.advice, item.nodes))
    window.hooks.verdict_buttons.append(partial(_verdict_buttons, window))


def _verdict_buttons(window: MainWindow, run: Run) -> list[Command]:
    advice = run.verdict.next_step if run.verdict else ""
    about = (each.nodes for each in (*run.causes, *run.findings) if each.advice and each.advice in advice)
    return advised_commands(window, advice, next(about, ()))
