"""The `onnxscope` command: picks the subcommand, and turns every failure into a message and an exit status."""

import gc
import importlib
import io
import logging
import os
import signal
import sys
from typing import NoReturn

import typer

from ..model.collector import collector_paused
from ..model.discovery import module_names, modules_in
from ..model.errors import InputError
from ..model.units import printable
from ..runtime.logs import log_path, start_logging
from ..runtime.results import MachineError
from . import commands
from .commands import Status

_log = logging.getLogger(__name__)

_HELP = """See which nodes of an ONNX model run on your GPU or NPU, which fall back, why, and what to change.

With no command it opens the window: onnxscope [MODEL|REPORT] [-p ID]...

Exit status: 0 done, 1 a check failed or nothing was achieved, 2 bad usage or unreadable input, 3 a provider failed.
"""
_ROOT_FLAGS = ("-h", "--help", "--version")
_VERBOSE_FLAGS = ("-v", "--verbose")
_VERBOSE_HELP = "With -v or --verbose, any command also prints its log on standard error."


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"onnxscope {version('onnxscope')}")
        raise typer.Exit


def _root(version: bool = typer.Option(False, "--version", callback=_show_version, help="Print the version.")) -> None:
    pass


def build_cli(only: str | None = None) -> typer.Typer:
    """With every command, or `only` with the one that is about to run."""
    cli = typer.Typer(
        help=_HELP,
        epilog=_VERBOSE_HELP,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    cli.callback()(_root)
    for module in [importlib.import_module(f"{commands.__name__}.{only}")] if only else modules_in(commands):
        name = module.__name__.rpartition(".")[2]
        if isinstance(module.command, typer.Typer):
            cli.add_typer(module.command, name=name, epilog=_VERBOSE_HELP)
        else:
            cli.command(name, epilog=_VERBOSE_HELP)(module.command)
    return cli


def _stop(message: str, status: int) -> NoReturn:
    print(f"onnxscope: {printable(message)}", file=sys.stderr)
    sys.exit(status)


def _refuse_misspelt_command(word: str) -> None:
    if word.isalpha() and not os.path.exists(word):
        names = ", ".join(module.__name__.rpartition(".")[2] for module in modules_in(commands))
        _stop(f"'{word}' is neither a file nor a command. The commands are {names}.", Status.BAD_INPUT)


def _without_verbose_flags(arguments: list[str]) -> list[str]:
    """They may stand anywhere before a `--`, so that no command has to declare them."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    return [each for each in arguments[:end] if each not in _VERBOSE_FLAGS] + arguments[end:]


def main() -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # It would read every installed package's metadata.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # A Windows console's code page lacks most of Unicode.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    arguments = _without_verbose_flags(sys.argv[1:])
    start_logging(verbose=arguments != sys.argv[1:] or bool(os.environ.get("ONNXSCOPE_DEBUG")))
    if not arguments or arguments[0] not in (*module_names(commands), *_ROOT_FLAGS):
        _refuse_misspelt_command(arguments[0] if arguments else "")
        arguments.insert(0, "open")
    _log.info("Command: %s", arguments[0])
    try:
        with collector_paused():  # Typer imports pydantic here.
            command = typer.main.get_command(build_cli(None if arguments[0] in _ROOT_FLAGS else arguments[0]))
            gc.freeze()
        command(arguments, prog_name="onnxscope")
    except InputError as error:
        _log.info("Refused: %s", error)
        _stop(str(error), Status.BAD_INPUT)
    except MachineError as error:
        _stop(str(error), Status.PROVIDER_FAILED)
    except MemoryError:
        _log.exception("Out of memory")
        _stop("this machine ran out of memory. Try smaller dimensions.", Status.BAD_INPUT)
    except OSError as error:
        _log.exception("The system refused something")
        _stop(f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}.", Status.BAD_INPUT)
    except Exception as error:
        _log.exception("Internal error")
        evidence = f"with {log_path()}" if os.path.isfile(log_path()) else "with what -v prints"
        _stop(f"internal error ({type(error).__name__}: {error}). Please report it {evidence}.", Status.NOT_ACHIEVED)
