"""The kernel table for a spreadsheet. Without a profile it has the kernels but no times."""

import csv
import io
from collections.abc import Iterator

from ...model.errors import InputError
from ...model.graph import Graph
from ...model.units import spreadsheet_text
from ...profiler.timing.results import SOURCE_TITLES
from ..document import Report, Run
from ..stages import stage_reports

SUFFIX, TITLE, ORDER = ".csv", "Kernel table as CSV", 40

_COLUMNS = (
    "provider", "evidence", "kernel", "op_type", "device", "nodes", "kind", "inside", "module", "calls", "time_ms",
    "time_source", "host_ms", "flops_from_shapes", "bytes_from_shapes", "bound", "shapes",
)  # fmt: skip


def render(report: Report) -> str:
    runs = ((run, stage.graph) for stage in stage_reports(report) for run in stage.runs)
    rows = [(run, [run.provider, run.evidence, *row]) for run, graph in runs for row in _rows(run, graph)]
    if not rows:
        raise InputError("This report has no kernels, because no provider loaded the model.")
    text = io.StringIO()
    text.write("\ufeff")  # Excel reads UTF-8 only after this mark.
    writer = csv.writer(text)
    writer.writerow([*_COLUMNS, *("part", "phase") * bool(report.folder)])
    for run, row in rows:
        cells = [*row, *[""] * (len(_COLUMNS) - len(row)), *(run.part, run.phase) * bool(report.folder)]
        writer.writerow(map(_as_text, cells))
    return text.getvalue()


def _as_text(cell: object) -> object:
    return spreadsheet_text(cell) if isinstance(cell, str) else cell


def _rows(run: Run, graph: Graph) -> Iterator[list[object]]:
    def names(nodes: list[str]) -> str:
        return " | ".join(map(graph.label, nodes))

    if run.timing is None:
        for kernel in run.kernels:
            name = graph.label(kernel.nodes[0]) if kernel.nodes and not kernel.compiled else kernel.id
            yield [name, kernel.op_type, kernel.device, names(kernel.nodes)]
        return
    titles = {each.id: each.name for each in run.timing.kernels}
    for each in run.timing.kernels:
        yield [
            each.name, each.op_type, each.device, names(each.nodes), each.kind, titles.get(each.parent or ""),
            each.module, each.calls, each.time_ms, SOURCE_TITLES[each.source], each.host_ms, each.flops, each.bytes,
            each.bound, each.shapes,
        ]  # fmt: skip
