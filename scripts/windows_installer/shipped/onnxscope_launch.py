"""What the installed launchers run. See launcher.c."""

import io
import os
import sys

_MOST_CHARACTERS = 1500
_QT_PATHS = ("QT_PLUGIN_PATH", "QT_QPA_PLATFORM_PLUGIN_PATH")


def run_command() -> None:
    # Jobs, workers and uv are given this program, which must be a plain Python.
    sys.executable = sys._base_executable = os.path.join(sys.base_prefix, "python.exe")  # pyright: ignore
    # They would inherit settings that are meant for the user's own Python or Qt. Our Python ignores PYTHONPATH, so
    # that stays, for a Python that the user has added as a runtime.
    for name in list(os.environ):
        if name in _QT_PATHS or (name.startswith("PYTHON") and name != "PYTHONPATH"):
            del os.environ[name]

    from onnxscope.app.main import main  # pyright: ignore[reportMissingImports]

    main()


def open_window() -> None:
    """With no console to print on, the reason why it could not start goes into a message box."""
    if sys.stderr is not None:
        return run_command()
    sys.stderr = said = io.StringIO()
    try:
        run_command()
    except SystemExit as end:
        if end.code and (words := said.getvalue().strip()):
            _show(words[-_MOST_CHARACTERS:])
        raise
    except Exception as error:
        _show(f"onnxscope could not start ({type(error).__name__}: {error}). Run its installer again.")
        raise


def _show(text: str) -> None:
    import ctypes

    error_icon = 0x10
    ctypes.windll.user32.MessageBoxW(None, text, "onnxscope", error_icon)  # pyright: ignore
