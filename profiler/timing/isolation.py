"""Device time where the provider gives none: each distinct kernel is cut out and timed on its own."""

import time
from collections.abc import Callable
from functools import partial

import onnx
from onnx import numpy_helper

from ...compiler.lineage.names import ids_in
from ...compiler.lineage.tracing import trace
from ...model.cost import node_bytes
from ...model.cutting import expose
from ...model.graph import Graph, Node
from ...model.operators import TENSOR_SHAPE_READERS
from ...model.protos import all_graphs, opset_versions
from ...model.reader import Model
from ...model.shapes import sized_like
from ...model.skeleton import parse_without_weights
from ...runtime.results import ProviderError
from ...runtime.session import Operands, Session
from ...runtime.skipping import note_skip, skipping
from ...runtime.worker.values import Values
from .kernels import KernelTable, sized
from .ort_profile import Operand
from .probes import repeated
from .repeating import Repeater, Timed
from .results import DeviceRates, KernelTime
from .roofline import roof_ms

_MOST_REAL_ELEMENTS = 2**20
_MOST_PARAMETER_ELEMENTS = 16


class Isolator:
    """Works on the graph that ONNX Runtime saves, whose nodes are the kernels, with their fusions and layouts."""

    def __init__(self, session: Session, model: Model, observed: dict[str, Operand], repeater: Repeater) -> None:
        """Raises `ProviderError` where the graph cannot be saved."""
        self.session, self.model, self._repeater = session, model, repeater
        saved = session.save_graph(verbose=False).require()
        self.graph: Graph = sized(sized_like(parse_without_weights(saved.path)[0], model), model.graph, observed)
        proto = onnx.load(saved.path, load_external_data=False)
        self._opsets = opset_versions(proto)
        self._nodes = {node.name: node for graph in all_graphs(proto.graph) for node in graph.node}
        self._constants = {tensor.name: tensor for graph in all_graphs(proto.graph) for tensor in graph.initializer}

    def measure(
        self,
        table: KernelTable,
        feeds: Values,
        rates: DeviceRates | None,
        seconds: float,
        progress: Callable[[float], None],
    ) -> None:
        """Sets `isolated_ms` or an upper bound, dearest kernels first, for as long as `seconds` last."""
        deadline = time.monotonic() + seconds
        self._open_partitions(table)
        rows = [row for row in table.rows if row.kind == "kernel" and row.device != "cpu" and row.id in self._nodes]
        self._add_real_values([self.graph.node[row.id] for row in rows], feeds)
        kinds: dict[object, list[KernelTime]] = {}
        for row in rows:
            node = self.graph.node[row.id]
            if node.op_type in TENSOR_SHAPE_READERS or node_bytes(self.graph, node) == 0:
                row.isolated_ms = 0.0
            else:
                kinds.setdefault(self._signature(node), []).append(row)
        ranked = sorted(kinds.values(), key=lambda kind: -sum(roof_ms(row, rates) or 0 for row in kind))
        for done, kind in enumerate(ranked):
            if time.monotonic() > deadline:
                break
            progress(done / len(ranked))
            least_ms = (roof_ms(kind[0], rates) or 0) / kind[0].calls
            if timed := self._time(self.graph.node[kind[0].id], least_ms):
                for row in kind:
                    if not timed.is_upper_bound:
                        row.isolated_ms = timed.time_ms * row.calls
                    elif row.source == "dispatch":
                        row.time_ms, row.source = timed.time_ms * row.calls, "upper-bound"

    def _open_partitions(self, table: KernelTable) -> None:
        """A graph may be fused after it is saved, so the saved one has the operators inside each fused graph."""
        compiled = {kernel.id for kernel in table.subject.kernels if kernel.compiled}
        homes = {node: index for index, row in enumerate(table.rows) if row.id in compiled for node in row.nodes}
        if not homes:
            return
        members, listed = trace(self.model.graph, self.graph).members, {row.id for row in table.rows}
        for node in self.graph.nodes:
            nodes = members.get(node.id, [])
            if node.id not in listed and nodes and nodes[0] in homes:
                row = table.add_child(homes[nodes[0]], node.id, node.op_type, list(nodes))
                row.source, size = "dispatch", node_bytes(self.graph, node)
                row.bytes = row.bytes if size is None else size * row.calls

    def _add_real_values(self, nodes: list[Node], feeds: Values) -> None:
        """Indices, sizes and scales decide what a kernel does, so they come from a run on the CPU."""
        origins = {}
        for name in {name for node in nodes for name in node.inputs if name and name not in self._constants}:
            tensor = self.graph.tensors[name]
            is_float = (tensor.dtype or "").startswith("float")
            limit = _MOST_PARAMETER_ELEMENTS if is_float else _MOST_REAL_ELEMENTS
            # A copy across devices is named after its tensor.
            origin = self.model.graph.tensors.get(next(iter(ids_in(name)), ""))
            is_small = tensor.elements is not None and tensor.elements <= limit
            if is_small and origin and (origin.dtype, origin.run_shape) == (tensor.dtype, tensor.run_shape):
                origins[name] = origin.id
        values = dict(feeds)
        if wanted := set(origins.values()) - values.keys():
            with skipping("Finding real indices and sizes for kernels in isolation"):
                values |= self.session.with_model(expose(self.model.proto, wanted)).on_cpu("basic").run(feeds)
        for name, origin in origins.items():
            if hasattr(values.get(origin), "dtype"):
                self._constants[name] = numpy_helper.from_array(values[origin], name)

    def _signature(self, node: Node) -> object:
        """Equal for kernels with the same operator, attributes and shapes."""
        operands = []
        for name in (*node.inputs, *node.outputs):
            tensor = self.graph.tensors.get(name)
            operands.append(tensor and (tensor.dtype, str(tensor.run_shape), name in self._constants))
            if tensor and tensor.dtype == "int64":  # Starts, axes and the like.
                operands.append(str(tensor.values))
        attributes = sorted(attribute.SerializeToString() for attribute in self._nodes[node.id].attribute)
        return node.domain, node.op_type, tuple(operands), tuple(attributes)

    def _time(self, node: Node, least_ms: float) -> Timed | None:
        names = list(dict.fromkeys(filter(None, node.inputs)))
        operands: Operands = {}
        for tensor in (self.graph.tensors[name] for name in names if name not in self._constants):
            if tensor.dtype is None or tensor.run_shape is None or tensor.container != "tensor":
                return None
            operands[tensor.id] = tensor.dtype, tensor.run_shape
        constants = [self._constants[name] for name in names if name in self._constants]
        for keep_results in (False, True):
            build = partial(
                repeated, self._nodes[node.id], operands=operands, constants=constants, opsets=self._opsets,
                keep_results=keep_results,
            )  # fmt: skip
            try:
                # A replay needs its outputs to stay in the same buffers.
                return self._repeater.time(build, operands, least_ms, not keep_results, plans="Conv" in node.op_type)
            except ProviderError as error:
                if keep_results or error.failure.kind == "timeout":
                    note_skip("Timing some kernels in isolation", error)
                    break
        return None


def adopt_isolated_times(table: KernelTable) -> None:
    """They become the time of each kernel that has no better one."""
    for parent, children in table.children.items():
        times = [table.rows[child].isolated_ms for child in children]
        if any(times):
            table.rows[parent].isolated_ms = sum(filter(None, times))
        elif bounds := [table.rows[child].time_ms for child in children if table.rows[child].source == "upper-bound"]:
            table.rows[parent].time_ms, table.rows[parent].source = sum(bounds), "upper-bound"
    for row in table.rows:
        if row.source == "dispatch" and row.isolated_ms is not None:
            row.time_ms, row.source = row.isolated_ms, "isolated"
