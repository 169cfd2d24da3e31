"""The goals of the Improve view. `goal` has all that they share, and each adds its choices and its result."""

from ...main_window import MainWindow
from .fix import Fixing
from .quantize import Quantizing
from .tune import Tuner


def install(window: MainWindow) -> None:
    Fixing(window)
    Tuner(window)
    Quantizing(window)
