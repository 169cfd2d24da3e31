"""Building one quantized model, measuring its error, and asking the provider where its nodes run."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ...compiler.quantization.plans import Plan, Planner
from ...compiler.quantization.results import Tried
from ...model.graph import Graph, Node
from ...model.operators import QUANTIZE_STEPS
from ...model.reader import Model, read_model
from ...model.shapes import with_dimensions
from ...profiler.sensitivity.yardstick import Loss, Yardstick
from ...report.document import Run
from ..runs import Workload
from ..search.candidates import Candidate, TargetRun
from ..search.judging import Judge
from .exact import exact_cpu
from .samples import SampleSets


@dataclass(eq=False)
class Trial:
    plan: Plan
    model: Model
    loss: Loss
    record: Tried
    placed: TargetRun | None = None
    strays: set[str] = field(default_factory=set)
    """The nodes of the float model that fall back in it, once the provider has been asked."""

    @property
    def error(self) -> float:
        return self.loss.error

    @property
    def failure(self) -> str:
        return self.placed.run.error.message if self.placed and self.placed.run.error else ""


class Trials:
    def __init__(
        self, judge: Judge, prepared: Candidate, planner: Planner, samples: SampleSets, yardstick: Yardstick,
        folder: Path, on_change: Callable[[], None],
    ) -> None:  # fmt: skip
        self._judge, self._analysis, self._prepared = judge, judge.analysis, prepared
        self.planner, self._samples, self._yardstick = planner, samples, yardstick
        self._folder, self._on_change = folder, on_change
        assert prepared.proto is not None
        self._quantizer = self._analysis.cpu_session().with_model(prepared.proto)
        self.made: list[Trial] = []
        self.float_strays = strays_of(prepared.runs[0].run, prepared.model.graph, prepared.model.graph)

    def build(self, plan: Plan) -> Trial:
        """Raises `ProviderError` if the quantizer or the CPU fails."""
        if known := next((each for each in self.made if each.plan == plan and each.model.path.exists()), None):
            return known
        analysis, number = self._analysis, len(self.made) + 1
        analysis.observer.progress(f"Quantizing, try {number}")
        analysis.model.require_unchanged()
        model = read_model(self._quantizer.quantize(self.planner.settings(plan), self._folder))
        model = with_dimensions(model, {}, supplied=self._judge.fidelity.feeds(model))
        analysis.observer.progress(f"Measuring the error of try {number}")
        loss = self._yardstick.measure(exact_cpu(analysis, model), model, self._samples.judging)
        self.made.append(trial := Trial(plan, model, loss, Tried(loss.error, bytes_on_disk(model))))
        self._on_change()
        # Each try is a point of error against time, where there is a clock to read.
        return self.ask(trial) if self._prepared.runs[0].run.evidence == "hardware" else trial

    def keep_only(self, wanted: Collection[Trial]) -> None:
        """The files of the others go, since each is as large as the result."""
        for file in (file for trial in self.made if trial not in wanted for file in trial.model.stamps):
            with suppress(OSError):  # Windows keeps a file that is in use. It goes with the folder.
                file.unlink()

    def ask(self, trial: Trial) -> Trial:
        if trial.placed is None:
            judge, parent = self._judge, self._prepared.runs[0]
            workload = Workload(trial.model, judge.fidelity.feeds(trial.model))
            placed = TargetRun(self._analysis.side_run(parent.target, workload).place(), parent)
            if placed.run.evidence == "hardware":
                judge.measure(judge.original.runs[0], placed)
            trial.placed, trial.strays = placed, strays_of(placed.run, placed.model.graph, self._prepared.model.graph)
            trial.record.cpu_nodes = None if trial.failure else len(on_the_cpu(placed.run, placed.model.graph))
            trial.record.median_ms = placed.latency.median_ms if placed.latency else None
            trial.record.objection = trial.failure
            self._on_change()
        return trial


def bytes_on_disk(model: Model) -> int:
    return sum(stamp[0] for stamp in model.stamps.values() if stamp)


def on_the_cpu(run: Run, graph: Graph) -> list[Node]:
    """The nodes that fall back, but for those that quantize an input or dequantize an output."""
    ends = {*graph.inputs, *graph.outputs}
    nodes = (graph.node[each.id] for each in run.nodes if each.path == "fallback")
    return [
        each for each in nodes if each.op_type not in QUANTIZE_STEPS or ends.isdisjoint((*each.inputs, *each.outputs))
    ]


def strays_of(run: Run, graph: Graph, original: Graph) -> set[str]:
    """As ids of `original`. A quantizing step that falls back by itself is put down to the nodes beside it."""
    fallen = on_the_cpu(run, graph)
    own = {node.id for node in fallen if node.op_type not in QUANTIZE_STEPS}
    beside = ({each.id for each in _beside(graph, node)} for node in fallen if node.id not in own)
    names = {graph.node[each].name for each in own.union(*(nodes for nodes in beside if own.isdisjoint(nodes)))}
    return {node.id for node in original.nodes if node.name in names}


def _beside(graph: Graph, step: Node) -> Iterator[Node]:
    maker: Node | None = step
    while maker and maker.op_type in QUANTIZE_STEPS:
        maker = graph.producer.get(maker.inputs[0])
    pending = [*filter(None, [maker]), step]
    while pending:
        if (node := pending.pop()).op_type in QUANTIZE_STEPS:
            pending += graph.consumers.get(node.outputs[0], ())
        else:
            yield node
