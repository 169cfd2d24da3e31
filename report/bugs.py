"""The one thing in a run that a bug report is about."""

import re
from dataclasses import dataclass, field
from itertools import takewhile

from ..compiler.results import WILL_NOT_LOAD, Cause, Finding
from ..model.graph import Graph
from ..model.privacy import HIDDEN
from ..model.units import listed
from ..runtime.results import Failure
from .document import Report, Run
from .reduction import FaultKind, Reduction

_DOING = {"start": "starting", "load": "loading", "placement": "loading"}
_WRONG = {
    "fusion": "gives wrong results when fused",
    "overflow": "overflows in float16",
    "underflow": "underflows in float16",
    "truncation": "truncates int64 values to 32 bits",
    "rounding": "loses accuracy to rounding",
}
_LOG_ENTRY = re.compile(r"^[VIWEF] (.*(?:\n(?![VIWEF] ).*)*)", re.MULTILINE)
_REFUSING = re.compile(r"not found|support|fail|reason|cannot|fall|force", re.IGNORECASE)
_CLAUSE_END = re.compile(r"\.(?:\s|$)|\n")
_LONGEST_GIST, _MOST_LOG_ENTRIES = 90, 3


@dataclass
class Bug:
    kind: FaultKind
    title: str
    """Plain text, fit for an issue."""
    text: str
    """What happens, in onnxscope's words. Names from the model stand between backticks."""
    nodes: list[str] = field(default_factory=list)
    """The ids of those at fault, the likeliest first."""
    words: str = ""
    """The provider's own."""
    problem: Cause | Finding | None = None
    """The entry of the run's lists that this is."""
    needs_run: bool = False
    """Loading the model does not show it."""
    can_be_reduced: bool = True


def reduction_of(report: Report, run: Run) -> Reduction | None:
    reduction = report.reduction
    return reduction if reduction and reduction.fault and reduction.provider == run.provider else None


def find_bug(report: Report, run: Run) -> Bug | None:
    """The fault that was reduced, or else the worst."""
    reduction = reduction_of(report, run)
    bugs = [_failure(report, run, reduction), _wrong_answer(report, run, reduction), _foreseen_failure(report, run)]
    found = [bug for bug in (*bugs, _fallback(report, run, reduction)) if bug]
    reduced = [bug for bug in found if reduction and bug.kind == reduction.fault]
    return next(iter(reduced or found), None)


def leading_bug(report: Report) -> Bug | None:
    """The main run's. A report that compares or fixes is not about a fallback, unless that was reduced."""
    run = report.main_run
    bug = find_bug(report, run) if run else None
    is_about_more = report.comparison or report.fix or len(report.runs) > 1
    return None if run and bug and bug.kind == "fallback" and is_about_more and not reduction_of(report, run) else bug


def wants_reduction(report: Report, suffix: str) -> bool:
    """Whether an export is worth the wait for a reduced model. A page of a mere fallback is seldom a bug report."""
    bug = leading_bug(report) if suffix in (".md", ".html") else None
    return bug is not None and (suffix == ".md" or bug.kind != "fallback")


def fault_marks(report: Report, run: Run | None) -> dict[str, str]:
    """What to write on each faulty node of a drawing."""
    marks = {node: "file fault" for fault in report.model.faults for node in fault.nodes}
    if run and run.error and (failed := _failing_nodes(run.error, reduction_of(report, run))):
        marks |= dict.fromkeys(failed, "failed")
    if run and run.accuracy and run.accuracy.first_divergent_node and run.accuracy.verdict == "differs":
        marks[run.accuracy.first_divergent_node] = "wrong"
    return marks


def _failing_nodes(error: Failure, reduction: Reduction | None) -> list[str]:
    """Where the provider names no node, a finished reduction does."""
    left = reduction.nodes if reduction and reduction.fault == "failure" and reduction.is_complete else []
    return [error.node] if error.node and (error.node in left or not left) else left


def _failure(report: Report, run: Run, reduction: Reduction | None) -> Bug | None:
    error = run.error
    if error is None or error.kind == "cancelled":
        return None
    nodes = _failing_nodes(error, reduction)
    verb = {"crash": "crashes", "timeout": "hangs"}.get(error.kind, "fails")
    title = f"{_subject(report.graph, nodes)} {verb} while {_DOING.get(error.stage, 'running')} on {run.title}"
    if error.stage == "start":
        title = f"{run.title} {verb} while starting"
    gist = _CLAUSE_END.split(error.message.partition(": ")[2])[0].replace("`", "")
    is_quoted = bool(gist) and error.message.partition(": ")[2].rstrip("…") in " ".join(error.detail.split())
    gist = ", ".join(takewhile(lambda clause: HIDDEN not in clause, gist.split(", ")))
    if is_quoted and 0 < len(gist) <= _LONGEST_GIST:
        title += f": {gist}"
    return Bug(
        "failure",
        title,
        # A message that only trims the provider's words adds nothing to them.
        "" if is_quoted else error.message,
        nodes,
        error.detail,
        needs_run=error.stage not in _DOING,
        can_be_reduced=error.stage != "start" and not report.model.problems,
    )


def _wrong_answer(report: Report, run: Run, reduction: Reduction | None) -> Bug | None:
    accuracy = run.accuracy
    if accuracy is None or accuracy.verdict != "differs":
        return None
    finding = next((each for each in run.findings if each.text == accuracy.text), None)
    nodes = (finding.nodes if finding else []) or list(filter(None, [accuracy.first_divergent_node]))
    nodes = nodes or (reduction.nodes if reduction and reduction.is_complete else [])
    what = _WRONG.get(accuracy.fault or "", "gives wrong results")
    title = f"{_subject(report.graph, nodes)} {what} on {run.title}"
    return Bug("wrong-answer", title, accuracy.text, nodes, problem=finding, needs_run=True)


def _foreseen_failure(report: Report, run: Run) -> Bug | None:
    finding = next((each for each in run.findings if each.code == WILL_NOT_LOAD), None)
    if finding is None:
        return None
    title = f"{_subject(report.graph, finding.nodes)} would fail while loading on {run.title}"
    return Bug("failure", title, finding.text, finding.nodes, problem=finding, can_be_reduced=False)


def _fallback(report: Report, run: Run, reduction: Reduction | None) -> Bug | None:
    causes = [each for each in run.causes if each.path != "host" and each.nodes]
    if not causes:
        return None
    left = set(reduction.nodes if reduction else ())
    cause = next((each for each in causes if each.nodes[0] in left), causes[0])
    details = cause.details
    subject = _subject(report.graph, cause.nodes[:1], details.get("dtype"))
    if "attribute" in details and "value" in details:
        subject += f" with {details['attribute']}={details['value']}"
    elif "dimensions" in details:
        subject += " with free dimensions"
    what = (
        f"falls back from {run.title} to the CPU"
        if cause.path == "fallback"
        else f"misses the fast path of {run.title}"
    )
    title = f"{subject} {what}"
    return Bug("fallback", title, cause.text, cause.nodes[:1], _refusal(run.log, cause.nodes[0]), cause)


def _refusal(log: str, node: str) -> str:
    """What the provider logged when it turned the node down. The log calls a node by its id."""
    entries = (each.strip() for each in _LOG_ENTRY.findall(log) if re.search(rf"\b{re.escape(node)}\b", each))
    return "\n".join(list(dict.fromkeys(filter(_REFUSING.search, entries)))[:_MOST_LOG_ENTRIES])


def _subject(graph: Graph, nodes: list[str], dtype: object = None) -> str:
    """Such as 'Clip-6 (float32)'. A title names no node, since a name tells its reader nothing."""
    if not nodes:
        return "The model"
    first = graph.node[nodes[0]]
    if len(op_types := list(dict.fromkeys(graph.node[node].op_type for node in nodes))) > 1:
        return listed(op_types).replace(" and ", " with ")
    dtype = dtype or next((graph.tensors[name].dtype for name in (*first.inputs, *first.outputs) if name), None)
    return first.op_type + f"-{first.version}" * bool(first.version) + f" ({dtype})" * bool(dtype)
