"""Following shapes that are not fixed back to where they began."""

import re
from dataclasses import dataclass
from typing import Literal, get_args

from ...model.graph import Graph, Node
from ...model.operators import DATA_DEPENDENT_OPS, REDUCTIONS, SHAPE_READERS
from ...model.shape_values import is_small, nodes_computed_from_shapes, shape_values
from ...model.units import listed
from .context import Reason

_DATA_DEPENDENT = DATA_DEPENDENT_OPS | {"Loop", "If"}
# The inputs whose values decide the shape of an operator's output.
_SHAPE_INPUTS: dict[str, tuple[int, ...]] = {
    "Reshape": (1,), "Expand": (1,), "Tile": (1,), "ConstantOfShape": (0,), "Range": (0, 1, 2), "Pad": (1, 3),
    "Slice": (1, 2, 3, 4), "Resize": (1, 2, 3), "Upsample": (1,), "TopK": (1,), "OneHot": (1,), "Split": (1,),
    "Squeeze": (1,), "Unsqueeze": (1,), "CenterCropPad": (1,), "Col2Im": (1, 2), "AffineGrid": (1,), "MaxUnpool": (2,),
    "STFT": (1, 3), "DFT": (1, 2), "HannWindow": (0,), "HammingWindow": (0,), "BlackmanWindow": (0,),
    "MelWeightMatrix": (0, 1), "SplitToSequence": (1,),
}  # fmt: skip

Kind = Literal["inference", "symbolic", "parameter", "data"]
_STUBBORNNESS = get_args(Kind)


@dataclass(frozen=True)
class Origin:
    kind: Kind
    node: str = ""
    """Where it began; empty for the model's inputs."""
    inputs: tuple[str, ...] = ()
    """For a `parameter`: the model inputs that hold it."""


def find_origins(graph: Graph, unresolved: set[str]) -> dict[str, Origin]:
    """By node, for those that read or write a tensor of unfixed shape.

    `unresolved` has nodes whose shapes the provider could not get, even where our own inference can. Where origins
    meet, the one that is hardest to remove wins, as removing the others would not help.
    """
    arithmetic = shape_values(graph)
    of_tensor = {name: Origin("symbolic") for name in graph.inputs if not graph.tensors[name].is_static}
    parameters: dict[str, tuple[str, ...]] = {name: (name,) for name in graph.inputs if is_small(graph.tensors[name])}
    parameters |= {name: (name,) for name, tensor in graph.tensors.items() if tensor.overridable}
    origins: dict[str, Origin] = {}
    for node in graph.nodes:
        read = [name for name in node.inputs if name and (graph.tensors[name].role != "constant" or name in parameters)]
        if read and all(name in parameters or name in arithmetic for name in read):
            behind = tuple(dict.fromkeys(each for name in read for each in parameters.get(name, ())))
            parameters.update((name, behind) for name in node.outputs if behind and name and name not in arithmetic)
        open_outputs = [name for name in node.outputs if name and not graph.tensors[name].is_static]
        is_open = bool(open_outputs) or node.id in unresolved
        candidates = [of_tensor[name] for name in node.inputs if name in of_tensor]
        if node.graph in graph.body and not candidates and is_open:
            candidates += filter(None, [origins.get(graph.body[node.graph].owner)])
        if is_open and (own := _own_origin(graph, node, arithmetic, parameters, bool(candidates))):
            candidates.append(own)
        origin = max(candidates, key=lambda each: _STUBBORNNESS.index(each.kind), default=None)
        if origin is None and is_open:
            origin = Origin("inference", node.id)
        if origin:
            if is_open or any(name in of_tensor and name not in arithmetic for name in node.inputs):
                origins[node.id] = origin
            carried = node.outputs if node.id in unresolved else [*open_outputs, *arithmetic.intersection(node.outputs)]
            of_tensor.update(dict.fromkeys(carried, origin))
    return origins


def _own_origin(
    graph: Graph, node: Node, arithmetic: set[str], parameters: dict[str, tuple[str, ...]], is_downstream: bool
) -> Origin | None:
    if node.op_type in _DATA_DEPENDENT:
        is_fixed = all(graph.tensors[name].is_static for name in node.outputs if name)
        return None if node.op_type in ("If", "Loop") and (is_downstream or is_fixed) else Origin("data", node.id)
    places = (1,) if node.op_type in REDUCTIONS else _SHAPE_INPUTS.get(node.op_type, ())
    tensors = [graph.tensors[node.inputs[place]] for place in places if place < len(node.inputs) and node.inputs[place]]
    open_values = [
        each.id for each in tensors if each.id not in arithmetic and (each.role != "constant" or each.overridable)
    ]
    if not open_values:
        return None
    if all(name in parameters for name in open_values):
        return Origin(
            "parameter", node.id, tuple(dict.fromkeys(each for name in open_values for each in parameters[name]))
        )
    # Sizes that merely pass through a tensor that we cannot follow are still settled by the model's dimensions.
    is_settled = all(graph.tensors[name].run_shape is not None for name in node.outputs if name)
    return None if is_settled and is_downstream else Origin("data", node.id)


def free_dimensions(graph: Graph) -> list[str]:
    """As `--dim` names them. A dimension such as 'old + new' follows from the others."""
    names = [
        size if isinstance(size, str) else f"{tensor.name}:{axis}"
        for tensor in map(graph.tensors.__getitem__, graph.inputs)
        for axis, size in enumerate(tensor.shape or ())
        if not isinstance(size, int)
    ]
    terms = {name: set() if ":" in name else set(re.findall(r"[A-Za-z_]\w*", name)) - {name} for name in names}
    return [name for name, used in terms.items() if not (used and used <= terms.keys())]


def nodes_folded_by_pinning(graph: Graph) -> set[str]:
    """Those computed from a free shape. One that reads constants alone, and is still there, would stay."""
    foldable, found = nodes_computed_from_shapes(graph) if free_dimensions(graph) else set(), set()
    for node in (node for node in graph.nodes if node.id in foldable):
        makers = (graph.producer[name].id for name in node.inputs if name in graph.producer)
        if node.op_type in SHAPE_READERS or not found.isdisjoint(makers):
            found.add(node.id)
    return found


def describe_origin(origin: Origin, graph: Graph, label: str, consequence: str) -> Reason:
    """`label` names the origin's node; `consequence` ends the sentence, as in 'this provider needs fixed shapes'."""
    op_type = graph.node[origin.node].op_type if origin.node else ""
    if origin.kind == "symbolic":
        dimensions = free_dimensions(graph)
        rankless = [graph.tensors[name].name for name in graph.inputs if graph.tensors[name].shape is None]
        facts = [f"{_quoted(dimensions)} {'is' if len(dimensions) == 1 else 'are'} symbolic"] * bool(dimensions)
        facts += [f"{_quoted(rankless)} {'declares' if len(rankless) == 1 else 'declare'} no shape"] * bool(rankless)
        advice = "Pin the dimensions with --dim NAME=N, or export with fixed sizes."
        if not dimensions:
            advice = "Export the model with the shapes of its inputs declared."
        return Reason("dynamic-shape", f"{', '.join(facts)}, and {consequence}.", advice, {"dimensions": dimensions})
    if origin.kind == "parameter":
        names = [graph.tensors[name].name for name in origin.inputs]
        if all(graph.tensors[name].overridable for name in origin.inputs):
            return overridable_initializers()
        return Reason(
            "non-constant-input",
            f"The size of {op_type} {label} depends on the values in {_quoted(names)}, and {consequence}.",
            "If those values never change, make them constants: `onnxscope fix --freeze INPUT` does.",
            {"op_type": op_type, "inputs": names},
            subject=label,
        )
    if origin.kind == "data":
        return Reason(
            "dynamic-shape",
            f"The size of what {op_type} {label} returns depends on the data, and {consequence}.",
            "Export with a fixed upper size and a mask, or cut the model at this node with `onnxscope split`.",
            {"op_type": op_type, "data_dependent": True},
            subject=label,
        )
    return Reason(
        "dynamic-shape",
        f"ONNX Runtime cannot work out the shape of what {op_type} {label} returns, and {consequence}.",
        "Store the shapes in the file, or fold the arithmetic that leads to this node: `onnxscope fix` tries that.",
        {"op_type": op_type},
        subject=label,
    )


def overridable_initializers() -> Reason:
    return Reason(
        "non-constant-input",
        "Initializers are also listed as inputs, so they do not count as constant, and this provider needs them to.",
        "Take the initializers out of the graph's inputs: `onnxscope fix` does.",
        {"overridable_initializers": True},
    )


def _quoted(names: list[str]) -> str:
    return listed([f"`{name}`" for name in names], most=5)
