from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from . import Status
from ._options import Job, model_command

ORDER = 85


@model_command
def command(
    job: Job,
    at: Annotated[list[str], Option(metavar="NODE_OR_TENSOR", help="Where a later part begins. More may follow.")],
    output: Annotated[Path, Option("-o", "--output", metavar="FOLDER", help="Where to write the parts.")],
    more: Annotated[list[str] | None, Argument(hidden=True, metavar="[MORE]...")] = None,
) -> None:
    """Write the model as parts that run one after another, or as one model for each branch of an If."""
    from ...workflows.splitting import split

    report = job.run(split, at=[*at, *(more or ())], folder=output)
    job.finish(report, Status.DONE if report.splitting and report.splitting.parts else Status.NOT_ACHIEVED)
