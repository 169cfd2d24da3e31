from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ...model.defaults import DEFAULT_MAX_ERROR
from ...runtime.logs import log_about
from . import Status
from ._options import Job, model_command

ORDER = 70


@model_command
def command(
    job: Job,
    others: Annotated[
        list[Path] | None, Argument(metavar="[MODEL|REPORT]...", help="More to compare with.", show_default=False)
    ] = None,
    data: Annotated[Path | None, Option(metavar="FOLDER", help="Compare the outputs on each sample in it.")] = None,
    max_error: Annotated[
        float, Option(metavar="E", help="The error, as a share, beyond which a model differs from the first.")
    ] = DEFAULT_MAX_ERROR,
    no_run: Annotated[bool, Option("--no-run", help="Compare placement only. Nothing is run or timed.")] = False,
) -> None:
    """Put models, providers, devices or option sets side by side. Saved reports can stand in for models."""
    from ...model.errors import InputError
    from ...report.storage import is_report
    from ...workflows.comparing import compare

    others = others or []
    choices: dict[str, Any] = {"others": others, "data": data, "max_error": max_error, "no_run": no_run}
    log_about(job.request.model, *others)
    if not all(map(is_report, (job.request.model, *others))):
        job.finish(job.run(compare, **choices))
    if job.request.providers:
        raise InputError("Saved reports are compared as they are. Leave out -p, or name a model to run as well.")
    job.finish(compare(job.request, **choices), Status.DONE)
