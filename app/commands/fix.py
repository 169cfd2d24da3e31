from pathlib import Path
from typing import Annotated

from typer import Option

from . import Status
from ._options import Job, model_command

ORDER = 80


@model_command
def command(
    job: Job,
    output: Annotated[
        Path, Option("-o", "--output", metavar="OUT", help="Where to write the changed model, or the new folder.")
    ],
    allow_approximate: Annotated[
        bool, Option("--allow-approximate", help="Also use rewrites that may change the outputs.")
    ] = False,
    freeze: Annotated[
        list[str] | None, Option(metavar="INPUT", help="Make an input a constant, at its value in --inputs.")
    ] = None,
    skip: Annotated[
        list[str] | None, Option(metavar="REWRITE", help="Leave out a rewrite, or one step by its id.")
    ] = None,
    for_all: Annotated[
        bool, Option("--for-all", help="Find one model that is best over every -p, or over all if there is none.")
    ] = False,
) -> None:
    """Try rewrites, and keep those that help. Without --for-all they are for the first provider named."""
    from ...compiler.rewrites.results import FixChoices
    from ...runtime.target_sets import ALL
    from ...workflows.fixing import fix

    if for_all and not job.request.providers:
        job.request.providers = [ALL]
    choices = FixChoices(allow_approximate, freeze=freeze or [], skip=skip or [], for_all=for_all)
    report = job.run(fix, output=output, choices=choices)
    outcome = report.fix
    if outcome and not outcome.is_complete:
        job.finish(report, Status.CANCELLED)
    if outcome is None or any(each.after.failure for each in outcome.stages or outcome.effects):
        job.finish(report, Status.PROVIDER_FAILED)
    job.finish(report, Status.DONE if outcome.steps else Status.NOT_ACHIEVED)
