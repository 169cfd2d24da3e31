"""Writing an export, with what it holds told on standard error."""

import sys
from pathlib import Path

from ...model.files import write_atomically
from ...model.units import format_bytes, printable
from ...report.document import Report
from ...report.privacy import own_values_needed, promise
from ...workflows.exporting import check_export, export, gather_evidence
from ...workflows.request import Request
from .progress import TerminalProgress


def save(report: Report, path: Path, request: Request | None = None, with_own_values: bool = False) -> None:
    from ...report.exports.bundle import SUFFIX, entries, zipped

    if path.name.lower().endswith(SUFFIX):
        check_export(path, report.sources)
        with TerminalProgress() as progress:
            report, log = gather_evidence(report, request, progress)
        found = entries(report, log, with_own_values)
        lines = [f"  {entry.name:<22}{format_bytes(len(entry.content)):>9}  {entry.about}" for entry in found]
        lines.append(promise(report, with_own_values))
        if (needed := own_values_needed(report)) and not with_own_values:
            lines.append(f"The reduced model is left out: the fault needs your own {needed}.")
            lines.append("If you may share those, run this again with --share-values.")
        print("The bundle holds:", *map(printable, lines), sep="\n", file=sys.stderr)
        write_atomically(path, zipped(found))
    else:
        with TerminalProgress() as progress:
            export(report, path, request, progress)
    print(printable(f"Wrote {path}"), file=sys.stderr)
