"""Everything that a maintainer asks for, in one .zip, and nothing that is the user's own."""

import io
import json
import logging
import zipfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from ...model.errors import InputError
from ..bugs import find_bug
from ..document import Report
from ..privacy import Cleaner
from ..stages import leading_stage
from . import html, json_report, kernel_csv, markdown, svg, trace
from .repro import REDUCED_INPUTS, REDUCED_MODEL, repro_script

SUFFIX, TITLE, ORDER = ".zip", "Bundle for a bug report", 90

_log = logging.getLogger(__name__)


@dataclass
class Entry:
    name: str
    about: str
    content: bytes
    is_text: bool = True


_FORMS = (
    ("issue.md", "Text for ONNX Runtime's issue form", markdown.issue),
    ("report.html", "The report as one web page", html.render),
    ("report.json", "The report, for onnxscope to open", json_report.render),
    ("kernels.csv", "The kernel table", kernel_csv.render),
    ("graph.svg", "The coloured graph", svg.render),
    ("timeline.trace.json", "The timeline, for Perfetto", trace.render),
)
_ATTACHMENTS = {"log.txt": "ONNX Runtime's log", "profile.json": "ONNX Runtime's own profile"}


def entries(report: Report, own_log: str = "", with_own_values: bool = False) -> list[Entry]:
    """With `with_own_values`, a reduced model goes in even if its fault needs the user's inputs or weights."""
    cleaner = Cleaner(report)
    report = cleaner.report(with_own_values)
    found = []
    for name, about, form in _FORMS:
        try:
            found.append(Entry(name, about, form(report).encode()))
        except InputError as error:
            _log.debug("The bundle has no %s: %s", name, error)
    if own_log:
        about = "onnxscope's own log of its work on this model"
        found.append(Entry("onnxscope.log", about, cleaner.own_log(own_log).encode()))
    return [*found, *_evidence(report), *_reproduction(leading_stage(report))]


def _evidence(report: Report) -> Iterator[Entry]:
    environments = [
        {
            "provider": run.provider,
            "evidence": run.evidence,
            **asdict(run.environment),
            "settings": asdict(run.settings),
        }
        for run in report.runs
    ]
    about = "System, adapter, driver, versions and options"
    yield Entry(
        "environment.json", about, json.dumps({"onnxscope": report.version, "runs": environments}, indent=2).encode()
    )
    for number, run in enumerate(report.runs, 1):
        prefix, of = (f"run{number}-", f" for {run.full_title}") if len(report.runs) > 1 else ("", "")
        for name, text in ({"log.txt": run.log} | run.attachments).items():
            if text.strip():
                yield Entry(
                    prefix + name, f"{_ATTACHMENTS.get(name, 'Raw evidence')}{of}; it names nodes by id", text.encode()
                )


def _reproduction(report: Report) -> Iterator[Entry]:
    run, reduction = report.main_run, report.reduction
    if reduction and reduction.model:
        model, inputs = reduction.files()
        weights = "YOUR OWN weights" if reduction.holds == "weights" else "random weights"
        yield Entry(REDUCED_MODEL, f"The fewest nodes that keep the fault, with {weights}", model, is_text=False)
        if inputs:
            whose = "Random inputs" if reduction.holds == "nothing" else "YOUR OWN inputs"
            yield Entry(REDUCED_INPUTS, f"{whose} that trigger it", inputs, is_text=False)
    if run and (script := repro_script(report, run, find_bug(report, run))):
        needs = reduction.holds if reduction else None
        lacking = f"the fault needs your own {needs}" if needs in ("inputs", "weights") else "no model is included"
        about = (
            "Runs the reduced model with numpy and ONNX Runtime alone"
            if reduction and reduction.model
            else f"Runs a model that it is given ({lacking})"
        )
        yield Entry("repro.py", about, script.encode())


def zipped(found: list[Entry]) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for entry in found:
            archive.writestr(entry.name, entry.content)
    return content.getvalue()


def render(report: Report) -> bytes:
    return zipped(entries(report))
