"""Comparing in the window: the Compare page, comparisons of files, and one model's accuracy against another's."""

from ...main_window import MainWindow
from .against_first import AgainstFirstPage
from .files import FileComparison
from .page import ComparePage


def install(window: MainWindow) -> None:
    files = FileComparison(window)
    ComparePage(window, files, AgainstFirstPage(window, files).show)
