"""Reports as JSON files. A report is data from anywhere: it is checked whole before anything uses it."""

import json
import logging
import lzma
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..model.errors import InputError
from ..model.folders.results import folder_of
from ..model.sniffing import require_file, text_form
from ..model.units import format_bytes
from .document import FORMAT, Report, Sources
from .integrity import find_damage

MAX_REPORT_BYTES = 1_000_000_000

_IN_BUNDLE = "report.json"
_ZIP_ERRORS = (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


def is_report(path: Path) -> bool:
    return not folder_of(path) and ((path.suffix.lower() == ".json" and not text_form(path)) or _is_bundle(path))


def _is_bundle(path: Path) -> bool:
    if path.suffix.lower() != ".zip" or not os.path.isfile(path):
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return _IN_BUNDLE in archive.namelist()
    except _ZIP_ERRORS as error:
        logging.getLogger(__name__).info("A .zip cannot be read as a bundle: %r", error)
        return False


def report_json(report: Report) -> str:
    """ASCII, so that no console's code page can spoil it."""
    return report.model_dump_json(ensure_ascii=True)


def report_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Report.model_json_schema()}


def load_report(path: Path) -> Report:
    path = Path(path)
    data = _read_json(path)
    version = data.get("format") if isinstance(data, dict) else None
    if not isinstance(data, dict) or type(version) is not int or version < 1:
        if isinstance(data, list) or (isinstance(data, dict) and "traceEvents" in data):
            raise InputError(f"{path.name} is a profile or a trace, not a report. Open it together with its model.")
        raise InputError(f"{path.name} is not an onnxscope report: it has no format number.")
    if version > FORMAT:
        raise InputError(
            f"{path.name} was saved by a newer onnxscope, in format {version}; this one reads up to format {FORMAT}. "
            "Update onnxscope to open it."
        )
    try:
        report = Report.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        raise _damaged(path, f"{'.'.join(map(str, first['loc']))}: {first['msg'].lower()}") from error
    if damage := find_damage(report):
        raise _damaged(path, damage)
    report.sources = Sources.of(path)
    return report


def _read_json(path: Path) -> object:
    require_file(path)
    try:
        return json.loads(_read_bundle(path) if _is_bundle(path) else _read_file(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except json.JSONDecodeError as error:
        is_cut = error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated")
        raise _damaged(path, "it is cut short" if is_cut else f"it is not JSON at line {error.lineno}") from error
    except (ValueError, RecursionError) as error:
        raise _damaged(path, "it is not JSON") from error


def _read_file(path: Path) -> bytes:
    _require_size(path, path.stat().st_size)
    return path.read_bytes()


def _read_bundle(path: Path) -> bytes:
    try:
        with zipfile.ZipFile(path) as archive, archive.open(_IN_BUNDLE) as member:
            size = archive.getinfo(_IN_BUNDLE).file_size
            _require_size(path, size)
            return member.read(size)
    except _ZIP_ERRORS as error:
        raise _damaged(path, f"its {_IN_BUNDLE} cannot be unpacked") from error


def _require_size(path: Path, size: int) -> None:
    if size > MAX_REPORT_BYTES:
        raise InputError(f"{path.name} is larger than the {format_bytes(MAX_REPORT_BYTES)} that a report may be.")


def _damaged(path: Path, how: str) -> InputError:
    return InputError(f"{path.name} is damaged, or is not an onnxscope report ({how}). Save or download it again.")
