import json
from dataclasses import asdict
from typing import Annotated

import typer

from ...model.defaults import DEFAULT_CACHE_GB
from ._options import AsJson

ORDER = 30

command = typer.Typer(
    help="Keep builds of ONNX Runtime side by side. Each has a Python of its own.", invoke_without_command=True
)


@command.callback()
def _without_a_verb(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_runtimes()


@command.command("list")
def list_runtimes(as_json: AsJson = False) -> None:
    """Show each runtime with its ONNX Runtime and its providers."""
    from ...workflows.runtimes import describe_runtimes
    from ..terminal.progress import TerminalProgress
    from ..terminal.providers import print_runtimes

    with TerminalProgress() as progress:
        progress.progress("Starting each runtime")
        runtimes = describe_runtimes()
    if as_json:
        print(json.dumps({"runtimes": [asdict(runtime) for runtime in runtimes]}))
    else:
        print_runtimes(runtimes)


@command.command()
def add(
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME",
            help="directml, winml, webgpu, qnn, openvino, cuda, tensorrt-rtx, migraphx, or a version of ONNX Runtime "
            "such as 1.25. With --python or --ssh, any name.",
        ),
    ],
    python: Annotated[
        str | None,
        typer.Option("--python", metavar="COMMAND", help="Use the Python that this starts, and install nothing."),
    ] = None,
    host: Annotated[
        str | None,
        typer.Option(
            "--ssh", metavar="HOST", help="Use another machine, as `ssh HOST` reaches it. Models are copied there."
        ),
    ] = None,
    cache_gb: Annotated[
        float | None,
        typer.Option(metavar="GB", help="The most that it keeps of them.", show_default=str(DEFAULT_CACHE_GB)),
    ] = None,
) -> None:
    """Install a runtime, adopt a Python that you have, or add another machine."""
    from ...workflows.runtimes import add_runtime
    from ..terminal.progress import TerminalProgress
    from ..terminal.providers import print_added_runtime

    with TerminalProgress() as progress:
        runtime = add_runtime(name, python, progress, host, cache_gb)
    print_added_runtime(runtime)


@command.command()
def remove(name: Annotated[str, typer.Argument(metavar="NAME")]) -> None:
    """Delete a runtime that onnxscope installed, or forget one that it adopted."""
    from ...report.exports.terminal import print_line
    from ...report.sections.environment import removed
    from ...workflows.runtimes import remove_runtime

    print_line(removed(remove_runtime(name)))


@command.command()
def clear(name: Annotated[str, typer.Argument(metavar="NAME")]) -> None:
    """Delete the copies of your models that another machine has kept."""
    from ...report.exports.terminal import print_line
    from ...report.sections.environment import cleared
    from ...workflows.runtimes import clear_cache

    print_line(cleared(name, *clear_cache(name)))
