from pathlib import Path
from typing import Annotated

from typer import Option

from ...model.errors import InputError
from ._options import Job, model_command, size_lists

ORDER = 60


@model_command
def command(
    job: Job,
    budget_ms: Annotated[float | None, Option(metavar="N", help="Hold the latency against this time.")] = None,
    tops: Annotated[float | None, Option(metavar="N", help="The device's advertised TOPS, to explain the gap.")] = None,
    seconds: Annotated[float | None, Option(metavar="S", help="About how long to sample latency for.")] = None,
    pause_ms: Annotated[
        float | None, Option(metavar="N", help="Also time runs with this pause between them, as an app has.")
    ] = None,
    run_dim: Annotated[
        list[str] | None,
        Option(metavar="NAME=N[,N...]", help="A free dimension's size for the run, or several to time in turn."),
    ] = None,
    isolate: Annotated[
        bool | None,
        Option(help="Time every device kernel on its own, or none. By default, the dearest that have no device time."),
    ] = None,
    ort_profile: Annotated[
        Path | None, Option(metavar="FILE", help="Read a profile that ONNX Runtime wrote, and run nothing.")
    ] = None,
) -> None:
    """Run the model: latency, timeline, memory and accuracy."""
    from ...workflows.profiling import open_profile, profile

    sizes = size_lists("--run-dim", run_dim)
    job.request = job.request.at_first_sizes(sizes)
    if ort_profile:
        if pause_ms is not None or any(len(each) > 1 for each in sizes.values()):
            raise InputError("--ort-profile runs nothing, so it cannot time pauses or several sizes.")
        # The profile names its own provider, so none need be looked for.
        job.request.providers = job.request.providers or ["cpu"]
        job.finish(job.run(open_profile, profile=ort_profile, budget_ms=budget_ms, tops=tops))
    job.finish(
        job.run(
            profile, budget_ms=budget_ms, tops=tops, seconds=seconds, isolate=isolate, pause_ms=pause_ms, sizes=sizes
        )
    )
