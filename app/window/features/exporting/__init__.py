"""Getting results out of the window: exports, the bug bundle and a reduced model."""

from typing import TYPE_CHECKING

from .reducing import install_reducing
from .saving import install_saving

if TYPE_CHECKING:
    from ...main_window import MainWindow


def install(window: "MainWindow") -> None:
    install_saving(window)
    install_reducing(window)
