"""A bug report in the fields of ONNX Runtime's issue form."""

import re
from collections.abc import Iterable, Iterator, Sequence

from ...model.errors import InputError
from ...model.units import listed, printable
from ...runtime.providers import Provider, find_known_provider
from ..bugs import leading_bug, reduction_of
from ..document import Report, Run
from ..privacy import Cleaner
from ..sections.blocks import Block, Cell, Code, Facts, Item, Items, Listing, Section, Sentence, Table, lines, sentences
from ..sections.bug import bug_sections, rest_of_report, rest_of_run
from ..sections.folder import folder_sections
from ..sections.model import model_sections
from ..stages import leading_stage, stage_reports
from . import printable_lines
from .repro import repro_section

SUFFIX, TITLE, ORDER = ".md", "GitHub issue as Markdown", 30

GITHUB_LIMIT, _LONGEST_TITLE = 65_536, 200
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
    # Code that is cut would not run.
    text = printable_lines(text[:_MOST_BLOCK_CHARACTERS] if language == "text" else text)
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text.strip()}\n{fence}"


def _paragraphs(sections: Iterable[Section], most: int) -> Iterator[str]:
    """The form has the headings, so a section's title is only bold."""
    for section in (each for each in sections if each.blocks):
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


def document(title: str, sections: Iterable[Section]) -> str:
    return "\n\n".join(filter(None, (f"# {plain(title)}", *_paragraphs(sections, _MOST_ROWS)))) + "\n"


def render(report: Report) -> str:
    return issue(Cleaner(report).report())


def issue(report: Report) -> str:
    overview, stages, report = folder_sections(report), stage_reports(report), leading_stage(report)
    run = report.main_run
    if run is None:
        raise InputError("This report has no provider's result to file.")
    bug = leading_bug(report)
    lead = bug_sections(report, run, bug) if bug else []
    # Whatever has to go for want of room goes from the end, so the other runs are last.
    others = [
        section
        for stage in stages
        for sections in (
            model_sections(stage) if stage.graph is not report.graph else [],
            *(rest_of_run(stage, other, None) for other in stage.runs if other is not run),
        )
        for section in sections
    ]
    own, shared = rest_of_run(report, run, bug), rest_of_report(report, bug and run)
    title = bug.title if bug else f"{report.title} on {run.title}"
    is_about_speed = bug.kind == "fallback" if bug else run.timing is not None
    if report.comparison and not bug:
        own, shared = shared, own
        first, *entries = report.comparison.entries
        differing = [each.label for each in entries if each.against_first and each.against_first.verdict == "differs"]
        title = f"{report.title}: {listed([each.label for each in report.comparison.entries])} compared"
        if differing:
            title, is_about_speed = f"{differing[0]} gives other results than {first.label}", False
    rest = [*own, *overview, *shared, *model_sections(report), *others]
    title = "[Performance] " * is_about_speed + plain(title.replace("`", ""), _LONGEST_TITLE)
    notes = sentences("note", *run.environment.notes) if bug else []
    steps = Section("", [*repro_section(report, run, bug).blocks, *notes])
    choices = [(most, len(rest)) for most in (_MOST_ROWS, 20, 10, 4)]
    choices += [(4, count) for count in range(len(rest) - 1, -1, -1)] + [(1, 0)]
    text = ""
    for most, count in choices:
        more = [*_paragraphs(rest[:count], most), *["The rest is in the full report."] * (count < len(rest))]
        description = [*_paragraphs(lead, most), *(_folded("The rest of the report", more) if bug else more)]
        text = _form(report, run, title, description, [*_paragraphs([steps], most)])
        if len(text.encode("utf-16-le")) < 2 * GITHUB_LIMIT:  # GitHub counts UTF-16 units.
            return text
    return text[: GITHUB_LIMIT // 2]


def _folded(summary: str, paragraphs: Sequence[str]) -> list[str]:
    return [f"<details><summary>{summary}</summary>", *paragraphs, "</details>"]


def _form(report: Report, run: Run, title: str, description: Sequence[str], steps: Sequence[str]) -> str:
    bound = run.environment
    system, _, version = bound.os.partition(" ")
    packages = [f"{name} {number}" for name, number in sorted(bound.packages.items()) if name != "numpy"]
    provider = find_known_provider(bound.execution_provider) or Provider
    driver = f"{provider.driver_title} {bound.driver}" if bound.driver else ""
    is_quantized = any(map(_QUANTIZED.search, {node.op_type for node in report.graph.nodes}))
    fields = {
        "Describe the issue": "\n\n".join(filter(None, description)),
        "To reproduce": "\n\n".join(filter(None, (*steps, f"Measured with onnxscope {plain(report.version)}."))),
        "Urgency": "_No response_",
        "Platform": plain(_SYSTEMS.get(system, system)),
        "OS Version": plain(version),
        "ONNX Runtime Installation": "Released Package",
        "ONNX Runtime Version or Commit ID": plain(bound.ort_version),
        "ONNX Runtime API": plain(f"Python {bound.python}"),
        "Architecture": plain(_ARCHITECTURES.get(bound.architecture.lower(), bound.architecture)),
        "Execution Provider": plain(bound.execution_provider or run.title),
        "Execution Provider Library Version": plain(", ".join(filter(None, (*packages, bound.adapter, driver)))),
        "Model File": _model_file(report, run),
        "Is this a quantized model?": "Yes" if is_quantized else "No",
    }
    sections = (f"### {name}\n\n{value or '_No response_'}" for name, value in fields.items())
    return "\n\n".join([f"# {title}", *sections]) + "\n"


def _model_file(report: Report, run: Run) -> str:
    if (reduction := reduction_of(report, run)) and reduction.model:
        return "The reduced model: see above. The bundle has it as reduced.onnx."
    return f"{plain(report.model.name)} (not attached)"
