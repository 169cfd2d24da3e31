"""Watching the compiler work: the scrubber, lineage, what-if settings and partitions. Others use only `install`."""

from ...main_window import MainWindow
from .lineage import Lineage
from .partitions import Partitions
from .replay import Replay
from .scrubbing import Scrubbing
from .what_if import WhatIf


def install(window: MainWindow) -> None:
    replay, what_if = Replay(window), WhatIf(window)
    Partitions(window, replay, what_if)
    scrubbing = Scrubbing(window, replay, what_if)
    window.hooks.details.append(Lineage(window, replay, scrubbing).sections)
    window.hooks.views["passes"] = scrubbing.open
