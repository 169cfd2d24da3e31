"""A bug report in the fields of ONNX Runtime's issue form."""

import re

from ...model.errors import InputError
from ...model.graph import Graph
from .. import tables
from ..document import Report, Run
from ..privacy import shareable, text_scrubber
from .repro import session_lines

SUFFIX, TITLE, ORDER = ".md", "GitHub issue as Markdown", 30

GITHUB_LIMIT = 65_536
_MOST_ROWS, _MOST_CELL_CHARACTERS, _MOST_BLOCK_CHARACTERS = 20, 300, 6000
_QUANTIZED = re.compile("Quantize|Integer|^QLinear|NBits|^QGemm|^QAttention")
_SPECIAL = re.compile(r"[\\`*_\[\]|~$!]")
# As entities, these can start no tag, mention, issue link or emoji.
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@&#8203;", "#": "#&#8203;"})
_SYSTEMS = {"Darwin": "Mac"}
_ARCHITECTURES = {"x86_64": "X64", "amd64": "X64", "arm64": "ARM64", "aarch64": "ARM64"}


def plain(text: str, most: int = _MOST_CELL_CHARACTERS) -> str:
    text = " ".join(text.split())
    text = text if len(text) <= most else f"{text[: most - 1]}…"
    return (
        _SPECIAL.sub(r"\\\g<0>", text).translate(_ENTITIES).replace("://", ":&#8203;//").replace("www.", "www&#8203;.")
    )


def sentence(text: str) -> str:
    """A report's sentences put names between backticks. Here they become bold, and stay escaped."""
    parts = text.split("`")
    if len(parts) % 2 == 0:
        return plain(text, 1500)
    spaced = (" " * part.startswith(" ") + plain(part, 700) + " " * part[1:].endswith(" ") for part in parts[:41])
    return "".join(f"**{part.strip()}**" if index % 2 and part.strip() else part for index, part in enumerate(spaced))


def _block(text: str, language: str = "text") -> str:
    text = text[:_MOST_BLOCK_CHARACTERS]
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text.strip()}\n{fence}"


def _table(table: tables.Table | None, most: int) -> str:
    if table is None or not table.rows:
        return ""
    columns = table.columns or ["", ""]
    rows = [
        [plain(cell) for cell in columns],
        ["---"] * len(columns),
        *([sentence(cell[:_MOST_CELL_CHARACTERS]) for cell in row] for row in table.rows[:most]),
    ]
    notes = [f"{len(table.rows) - most:,} more rows are in the full report."] * (len(table.rows) > most)
    grid = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return "\n\n".join([f"**{plain(table.title)}**", grid, *map(sentence, [*notes, *table.notes[:most]])])


def render(report: Report) -> str:
    return issue(shareable(report, text_scrubber()))


def issue(report: Report) -> str:
    run = report.main_run
    if run is None:
        raise InputError("This report has no provider's result to file.")
    texts = (_with_rows(report, run, most) for most in (_MOST_ROWS, 10, 4, 1))
    # GitHub counts UTF-16 units.
    return (
        next((text for text in texts if len(text.encode("utf-16-le")) < 2 * GITHUB_LIMIT), None)
        or _with_rows(report, run, 0)[: GITHUB_LIMIT // 2]
    )


def _with_rows(report: Report, run: Run, most: int) -> str:
    bound = run.environment
    system, _, version = bound.os.partition(" ")
    packages = [f"{name} {number}" for name, number in sorted(bound.packages.items()) if name != "numpy"]
    driver = f"{'QAIRT' if 'QNN' in bound.execution_provider else 'driver'} {bound.driver}" if bound.driver else ""
    fields = {
        "Describe the issue": _description(report, run, most),
        "To reproduce": _reproduction(report, run, most),
        "Urgency": "_No response_",
        "Platform": plain(_SYSTEMS.get(system, system)),
        "OS Version": plain(version),
        "ONNX Runtime Installation": "Released Package",
        "ONNX Runtime Version or Commit ID": plain(bound.ort_version),
        "ONNX Runtime API": "Python",
        "Architecture": plain(_ARCHITECTURES.get(bound.architecture.lower(), bound.architecture)),
        "Execution Provider": plain(bound.execution_provider or run.title),
        "Execution Provider Library Version": plain(", ".join(filter(None, (*packages, bound.adapter, driver)))),
        "Model File": _model_file(report),
        "Is this a quantized model?": "Yes" if _is_quantized(report.graph) else "No",
    }
    sections = (f"### {name}\n\n{value or '_No response_'}" for name, value in fields.items())
    return "\n\n".join([f"# {_title(report, run)}", *sections]) + "\n"


def _title(report: Report, run: Run) -> str:
    name = plain(f"{run.title}, {report.model.name}", 80)
    node = run.error.node if run.error else run.accuracy and run.accuracy.first_divergent_node
    where = f" in {plain(report.graph.node[node].op_type, 40)}" if node else ""
    if run.error:
        verb = {"crash": "crash", "timeout": "hang"}.get(run.error.kind, "error")
        return f"{name}: {verb}{where} at stage {plain(run.error.stage, 40)}"
    if run.accuracy and run.accuracy.verdict == "differs":
        return f"{name}: wrong results{where}"
    return f"[Performance] {name}: {plain(run.verdict.text.replace('`', ''), 160) if run.verdict else 'placement'}"


def _description(report: Report, run: Run, most: int) -> str:
    parts = [sentence(run.verdict.text)] if run.verdict else []
    if run.error and run.error.detail:
        parts.append(_block(run.error.detail))
    findings = [each.text for each in run.findings if not (run.verdict and each.text == run.verdict.text)]
    parts.append("\n".join(f"- {sentence(text)}" for text in findings[:most]))
    shown = [tables.causes_table(run, report.graph), tables.comparison_table(report)]
    if run.timing:
        shown += [tables.latency_table(run.timing), tables.breakdown_table(run.timing)]
        shown.append(tables.kernels_table(run.timing, min(most, 10)))
    return "\n\n".join(filter(None, [*parts, *(_table(table, most) for table in shown)]))


def _reproduction(report: Report, run: Run, most: int) -> str:
    code = session_lines(report, run, report.model.name)
    parts = [
        _block(code, "python") if code and len(code) <= _MOST_BLOCK_CHARACTERS else "",
        _table(tables.model_table(report.model, report.graph), max(most, 8)),
        _table(tables.environment_table(run), max(most, 10)),
        f"Measured with onnxscope {plain(report.version)}.",
    ]
    return "\n\n".join(filter(None, parts))


def _model_file(report: Report) -> str:
    if report.reduction and report.reduction.model:
        return f"{sentence(report.reduction.text)} It is reduced.onnx in the bundle, where repro.py runs it."
    return f"{plain(report.model.name)} (not attached)"


def _is_quantized(graph: Graph) -> bool:
    return any(_QUANTIZED.search(op_type) for op_type in {node.op_type for node in graph.nodes})
