"""Models made from parts of another. They keep its names and its references to weights."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto, helper

from .errors import InputError
from .graph import Graph, Tensor
from .ordering import tensors_read
from .protos import all_graphs, copy_of, opset_versions, subgraphs, type_proto
from .reader import Model


def value_info(tensor: Tensor, at_run_shape: bool = True) -> ValueInfoProto:
    """The tensor's type, as far as it is known, under its id. Unless `at_run_shape`, free dimensions stay free."""
    if tensor.dtype is None or tensor.container == "map":
        return ValueInfoProto(name=tensor.id)
    known = (tensor.run_shape, tensor.partial_run_shape) if at_run_shape else ()
    shape = next((each for each in known if each is not None), tensor.shape)
    return helper.make_value_info(tensor.id, type_proto(tensor.dtype, shape, tensor.container))


def value_info_like(name: str, array: np.ndarray, fixed: bool = False) -> ValueInfoProto:
    dtype = TensorProto.STRING if array.dtype.kind in "OUS" else helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, dtype, array.shape if fixed else [None] * array.ndim)


def renamed(node: NodeProto, name: str, inputs: Sequence[str] | None = None) -> NodeProto:
    """A copy that can stand beside others of the same node: its outputs are named after it."""
    copy = NodeProto()
    copy.CopyFrom(node)
    copy.name = name
    copy.input[:] = node.input if inputs is None else inputs
    copy.output[:] = [output and f"{name}_out{place}" for place, output in enumerate(node.output)]
    return copy


def assemble(
    nodes: Iterable[NodeProto], inputs: Iterable[ValueInfoProto], outputs: Iterable[str], opsets: Mapping[str, int],
    ir_version: int, constants: Iterable[TensorProto] = (),
) -> ModelProto:  # fmt: skip
    """ONNX Runtime infers the outputs' types, and declared ones could only disagree with it."""
    results = [ValueInfoProto(name=name) for name in dict.fromkeys(outputs)]
    graph = GraphProto(name="cut", node=nodes, input=inputs, output=results, initializer=constants)
    imports = [helper.make_opsetid(*each) for each in opsets.items()]
    return ModelProto(ir_version=ir_version, opset_import=imports, producer_name="onnxscope", graph=graph)


def expose(source: ModelProto, tensors: Iterable[str]) -> ModelProto:
    """A copy with these tensors as further outputs, but for those inside If, Loop and Scan."""
    proto = copy_of(source)
    graph = proto.graph
    available = {name for node in graph.node for name in node.output if name}
    available.update(value.name for value in (*graph.input, *graph.initializer))
    available.difference_update(value.name for value in graph.output)
    graph.output.extend(ValueInfoProto(name=name) for name in dict.fromkeys(tensors) if name in available)
    return proto


def own(tensor: str) -> str:
    """In a model from `cut_for`, the name of what the producer of a given tensor computes itself."""
    return f"{tensor}_own"


def cut_for(source: ModelProto, outputs: Sequence[str], given: Mapping[str, np.ndarray] | None = None) -> ModelProto:
    """The nodes that `outputs` need, where every reader of a `given` tensor takes it from a new input instead."""
    given, needed, kept = given or {}, set(outputs), []
    for node in reversed(source.graph.node):
        written = [own(name) if name in given else name for name in node.output]
        if not needed.isdisjoint(written):
            needed.update(tensors_read(node))
            kept.append((node, written))
    kept.reverse()
    inputs = [each for each in source.graph.input if each.name in needed and each.name not in given]
    inputs += (value_info_like(name, value) for name, value in given.items() if name in needed)
    proto = assemble((node for node, _ in kept), inputs, outputs, opset_versions(source), source.ir_version)
    for node, (_, written) in zip(proto.graph.node, kept, strict=True):
        node.output[:] = written
    bring_initializers(source.graph, needed, proto.graph)
    return proto


def cut(model: Model, node_ids: Iterable[str]) -> ModelProto:
    """A model of these nodes alone. A function call, If, Loop or Scan brings all that is inside it.

    Constants come along; every other tensor that enters becomes an input at its run shape. The outputs are the tensors
    that the rest of the model reads or that nothing reads.
    """
    source, graph = model.proto, model.graph
    chosen = _with_bodies(graph, set(node_ids))
    nodes = _pick(source.graph, chosen)
    written = dict.fromkeys(name for node in nodes for name in node.output if name)
    read = dict.fromkeys(name for node in nodes for name in tensors_read(node))

    proto = assemble((), (), (), opset_versions(source), source.ir_version)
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
    proto.graph.output.extend(value_info(graph.tensors[name]) for name in dict.fromkeys(leaving))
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


def bring_initializers(source: GraphProto, wanted: set[str], target: GraphProto) -> None:
    target.initializer.extend(each for each in source.initializer if each.name in wanted)
    target.sparse_initializer.extend(each for each in source.sparse_initializer if each.values.name in wanted)


def _bring_constants(source: ModelProto, wanted: set[str], target: GraphProto) -> set[str]:
    """Into an empty graph, from any depth. Returns those that were found."""
    for graph in all_graphs(source.graph) if wanted else ():
        bring_initializers(graph, wanted, target)
        target.node.extend(node for node in graph.node if node.op_type == "Constant" and wanted & {*node.output})
    stored = (*target.initializer, *(each.values for each in target.sparse_initializer))
    return {each.name for each in stored} | {name for node in target.node for name in node.output}
