"""Placement on DirectML, with its fused graphs: asked of the real provider, or predicted from its rules."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import onnx

from ....model.graph import Graph
from ....model.operators import COPY_OPS, SHAPE_READERS
from ....model.protos import copy_of
from ....model.skeleton import parse_without_weights
from ....runtime.results import Environment, Evidence, ProviderError
from ....runtime.session import Session, WorkerFile
from ....runtime.skipping import note_skip, skipping
from ....runtime.worker.messages import CPU_PROVIDER
from ...causes.context import CauseContext, Reason
from ...causes.ranking import SHAPE_ARITHMETIC
from ...findings.capture import why_not_captured
from ...lineage.names import PRECISION_CAST
from ...lineage.snapshots import read_offered_graph
from ...lineage.tracing import Trace, trace
from ...placement.declared_shapes import Declared, asking_for_shapes
from ...placement.ort_log import SessionLog, parse_log
from ...placement.paths import Placement, assemble, left_to_the_cpu
from ...placement.placer import Placer
from ...placement.registry import Registry
from ...placement.signatures import ort_signatures
from ...results import Finding, Kernel, NodePath
from . import limits
from .faults import fault_findings, find_refused_node
from .foresight import refusal_findings, unchecked_findings
from .fusion import OPERATOR_FUSION, Mode, Obstacle, find_obstacles, fuse
from .loading import Refusal, capture_refusals, file_refusals, kernel_refusals
from .prediction import (
    UNLIMITED_FOLDING,
    Prediction,
    absorbed_nodes,
    idle_passes,
    keep_transposes,
    predict,
    with_twins_kept_apart,
)
from .slowness import Slowness
from .table import newest_ir_version, table_registry, table_source

FUSED_GRAPH = "DmlFusedGraph"

_FUSED_NAME = re.compile(r"Dml(?:Runtime)?FusedNode_(\d+)_\d+")
_KERNEL_COUNT = re.compile(r"All nodes placed on \[\w+\]\. Number of nodes: (\d+)")
_NO_CPU_KERNEL = re.compile(
    r"Could not find an implementation for(?: \S+ node with name '([^']*)')?"
    r"|Failed to find kernel for|Provider type for"
)
_UNKNOWN_OPERATOR = re.compile(r"(\S*):(\w+)\(-?\d+\) is not a registered function/op")
_REFUSED_PARAMETER = "80070057"


class _FusingPlacer(Placer):
    _unfused: Graph
    """The graph on which DirectML's graph fusion works."""
    _obstacles: dict[str, Obstacle]
    _untried: tuple[NodePath, ...] = ("fast", "slow")
    """The paths of nodes that may yet fail to compile."""

    own_rules = (limits,)

    def model_to_place(self) -> onnx.ModelProto:
        return asking_for_shapes(self.model.proto)

    def explain(self, placement: Placement) -> dict[str, Reason]:
        reasons = super().explain(placement)
        if self._obstacles:
            # The replay of the passes may have corrected the kernels' nodes.
            members = self._trace.members | {kernel.id: kernel.nodes for kernel in placement.kernels}
            lineage = replace(self._trace, members=members)
            slowness = Slowness(self.model.graph, self._unfused, lineage, self._shapes)
            slow = slowness.reasons(self._obstacles)
            reasons |= {node: reason for node, reason in slow.items() if placement.nodes[node].path == "slow"}
            # A captured graph is compiled once the sizes are known, and so a Shape node is in nobody's way.
            readers = (node for node in slow if self.captures and self.model.graph.node[node].op_type in SHAPE_READERS)
            reasons |= {node: SHAPE_ARITHMETIC for node in readers if node in reasons}
        return reasons

    def findings(self, placement: Placement) -> list[Finding]:
        return fault_findings(
            self.model.graph, {node.id for node in placement.nodes.values() if node.path in self._untried}
        )

    def copied_tensors(self) -> set[str]:
        return self.log.copied_tensors

    def _adopt(self, graph: Graph, declared: Declared, lineage: Trace, on_device: set[str]) -> None:
        self._unfused, self._shapes, self._trace, self._on_device = graph, declared, lineage, on_device
        self._obstacles = find_obstacles(graph, declared, on_device, self._mode())

    def _mode(self) -> Mode:
        options = self.target.settings.options
        if self.captures:
            return "capture"
        return "static" if options.get("ep.dml.disable_graph_fusion", "0") == "0" else "off"

    def _fused_graphs(self) -> dict[str, list[str]]:
        working = {node for node in self._on_device if self._unfused.node[node].op_type not in COPY_OPS}
        return fuse(self._unfused, working - self._obstacles.keys())

    def _placement(self, fused: dict[str, list[str]]) -> Placement:
        members, device = self._trace.members, self.provider.device
        home = {node: name for name, nodes in fused.items() for node in nodes}
        kernels: dict[str, Kernel] = {}
        for node in self._unfused.nodes:
            if name := home.get(node.id):
                kernels.setdefault(name, Kernel(name, FUSED_GRAPH, device, compiled=True)).nodes += members[node.id]
            elif node.op_type != "Constant":
                where = device if node.id in self._on_device else "cpu"
                kernels[node.id] = Kernel(node.id, node.op_type, where, list(members[node.id]))
        # They are put round the CPU's float16 nodes after fusion, so the graph that fusion works on lacks them.
        casts = (each.name for each in self.log.kernels if each.name.startswith(PRECISION_CAST))
        kernels.update((name, Kernel(name, "Cast", "cpu")) for name in casts)
        order = {node.id: index for index, node in enumerate(self.model.graph.nodes)}
        for name in fused:
            kernels[name].nodes = sorted(set(kernels[name].nodes), key=order.__getitem__)
        return assemble(self.model.graph, list(kernels.values()), self._trace, device, list(self._obstacles))


class DirectMlPlacer(_FusingPlacer):
    """Saving a graph switches fusion off, so one session shows the kernels and another what became of them."""

    _untried = ("slow",)  # Fused graphs are compiled while loading.
    forced_fusion = OPERATOR_FUSION

    def place(self) -> Placement:
        try:
            self.observe(self.session.load())
        except ProviderError as error:
            if _REFUSED_PARAMETER in error.failure.detail:
                error.failure.node = find_refused_node(self.model, self.session)
            raise
        self._adopt(*self._before_fusion())
        if self.captures and not self.provider.captures(self.target.settings.options):
            return self._placement(self._fused_graphs())  # The log is of a session that fuses by other rules.
        listing = self.log if self.log.kernels or self._count_agrees() else self._forced_listing()
        if listing.kernels:
            self._believe(listing)
        fused = self._fused_graphs()
        names = [found for each in self.log.kernels if (found := _FUSED_NAME.fullmatch(each.name))]
        if len(names) == len(fused):
            in_order = (found[0] for found in sorted(names, key=lambda found: int(found[1])))
            fused = dict(zip(in_order, fused.values(), strict=True))
        elif self._mode() == "capture":
            fused = {name.replace("Dml", "DmlRuntime"): nodes for name, nodes in fused.items()}
        return self._placement(fused)

    def _before_fusion(self) -> tuple[Graph, Declared, Trace, set[str]]:
        saved = self.session.save_graph()
        if saved.error or not saved.file:  # The real session loads, so this is no failure of the model's.
            note_skip("Reading the graph that DirectML fuses", saved.error)
            graph = self.offered.graph
            left = {name for part in self.assignments if part.provider == CPU_PROVIDER for name, _ in part.nodes}
            return graph, self.declared, self.lineage, graph.node.keys() - left
        self.final_graph = graph = read_offered_graph(saved.file.graph_path, self.model.graph).graph
        declared = Declared(parse_without_weights(saved.file.graph_path)[0], graph)
        on_device = graph.node.keys() - left_to_the_cpu(graph, parse_log(saved.loaded.log))
        return graph, declared, trace(self.model.graph, graph), on_device

    def _count_agrees(self) -> bool:
        """When one provider took everything, the log tells only how many kernels there are."""
        counted = _KERNEL_COUNT.search(self.raw_log)
        fused = self._fused_graphs()
        expected = len(self._unfused.nodes) - sum(map(len, fused.values())) + len(fused)
        return counted is None or int(counted[1]) == expected

    def _forced_listing(self) -> SessionLog:
        """A spare node that only the CPU can run makes the log name every kernel."""
        proto = copy_of(self.model.proto)
        spare = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.STRING, [1]) for name in ("text", "copy"))
        proto.graph.input.append(next(spare))
        proto.graph.output.append(next(spare))
        proto.graph.node.append(onnx.helper.make_node("Identity", ["text"], ["copy"], "spare"))
        with skipping("Checking which nodes DirectML fused"):
            return parse_log(self.session.with_model(proto).load().log)
        return SessionLog()

    def _believe(self, listing: SessionLog) -> None:
        """A kernel that the log still names was not fused, whatever our rules say. They alone judge nameless ones."""
        named = {(each.name, each.op_type) for each in listing.kernels if each.op_type not in COPY_OPS}
        self._obstacles = {
            node.id: self._obstacles.get(node.id, Obstacle("unknown"))
            for node in self._unfused.nodes
            if node.id in self._on_device and (node.name, node.op_type) in named
            if node.name or node.id in self._obstacles
        }


class PredictedPlacer(_FusingPlacer):
    """The CPU's ONNX Runtime runs the real basic passes, and the rule table stands in for the provider."""

    _prediction: Prediction
    _without_cpu_kernel: Collection[str] = ()

    def identify(self) -> tuple[Evidence, Environment]:
        evidence, environment = super().identify()
        environment.notes.insert(0, f"Predicted from the rules of {table_source()}; DirectML was not asked.")
        return evidence, environment

    def place(self) -> Placement:
        graph = self.offered.graph
        self._prediction = prediction = predict(graph)
        self.log = replace(self.log, forced_to_cpu=prediction.forced_to_cpu, copied_tensors=prediction.copied_tensors)
        keep_transposes(self.model.graph, graph, self.lineage)
        self._adopt(graph, self.declared, self.lineage, prediction.on_device)
        for absorbed, host in absorbed_nodes(graph).items():
            if host in self._obstacles and absorbed in prediction.on_device:
                self._obstacles.setdefault(absorbed, self._obstacles[host])
        return self._placement(self._fused_graphs())

    def findings(self, placement: Placement) -> list[Finding]:
        graph, members = self.offered.graph, self.lineage.members
        later = list(kernel_refusals(graph, self._prediction.on_device, self._without_cpu_kernel))
        later += capture_refusals(graph, self._prediction) if self._mode() == "capture" else ()
        refusals = self._file_refusals
        # What the build cannot read has no kernel in it either, which is not worth saying twice.
        if all(each.kind == "ir-version" for each in refusals):
            refusals = refusals + [
                each._replace(nodes=[member for node in each.nodes for member in members[node]]) for each in later
            ]
        refusals = [self._naming_its_node(each, placement) for each in refusals]
        unchecked = unchecked_findings(self.model.graph, graph, members)
        return [*refusal_findings(refusals), *super().findings(placement), *unchecked]

    def _naming_its_node(self, refusal: Refusal, placement: Placement) -> Refusal:
        fallen = [node for node in refusal.nodes if placement.nodes[node].path == "fallback"]
        if refusal.kind != "capture" or not fallen:
            return refusal
        return refusal._replace(why=why_not_captured(self.model.graph, fallen, self.provider.device))

    def model_to_place(self) -> onnx.ModelProto:
        proto = asking_for_shapes(with_twins_kept_apart(self.model.proto))
        proto.ir_version = min(proto.ir_version, newest_ir_version())
        return proto

    def registry(self) -> Registry:
        return table_registry()

    def cause_context(self, placement: Placement) -> CauseContext:
        return replace(super().cause_context(placement), prober=None)

    def for_basic_passes(self) -> Session:
        idle = idle_passes(self.model.graph.opsets.get("", 0))
        return self.session.with_changes(config=UNLIMITED_FOLDING, passes_off=idle)

    @cached_property
    def _file_refusals(self) -> list[Refusal]:
        has_custom_ops = bool(self.target.custom_op_libraries)
        return list(file_refusals(self.model.graph, self.model.info.ir_version, has_custom_ops))

    def _is_foreseen(self, error: ProviderError) -> bool:
        """Whether the rules know what DirectML's build does where the CPU that stands in for it has failed."""
        detail = error.failure.detail
        if (unknown := _UNKNOWN_OPERATOR.search(detail)) and (unknown[1], unknown[2]) in ort_signatures():
            return True
        return bool(_NO_CPU_KERNEL.search(detail)) or any(each.kind == "opset" for each in self._file_refusals)

    @cached_property
    def _offered_file(self) -> WorkerFile:
        saved = self.for_basic_passes().before_partitioning().save_graph()
        if saved.error and self._is_foreseen(saved.error):
            self._without_cpu_kernel = _NO_CPU_KERNEL.findall(saved.error.failure.detail)
            return self.session.file  # That leaves only the file's own graph to go by.
        file = saved.require()
        self.observe(saved.loaded)
        # Where the CPU put the nodes says nothing about DirectML.
        self.log = SessionLog(
            passes=self.log.passes, digest="\n".join(f"{name} modified: 1" for name in self.log.passes)
        )
        self.assignments = []
        return file


PLACERS = {"dml": DirectMlPlacer, "dml-predicted": PredictedPlacer}
