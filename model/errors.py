"""The error that reaches users as a message, never as a traceback."""


class InputError(Exception):
    """A file, flag or value cannot be used. The message names the cause and the next step."""
