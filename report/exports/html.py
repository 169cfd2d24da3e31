"""The report as one web page that needs no script and loads nothing."""

import re
from dataclasses import dataclass, replace
from functools import partial

from markupsafe import Markup, escape

from ...diagram.drawing import surroundings
from ...diagram.palette import DARK, LIGHT
from ...model.units import format_ms
from ...profiler.timing.results import LANE_TITLES, Lane, Timing
from ...resources import templates
from ..bugs import Bug, leading_bug
from ..document import Report, Run
from ..sections import environment
from ..sections.blocks import MOST_ROWS, Items, Section, lines, sentences
from ..sections.bug import bug_sections, leaves_out_times, rest_of_report, rest_of_run
from ..sections.folder import folder_sections
from ..sections.model import model_sections
from ..sections.timing import marked
from ..stages import leading_stage, stage_reports
from . import printable_lines
from .repro import repro_section
from .svg import graph_svg

SUFFIX, TITLE, ORDER = ".html", "Web page", 20

_MOST_NODES_BESIDE_A_BUG = 10
_THINNEST_BAR = 1 / 1500
_WIDE_ENOUGH_FOR_A_LABEL = 0.04


@dataclass
class Bar:
    left: float
    width: float
    """Both as shares of the axis."""
    label: str
    tip: str


@dataclass
class RunView:
    device: str
    has_bug: bool
    """The page leads with this run's bug, and its environment follows that."""
    verdict: Section
    problems: list[Section]
    rest: list[Section]
    environment: list[Section]
    graph: list[Markup]
    timing: Timing | None


def sentence(text: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def render(report: Report) -> str:
    whole, stages, report = report, stage_reports(report), leading_stage(report)
    main, bug = report.main_run, leading_bug(report)
    views = [_run_view(stage, run, bug if run is main else None) for stage in stages for run in stage.runs]
    timings = [view.timing for view in views if view.timing]
    axis_ms = max((timing.iterations[timing.typical_iteration].duration_ms for timing in timings), default=0) or 1
    page = templates(sentence=sentence, lines=lines, kind=lambda block: type(block).__name__)
    text = page.get_template("report.html.j2").render(
        report=report,
        light=LIGHT,
        dark=DARK,
        most=MOST_ROWS,
        bug=bug,
        lead=bug_sections(report, main, bug) if main and bug else [],
        script=repro_section(report, main, bug) if main and bug else None,
        close_up=_close_up(report, main, bug) if main and bug else [],
        folder=folder_sections(whole),
        closing=rest_of_report(report, bug and main),
        model=[section for stage in stages for section in model_sections(stage)],
        runs=sorted(views, key=lambda view: not view.has_bug),
        lanes=partial(_lanes, axis_ms=axis_ms),
        marked=marked,
        ticks=[format_ms(axis_ms * step / 4) if step else "0" for step in range(5)],
    )
    return printable_lines(text)


def _run_view(report: Report, run: Run, bug: Bug | None) -> RunView:
    verdict, *sections = rest_of_run(report, run, bug)
    problems = [section for section in sections if isinstance(section.blocks[0], Items)]
    timing = run.timing if run.timing and run.timing.iterations and not leaves_out_times(report, run, bug) else None
    notes = sentences("note", *run.environment.notes) if bug else []
    return RunView(
        run.device,
        bug is not None,
        verdict,
        problems,
        [section for section in sections if section not in problems],
        [replace(each, blocks=[*each.blocks, *notes]) for each in environment.for_run(report, run)],
        _pictures(report, run),
        timing,
    )


def _pictures(report: Report, run: Run) -> list[Markup]:
    return [Markup(graph_svg(report, run, palette)) for palette in (LIGHT, DARK)]


def _close_up(report: Report, run: Run, bug: Bug) -> list[Markup]:
    """In the picture of a large model the bug's node is too small to find."""
    if len(report.graph.nodes) <= _MOST_NODES_BESIDE_A_BUG or not bug.nodes:
        return []
    graph = surroundings(report.graph, bug.nodes[0])
    nodes = [each for each in run.nodes if each.id in graph.node]
    near = run.model_copy(update={"nodes": nodes, "crossings": []})
    return _pictures(report.model_copy(update={"graph": graph}), near)


def _lanes(timing: Timing, axis_ms: float) -> list[tuple[Lane, str, list[Bar]]]:
    lanes = timing.iterations[timing.typical_iteration].lanes
    return [(lane, LANE_TITLES[lane.kind], _bars(lane, timing, axis_ms)) for lane in lanes]


def _bars(lane: Lane, timing: Timing, axis_ms: float) -> list[Bar]:
    """Events too thin to see are drawn as one, so the page stays small however long the run."""
    bars: list[Bar] = []
    merged = 0
    for event, (start, duration, index) in enumerate(zip(lane.start_ms, lane.duration_ms, lane.kernel, strict=True)):
        left, width = start / axis_ms, duration / axis_ms
        if bars and max(left + width - bars[-1].left, 0) < _THINNEST_BAR * 2:
            merged += 1
            bars[-1].width, bars[-1].tip = max(bars[-1].width, left + width - bars[-1].left), f"{merged} short events"
            continue
        kernel = timing.kernels[index] if index >= 0 else None
        name = f"{kernel.op_type} {kernel.name}" if kernel else lane.title_of(event)
        bars.append(
            Bar(left, width, name if width > _WIDE_ENOUGH_FOR_A_LABEL else "", f"{name}: {format_ms(duration)}")
        )
        merged = 1
    return bars
