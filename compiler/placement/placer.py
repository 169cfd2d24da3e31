"""Placement for any provider, from ONNX Runtime's assignments, log and saved graphs."""

import importlib
from functools import cached_property
from types import ModuleType

import onnx

from ...model.graph import Graph
from ...model.reader import Model, describe
from ...model.skeleton import parse_without_weights
from ...runtime.providers import real_provider
from ...runtime.results import Environment, Evidence, ProviderError
from ...runtime.session import Session, WorkerFile
from ...runtime.worker.messages import CPU_PROVIDER, Assignment, Loaded
from .. import vendors
from ..causes.context import CauseContext, Reason
from ..causes.ranking import find_reasons
from ..causes.trials import Prober
from ..lineage.names import ids_in
from ..lineage.snapshots import Snapshot, parse_saved, read_offered_graph
from ..lineage.tracing import Trace, trace
from ..passes.undoing import ForcedFusion
from ..results import Finding
from .declared_shapes import Declared
from .ort_log import SessionLog, parse_log
from .paths import Placement, place_by_kernels, place_by_partitions
from .registry import Registry

_PROBE_TIMEOUT_S = 30.0
_CANNOT_SAVE = ("contains compiled nodes", "Protobuf serialization failed", "exceeds maximum protobuf size")


class Placer:
    """One model on one target. `place` is quick; `explain` may make further sessions."""

    own_rules: tuple[ModuleType, ...] = ()
    """Rules for causes that only this provider has, written like those in `causes/rules`."""
    forced_fusion: ForcedFusion | None = None

    def __init__(self, model: Model, session: Session) -> None:
        self.model, self.target, self.provider = model, session.target, session.provider
        self._plain_session = session
        self.captures = real_provider(self.provider).captures(self.target.settings.options)
        """The session that is meant captures its graph. That which is asked may not, where capture was refused."""
        self.log = SessionLog()
        self.raw_log = ""
        self.assignments: list[Assignment] = []
        self.load_seconds = 0.0
        self.final_graph: Graph | None = None
        """The kernels as ONNX Runtime saved them, where it can."""

    @cached_property
    def session(self) -> Session:
        """The session whose placement is reported, and so the one to time."""
        return self._plain_session.with_model(self.model_to_place())

    def model_to_place(self) -> onnx.ModelProto:
        return self.model.proto

    def traceable(self) -> Session:
        """On the model with every name unique, should `model_to_place` differ from that."""
        return self.session

    def for_basic_passes(self) -> Session:
        """The session from which the passes before partitioning are replayed."""
        return self._plain_session

    def identify(self) -> tuple[Evidence, Environment]:
        return self._plain_session.identify()

    def read_log(self, text: str) -> SessionLog:
        return parse_log(text)

    def place(self) -> Placement:
        graph, device = self.model.graph, self.provider.device
        if self.provider.compiles:
            self.observe(self.session.load())
        can_save = all(part.provider == CPU_PROVIDER for part in self.assignments) or not self.provider.compiles
        if can_save:
            if final := self._save_final_graph():
                return place_by_kernels(graph, final, self.log, device)
            self.observe(self.session.load())
        return place_by_partitions(graph, self.offered.graph, self.lineage, self.assignments, self.log, device)

    def explain(self, placement: Placement) -> dict[str, Reason]:
        """By file node. A reason's path replaces the node's own."""
        if not any(node.path == "fallback" for node in placement.nodes.values()):
            return {}
        return find_reasons(self.cause_context(placement))

    def findings(self, placement: Placement) -> list[Finding]:
        """What else is known of this provider and the model."""
        return []

    def copied_tensors(self) -> set[str] | None:
        """None where the provider copies with no node to show for it."""
        return self.log.copied_tensors if self.final_graph else None

    def cause_context(self, placement: Placement) -> CauseContext:
        return CauseContext(
            self.model.graph, self.offered.graph, self.lineage, placement, self.provider, self.log, self.registry(),
            Prober(self.offered, self._ask), frozenset(self.target.settings.force_cpu),
            self.declared if self.provider.needs_static_shapes else None, self.own_rules,
        )  # fmt: skip

    def registry(self) -> Registry:
        return Registry([] if self.provider.compiles else self.session.worker.kernel_definitions)

    def observe(self, loaded: Loaded) -> None:
        """Keep the log and the assignments of the real session."""
        self.raw_log, self.log, self.assignments = loaded.log, self.read_log(loaded.log), loaded.assignments
        self.load_seconds = loaded.seconds

    @cached_property
    def offered(self) -> Snapshot:
        """The graph that the partitioner saw."""
        return read_offered_graph(self._offered_file.graph_path, self.model.graph)

    @cached_property
    def declared(self) -> Declared:
        """What the partitioner knew of its shapes."""
        return Declared(parse_without_weights(self._offered_file.graph_path)[0], self.offered.graph)

    @cached_property
    def _offered_file(self) -> WorkerFile:
        session = self.traceable()
        # The CPU may lack a kernel that the provider has; the file's own graph is then the best account there is.
        return session.before_partitioning().save_graph(verbose=False).file or session.file

    @cached_property
    def lineage(self) -> Trace:
        return trace(self.model.graph, self.offered.graph)

    def _save_final_graph(self) -> Graph | None:
        saved = self.session.save_graph()
        if saved.error and any(sign in saved.error.failure.detail for sign in _CANNOT_SAVE):
            return None
        file = saved.require()
        self.observe(saved.loaded)
        self.final_graph = describe(parse_saved(file.graph_path))
        return self.final_graph

    def _ask(self, probe: onnx.ModelProto) -> set[str] | None:
        session = self.session.with_model(probe).with_changes(level="none")
        try:
            return self.nodes_taken(session, probe, min(session.worker.timeout, _PROBE_TIMEOUT_S))
        except ProviderError as error:
            # With no CPU kernel to fall back on, a refusal ends the load.
            is_refusal = "Could not find an implementation" in error.failure.detail and len(probe.graph.node) == 1
            return set() if is_refusal else None

    def nodes_taken(self, session: Session, probe: onnx.ModelProto, timeout: float) -> set[str]:
        """The names of those nodes of a small model that the provider takes."""
        loaded = session.load(timeout=timeout)
        log = parse_log(loaded.log)
        if log.sole_provider:
            return set() if log.sole_provider == CPU_PROVIDER else {node.name for node in probe.graph.node}
        names = [kernel.name for kernel in log.kernels if kernel.provider != CPU_PROVIDER]
        names += [name for part in loaded.assignments if part.provider != CPU_PROVIDER for name, _ in part.nodes]
        return {found for name in names for found in ids_in(name)}


def placer_for(model: Model, session: Session) -> Placer:
    """A provider that has a `vendor` is placed by the class that its folder's `placer.py` lists in `PLACERS`."""
    provider = session.provider
    if not provider.vendor:
        return Placer(model, session)
    placers = importlib.import_module(f"{vendors.__name__}.{provider.vendor}.placer").PLACERS
    return placers[provider.id](model, session)
