"""Subcommands: one file each, with a function or a Typer group called `command`.

`--help` imports them all, so they import the workflows inside their functions.
"""

from enum import IntEnum

COMMANDS = (
    "open", "providers", "runtimes", "inspect", "passes", "profile", "compare", "fix", "reduce", "check", "export",
)  # fmt: skip


class Status(IntEnum):
    DONE = 0
    NOT_ACHIEVED = 1
    BAD_INPUT = 2
    PROVIDER_FAILED = 3
    CANCELLED = 130
