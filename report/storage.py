"""Reports as JSON files."""

import json
from pathlib import Path

from pydantic import ValidationError

from ..model.errors import InputError
from ..model.files import write_atomically
from .document import FORMAT, Report


def is_report(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def report_json(report: Report) -> str:
    return report.model_dump_json(ensure_ascii=True)


def save_report(report: Report, path: Path) -> None:
    write_atomically(path, report_json(report))


def load_report(path: Path) -> Report:
    try:
        data = json.loads(path.read_bytes())
        if data["format"] > FORMAT:
            raise InputError(f"{path.name} was saved by a newer onnxscope. Update onnxscope to open it.")
        return Report.model_validate(data)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, ValidationError) as error:
        raise InputError(f"{path.name} is not an onnxscope report, or is damaged.") from error
