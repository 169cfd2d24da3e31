import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from . import Status
from ._options import Job, model_command

ORDER = 100


@model_command
def command(
    job: Job,
    no_fallback: Annotated[bool, Option("--no-fallback", help="Fail if a node falls back to the CPU.")] = False,
    budget_ms: Annotated[
        float | None, Option(metavar="N", help="Fail if the median run takes longer. For a folder: a token, or a step.")
    ] = None,
    baseline: Annotated[Path | None, Option(metavar="REPORT", help="Fail on a regression against it.")] = None,
) -> None:
    """For CI: fail on a wrong answer, and on what the flags forbid."""
    from ...model.folders.results import stage_title
    from ...model.units import printable
    from ...workflows.check_results import OF_THE_WHOLE
    from ...workflows.checking import check, is_failure
    from ._job import has_failed

    report = job.run(check, no_fallback=no_fallback, budget_ms=budget_ms, baseline=baseline)
    findings = [(run, finding) for run in report.runs for finding in run.findings]
    failures = [(run, finding) for run, finding in findings if is_failure(finding)]
    unjudged = [each for each in findings if each[1].id.startswith("check-") and each[1].severity == "warning"]
    has_broken = has_failed(report)
    try:
        job.finish(report, Status.NOT_ACHIEVED if failures and not has_broken else None)
    finally:
        sys.stdout.flush()
        for word, results in (("NOT JUDGED", unjudged), ("FAILED", failures)):
            for run, finding in results:
                is_of_stage = run.part and not finding.id.endswith(OF_THE_WHOLE)
                stage = f", in {stage_title(run.part or '', run.phase)}" if is_of_stage else ""
                print(printable(f"{word} on {run.provider}{stage}: {finding.text}"), file=sys.stderr)
        if not (failures or has_broken):
            print("Passed, as far as could be judged." if unjudged else "Passed.", file=sys.stderr)
