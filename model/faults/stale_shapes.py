"""Declared shapes that the nodes contradict: a size left from the export, or one name for two sizes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..graph import Dimension, Graph, ModelFault, Node
from ..inference.facts import UNKNOWN
from ..units import counted, format_shape
from . import REUSED_DIMENSION, STALE_SHAPE
from .probing import Prober, ShapeOf, Sizes, scaled, stated

# A free size that goes into one of these comes out free, although under no name.
_RESIZING_OPS = frozenset({
    "AveragePool", "Concat", "Conv", "ConvInteger", "ConvTranspose", "DepthToSpace", "Flatten", "LpPool", "MaxPool",
    "Pad", "QLinearConv", "Reshape", "Resize", "SpaceToDepth", "Tile", "Upsample",
})  # fmt: skip
_MOST_DIMENSIONS = 8


@dataclass(slots=True)
class Contradiction:
    node: Node
    tensor: str
    shape: Sequence[Dimension]
    """What the node makes."""
    name: str = ""
    """The dimension that has another size elsewhere; empty where a number or the rank is wrong."""
    other: str = ""
    """The tensor that has that other size."""


def stale_shapes(prober: Prober) -> list[ModelFault]:
    graph, faults = prober.graph, []
    sizes, found = find_contradictions(prober)
    at = f"With {stated(sizes)}, " if sizes else ""
    for code in (STALE_SHAPE, REUSED_DIMENSION):
        if not (own := [each for each in found if bool(each.name) == (code == REUSED_DIMENSION)]):
            continue
        first, more = own[0], len({each.tensor for each in own}) - 1
        name, declared = graph.tensors[first.tensor].name, format_shape(prober.declared[first.tensor].shape)
        text = f"The file declares `{name}` as {declared}. {at}{'it' if at else 'It'} is {format_shape(first.shape)}"
        if first.name:
            text = f"`{first.name}` names two sizes. {text}, unlike `{graph.tensors[first.other].name}`"
        text += f". The same goes for {counted(more, 'more tensor')}." if more else "."
        cure = "Give each size a name of its own" if first.name else "Drop the shapes that are left from the export"
        advice = f"{cure}: `onnxscope fix` tries that."
        breaks_run = sizes == prober.sizes and _misleads(graph, own)
        faults.append(ModelFault(code, text, list(dict.fromkeys(each.node.id for each in own)), advice, breaks_run))
    return faults


def find_contradictions(prober: Prober) -> tuple[Sizes, list[Contradiction]]:
    """At the sizes of the run, or else at the first others that show any."""
    tensors, declared = prober.graph.tensors, prober.declared
    stating = [
        (node, name) for node in prober.certain_nodes for name in node.outputs
        if name and declared[name].shape is not None and declared[name].container == "tensor"
        and declared[name].role != "constant"
    ]  # fmt: skip
    if not stating:
        return {}, []
    if not prober.model.info.warnings:
        found = list(_contradictions(prober, stating, lambda name: tensors[name].run_shape))
        if found or not any(_drops_a_free_size(prober, node, name) for node, name in stating):
            return prober.sizes if found else {}, found
    free = [each.name for each in prober.model.info.dimensions if not each.pinned and each.name in prober.sizes]
    for names in ([], free, *([name] for name in free[:_MOST_DIMENSIONS]))[not prober.model.info.warnings :]:
        sizes = scaled(prober.sizes, names, 2)
        if (probe := prober.at(sizes)).mismatches:
            continue
        facts = probe.facts
        found = list(_contradictions(prober, stating, lambda name, facts=facts: facts.get(name, UNKNOWN).shape))
        if found or names == free:
            return sizes, found
    return {}, []


def _contradictions(prober: Prober, stating: list[tuple[Node, str]], shape_of: ShapeOf) -> Iterator[Contradiction]:
    first_use: dict[str, tuple[Dimension, str]] = {}
    for name in prober.graph.inputs:
        for said, size in zip(prober.declared[name].shape or (), shape_of(name) or (), strict=False):
            if isinstance(said, str):
                first_use.setdefault(said, (size, name))
    doubtful: set[str] = set()
    for node, name in stating:
        declared, shape = prober.declared[name].shape or [], shape_of(name)
        if shape is None or shape == declared or name in doubtful:
            continue
        if node.op_type == "If" and 0 in shape:  # A branch that has nothing for an output gives an empty tensor.
            continue
        found = [Contradiction(node, name, shape)] if len(shape) != len(declared) else []
        for said, size in () if found else zip(declared, shape, strict=True):
            if said is None or said == "?" or not isinstance(size, int):
                continue
            if isinstance(said, int):
                found += [Contradiction(node, name, shape)] * (said != size)
            elif (first := first_use.setdefault(said, (size, name)))[0] != size:
                found.append(Contradiction(node, name, shape, said, first[1]))
        if node.version is not None:
            yield from found
        elif found:
            # The file may know better than we do what an operator from outside the standard makes.
            _add_downstream(prober.graph, name, doubtful)


def _add_downstream(graph: Graph, name: str, reached: set[str]) -> None:
    pending = [name]
    while pending:
        results = {each for node in graph.consumers.get(pending.pop(), ()) for each in node.outputs} - reached
        reached |= results
        pending += results


def _drops_a_free_size(prober: Prober, node: Node, name: str) -> bool:
    """Whether the file states a number where a free size may belong."""
    tensors, declared = prober.graph.tensors, prober.declared[name].shape or []
    if (shape := tensors[name].shape or []) != declared:
        pairs = zip(declared, shape, strict=False)
        if any(isinstance(said, int) and size in prober.sizes for said, size in pairs):
            return True
    if node.op_type not in _RESIZING_OPS or not node.inputs or not node.inputs[0]:
        return False
    free = [sum(not isinstance(size, int) for size in each) for each in (tensors[node.inputs[0]].shape or (), declared)]
    return free[1] < (min(free[0], 1) if node.op_type in ("Flatten", "Reshape") else free[0])


def _misleads(graph: Graph, found: list[Contradiction]) -> bool:
    """Whether a provider goes by one of these declarations."""
    is_open = [graph.tensors[each.tensor].shape != graph.tensors[each.tensor].run_shape for each in found]
    if found[0].name:
        # Names only plan the reuse of memory, which an output has no part in.
        return any(free and each.tensor in graph.consumers for each, free in zip(found, is_open, strict=True))
    # ONNX Runtime overrules a number that it can work out, but then knows too little to overrule the next.
    return any(is_open) or len({each.tensor for each in found}) > 1
