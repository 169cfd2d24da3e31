"""The terminal, HTML and Markdown say the same, since all three only render the sections."""

import re
import subprocess
import sys
from html import unescape
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from onnxscope.compiler.results import Cause
from onnxscope.model.units import format_error, format_ms
from onnxscope.report.bugs import leading_bug
from onnxscope.report.exports import html, markdown, terminal
from onnxscope.report.sections import closing_sections, environment, run_sections
from onnxscope.report.sections.blocks import Code, Facts, Items, Sentence, lines
from onnxscope.report.sections.bug import bug_sections, rest_of_report, rest_of_run
from onnxscope.report.sections.model import model_sections
from onnxscope.report.storage import load_report
from onnxscope.resources.samples import SAMPLES_FOLDER
from onnxscope.runtime.results import Skipped
from onnxscope.workflows import api
from onnxscope.workflows.comparing import compare
from onnxscope.workflows.profiling import profile
from onnxscope.workflows.request import Request
from support import case, case_inputs

SAVED = [*sorted((Path(__file__).parents[1] / "formats").glob("report-*.json")), SAMPLES_FOLDER / "upscaler_540p.json"]


def ask(name, *providers):
    return Request(case(name), list(providers), inputs=case_inputs(name))


COMMANDS = {
    "inspect": lambda _: api.inspect(ask("dynamic_batch", "dml-predicted")),
    "passes": lambda _: api.passes(ask("ping_pong", "dml-predicted")),
    "profile": lambda _: profile(ask("clean_cnn", "cpu"), seconds=0.05, tops=5, budget_ms=5),
    "failure": lambda _: api.profile(ask("index_out_of_range", "cpu")),
    "check": lambda _: api.check(ask("clean_cnn", "cpu")),
    "compare": lambda _: compare(ask("dynamic_batch", "cpu", "dml-predicted"), seconds=0.05),
    "fix": lambda folder: api.fix(ask("dynamic_batch", "dml-predicted"), folder / "out.onnx"),
    "reduce": lambda folder: api.reduce(ask("custom_op", "cpu"), folder / "out.onnx"),
    **{path.stem: lambda _, path=path: load_report(path) for path in SAVED},
}


@pytest.fixture(scope="module", params=COMMANDS)
def report(request, tmp_path_factory):
    made = COMMANDS[request.param](tmp_path_factory.mktemp("out"))
    made.runs[-1].skipped.append(Skipped("Timing kernels in isolation", "the provider crashed"))
    return made


def squeezed(text):
    """Without what the media differ in: spacing, the marks round names, and a capital that a colon takes away."""
    return re.sub(r"[\s`\u200b]", "", text).casefold()


def page_text(page):
    return unescape(re.sub(r"<style>.*?</style>|<svg.*?</svg>|<[^>]+>", "", page, flags=re.DOTALL))


def as_shown(report, capsys):
    terminal.print_report(report)
    return {
        "terminal": squeezed(capsys.readouterr().out),
        "HTML": squeezed(page_text(html.render(report))),
        "Markdown": squeezed(page_text(MarkdownIt("commonmark").enable("table").render(markdown.issue(report)))),
    }


def sections_of(report, medium):
    if medium != "terminal":  # These lead with the bug, and do not say it again.
        main = report.main_run
        bug = leading_bug(report)
        runs = [each for run in report.runs for each in rest_of_run(report, run, bug if run is main else None)]
        setup = [each for run in report.runs for each in environment.for_run(report, run)] * (medium == "HTML")
        lead = bug_sections(report, main, bug) if bug else []
        return [*lead, *runs, *rest_of_report(report, bug and main), *model_sections(report), *setup]
    runs = (section for run in report.runs for section in run_sections(report, run))
    return [*model_sections(report), *runs, *closing_sections(report)]


def texts_of(block, is_brief):
    if is_brief and block.detail:
        return []
    if isinstance(block, Sentence | Code):
        return [block.text]
    rows = block.rows[: block.brief if is_brief else 20]
    if isinstance(block, Facts):
        return [text for fact in rows for text in (fact.label, fact.text, fact.note)]
    if isinstance(block, Items):
        notes = [text for item in rows for note in item.notes for text in texts_of(note, is_brief)]
        return [*notes, *(text for item in rows for text in (item.text, item.code, item.tag, item.nodes))]
    width = block.brief_columns if is_brief else None
    return [line for row in (block.columns, *rows) for cell in row[:width] for line in lines(cell)]


def test_every_medium_shows_all_of_every_section(report, capsys):
    for medium, shown in as_shown(report, capsys).items():
        is_brief = medium == "terminal"
        for section in (each for each in sections_of(report, medium) if each.blocks and not (is_brief and each.detail)):
            texts = [
                section.title,
                section.tag,
                *(text for each in section.blocks for text in texts_of(each, is_brief)),
            ]
            assert [text for text in texts if squeezed(text) not in shown] == [], medium


def main_facts(report, medium):
    """Read from the report itself, so that no section can drop one or call it a detail."""
    yield from (report.model.name, *(f"{each.name}={each.value}" for each in report.model.dimensions))
    for run in report.runs:
        # A page or an issue quotes the provider's whole error, of which the verdict is an excerpt.
        verdict = run.error.detail if run.error and medium != "terminal" else run.verdict.text
        yield from (run.title, verdict, run.verdict.next_step, run.evidence or "", *run.environment.notes)
        lead = leading_bug(report) if medium != "terminal" else None
        for problem in (*run.causes, *run.findings):
            yield "" if lead and problem is lead.problem else problem.code  # The title stands for it.
            yield from (problem.text, "" if getattr(problem, "path", "") == "host" else problem.advice)
        yield from (text for each in run.skipped for text in (each.analysis, each.reason))
        yield from (step.name for step in run.passes or ())
        if run.accuracy:
            yield run.accuracy.text
            yield from (format_error(each.peak_error) for each in run.accuracy.outputs if each.verdict == "differs")
        if (timing := run.timing) and not report.comparison:
            yield from (*map(format_ms, (timing.median_ms, *timing.breakdown_ms.values())), *timing.notes)
            yield from timing.promise.gap_ms if timing.promise else ()
    if comparison := report.comparison:
        yield from (comparison.text, *comparison.notes, *(row.name for row in comparison.rows if row.differs))
    if fix := report.fix:
        steps = [*fix.steps, *(step for offer in fix.offers for step in offer.steps)]
        yield from (text for step in steps for text in (step.id, step.text, step.effect, *step.interface_changes))
        yield from (f"--dim {name}={size}" for offer in fix.offers for name, size in offer.pin.items())
        yield from (fix.text, fix.python, fix.output, *(problem.advice for problem in fix.remaining))
    if report.reduction:
        yield report.reduction.text


def test_every_medium_has_the_main_facts(report, capsys):
    for medium, shown in as_shown(report, capsys).items():
        assert [fact for fact in main_facts(report, medium) if squeezed(fact) not in shown] == [], medium


def test_a_list_that_is_cut_says_how_much_is_missing(capsys):
    report = load_report(SAMPLES_FOLDER / "upscaler_540p.json")
    report.runs[0].causes = [Cause(f"c{number}", "unknown", f"Cause {number}.") for number in range(250)]
    shown = as_shown(report, capsys)
    for medium, count in {"terminal": 12, "Markdown": 40, "HTML": 200}.items():
        assert f"cause{count - 1}." in shown[medium] and f"cause{count}." not in shown[medium]
        assert f"{250 - count}moreinthejsonreport" in shown[medium]


def test_a_report_without_tables_is_printed_without_heavy_libraries():
    script = (
        "import sys; from onnxscope.app.terminal import progress, saving;"
        "from onnxscope.report.exports.terminal import print_report; from onnxscope.report.storage import load_report;"
        "report = load_report(sys.argv[1]); report.runs[0].timing = report.runs[0].accuracy = None;"
        "print_report(report); print({'rich', 'jinja2', 'PIL', 'networkx', 'onnx'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script, SAVED[-1]], capture_output=True, encoding="utf-8")
    assert "Causes, worst first" in done.stdout and done.stdout.endswith("set()\n"), done.stderr
