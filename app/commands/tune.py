from pathlib import Path
from typing import Annotated

from typer import Option

from ...model.defaults import DEFAULT_TUNING_S
from . import Status
from ._options import Job, model_command

ORDER = 81


@model_command
def command(
    job: Job,
    output: Annotated[
        Path | None,
        Option(
            "-o",
            "--output",
            metavar="OUT",
            help="Where to write the model or folder. Without it only settings are tried.",
        ),
    ] = None,
    max_error: Annotated[
        float | None, Option(metavar="E", help="Also use approximate steps, such as float16, up to this error.")
    ] = None,
    code: Annotated[
        str, Option(metavar="python|csharp|cpp", help="The language of the code that is shown.")
    ] = "python",
    data: Annotated[Path | None, Option(metavar="FOLDER", help="Check the outputs on samples from it.")] = None,
    time_limit: Annotated[
        float, Option(metavar="S", help="Seconds after which nothing further is tried.")
    ] = DEFAULT_TUNING_S,
    skip: Annotated[list[str] | None, Option(metavar="STEP", help="Leave out a step, by its id.")] = None,
) -> None:
    """Find the fastest way to run a model on one provider, and show the code for it."""
    from ...compiler.tuning.results import TuneChoices
    from ...workflows.tuning.tuner import tune

    report = job.run(tune, output=output, choices=TuneChoices(max_error, data, time_limit, skip or [], code))
    tuning = report.tuning
    if tuning and not tuning.is_complete:
        job.finish(report, Status.CANCELLED)
    if tuning is None or tuning.failure:
        job.finish(report, Status.PROVIDER_FAILED)
    job.finish(report, Status.DONE if tuning.steps else Status.NOT_ACHIEVED)
