"""The timeline in Chrome's trace format, which Perfetto opens: one process a run, one thread a lane."""

import json
from collections.abc import Iterator
from typing import Any

from ...model.errors import InputError
from ...model.graph import Graph
from ...model.units import printable
from ...profiler.timing.results import LANE_TITLES, SOURCE_TITLES, KernelTime, Lane, Timing
from ..document import Report
from ..stages import stage_reports

SUFFIX, TITLE, ORDER = ".trace.json", "Timeline for Perfetto", 50

_MOST_NAMED_NODES = 20
_GAP = 1.05


def render(report: Report) -> str:
    events = []
    runs = ((run, stage.graph) for stage in stage_reports(report) for run in stage.runs)
    for process, (run, graph) in enumerate(runs, 1):
        if run.timing:
            name = printable(f"{run.full_title} on {run.environment.adapter} ({run.evidence})")
            events.append({"ph": "M", "name": "process_name", "pid": process, "args": {"name": name}})
            events += ({"pid": process} | event for event in _events(run.timing, graph))
    if not events:
        raise InputError("This report has no timeline. Make one with `onnxscope profile`.")
    about = {"model": printable(report.title)}
    return json.dumps({"traceEvents": events, "displayTimeUnit": "ms", "otherData": about})


def _span(start_ms: float, duration_ms: float) -> dict[str, Any]:
    # Perfetto drops slices that overlap, so both ends are rounded to its nanoseconds alike.
    start, end = round(start_ms * 1e6), round((start_ms + duration_ms) * 1e6)
    return {"ph": "X", "ts": start / 1000, "dur": max(0, end - start - 1) / 1000}


def _durations_that_nest(lane: Lane) -> list[float]:
    """An event may hold later ones. Where one sticks out of it, as rounded times can, it ends where that one starts."""
    durations, running = list(lane.duration_ms), []
    for index, start in enumerate(lane.start_ms):
        while running and lane.start_ms[running[-1]] + durations[running[-1]] < start + durations[index]:
            earlier = running.pop()
            durations[earlier] = min(durations[earlier], start - lane.start_ms[earlier])
        running.append(index)
    return durations


def _events(timing: Timing, graph: Graph) -> Iterator[dict[str, Any]]:
    threads = {kind: number for number, kind in enumerate(LANE_TITLES, 2)}
    used = {lane.kind for iteration in timing.iterations for lane in iteration.lanes}
    titles = {1: "Runs"} | {threads[kind]: title for kind, title in LANE_TITLES.items() if kind in used}
    for thread, title in titles.items():
        yield {"ph": "M", "name": "thread_name", "tid": thread, "args": {"name": title}}
        yield {"ph": "M", "name": "thread_sort_index", "tid": thread, "args": {"sort_index": thread}}
    details = [(printable(kernel.name), _details(kernel, graph)) for kernel in timing.kernels]
    origin = 0.0
    for number, iteration in enumerate(timing.iterations, 1):
        yield {"name": f"Run {number}", "cat": "run", "tid": 1} | _span(origin, iteration.duration_ms)
        end = iteration.duration_ms
        for lane in iteration.lanes:
            spans = zip(lane.start_ms, _durations_that_nest(lane), lane.kernel, strict=True)
            for event, (start, duration, index) in enumerate(spans):
                name, args = details[index] if index >= 0 else (lane.title_of(event), {})
                yield {"name": name, "cat": lane.kind, "tid": threads[lane.kind], "args": args} | _span(
                    origin + start, duration
                )
                end = max(end, start + duration)
        for track in iteration.tracks:
            for time, value in zip(track.time_ms, track.values, strict=True):
                yield {"ph": "C", "name": track.title, "ts": (origin + time) * 1000, "args": {track.unit: value}}
        origin += end * _GAP


def _details(kernel: KernelTime, graph: Graph) -> dict[str, Any]:
    details = {
        "operator": kernel.op_type,
        "nodes": ", ".join(graph.label(node) for node in kernel.nodes[:_MOST_NAMED_NODES]),
        "shapes": kernel.shapes,
        "time known from": SOURCE_TITLES[kernel.source],
        "bytes a run, from shapes": kernel.bytes,
        "operations a run, from shapes": kernel.flops,
        "bound by": kernel.bound,
    }
    return {name: printable(value) if isinstance(value, str) else value for name, value in details.items() if value}
