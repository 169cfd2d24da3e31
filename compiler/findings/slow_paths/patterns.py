"""Finding, in the file, the patterns that ONNX Runtime has fused kernels for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ....model.graph import Graph, Node
from ....model.operators import ACTIVATIONS

_CASTS = ("Cast", "Identity")
_AROUND_SCORES = ("Add", "Mul", "Div", "Where", "Reshape", "Dropout", "Max", *_CASTS)


@dataclass(frozen=True)
class Pattern:
    key: str
    title: str
    plural: str
    passes: tuple[str, ...]
    anchor: str
    """The operator that `match` starts from."""
    match: Callable[[Graph, Node], list[Node] | None]
    """The pattern's nodes, its last one last."""
    operator: tuple[str, int] | None = None
    """The operator of ONNX that does all of it, and the first opset that has that."""
    hint: str = ""
    """What holds for any such pattern, to be said where no reason is found."""


def _walk(step: Callable[[Node], list[Node]], start: Node, to: str, through: tuple[str, ...]) -> list[Node] | None:
    """The shortest way from `start`, which is left out, to a node of one of the types in `to`."""
    ways: list[list[Node]] = [[]]
    for way in ways:
        for node in step(way[-1] if way else start):
            if node.op_type in to.split():
                return [*way, node]
            if node.op_type in through and len(way) < 5 and len(ways) < 64:
                ways.append([*way, node])
    return None


def _up(graph: Graph, start: Node, to: str, through: tuple[str, ...] = _CASTS) -> list[Node] | None:
    return _walk(
        lambda node: [graph.producer[name] for name in node.inputs if name in graph.producer], start, to, through
    )


def _down(graph: Graph, start: Node, to: str, through: tuple[str, ...] = _CASTS) -> list[Node] | None:
    return _walk(lambda node: graph.consumers.get(node.outputs[0], []), start, to, through)


def _attention(graph: Graph, softmax: Node) -> list[Node] | None:
    scores, mixing = _up(graph, softmax, "MatMul", _AROUND_SCORES), _down(graph, softmax, "MatMul", _AROUND_SCORES)
    if not scores or not mixing or any(graph.tensors[name].role == "constant" for name in scores[-1].inputs):
        return None
    return [*reversed(scores), softmax, *mixing]


def _norm(graph: Graph, root: Node, centred: bool) -> list[Node] | None:
    variance = _up(graph, root, "ReduceMean", ("Add", *_CASTS))
    square = variance and _up(graph, variance[-1], "Pow Mul")
    division = _down(graph, root, "Div Reciprocal")
    if not variance or not square or not division:
        return None
    if square[-1].op_type == "Mul" and len(set(square[-1].inputs)) > 1:
        return None
    difference = _up(graph, square[-1], "Sub")
    mean = difference and _up(graph, difference[-1], "ReduceMean")
    if bool(mean) != centred:
        return None
    return [
        *reversed([*variance, *square, *(difference if difference and mean else ()), *(mean or ())]),
        root,
        *division,
    ]


def _erf_gelu(graph: Graph, erf: Node) -> list[Node] | None:
    scale, shift = _up(graph, erf, "Div Mul"), _down(graph, erf, "Add")
    product = shift and _down(graph, shift[-1], "Mul")
    return [*scale, erf, *shift, *product] if scale and shift and product else None


def _tanh_gelu(graph: Graph, tanh: Node) -> list[Node] | None:
    cube, shift = _up(graph, tanh, "Pow", ("Mul", "Add", *_CASTS)), _down(graph, tanh, "Add")
    product = shift and _down(graph, shift[-1], "Mul")
    return [*reversed(cube), tanh, *shift, *product] if cube and shift and product else None


def _convolution(graph: Graph, conv: Node) -> list[Node] | None:
    activation = _down(graph, conv, " ".join(ACTIVATIONS), ("BatchNormalization",))
    return [conv, *activation] if activation else None


PATTERNS = (
    Pattern(
        "attention", "attention block", "attention blocks", ("AttentionFusion",), "Softmax", _attention,
        ("Attention", 23),
        "AttentionFusion knows only the form that BERT was first exported in. `onnxscope tune` knows more, and "
        "keeps the fusion if it is faster.",
    ),
    Pattern(
        "layer-norm", "layer norm", "layer norms", ("LayerNormFusionL1", "LayerNormFusionL2"), "Sqrt",
        lambda graph, node: _norm(graph, node, centred=True), ("LayerNormalization", 17),
    ),
    Pattern(
        "rms-norm", "RMS norm", "RMS norms", ("SimplifiedLayerNormFusion",), "Sqrt",
        lambda graph, node: _norm(graph, node, centred=False), ("RMSNormalization", 23),
    ),
    Pattern("gelu", "GELU", "GELUs", ("GeluFusionL1", "GeluFusionL2"), "Erf", _erf_gelu, ("Gelu", 20)),
    Pattern("tanh-gelu", "Tanh GELU", "Tanh GELUs", ("FastGeluFusion",), "Tanh", _tanh_gelu, ("Gelu", 20)),
    Pattern(
        "conv-activation", "convolution with its activation", "convolutions with their activations",
        ("ConvActivationFusion",), "Conv", _convolution,
    ),
)  # fmt: skip


def find_patterns(graph: Graph) -> Iterator[tuple[Pattern, list[Node]]]:
    anchors = {pattern.anchor for pattern in PATTERNS}
    for node in graph.nodes:
        if node.op_type in anchors and not node.domain and node.outputs:
            for pattern in PATTERNS:
                if pattern.anchor == node.op_type and (nodes := pattern.match(graph, node)):
                    yield pattern, nodes
