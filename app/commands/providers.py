import json
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ...workflows.request import CHECK_TIMEOUT_S
from . import Status
from ._options import AsJson

ORDER = 20

command = typer.Typer(invoke_without_command=True, subcommand_metavar="[COMMAND]")

Name = Annotated[str, typer.Argument(metavar="NAME")]
WindowsMlRuntime = Annotated[str, typer.Option("--runtime", metavar="NAME", help="The runtime that has Windows ML.")]


@command.callback()
def list_all(
    context: typer.Context,
    as_json: AsJson = False,
    check: Annotated[
        bool, typer.Option("--check", help="Run a small known model on each, and write a report to share.")
    ] = False,
    providers: Annotated[
        list[str] | None, typer.Option("-p", "--provider", metavar="ID", help="Check only this one. Repeatable.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="The check's report: .md or .json.")
    ] = None,
    timeout: Annotated[
        float | None,
        typer.Option(metavar="S", help=f"Seconds that one step of the check may take; {CHECK_TIMEOUT_S:g} by default."),
    ] = None,
) -> None:
    """List what can be used here, and how to get the rest."""
    from ...model.errors import InputError

    if check and context.invoked_subcommand:
        raise InputError(f"--check does not go with `{context.invoked_subcommand}`. Run one after the other.")
    if not check and (providers or output or timeout is not None):
        raise InputError("-p, -o and --timeout are for the check. Add --check.")
    if check:
        raise typer.Exit(_check(providers or [], CHECK_TIMEOUT_S if timeout is None else timeout, output, as_json))
    if not context.invoked_subcommand:
        _list(as_json)


def _list(as_json: bool) -> None:
    from ...runtime.availability import list_providers
    from ...runtime.chips import find_chips
    from ..terminal.progress import TerminalProgress
    from ..terminal.providers import print_providers

    with TerminalProgress() as progress:
        progress.progress("Starting each provider")
        statuses = list_providers(ask=None)
    chips = find_chips(statuses)
    if as_json:
        print(json.dumps({"providers": list(map(asdict, statuses)), "chips": list(map(asdict, chips))}))
    else:
        print_providers(statuses, chips)


def _check(providers: list[str], timeout: float, output: Path | None, as_json: bool) -> Status:
    from ...model.errors import InputError
    from ...model.files import write_atomically
    from ...runtime.home import home
    from ...workflows.destinations import check_destination
    from ...workflows.provider_check.checker import check_providers
    from ..terminal.progress import TerminalProgress
    from ..terminal.providers import print_check, print_check_saved

    if output:
        check_destination(output, [])
        if output.suffix.lower() not in (".md", ".json"):
            raise InputError(f"Cannot write {output}: the check's report is a .md or a .json file.")
    with TerminalProgress() as progress:
        result = check_providers(providers, timeout, progress)
    check = result.found
    if as_json:
        print(result.json)
    else:
        print_check(check)
    if output or not as_json:
        path = output or home() / "provider-check.md"
        with suppress(OSError):  # Writing then says what is wrong.
            path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, result.json if path.suffix.lower() == ".json" else result.markdown)
        if not as_json:
            print_check_saved(path)
    if check.is_cancelled:
        return Status.CANCELLED
    if any(each.error for each in check.providers):
        return Status.PROVIDER_FAILED
    return Status.NOT_ACHIEVED if any(each.has_failed for each in check.providers) else Status.DONE


@command.command()
def add(
    name: Name,
    library: Annotated[Path, typer.Argument(metavar="LIBRARY", help="The plugin's .dll, .so or .dylib.")],
    runtime: Annotated[str, typer.Option(metavar="NAME", help="The runtime to load it into.")] = "default",
    device: Annotated[str, typer.Option(metavar="gpu|npu|cpu", help="The kind of device that it drives.")] = "gpu",
) -> None:
    """Add a plugin library, to be used as -p NAME."""
    from ...workflows.runtimes import add_plugin
    from ..terminal.progress import TerminalProgress
    from ..terminal.providers import print_added_provider

    with TerminalProgress() as progress:
        status = add_plugin(name, library, runtime, device, progress)
    print_added_provider(status)


@command.command()
def remove(name: Name) -> None:
    """Forget a plugin library."""
    from ...report.exports.terminal import print_line
    from ...workflows.runtimes import remove_plugin

    remove_plugin(name)
    print_line(f"Removed {name}. Its library was left as it is.")


@command.command()
def catalog(runtime: WindowsMlRuntime = "", as_json: AsJson = False) -> None:
    """Show Windows ML's providers, and the device that each selection policy picks."""
    from ...workflows.runtimes import describe_catalog
    from ..terminal.progress import TerminalProgress
    from ..terminal.providers import print_catalog

    with TerminalProgress() as progress:
        found = describe_catalog(runtime, progress)
    if as_json:
        print(json.dumps(asdict(found)))
    else:
        print_catalog(found)


@command.command()
def download(
    name: Name,
    runtime: WindowsMlRuntime = "",
    agreed: Annotated[bool, typer.Option("--yes", help="Download without asking.")] = False,
) -> None:
    """Have Windows ML download one of its providers."""
    from ...model.errors import InputError
    from ...report.exports.terminal import print_line
    from ...runtime.results import ProviderError
    from ...workflows.runtimes import download_provider
    from ..terminal.progress import TerminalProgress
    from ..terminal.providers import print_added_provider

    if not agreed and not sys.stdin.isatty():
        raise InputError("Windows would download and install this provider for the whole machine. Add --yes to agree.")
    if not agreed and not typer.confirm(f"Let Windows download {name} and install it for the whole machine?"):
        raise typer.Exit(Status.NOT_ACHIEVED)
    try:
        with TerminalProgress() as progress:
            status = download_provider(name, runtime, progress)
    except ProviderError as error:
        print_line(f"Windows could not download {name}: {error}", "bad")
        raise typer.Exit(Status.PROVIDER_FAILED) from error
    print_added_provider(status)
    raise typer.Exit(Status.DONE if status.available else Status.PROVIDER_FAILED)
