"""The report as one web page that needs no script and loads nothing."""

import re
from dataclasses import dataclass

from markupsafe import Markup, escape

from ...diagram.palette import DARK, LIGHT
from ...model.units import format_ms
from ...profiler.timing.results import LANE_TITLES, Lane, Timing
from ..document import Report, Run
from ..sections import closing_sections, run_sections
from ..sections.blocks import MOST_ROWS, Items, lines
from ..sections.model import model_sections
from ..sections.targets import opening_sections
from ..sections.timing import marked
from . import printable_lines, templates
from .svg import graph_svg

SUFFIX, TITLE, ORDER = ".html", "Web page", 20

_THINNEST_BAR = 1 / 1500
_WIDE_ENOUGH_FOR_A_LABEL = 0.04


@dataclass
class Bar:
    left: float
    width: float
    """Both as shares of the axis."""
    label: str
    tip: str


def sentence(text: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def render(report: Report) -> str:
    timings = [run.timing for run in report.runs if run.timing and run.timing.iterations]
    axis_ms = max((timing.iterations[timing.typical_iteration].duration_ms for timing in timings), default=0) or 1
    page = templates(escaping=True)
    page.filters.update(sentence=sentence, lines=lines, kind=lambda block: type(block).__name__)
    text = page.get_template("report.html.j2").render(
        report=report,
        light=LIGHT,
        dark=DARK,
        most=MOST_ROWS,
        model=model_sections(report),
        closing=[*opening_sections(report), *closing_sections(report)],
        runs=[_run_view(report, run, axis_ms) for run in report.runs],
        ticks=[format_ms(axis_ms * step / 4) if step else "0" for step in range(5)],
    )
    return printable_lines(text)


def _run_view(report: Report, run: Run, axis_ms: float) -> dict[str, object]:
    verdict, *sections = run_sections(report, run)
    problems = [section for section in sections if isinstance(section.blocks[0], Items)]
    view: dict[str, object] = {
        "device": run.device,
        "verdict": verdict,
        "problems": problems,
        "graph": Markup(graph_svg(report, run)),
        "lanes": [],
        "rest": [section for section in sections if section not in problems],
    }
    if (timing := run.timing) and timing.iterations:
        lanes = timing.iterations[timing.typical_iteration].lanes
        view["timeline"] = marked("Timeline of one profiled run", timing)
        view["lanes"] = [(lane, LANE_TITLES[lane.kind], _bars(lane, timing, axis_ms)) for lane in lanes]
    return view


def _bars(lane: Lane, timing: Timing, axis_ms: float) -> list[Bar]:
    """Events too thin to see are drawn as one, so the page stays small however long the run."""
    bars: list[Bar] = []
    merged = 0
    for start, duration, index in zip(lane.start_ms, lane.duration_ms, lane.kernel, strict=True):
        left, width = start / axis_ms, duration / axis_ms
        if bars and max(left + width - bars[-1].left, 0) < _THINNEST_BAR * 2:
            merged += 1
            bars[-1].width, bars[-1].tip = max(bars[-1].width, left + width - bars[-1].left), f"{merged} short events"
            continue
        kernel = timing.kernels[index] if index >= 0 else None
        name = f"{kernel.op_type} {kernel.name}" if kernel else "Waiting"
        bars.append(
            Bar(left, width, name if width > _WIDE_ENOUGH_FOR_A_LABEL else "", f"{name}: {format_ms(duration)}")
        )
        merged = 1
    return bars
