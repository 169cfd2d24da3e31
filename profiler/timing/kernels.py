"""The kernel table: a profile's events, led back to the file's nodes, with their operations and bytes."""

import re
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from ...compiler.lineage.names import in_file_names, is_numbered_by_chance, nodes_named_in
from ...compiler.results import Device, Kernel
from ...model.cost import executions, node_bytes, node_flops
from ...model.graph import Graph, Node
from ...model.operators import CONTROL_FLOW, COPY_OPS, PLUMBING, TO_HOST, VIEW_OPS
from ...model.units import format_shape
from .ort_profile import DeviceEvent, NodeEvent, Operand, ProfiledRun
from .results import KernelKind, KernelTime

_NUMBER = re.compile(r"_(\d{1,9})$")
_INTEGER_SIGNS = ("Integer", "QLinear", "DynamicQuantizeMatMul", "QGemm", "QAttention")


@dataclass
class Subject:
    """What was profiled."""

    graph: Graph
    """The file's, at the sizes of the run."""
    device: Device
    kernels: list[Kernel]
    final: Graph | None = None
    """The kernels as ONNX Runtime saved them, at the sizes of the run."""
    uploads: dict[str, int] = field(default_factory=dict)
    """The bytes of each input that goes to the device, by tensor id."""
    readbacks: dict[str, int] = field(default_factory=dict)
    is_queued: bool = False
    """The device works from a queue, so the host's time in a kernel is not the kernel's."""
    batch: int | None = None
    """How many programs the provider gathers before it sends them off, where that is known."""


def name_as_saved(runs: Sequence[ProfiledRun], final: Graph, file_graph: Graph) -> None:
    """Rename the events that their own session numbered by chance. Their results' shapes and their order tell which
    kernel of `final` each one is."""
    waiting = [node for node in final.nodes if is_numbered_by_chance(node.name)]
    shapes = {node.id: known.run_shape for node in waiting if (known := file_graph.tensors.get(node.outputs[0]))}
    names: dict[str, str] = {}
    for event in (event for run in runs for event in run.nodes if is_numbered_by_chance(event.name)):
        if event.name not in names and waiting:
            made = [shape for _, shape in event.operands("output_type_shape")]
            node = next((node for node in waiting if shapes.get(node.id) in (None, *made)), waiting[0])
            waiting.remove(node)
            names[event.name] = node.id
        event.name = names.get(event.name, event.name)


def observed_operands(graph: Graph, events: Iterable[NodeEvent]) -> dict[str, Operand]:
    """By tensor, the results of those events that are nodes of `graph`."""
    observed = {}
    for event in events:
        node = graph.node.get(event.name)
        if node and node.op_type == event.op_type and node.outputs[0] not in observed:
            names, operands = [name for name in node.outputs if name], event.operands("output_type_shape")
            if len(names) == len(operands):
                observed.update(zip(names, operands, strict=True))
    return observed


def sized(final: Graph, file_graph: Graph, observed: dict[str, Operand]) -> Graph:
    """`final` with the sizes that the run showed, or else those of the same tensor in the file."""
    tensors = dict(final.tensors)
    for name, tensor in tensors.items():
        known = file_graph.tensors.get(name)
        if name in observed:
            tensors[name] = replace(tensor, dtype=observed[name][0], run_shape=observed[name][1])
        elif tensor.run_shape is None and known:
            tensors[name] = replace(tensor, dtype=known.dtype, run_shape=known.run_shape)
    return replace(final, tensors=tensors)


class KernelTable:
    def __init__(self, subject: Subject, runs: Sequence[ProfiledRun]) -> None:
        self.subject = subject
        self.rows: list[KernelTime] = []
        self.children: dict[int, list[int]] = {}
        """By a compiled partition's row, the rows of what is inside it."""
        self._index: dict[tuple[str, str], int] = {}
        self._counted: set[str] = set()
        self.uploads = [self._add_transfer("upload", *each) for each in subject.uploads.items()]
        first_events = {(event.name, event.op_type): event for run in runs for event in run.nodes[::-1]}
        calls: Counter[tuple[str, str]] = Counter()
        for run in runs:
            calls |= Counter((event.name, event.op_type) for event in run.nodes)
        kernels = _match(subject.kernels, [first_events[key] for key in calls])
        for key in calls:
            self._index[key] = len(self.rows)
            self.rows.append(self._row(first_events[key], kernels.get(key[0]), calls[key]))
        self.readbacks = [self._add_transfer("readback", *each) for each in subject.readbacks.items()]
        self._blame_copies()
        self._read_device_events(runs)
        self._read_device_copies(runs)

    def index_of(self, event: NodeEvent) -> int:
        return self._index[event.name, event.op_type]

    def timed_copies(self, run: ProfiledRun) -> list[tuple[DeviceEvent, int]]:
        """Each with its row. Those that no node launched are the inputs and outputs, in their order."""
        rows = {event.name: self.index_of(event) for event in run.nodes} if run.copies else {}
        outer = {"to-device": iter(self.uploads), "to-host": iter(self.readbacks)}
        found = ((copy, rows[copy.owner] if copy.owner else next(outer[copy.name], None)) for copy in run.copies)
        return [(copy, index) for copy, index in found if index is not None]

    def add_child(self, parent: int, kernel_id: str, op_type: str, nodes: list[str]) -> KernelTime:
        around, graph = self.rows[parent], self.subject.graph
        row = KernelTime(kernel_id, self._name(kernel_id, nodes), op_type, around.device, nodes=nodes, parent=around.id)
        row.calls = around.calls
        self._describe(row, [graph.node[node] for node in nodes], around.calls)
        if nodes:
            row.bytes = _times(_boundary_bytes(graph, nodes), around.calls)
        self.children.setdefault(parent, []).append(len(self.rows))
        self.rows.append(row)
        return row

    def _add_transfer(self, kind: KernelKind, tensor_id: str, size: int) -> int:
        graph, is_upload = self.subject.graph, kind == "upload"
        tensor = graph.tensors[tensor_id]
        around = graph.consumers.get(tensor_id, []) if is_upload else filter(None, [graph.producer.get(tensor_id)])
        op_type, nodes = "Upload" if is_upload else "Read back", [node.id for node in around]
        row = KernelTime(f"{kind}-{tensor_id}", tensor.name, op_type, self.subject.device, kind, nodes)
        row.bytes, row.dtype, row.shapes = size, tensor.dtype or "", format_shape(tensor.run_shape)
        self.rows.append(row)
        return len(self.rows) - 1

    def _row(self, event: NodeEvent, kernel: Kernel | None, calls: int) -> KernelTime:
        subject = self.subject
        kernel = kernel or Kernel(event.name, event.op_type, subject.device)
        device = "cpu" if event.is_on_cpu else subject.device
        row = KernelTime(kernel.id, self._name(kernel.id, kernel.nodes), kernel.op_type, device, calls=calls)
        taken, made = event.operands("input_type_shape"), event.operands("output_type_shape")
        if event.op_type in COPY_OPS:
            row.kind, row.bytes = "copy", _times(event.count("output_size"), calls)
            row.dtype, row.shapes = made[0][0] if made else "", _shapes(made)
            return row
        row.nodes = list(kernel.nodes)
        if event.op_type in CONTROL_FLOW:
            row.kind = "control"
            return row
        # A node that was split into several kernels is counted in the first.
        own = [subject.graph.node[node] for node in kernel.nodes if node not in self._counted]
        self._counted.update(kernel.nodes)
        self._describe(row, own, calls)
        if not kernel.nodes and event.op_type not in PLUMBING:  # It does work, but whose is not known.
            row.flops = None
        if subject.is_queued and device != "cpu":
            row.source = "dispatch"
        if kernel.compiled:
            row.name = f"Partition with {row.name}" if kernel.nodes else row.name
        elif taken:
            row.dtype = "int8" if any(sign in row.op_type for sign in _INTEGER_SIGNS) else taken[0][0]
        row.shapes = f"{_shapes(taken)} → {_shapes(made)}"
        row.bytes = _times(self._bytes_of(event, kernel), calls)
        return row

    def _describe(self, row: KernelTime, nodes: list[Node], calls: int) -> None:
        graph = self.subject.graph
        counts = [_times(node_flops(graph, node), calls if calls > 1 else executions(graph, node)) for node in nodes]
        known = [count for count in counts if count is not None]
        row.flops = sum(known) if any(known) or len(known) == len(counts) else None
        if nodes:
            chief = max(zip(counts, nodes, strict=True), key=lambda pair: pair[0] or 0)[1]
            levels = zip(*(module.split("/") for module in {node.module for node in nodes}), strict=False)
            shared = (names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels))
            row.module = "/".join(shared) or chief.module * (len(nodes) < 16)
            operand = graph.tensors.get(chief.inputs[0]) if chief.inputs else None
            row.dtype = (operand.dtype or "") if operand else ""

    def _bytes_of(self, event: NodeEvent, kernel: Kernel) -> int | None:
        graph, final = self.subject.graph, self.subject.final
        if final and event.name in final.node and (size := node_bytes(final, final.node[event.name])) is not None:
            return size
        if kernel.nodes and (size := _boundary_bytes(graph, kernel.nodes)) is not None:
            return size
        if event.op_type in VIEW_OPS:
            return 0
        sizes = [event.count(key) for key in ("activation_size", "parameter_size", "output_size")]
        return None if None in sizes else sum(filter(None, sizes))

    def _name(self, kernel_id: str, nodes: list[str]) -> str:
        graph = self.subject.graph
        if not nodes:
            return in_file_names(kernel_id, graph)
        chief = max(nodes, key=lambda node: node_flops(graph, graph.node[node]) or 0)
        return graph.label(chief) + (f" +{len(nodes) - 1:,}" if len(nodes) > 1 else "")

    def _blame_copies(self) -> None:
        """A copy is there for the CPU kernel that reads or made its tensor."""
        final = self.subject.final
        on_cpu = {row.id: row for row in self.rows if row.device == "cpu" and row.kind != "copy"}
        for index, row in enumerate(self.rows):
            if row.kind != "copy":
                continue
            node, outwards = final.node.get(row.id) if final else None, row.op_type == TO_HOST
            if final and node:
                around = final.consumers.get(node.outputs[0], []) if outwards else [final.producer.get(node.inputs[0])]
                blamed = [on_cpu[each.id] for each in around if each and each.id in on_cpu]
            else:
                nearby = self.rows[index + 1 : index + 9] if outwards else self.rows[max(index - 8, 0) : index][::-1]
                blamed = [each for each in nearby if each.id in on_cpu][:1]
            row.nodes = [node for each in blamed for node in each.nodes]
            row.name = f"To the CPU{' for' * bool(blamed)}" if outwards else f"From the CPU{' after' * bool(blamed)}"
            if blamed:
                row.name, row.module = f"{row.name} {blamed[0].name}", blamed[0].module

    def _read_device_events(self, runs: Sequence[ProfiledRun]) -> None:
        by_name = {name: index for (name, _), index in self._index.items()}
        totals: dict[tuple[int, str, str], list[float]] = {}
        for position, run in enumerate(runs):
            for event in (event for event in run.device if event.owner in by_name):
                # A provider that waits for its device reports the layers inside a partition.
                name, op_type = ("", "") if self.subject.is_queued else (event.name, event.op_type)
                totals.setdefault((by_name[event.owner], name, op_type), [0.0] * len(runs))[position] += (
                    event.end - event.start
                )
        for (index, name, op_type), times in totals.items():
            row = self.rows[index]
            if name:
                row = self.add_child(index, f"{row.id}/{name}", op_type, [name] if name in row.nodes else [])
            row.timestamp_ms = statistics.median(times)
            if row.kind == "kernel":
                row.time_ms, row.source = row.timestamp_ms, "timestamps"
        if totals and self.subject.is_queued:
            for row in (row for row in self.rows if row.source == "dispatch"):  # It gave the device nothing to do.
                row.timestamp_ms, row.source = 0.0, "timestamps"

    def _read_device_copies(self, runs: Sequence[ProfiledRun]) -> None:
        """A copy's own time stays the host's, which includes the driver's staging and is what a run waits for."""
        totals: dict[int, list[float]] = {}
        for position, run in enumerate(runs):
            for copy, index in self.timed_copies(run):
                totals.setdefault(index, [0.0] * len(runs))[position] += copy.end - copy.start
        for index, times in totals.items():
            if self.rows[index].kind != "kernel":
                self.rows[index].timestamp_ms = statistics.median(times)


def _match(kernels: list[Kernel], events: list[NodeEvent]) -> dict[str, Kernel]:
    """By event name. A partition's name can differ between sessions, but partitions are numbered in order."""
    by_id = {kernel.id: kernel for kernel in kernels}
    found = {event.name: by_id[event.name] for event in events if event.name in by_id}
    partitions = [kernel for kernel in kernels if kernel.compiled and kernel.id not in found]
    numbered = sorted(
        (int(number[1]), event.name)
        for event in events
        if event.name not in found and not event.is_on_cpu and event.op_type not in COPY_OPS
        if (number := _NUMBER.search(event.name))
    )
    for position, (number, name) in enumerate(numbered):
        index = position if len(numbered) == len(partitions) else number
        if index < len(partitions):
            found[name] = partitions[index]
    return found


def _boundary_bytes(graph: Graph, node_ids: list[str]) -> int | None:
    """What nodes that run as one kernel must read and write, if nothing between them goes through memory."""
    nodes, inside = [graph.node[node] for node in node_ids], set(node_ids)
    sizes = [node_bytes(graph, node) for node in nodes]
    if None in sizes:
        return None
    total = sum(filter(None, sizes))
    for node, size in zip(nodes, sizes, strict=True):
        for name in filter(None, node.outputs):
            readers, nbytes = graph.consumers.get(name, []), graph.tensors[name].nbytes or 0
            within = [reader for reader in readers if reader.id in inside]
            leaves = name in graph.outputs or len(within) < len(readers) or not readers
            total -= nbytes * sum(reader.op_type not in VIEW_OPS | {"Shape"} for reader in within)
            total -= nbytes * (bool(size) and not leaves)
    return max(total, 0)


def _times(count: int | None, factor: int) -> int | None:
    return None if count is None else count * factor


def _shapes(operands: list[Operand]) -> str:
    return ", ".join(format_shape(shape) for _, shape in operands[:4]) + (", …" if len(operands) > 4 else "")


def add_cycles(table: KernelTable, run: ProfiledRun, executions: Sequence[Counter[str]]) -> None:
    """`executions` must end with those of a run like `run`."""
    graph = table.subject.graph
    partitions = [table.index_of(event) for event in run.nodes if not event.is_on_cpu]
    if not partitions or len(executions) < len(partitions):
        return
    totals: dict[int, Counter[str]] = {}
    for index, cycles in zip(partitions, executions[-len(partitions) :], strict=True):
        totals.setdefault(index, Counter()).update(cycles)
    for index, cycles in totals.items():
        partition = table.rows[index]
        partition.cycles, unclaimed = cycles.total(), set(partition.nodes)
        for name, count in cycles.items():
            named = nodes_named_in(name, graph)[:1]
            nodes = [node for node in named if node in unclaimed]
            unclaimed.difference_update(nodes)
            op_type = graph.node[named[0]].op_type if named else name.partition("_")[0]
            row = table.add_child(index, f"{partition.id}/{name}", op_type, nodes)
            row.cycles, row.source = count, "cycles"
            if not nodes:
                row.name = graph.label(named[0]) if named else name
