"""Sub-models of the working copy. They keep its ids and its references to weights."""

from collections.abc import Iterable

from onnx import GraphProto, ModelProto, NodeProto, ValueInfoProto, helper

from .errors import InputError
from .graph import Graph, Tensor
from .ordering import tensors_read
from .protos import ELEMENT_TYPES, all_graphs, copy_of, subgraphs
from .reader import Model


def value_info(tensor: Tensor, at_run_shape: bool = True) -> ValueInfoProto:
    """The tensor's type, as far as it is known, under its id."""
    if tensor.dtype is None or tensor.container == "map":
        return ValueInfoProto(name=tensor.id)
    shape = None
    if at_run_shape:
        shape = next((each for each in (tensor.run_shape, tensor.partial_run_shape) if each is not None), tensor.shape)
    declared = helper.make_tensor_type_proto(ELEMENT_TYPES[tensor.dtype], shape)
    if tensor.container == "sequence":
        declared = helper.make_sequence_type_proto(declared)
    elif tensor.container == "optional":
        declared = helper.make_optional_type_proto(declared)
    return helper.make_value_info(tensor.id, declared)


def expose(model: Model, tensor_ids: Iterable[str]) -> ModelProto:
    """The working copy with these tensors as further outputs, but for those inside If, Loop and Scan."""
    proto = copy_of(model.proto)
    graph = proto.graph
    available = {name for node in graph.node for name in node.output if name}
    available.update(value.name for value in (*graph.input, *graph.initializer))
    available.difference_update(value.name for value in graph.output)
    for tensor_id in dict.fromkeys(tensor_ids):
        if tensor_id in available:
            # ONNX Runtime infers the type, and a declared one could only disagree with it.
            graph.output.add(name=tensor_id)
    return proto


def cut(model: Model, node_ids: Iterable[str], extra_outputs: Iterable[str] = ()) -> ModelProto:
    """A model of these nodes alone. A function call, If, Loop or Scan brings all that is inside it.

    Constants come along; every other tensor that enters becomes an input at its run shape. The outputs are the tensors
    that the rest of the model reads or that nothing reads, then `extra_outputs`.
    """
    source, graph = model.proto, model.graph
    chosen = _with_bodies(graph, set(node_ids))
    nodes = _pick(source.graph, chosen)
    written = dict.fromkeys(name for node in nodes for name in node.output if name)
    read = dict.fromkeys(name for node in nodes for name in tensors_read(node))

    proto = ModelProto(ir_version=source.ir_version, opset_import=source.opset_import, producer_name="onnxscope")
    proto.graph.name = "cut"
    entering = [graph.tensors[name] for name in read if name not in written]
    brought = _bring_constants(source, {tensor.id for tensor in entering if tensor.role == "constant"}, proto.graph)
    declared = {value.name: value for value in source.graph.input}
    for tensor in entering:
        if tensor.id in declared and (tensor.id in brought or tensor.container != "tensor"):
            proto.graph.input.append(declared[tensor.id])
        elif tensor.id not in brought:
            if tensor.dtype is None:
                raise InputError(f"The model cannot be cut at {tensor.name}, because its type is not known.")
            proto.graph.input.append(value_info(tensor))
    proto.graph.node.extend(nodes)

    results = {*graph.outputs, *(name for body in graph.bodies if body.owner not in chosen for name in body.outputs)}
    leaving = [
        name
        for name in written
        if name in results or any(reader.id not in chosen for reader in graph.consumers.get(name, ()))
    ]
    # An unread output of a node that is otherwise used, such as Dropout's mask, would only stop its optimization.
    used = {*leaving, *read}
    leaving += (name for node in nodes if used.isdisjoint(node.output) for name in node.output if name)
    for name in dict.fromkeys((*leaving, *(name for name in extra_outputs if name in written))):
        proto.graph.output.append(value_info(graph.tensors[name]))
    return proto


def _with_bodies(graph: Graph, chosen: set[str]) -> set[str]:
    if graph.bodies:
        for node in graph.nodes:
            if node.graph in graph.body and graph.body[node.graph].owner in chosen:
                chosen.add(node.id)
    return chosen


def _pick(graph: GraphProto, chosen: set[str]) -> list[NodeProto]:
    picked = []
    for node in graph.node:
        if node.name in chosen:
            picked.append(node)
        elif node.attribute:
            for inner in subgraphs(node):
                picked += _pick(inner, chosen)
    return picked


def _bring_constants(source: ModelProto, wanted: set[str], target: GraphProto) -> set[str]:
    brought = set()
    for graph in all_graphs(source.graph) if wanted else ():
        for initializer in graph.initializer:
            if initializer.name in wanted:
                target.initializer.append(initializer)
                brought.add(initializer.name)
        for sparse in graph.sparse_initializer:
            if sparse.values.name in wanted:
                target.sparse_initializer.append(sparse)
                brought.add(sparse.values.name)
        if brought == wanted:
            break
        for node in graph.node:
            if node.op_type == "Constant" and not wanted.isdisjoint(node.output):
                target.node.append(node)
                brought.update(node.output)
    return brought
