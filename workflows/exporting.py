"""Writing a report in the form that a file's name asks for."""

from pathlib import Path

from ..model.errors import InputError
from ..report.document import Report
from ..report.storage import save_report
from .request import Request


def check_destination(path: Path) -> None:
    """Refuse before the work what could not be written after it."""
    if path.suffix.lower() != ".json":
        raise InputError(f"Cannot tell the format from the name {path.name}. End it with .json.")
    if not path.absolute().parent.is_dir():
        raise InputError(f"Cannot write {path}: its folder does not exist.")


def export(report: Report, path: Path, request: Request | None = None) -> None:
    save_report(report, path)
