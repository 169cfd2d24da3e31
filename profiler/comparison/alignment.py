"""Lining up the nodes of several runs by the nodes of their files."""

from collections import Counter
from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from dataclasses import dataclass

from ...compiler.results import Cause, PlacedNode
from ...model.graph import Graph, Node
from ...model.operators import DATA_DEPENDENT_OPS, QUANTIZE_PAIR
from ..timing.results import Timing
from .results import Cell, Row
from .structure import carrying_data, places

_FLOATS = ("float16", "float32", "float64")


@dataclass
class Column:
    graph: Graph
    cells: dict[str, Cell]
    """By node id."""


def make_cells(
    nodes: Sequence[PlacedNode], causes: Sequence[Cause], timing: Timing | None, wrong_node: str | None
) -> dict[str, Cell]:
    codes = {cause.id: cause.code for cause in causes}
    sharing = Counter(node.kernel for node in nodes if node.kernel)
    cells = {
        node.id: Cell(
            node.id, node.device, node.path, codes.get(node.cause or ""), sharing.get(node.kernel or "", 1),
            wrong=node.id == wrong_node,
        )
        for node in nodes
    }  # fmt: skip
    # Host dispatch says nothing of a kernel's work. The rows inside a partition come last, to replace its own.
    timed = (each for each in (timing.kernels if timing else ()) if each.kind == "kernel" and each.is_timed)
    for kernel in sorted(timed, key=lambda kernel: kernel.parent is not None):
        for node in kernel.nodes:
            if node in cells:
                cells[node].ms, cells[node].fused = kernel.time_ms, len(kernel.nodes)
    return cells


def match_nodes(base: Graph, other: Graph) -> dict[str, str]:
    """For the nodes of `other`, the ids of those of `base` that they are, by their names or else their places."""
    if other is base:
        return {node.id: node.id for node in base.nodes}

    def result(graph: Graph, node: Node) -> str:
        return next((graph.tensors[name].name for name in node.outputs if name), "")

    keys: list[Callable[[Graph, Node], tuple[str, ...]]] = [
        lambda graph, node: (result(graph, node), node.name, node.op_type),
        lambda _, node: (node.name, node.op_type),
        lambda graph, node: (result(graph, node), node.op_type),
    ]
    matched: dict[str, str] = {}
    for key in keys:
        taken, waiting = set(matched.values()), dict[Hashable, list[str]]()
        for node in reversed(base.nodes):
            if node.id not in taken and key(base, node)[0]:
                waiting.setdefault(key(base, node), []).append(node.id)
        for node in other.nodes:
            if node.id not in matched and (candidates := waiting.get(key(other, node))):
                matched[node.id] = candidates.pop()
    if len(matched) < min(len(base.nodes), len(other.nodes)):
        ours, theirs = _by_place(base, set(matched.values())), _by_place(other, set(matched))
        for place, nodes in theirs.items():
            if len(nodes) == len(ours.get(place, ())):
                matched.update(zip(nodes, ours[place], strict=True))
    return matched


def _by_place(graph: Graph, taken: set[str]) -> dict[Hashable, list[str]]:
    groups: dict[Hashable, list[str]] = {}
    for node, place in places(graph).items():
        if node not in taken:
            groups.setdefault(place, []).append(node)
    return groups


@dataclass
class TensorPair:
    first: str
    other: str
    is_guess: bool = False
    """It rests on less than one name and one operator in both models."""


def match_tensors(base: Graph, other: Graph, outputs: Mapping[str, str]) -> list[TensorPair]:
    """The results that stand for each other, in the order of `other`. `outputs` has its own by those of `base`.

    A result that is quantized at once counts as it is after dequantizing, since that is what later nodes see.
    """
    ours, theirs = _layer_results(base), _layer_results(other)
    by_name = {base.tensors[name].name: name for name in ours}
    candidates = [(by_name[name], twin) for twin in theirs if (name := other.tensors[twin].name) in by_name]
    for twin, node in match_nodes(base, other).items():
        candidates += zip(base.node[node].outputs, other.node[twin].outputs, strict=False)
    pairs = {twin: name for name, twin in outputs.items() if name in base.producer and twin in other.producer}
    taken = set(pairs.values())
    for name, twin in candidates:
        if name in ours and twin in theirs and name not in taken and twin not in pairs:
            shapes = base.tensors[name].run_shape, other.tensors[twin].run_shape
            if None in shapes or shapes[0] == shapes[1]:
                pairs[twin] = name
                taken.add(name)

    def pair(name: str, twin: str) -> TensorPair:
        if outputs.get(name) == twin:
            return TensorPair(name, twin)
        is_sure = base.tensors[name].name == other.tensors[twin].name
        is_sure &= base.producer[name].op_type == other.producer[twin].op_type
        return TensorPair(_as_read(base, name, taken), _as_read(other, twin, pairs), not is_sure)

    return [
        pair(pairs[twin], twin) for node in other.nodes for twin in node.outputs if twin in pairs and not node.is_call
    ]


def _layer_results(graph: Graph) -> dict[str, None]:
    """The computed floats that can be made outputs, in the file's order."""
    data = carrying_data(graph)
    nodes = (node for node in graph.nodes if not node.is_call and all(each.is_call for each in graph.owners(node)))
    tensors = (graph.tensors[name] for node in nodes for name in node.outputs if name in data)
    # The indices that such an operator chooses are where small errors turn into other results.
    chosen = {node.outputs[0] for node in graph.nodes if node.op_type in DATA_DEPENDENT_OPS and node.outputs}
    return {
        each.id: None for each in tensors if each.container == "tensor" and (each.dtype in _FLOATS or each.id in chosen)
    }


def _as_read(graph: Graph, tensor: str, paired: Container[str]) -> str:
    result = tensor
    for step in QUANTIZE_PAIR:
        readers = graph.consumers.get(result, [])
        if not readers or any(each.op_type != step or each.graph != graph.producer[tensor].graph for each in readers):
            return tensor
        result = readers[0].outputs[0]
    return tensor if result in paired else result


def make_rows(columns: Sequence[Column]) -> list[Row]:
    """In the order of the first column's file. A node that it lacks follows the node before it in its own file."""
    if not columns:
        return []
    base = columns[0].graph
    rows = {node.id: Row(base.label(node.id), node.op_type, [None] * len(columns)) for node in base.nodes}
    extra: dict[str | None, dict[Hashable, Row]] = {}
    for index, column in enumerate(columns):
        matched, previous, seen = match_nodes(base, column.graph), None, Counter[Hashable]()
        for node in column.graph.nodes:
            if node.id in matched:
                previous = matched[node.id]
                row = rows[previous]
            else:
                seen[node.name, node.op_type] += 1
                key = (node.name, node.op_type, seen[node.name, node.op_type])
                empty = Row(column.graph.label(node.id), node.op_type, [None] * len(columns))
                row = extra.setdefault(previous, {}).setdefault(key, empty)
            row.cells[index] = column.cells.get(node.id) or Cell(node.id)
    ordered = list(extra.get(None, {}).values())
    for node_id, row in rows.items():
        ordered += (row, *extra.get(node_id, {}).values())
    for row in ordered:
        row.differs = _differs(row.cells)
    return ordered


def translation(rows: Sequence[Row], source: int, target: int) -> Mapping[str, str]:
    """Node ids of one entry's graph to those of another's."""
    pairs = ((row.cells[source], row.cells[target]) for row in rows)
    return {first.node: second.node for first, second in pairs if first and second}


def _differs(cells: Sequence[Cell | None]) -> bool:
    return len({(cell.path, cell.cause, cell.wrong) if cell else None for cell in cells if not cell or cell.path}) > 1
