"""The kernel table for a spreadsheet. Without a profile it has the kernels but no times."""

import csv
import io
from collections.abc import Iterator

from ...model.errors import InputError
from ...model.graph import Graph
from ...model.units import spreadsheet_text
from ...profiler.timing.results import SOURCE_TITLES
from ..document import Report, Run

SUFFIX, TITLE, ORDER = ".csv", "Kernel table as CSV", 40

_COLUMNS = (
    "provider", "evidence", "kernel", "op_type", "device", "nodes", "kind", "inside", "module", "calls", "time_ms",
    "time_source", "host_ms", "flops_from_shapes", "bytes_from_shapes", "bound", "shapes",
)  # fmt: skip


def render(report: Report) -> str:
    rows = [[run.provider, run.evidence, *row] for run in report.runs for row in _rows(run, report.graph)]
    if not rows:
        raise InputError("This report has no kernels, because no provider loaded the model.")
    text = io.StringIO()
    text.write("\ufeff")  # Excel reads UTF-8 only after this mark.
    writer = csv.writer(text)
    writer.writerow(_COLUMNS)
    writer.writerows([_as_text(cell) for cell in row] + [""] * (len(_COLUMNS) - len(row)) for row in rows)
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
