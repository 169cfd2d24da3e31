"""The result of reducing a model."""

from ....report.document import Report
from ..output import heading, line

ORDER = 90


def print_report(report: Report) -> None:
    if reduction := report.reduction:
        heading("Reduced model")
        line(reduction.text)
        for node in reduction.nodes[:10]:
            line(f"{report.graph.node[node].op_type} {report.graph.label(node)}", "dim", indent=2)
