import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from ...model.errors import InputError
from ...model.folders.results import folder_of
from ._options import Job, model_command

if TYPE_CHECKING:
    from ...profiler.timing.results import KernelTime
    from ...report.document import Report

ORDER = 50


@model_command
def command(
    job: Job,
    profile: Annotated[
        Path | None, Option(metavar="REPORT", help="Weigh partitions with the times in a saved profile.")
    ] = None,
    measure: Annotated[
        bool, Option("--measure", help="Run the model with and without its costly islands on the device.")
    ] = False,
    code: Annotated[
        Literal["python", "csharp", "cpp"] | None, Option(help="Also print code that makes this session.")
    ] = None,
    python: Annotated[bool, Option("--python", help="The same as --code python.")] = False,
) -> None:
    """Show ONNX Runtime's passes one by one. Also rates fusion headroom and partitions."""
    from ...workflows.passes import passes

    report = job.run(passes, times=_times(profile, job) if profile else None, measure=measure)
    try:
        job.finish(report)
    finally:
        if code or python:
            _print_code(job, report, code or "python")


def _times(path: Path, job: Job) -> "dict[str, list[KernelTime]]":
    from ...model.reader import file_sha256
    from ...report.stages import stage_reports
    from ...report.storage import load_report
    from ...workflows.stages import read_asked

    saved = load_report(path)
    model = read_asked(job.request)
    same = [each for each in stage_reports(saved) if each.model.sha256 == file_sha256(model.path)]
    if not (saved := next((each for each in reversed(same) if job.request.phase in (None, each.phase)), None)):
        raise InputError(f"{path.name} is a report on another file than {job.request.model.name}.")
    times = {run.provider: run.timing.kernels for run in saved.runs if run.timing}
    if not times or (job.request.providers and times.keys().isdisjoint(job.request.providers)):
        raise InputError(f"{path.name} has no times for this provider. Write them with `onnxscope profile -o`.")
    return times


def _print_code(job: Job, report: "Report", language: str) -> None:
    from ...runtime.session_code import describe_session, session_code
    from ...runtime.targets import resolve_target

    request, part = job.request, report.folder and report.folder.part(report.part or "")
    path = (folder_of(request.model) or request.model) / part.file if part else request.model
    for run in report.runs:
        target = resolve_target(run.provider, request.settings, request.custom_op_libraries)
        code = session_code(describe_session(target, report.model, report.graph), str(path), language)
        print(f"\n{code}", end="", file=sys.stderr if job.as_json else sys.stdout)
