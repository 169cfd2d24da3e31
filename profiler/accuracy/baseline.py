"""What the CPU says about a model, worked out once however many providers are held to it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
from onnx import ModelProto, helper

from ...model.cutting import cut_for
from ...model.graph import Graph, Node
from ...model.operators import TENSOR_SHAPE_READERS, is_random
from ...model.ordering import tensors_read
from ...model.protos import ELEMENT_TYPES, copy_of
from ...model.reader import Model
from ...runtime.results import ProviderError
from ...runtime.skipping import note_skip
from ...runtime.worker.values import Values
from .norms import take_mean_squares, with_mean_squares
from .ranges import take_peaks, with_peaks
from .reference import Reference


@dataclass
class Baseline:
    proto: ModelProto
    """The working copy, with inputs in place of its random nodes."""
    feeds: Values
    expected: Values = field(default_factory=dict)
    """In the types that the model declares."""
    peaks: dict[str, float] = field(default_factory=dict)
    """The largest magnitude in each tensor."""
    mean_squares: dict[str, float] = field(default_factory=dict)
    """The largest in each float16 norm."""
    random: list[Node] = field(default_factory=list)
    noisy: set[str] = field(default_factory=set)
    """The tensors that depend on a random node."""
    unrepeatable: set[str] = field(default_factory=set)
    """Those of them for which no draw could be fed, as inside a loop."""
    by_second_opinion: bool = False
    """The CPU could not load the model, so `expected` is from `onnx.reference`."""


def with_fixed_draws(model: Model, feeds: Values, reference: Reference) -> Baseline:
    """A baseline with nothing expected yet: the model and feeds that give every provider the same random numbers."""
    graph, random = model.graph, random_nodes(model.graph)
    # One fed value can stand only for the draw of a node that runs once.
    once = (node for node in random if all(owner.is_call for owner in graph.owners(node)))
    frozen = [node for node in once if all(graph.tensors[name].dtype for name in node.outputs if name)]
    baseline = Baseline(model.proto, feeds, random=random, noisy=downstream(model.proto, graph, random))
    baseline.unrepeatable = downstream(model.proto, graph, (node for node in random if node not in frozen))
    if frozen:
        tensors = [name for node in frozen for name in node.outputs if name]
        drawn = reference.run(cut_for(model.proto, tensors), feeds)
        baseline.proto = with_fed_draws(model.proto, graph, {name: drawn[name].ndim for name in tensors})
        baseline.feeds = feeds | {draw(name): _as_declared(model, name, drawn[name]) for name in tensors}
    return baseline


def make_baseline(model: Model, feeds: Values, reference: Reference) -> Baseline:
    """Raises `ProviderError` where neither the CPU nor `onnx.reference` can run the model."""
    baseline = with_fixed_draws(model, feeds, reference)
    try:
        watched = with_mean_squares(with_peaks(baseline.proto, model.graph), model.graph)
        results = reference.run(watched, baseline.feeds)
    except ProviderError as error:
        if error.failure.kind == "timeout":
            raise
        results = _without_peaks(baseline, reference)
        note_skip("Checking the range of intermediate values", error)
    baseline.peaks = take_peaks(results, baseline.proto, model.graph)
    baseline.mean_squares = take_mean_squares(results, model.graph)
    baseline.expected = {name: _as_declared(model, name, value) for name, value in results.items()}
    return baseline


def _without_peaks(baseline: Baseline, reference: Reference) -> Values:
    try:
        return reference.run(baseline.proto, baseline.feeds)
    except ProviderError as error:
        # A failure while running is the inputs' fault, and numpy would only be more lenient with them.
        opinion = reference.second_opinion(baseline.proto, baseline.feeds) if error.failure.stage == "load" else None
        if opinion is None:
            raise
        baseline.by_second_opinion = True
        return opinion


def _as_declared(model: Model, tensor: str, value: np.ndarray | list[np.ndarray]) -> np.ndarray | list[np.ndarray]:
    if model.graph.tensors[tensor].dtype == "float16" and isinstance(value, np.ndarray):
        with np.errstate(over="ignore"):
            return value.astype(np.float16)
    return value


def random_nodes(graph: Graph) -> list[Node]:
    return [node for node in graph.nodes if is_random(graph, node)]


def downstream(proto: ModelProto, graph: Graph, nodes: Iterable[Node]) -> set[str]:
    """The tensors of the main graph whose values depend on these nodes, which may lie inside control flow."""
    sources = {each.id for node in nodes for each in (node, *graph.owners(node))}
    reached: set[str] = set()
    for node in proto.graph.node if sources else ():
        read = tensors_read(node)
        if node.op_type in TENSOR_SHAPE_READERS and graph.tensors[read[0]].run_shape is not None:
            continue
        if node.name in sources or not reached.isdisjoint(read):
            reached.update(filter(None, node.output))
    return reached


def depending_on_chance(model: Model) -> set[str]:
    return downstream(model.proto, model.graph, random_nodes(model.graph))


def with_fed_draws(proto: ModelProto, graph: Graph, ranks: Mapping[str, int]) -> ModelProto:
    """The model with these outputs of random nodes copied from further inputs."""
    frozen = copy_of(proto)
    del frozen.graph.node[:]
    for node in proto.graph.node:
        drawn = [graph.tensors[name] for name in node.output if name in ranks]
        if not drawn:
            frozen.graph.node.append(node)
        for tensor in drawn:
            shape = tensor.shape if tensor.shape is not None else [None] * ranks[tensor.id]
            declared = helper.make_tensor_value_info(draw(tensor.id), ELEMENT_TYPES[tensor.dtype or ""], shape)
            frozen.graph.input.append(declared)
            name = node.name if tensor is drawn[0] else ""
            frozen.graph.node.append(helper.make_node("Identity", [declared.name], [tensor.id], name))
    return frozen


def draw(tensor: str) -> str:
    return f"{tensor}_draw"
