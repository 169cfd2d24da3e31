"""A folder as one document: its stages, its own view, and what its config asks for. Others use only `install`."""

from ...main_window import MainWindow
from .generating import Generating
from .notices import Notices
from .stages import Stages


def install(window: MainWindow) -> None:
    Stages(window)
    Generating(window)
    Notices(window)
