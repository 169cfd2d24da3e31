"""The buttons for advice that names a command, such as `onnxscope tune`."""

import re
from collections.abc import Sequence

from ...widgets.parts import Command
from .main_window import MainWindow

_COMMAND = re.compile(r"`onnxscope (\w+)([^`]*)`")


def advised_commands(window: MainWindow, advice: str, nodes: Sequence[str] = ()) -> list[Command]:
    """`nodes` are those that the advice is about."""
    named = dict(_COMMAND.findall(advice)) if window.state.has_model else {}
    offers = (window.hooks.advised[name](flags, nodes) for name, flags in named.items() if name in window.hooks.advised)
    return [each for each in offers if each]
