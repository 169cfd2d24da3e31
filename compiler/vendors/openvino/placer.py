"""Placement on a device that is not there. No session can be made, so it is read from the compiled model."""

import onnx

from ....model.compiled import CONTEXT
from ....model.graph import MAIN_GRAPH, Graph
from ....model.reader import read_graph
from ....runtime.session import Session
from ....runtime.worker.messages import CPU_PROVIDER, Assignment
from ...placement.paths import Placement, place_by_partitions
from ...placement.placer import Placer


class OpenVinoPlacer(Placer):
    def place(self) -> Placement:
        if not self._is_virtual:
            return super().place()
        # Later passes touch only what is left to the CPU, and would rename it.
        saved = self.session.with_changes(level=self.session.basic_level).compile()
        self.observe(saved.loaded)
        compiled, offered = read_graph(saved.require().graph_path), self.offered.graph
        self.assignments = assignments_around(compiled, offered, self.provider.execution_provider)
        return place_by_partitions(
            self.model.graph, offered, self.lineage, self.assignments, self.log, self.provider.device
        )

    @property
    def _is_virtual(self) -> bool:
        return self.identify()[0] == "compiled"

    def nodes_taken(self, session: Session, probe: onnx.ModelProto, timeout: float) -> set[str]:
        if not self._is_virtual:
            return super().nodes_taken(session, probe, timeout)
        compiled = session.compile(verbose=False, timeout=timeout).require()
        return {node.name for node in probe.graph.node} - read_graph(compiled.graph_path).node.keys()


def assignments_around(compiled: Graph, offered: Graph, provider: str) -> list[Assignment]:
    """What is still a node in `compiled` is the CPU's. Each compiled part has all that lies between its two ends."""
    left = {node.id for node in compiled.nodes if node.op_type != CONTEXT}
    claimed, parts = set(left), []
    for context in (node for node in compiled.nodes if node.op_type == CONTEXT):
        members, pending = [], list(context.outputs)
        while pending:
            name = pending.pop()
            node = offered.producer.get(name)
            if node and node.id not in claimed and name not in context.inputs:
                claimed.add(node.id)
                members.append((node.name, node.op_type))
                inner = (each for each in offered.nodes if each.graph != MAIN_GRAPH and node in offered.owners(each))
                pending += node.inputs
                pending += [name for each in inner for name in each.outputs] if offered.bodies else []
        parts.append(Assignment(provider, members))
    on_cpu = [(node.name, node.op_type) for node in compiled.nodes if node.id in left]
    return [*parts, Assignment(CPU_PROVIDER, on_cpu)]


PLACERS = {"openvino": OpenVinoPlacer}
