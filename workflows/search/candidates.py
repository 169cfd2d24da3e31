"""One version of the model, with session settings for each target, and what is wrong with it on each."""

from collections import Counter
from dataclasses import dataclass
from enum import IntEnum

import onnx

from ...compiler.passes.catalogue import SWITCHABLE
from ...compiler.results import WILL_NOT_LOAD, Cause, Finding
from ...compiler.rewrites.results import FixStep, OutputError, Standing
from ...compiler.rewrites.rewrite import FAILS, FORESEEN, ROUNDING, UNLOCATED, WRONG, Problem
from ...model.files import key_of
from ...model.graph import Graph, Node
from ...model.reader import Model
from ...profiler.accuracy.results import Accuracy
from ...profiler.timing.results import Latency
from ...report.document import Run
from ...runtime.targets import Target
from ..runs import LiveRun, Workload


class Health(IntEnum):
    FAILS = 0
    WRONG = 1
    RIGHT = 2


@dataclass
class TargetProblem(Problem):
    target: int = 0
    """The position of the target that has it."""

    @property
    def id(self) -> tuple[int, str]:
        return self.target, self.key


@dataclass(eq=False)
class TargetRun:
    """How one version of the model does on one target, with that target's own settings."""

    live: LiveRun
    parent: "TargetRun | None" = None
    was_run: bool = False
    was_diagnosed: bool = False
    latency: Latency | None = None

    @property
    def run(self) -> Run:
        return self.live.result

    @property
    def model(self) -> Model:
        return self.live.model

    @property
    def target(self) -> Target:
        return self.live.target

    @property
    def label(self) -> str:
        return self.standing().label

    @property
    def is_wrong(self) -> bool:
        return self.run.accuracy is not None and self.run.accuracy.verdict == "differs"

    @property
    def health(self) -> Health:
        return Health.FAILS if self.run.error else Health.WRONG if self.is_wrong else Health.RIGHT

    @property
    def stray_nodes(self) -> int:
        return sum(node.path in ("fallback", "slow") for node in self.run.nodes)

    @property
    def foreseen_faults(self) -> list[Problem]:
        return [each for each in self.problems() if each.code == FORESEEN]

    @property
    def price_ms(self) -> float:
        return self.latency.median_ms if self.latency else self.cost_ms

    @property
    def cost_ms(self) -> float:
        return self.run.summary.fallback_cost_ms if self.run.summary else float("inf")

    @property
    def is_silent(self) -> bool:
        """It did not start, or gave no answer in time, so there is nothing to work on."""
        error = self.run.error
        return error is not None and (error.kind == "timeout" or error.stage == "start")

    def ancestors(self) -> list["TargetRun"]:
        """From the original's to this one."""
        return [*(self.parent.ancestors() if self.parent else ()), self]

    def standing(self) -> Standing:
        run, mode = self.run, self.target.provider.power_mode(self.target.settings.options)
        return Standing(
            provider=run.provider,
            title=run.title,
            evidence=run.evidence,
            failure=run.error.message if run.error else "",
            summary=run.summary,
            compiled_graphs=sum(kernel.compiled for kernel in run.kernels),
            accuracy=run.accuracy.verdict if run.accuracy else None,
            median_ms=self.latency.median_ms if self.latency else None,
            power_mode=mode.setting if mode and self.latency else "",
            foreseen_faults=len(self.foreseen_faults),
            part=run.part or "",
            phase=run.phase,
        )

    def problems(self) -> list[Problem]:
        found, error, first = problems_of(self.run, self.model.graph), self.run.error, self.ancestors()[0]
        # Only the original's failure was looked into, and another version may still have the same one.
        if error and first.run.error and first.run.error.signature == error.signature:
            found[0].details["blame"], found[0].advice = first.run.error.blame, first.run.error.blame_reason
        return found


@dataclass(eq=False)
class Candidate:
    workload: Workload
    runs: list[TargetRun]
    """One for each target, and as many for a decoder's other phase. A step that leaves one alone shares it."""
    parent: "Candidate | None" = None
    step: FixStep | None = None
    """What made it from `parent`."""
    proto: onnx.ModelProto | None = None
    """As it would be saved, with the user's names; None while the model is the original."""
    drifts: bool = False
    """Some step on the way is expected to move the outputs."""
    is_unfaithful: bool = False
    """Its outputs on the CPU are not the original's."""
    error: OutputError | None = None

    @property
    def model(self) -> Model:
        return self.workload.model

    @property
    def rank(self) -> tuple[int, float]:
        """The lowest is the best."""
        working = [each for each in self.runs if each.health != Health.FAILS]
        return -sum(each.health for each in working), sum(each.price_ms for each in working)

    def lineage(self, since: "Candidate | None" = None) -> list["Candidate"]:
        """The candidates after `since` that lead to this one, oldest first."""
        return [] if self is since or self.parent is None else [*self.parent.lineage(since), self]

    def changes_from(self, base: "Candidate") -> list[tuple[TargetRun, TargetRun]]:
        """Before and after, on each target that the steps since `base` have touched."""
        return [(old, new) for old, new in zip(base.runs, self.runs, strict=True) if old is not new]

    def problems(self) -> list[TargetProblem]:
        """Those of the target that fares worst come first."""
        runs = sorted(enumerate(self.runs), key=lambda each: (each[1].health, -each[1].cost_ms))
        return [TargetProblem(**vars(problem), target=index) for index, run in runs for problem in run.problems()]


def newly_off_the_device(old: TargetRun, new: TargetRun) -> set[str]:
    """The operators that fall back more often than before, or at which the load now fails."""
    if error := new.run.error:
        return {new.model.graph.node[error.node].op_type} if error.node else set()
    before, after = (Counter(node.op_type for node in each.run.nodes if node.path == "fallback") for each in (old, new))
    return set(after - before) - {"Cast"}


def problems_of(run: Run, graph: Graph) -> list[Problem]:
    """Worst first. Nothing else is worth working on while the provider fails."""
    if run.error:
        failure = _broken(FAILS, graph, run.error.node, run.error.message, run.error.signature)
        # A pass names the nodes that it makes after itself.
        named = next((name for name in SWITCHABLE if f"/{name}/" in run.error.detail), None)
        failure.details = {"pass": named} if named else {}
        return [failure]
    # Where the provider can be run, the run is the judge of a foreseen fault.
    findings = run.findings if run.evidence == "predicted" else []
    found = [_foreseen(each) for each in findings if each.code in (FORESEEN, WILL_NOT_LOAD)]
    found += [_problem_of(cause) for cause in run.causes if cause.path != "host"]
    if run.accuracy and run.accuracy.verdict == "differs":
        found.insert(0, _wrong_outputs(run, run.accuracy, graph))
    return found


def problems_behind(advised: object, run: Run, graph: Graph) -> list[Problem]:
    """Those that a cause or a finding of the run is about. Any other advice is about all of its causes."""
    if isinstance(advised, Finding) and advised.code in (FORESEEN, WILL_NOT_LOAD):
        return [_foreseen(advised)]
    if isinstance(advised, Finding) and advised.source == "accuracy" and run.accuracy:
        return [_wrong_outputs(run, run.accuracy, graph)]
    causes = [advised] if isinstance(advised, Cause) else [each for each in run.causes if each.path != "host"]
    return [_problem_of(cause) for cause in causes]


def _problem_of(cause: Cause) -> Problem:
    return Problem(cause.code, cause.nodes, cause.text, cause.details, cause.advice, key=cause.key)


def _foreseen(finding: Finding) -> Problem:
    advice = finding.advice if finding.code == WILL_NOT_LOAD else ""  # A known fault's advice is to run `fix`.
    return Problem(FORESEEN, finding.nodes, finding.text, advice=advice, key=finding.id)


def _wrong_outputs(run: Run, accuracy: Accuracy, graph: Graph) -> Problem:
    node = accuracy.first_divergent_node
    where = f", first at {graph.node[node].op_type} `{graph.label(node)}`" if node else ""
    wrong = _broken(WRONG, graph, node, f"{run.title} gives other outputs than the CPU{where}.")
    wrong.advice = next((each.advice for each in run.findings if each.code == "wrong-answer"), "")
    blame = "provider" if accuracy.fault in ("wrong-kernel", "fusion") else None
    diagnosis = {"fault": accuracy.fault, "pass": accuracy.culprit_pass, "blame": blame}
    wrong.details = {key: value for key, value in diagnosis.items() if value}
    if accuracy.fault == "overflow":
        wrong.details["overflowing"] = [
            node for each in run.findings if each.code == "fp16-range" for node in each.nodes
        ]
    elif accuracy.fault == "rounding" and node:
        wrong.code = ROUNDING
    return wrong


def _broken(code: str, graph: Graph, node_id: str | None, text: str, signature: str = "") -> Problem:
    # Ids change with every edit of the model, and names stay.
    key = f"{code}:{key_of(node_id and graph.label(node_id), signature)}"
    if node_id is None:
        return Problem(UNLOCATED, [node.id for node in graph.nodes], text, key=key)
    return Problem(code, [node_id], text, key=key)


def lookalikes(graph: Graph, node_id: str) -> list[str]:
    """A kernel that is at fault for one node is likely to be so for those of the same form."""

    def form(node: Node) -> tuple[object, ...]:
        inputs = [graph.tensors[name] for name in node.inputs if name]
        given = [bool(name) for name in (*node.inputs, *node.outputs)]
        return node.op_type, sorted(node.attributes), given, [(each.dtype, len(each.shape or ())) for each in inputs]

    culprit = graph.node[node_id]
    return [node.id for node in graph.nodes if node.op_type == culprit.op_type and form(node) == form(culprit)]
