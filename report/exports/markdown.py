"""A bug report in the fields of ONNX Runtime's issue form."""

import re
from collections.abc import Iterable, Iterator, Sequence

from ...model.errors import InputError
from ...model.units import printable
from ...runtime.providers import Provider, find_known_provider
from ..document import Report, Run
from ..privacy import Cleaner
from ..sections import closing_sections, environment, run_sections
from ..sections.blocks import Block, Cell, Code, Facts, Item, Items, Listing, Section, Sentence, Table, lines
from ..sections.model import model_sections
from ..sections.targets import opening_sections
from . import printable_lines
from .repro import session_lines

SUFFIX, TITLE, ORDER = ".md", "GitHub issue as Markdown", 30

GITHUB_LIMIT = 65_536
_MOST_ROWS, _MOST_CELL_CHARACTERS, _MOST_BLOCK_CHARACTERS = 40, 300, 6000
_QUANTIZED = re.compile("Quantize|Integer|^QLinear|NBits|^QGemm|^QAttention")
_SPACES = re.compile(r"[ \t\r\n\u2028\u2029]+")
_SPECIAL = re.compile(r"[\\`*_\[\]|~$!]")
# As entities, these can start no tag, mention, issue link or emoji.
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@&#8203;", "#": "#&#8203;"})
_SYSTEMS = {"Darwin": "Mac"}
_ARCHITECTURES = {"x86_64": "X64", "amd64": "X64", "arm64": "ARM64", "aarch64": "ARM64"}


def plain(text: str, most: int = _MOST_CELL_CHARACTERS) -> str:
    text = printable(_SPACES.sub(" ", text).strip(" "))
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


def table(columns: Sequence[str], rows: Iterable[Sequence[Cell]], figures: Sequence[int] = ()) -> str:
    rule = ["--:" if index in figures else "---" for index in range(len(columns))]
    cells = ([" ".join(map(plain, lines(cell))) for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (map(plain, columns), rule, *cells))


def _fenced(text: str, language: str = "text") -> str:
    text = printable_lines(text[:_MOST_BLOCK_CHARACTERS])
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text.strip()}\n{fence}"


def _paragraphs(sections: Iterable[Section], most: int) -> Iterator[str]:
    """The form has the headings, so a section's title is only bold."""
    for section in sections:
        if section.title:
            yield f"**{plain(section.title)}**" + f" ({plain(section.tag)})" * bool(section.tag)
        for block in section.blocks:
            yield _paragraph(block, most)
            if isinstance(block, Listing):
                yield block.rest(most)


def _paragraph(block: Block, most: int) -> str:
    match block:
        case Sentence():
            return sentence(block.text)
        case Code():
            return _fenced(block.text, block.language)
        case Facts():
            return "\n".join(f"- {plain(fact.label)}: {plain(fact.with_note)}" for fact in block.rows[:most])
        case Items():
            return "\n".join(f"{'1.' if block.numbered else '-'} {_item(item)}" for item in block.rows[:most])
        case Table():
            return table(block.columns, block.rows[:most], block.figures)
    raise TypeError(block)


def _item(item: Item) -> str:
    said = [plain(f"[{item.mark}]") * bool(item.mark) + f" {sentence(item.text)}", plain(item.nodes)]
    return "  \n   ".join(filter(None, (*said, *(sentence(note.text) for note in item.notes)))).lstrip()


def render(report: Report) -> str:
    return issue(Cleaner(report).report())


def issue(report: Report) -> str:
    run = report.main_run
    if run is None:
        raise InputError("This report has no provider's result to file.")
    setup = [*model_sections(report), *environment.for_run(report, run)]
    # Whatever has to go for want of room goes from the end, so the other runs are last.
    others = (section for other in report.runs if other is not run for section in run_sections(report, other))
    sections = [*(each for each in run_sections(report, run) if each not in setup), *closing_sections(report)]
    sections += [*opening_sections(report), *others]
    choices = [(most, len(sections)) for most in (_MOST_ROWS, 20, 10, 4)]
    choices += [(4, count) for count in range(len(sections) - 1, 1, -1)] + [(1, 1)]
    text = ""
    for most, count in choices:
        left_out = ["The rest is in the full report."] * (count < len(sections))
        description = [*_paragraphs(sections[:count], most), *left_out]
        text = _form(report, run, description, [*_paragraphs(setup, 10)])
        if len(text.encode("utf-16-le")) < 2 * GITHUB_LIMIT:  # GitHub counts UTF-16 units.
            return text
    return text[: GITHUB_LIMIT // 2]


def _form(report: Report, run: Run, description: Sequence[str], setup: Sequence[str]) -> str:
    code = session_lines(report, run, report.model.name)
    code = _fenced(code, "python") if code and len(code) <= _MOST_BLOCK_CHARACTERS else ""
    bound = run.environment
    system, _, version = bound.os.partition(" ")
    packages = [f"{name} {number}" for name, number in sorted(bound.packages.items()) if name != "numpy"]
    provider = find_known_provider(bound.execution_provider) or Provider
    driver = f"{provider.driver_title} {bound.driver}" if bound.driver else ""
    is_quantized = any(map(_QUANTIZED.search, {node.op_type for node in report.graph.nodes}))
    fields = {
        "Describe the issue": "\n\n".join(filter(None, description)),
        "To reproduce": "\n\n".join(filter(None, (code, *setup, f"Measured with onnxscope {plain(report.version)}."))),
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
        "Is this a quantized model?": "Yes" if is_quantized else "No",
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


def _model_file(report: Report) -> str:
    if report.reduction and report.reduction.model:
        return "The reduced model is reduced.onnx in the bundle, where repro.py runs it."
    return f"{plain(report.model.name)} (not attached)"
