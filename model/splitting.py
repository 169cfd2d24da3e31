"""Dividing a model into parts that run one after another, or into one model for each branch of an If."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass, field

from onnx import ModelProto, NodeProto, ValueInfoProto, helper

from .cutting import bring_initializers, value_info
from .errors import InputError
from .graph import MAIN_GRAPH, Graph, Node
from .operators import CONTROL_FLOW, SELECTING_OPS, SHAPE_READERS, is_random
from .ordering import tensors_read
from .protos import copy_of
from .reader import Model
from .summaries import static_shape
from .units import listed


@dataclass
class Cuts:
    """By id. A later part begins at each of the nodes, and with the readers of each of the tensors."""

    nodes: set[str] = field(default_factory=set)
    tensors: set[str] = field(default_factory=set)


def find_cuts(graph: Graph, names: Sequence[str]) -> Cuts:
    """Each name is a node's, a tensor's, a node's id, or an operator that the model has only once."""
    cuts = Cuts()
    for name in names:
        nodes = [node for node in graph.nodes if name == graph.label(node.id)]
        tensors = [each for each in graph.producer if graph.tensors[each].name == name]
        if tensors and not nodes:
            _require_outermost(graph, graph.producer[tensors[0]], name)
            cuts.tensors.add(tensors[0])
            continue
        nodes = nodes or [node for node in graph.nodes if name in (node.id, node.op_type)]
        if not nodes:
            raise InputError(_not_found(graph, name))
        if len(nodes) > 1:
            choices = listed([f"{node.id} ({graph.label(node.id)})" for node in nodes], 6)
            raise InputError(f"{name} stands for {len(nodes):,} nodes. Name one of them: {choices}.")
        _require_outermost(graph, nodes[0], name)
        cuts.nodes.add(_first_working(graph, nodes[0]).id)
    return cuts


def _not_found(graph: Graph, name: str) -> str:
    if any(tensor.name == name for tensor in graph.tensors.values()):
        return f"{name} is an input or a weight, so nothing comes before it. Name a node, or a tensor that one makes."
    close = difflib.get_close_matches(name, [node.name for node in graph.nodes if node.name][:20_000], 3)
    return f"The model has no node or tensor called {name}." + (f" The nearest are {listed(close)}." if close else "")


def _require_outermost(graph: Graph, node: Node, name: str) -> None:
    if owners := [each for each in graph.owners(node) if not each.is_call]:
        outer = owners[-1]
        raise InputError(f"{name} is inside {outer.op_type} {graph.label(outer.id)}. Split at that node instead.")


def _first_working(graph: Graph, node: Node) -> Node:
    """A function's call is not in the working copy, and its body is."""
    if not node.is_call:
        return node
    inside = (each for each in graph.nodes if not each.is_call and node in graph.owners(each))
    return next((each for each in inside if each.op_type != "Constant"), node)


def in_sequence(model: Model, cuts: Cuts) -> list[ModelProto]:
    """Each part takes inputs of the model and outputs of earlier parts. Cuts side by side begin the same part."""
    nodes = list(model.proto.graph.node)
    reads = {node.name: [name for name in tensors_read(node) if name] for node in nodes}
    copied = _copied_into_each_part(model, reads, cuts)
    part_of = _earliest_parts(nodes, reads, copied, cuts)
    _move_views_to_their_readers(model, reads, copied, part_of, cuts)
    count = max(part_of.values(), default=0) + 1
    if count == 1:
        raise InputError("There is nothing to split off there: no work comes before that place, or none after it.")

    maker = {name: node for node in nodes for name in node.output}
    wanted, parts = set(model.graph.outputs), []
    for index in reversed(range(count)):
        outputs = [name for name in maker if name in wanted and part_of.get(maker[name].name) == index]
        if index == count - 1:
            outputs += (name for name in model.graph.outputs if name not in maker or maker[name].name in copied)
        own = [node for node in nodes if node.name in copied or part_of[node.name] == index]
        parts.append(_needed_for(model, model.proto, own, outputs))
        wanted.update(value.name for value in parts[-1].graph.input)
    return [part for part in reversed(parts) if part.graph.output]


def _copied_into_each_part(model: Model, reads: dict[str, list[str]], cuts: Cuts) -> set[str]:
    """What depends on weights alone. Dequantizing too, so that a quantized node keeps the form that providers know."""
    graph, copied = model.graph, set()
    named = {*cuts.nodes, *cuts.tensors, *graph.outputs}
    fixed = {tensor.id for tensor in graph.tensors.values() if tensor.role == "constant"}
    for proto in model.proto.graph.node:
        node = graph.node[proto.name]
        if fixed.issuperset(reads[node.id]) and not is_random(graph, node) and node.op_type not in CONTROL_FLOW:
            copied.add(node.id)
            fixed.update(node.outputs)
        elif node.op_type == "DequantizeLinear" and named.isdisjoint([node.id, *node.outputs]):
            copied.add(node.id)
    return copied


def _earliest_parts(
    nodes: list[NodeProto], reads: dict[str, list[str]], copied: set[str], cuts: Cuts
) -> dict[str, int]:
    part_of: dict[str, int] = {}
    ready_in: dict[str, int] = {}
    """By tensor, the first part that may read it. Inputs and weights have no entry."""
    for node in nodes:
        needs = [ready_in[name] for name in reads[node.name] if name in ready_in]
        if node.name in copied and not needs:
            continue
        is_after_a_cut = not cuts.tensors.isdisjoint(reads[node.name])
        part = max(needs, default=0) + (node.name in cuts.nodes and bool(needs) and not is_after_a_cut)
        ready_in |= {name: part + (name in cuts.tensors) for name in node.output}
        if node.name not in copied:
            part_of[node.name] = part
    return part_of


def _move_views_to_their_readers(
    model: Model, reads: dict[str, list[str]], copied: set[str], part_of: dict[str, int], cuts: Cuts
) -> None:
    """A node that only picks from what is handed over anyway would hand the same values over a second time."""
    graph, nodes = model.graph, [node for node in model.proto.graph.node if node.name in part_of]
    readers: dict[str, list[str]] = {}
    for node in nodes:
        for name in reads[node.name]:
            readers.setdefault(name, []).append(node.name)
    made_in = {name: part_of[node.name] for node in nodes for name in node.output}
    at_hand = {name for name, part in made_in.items() if any(part_of[each] > part for each in readers.get(name, ()))}
    at_the_cut = {*cuts.tensors, *graph.outputs, *(name for node in cuts.nodes for name in reads.get(node, ()))}
    at_the_cut.update(name for node in copied for name in reads[node])
    movable = []
    for node in nodes:
        is_view = node.op_type in SELECTING_OPS | SHAPE_READERS and at_the_cut.isdisjoint(node.output)
        operands = [name for name in reads[node.name] if name in made_in]
        if is_view and operands and at_hand.issuperset(operands):
            movable.append(node)
            at_hand.update(node.output)
    for node in reversed(movable):
        later = (part_of[reader] for name in node.output for reader in readers.get(name, ()))
        part_of[node.name] = min(later, default=part_of[node.name])


def chooser(model: Model, cuts: Cuts) -> NodeProto | None:
    """The If that is cut at, where an input picks its branch and nothing comes before it, as in a merged decoder."""
    graph = model.graph
    if cuts.tensors or len(cuts.nodes) != 1 or graph.node[next(iter(cuts.nodes))].op_type != "If":
        return None
    node = next(each for each in model.proto.graph.node if each.name in cuts.nodes)
    makers = (graph.producer.get(name) for name in tensors_read(node))
    is_first = not any(each and each.graph == MAIN_GRAPH and each.op_type != "Constant" for each in makers)
    return node if is_first and node.input[0] in graph.inputs else None


def with_one_branch(model: Model, node: NodeProto, is_taken: bool) -> ModelProto:
    source = copy_of(model.proto)
    branch = next(each.g for each in node.attribute if each.name == ("then_branch" if is_taken else "else_branch"))
    source.graph.initializer.extend(branch.initializer)
    source.graph.sparse_initializer.extend(branch.sparse_initializer)
    results = zip(branch.output, node.output, strict=True)
    inlined = [
        *branch.node,
        *(helper.make_node("Identity", [inner.name], [outer]) for inner, outer in results if outer),
    ]
    nodes = [each for other in model.proto.graph.node for each in (inlined if other.name == node.name else [other])]
    return _needed_for(model, source, nodes, model.graph.outputs)


def _needed_for(model: Model, source: ModelProto, nodes: list[NodeProto], outputs: Sequence[str]) -> ModelProto:
    """A model like `source`, of those of the nodes that the outputs need. What none of them makes is an input."""
    needed, kept = dict.fromkeys(outputs), []
    for node in reversed(nodes):
        if not needed.keys().isdisjoint(node.output):
            needed |= dict.fromkeys(filter(None, tensors_read(node)))
            kept.append(node)
    part = ModelProto(ir_version=source.ir_version, opset_import=source.opset_import, producer_name="onnxscope")
    part.metadata_props.extend(source.metadata_props)
    part.graph.name = source.graph.name or "part"
    part.graph.node.extend(reversed(kept))
    bring_initializers(source.graph, set(needed), part.graph)

    declared = {value.name: value for value in (*source.graph.output, *source.graph.input)}

    def described(name: str) -> ValueInfoProto:
        tensor = model.graph.tensors[name]
        # An output is declared with the dimensions free, even where they have been pinned.
        is_fixed = name in model.graph.producer and tensor.container == "tensor" and static_shape(tensor.shape)
        return declared[name] if name in declared and not is_fixed else value_info(tensor, at_run_shape=False)

    given = [value.name for value in source.graph.input if value.name in needed]
    at_hand = {*given, *(name for node in kept for name in node.output)}
    handed_over = (name for name in model.graph.producer if name in needed and name not in at_hand)
    part.graph.input.extend(map(described, [*handed_over, *given]))
    part.graph.output.extend(map(described, dict.fromkeys(outputs)))
    return part
