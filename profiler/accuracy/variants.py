"""Copies of a model that are rewired to show what happens inside it."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto, helper

from ...model.ordering import tensors_read
from ...model.protos import all_graphs, copy_of, element_type

_HALVES = (TensorProto.FLOAT16, TensorProto.BFLOAT16)
_TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "precision")


def own(tensor: str) -> str:
    """In a `rewired` model, the name of what a given tensor's producer computes."""
    return f"{tensor}_own"


def with_outputs(proto: ModelProto, tensors: Iterable[str]) -> ModelProto:
    exposed = copy_of(proto)
    present = {value.name for value in exposed.graph.output}
    for name in dict.fromkeys(tensors):
        if name not in present:
            exposed.graph.output.add(name=name)
    return exposed


def rewired(proto: ModelProto, given: Mapping[str, np.ndarray], outputs: Iterable[str]) -> ModelProto:
    """The nodes that `outputs` need, where every reader of a `given` tensor takes it from a new input instead."""
    source = proto.graph
    result = ModelProto(ir_version=proto.ir_version, opset_import=proto.opset_import)
    graph, wanted = result.graph, list(dict.fromkeys(outputs))
    graph.name, needed, kept = source.name, set(wanted), []
    for node in reversed(source.node):
        written = [own(name) if name in given else name for name in node.output]
        if not needed.isdisjoint(written):
            needed.update(tensors_read(node))
            kept.append((node, written))
    for node, written in reversed(kept):
        graph.node.append(node)
        graph.node[-1].output[:] = written
    graph.initializer.extend(each for each in source.initializer if each.name in needed)
    graph.sparse_initializer.extend(each for each in source.sparse_initializer if each.values.name in needed)
    graph.input.extend(each for each in source.input if each.name in needed and each.name not in given)
    graph.input.extend(declaration(name, value) for name, value in given.items() if name in needed)
    for name in wanted:
        graph.output.add(name=name)
    return result


def declaration(name: str, like: np.ndarray, fixed: bool = False) -> ValueInfoProto:
    dtype = TensorProto.STRING if like.dtype.kind in "OUS" else helper.np_dtype_to_tensor_dtype(like.dtype)
    return helper.make_tensor_value_info(name, dtype, like.shape if fixed else [None] * like.ndim)


def widened(proto: ModelProto, fed: Collection[str]) -> ModelProto:
    """The same model with float32 wherever it has 16-bit floats, so that nothing in it rounds early or overflows."""
    wide = copy_of(proto)
    for graph in reversed(list(all_graphs(wide.graph))):
        _widen_graph(graph, fed)
    return wide


def widen_values(value: np.ndarray | list[np.ndarray]) -> np.ndarray | list[np.ndarray]:
    if isinstance(value, list):
        return [np.asarray(widen_values(item)) for item in value]
    return value.astype(np.float32) if value.dtype.name in ("float16", "bfloat16") else value


def _widen_graph(graph: GraphProto, fed: Collection[str]) -> None:
    nodes: list[NodeProto] = []
    declared = {value.name: value for value in graph.input}
    kept_narrow = set()
    for initializer in list(graph.initializer):
        if initializer.data_type not in _HALVES:
            continue
        if initializer.name in fed:
            graph.initializer.remove(initializer)
            continue
        name, narrow = initializer.name, f"{initializer.name}_narrow"
        initializer.name = narrow
        kept_narrow.add(narrow)
        if name in declared:
            declared[name].name = narrow
        nodes.append(helper.make_node("Cast", [narrow], [name], to=TensorProto.FLOAT))
    for node in graph.node:
        nodes.append(node)
        for attribute in node.attribute:
            if attribute.name in _TYPE_ATTRIBUTES and attribute.i in _HALVES:
                attribute.i = TensorProto.FLOAT
            elif attribute.name == "value" and attribute.t.data_type in _HALVES:
                name = node.output[0]
                node.output[0] = f"{name}_narrow"
                nodes.append(helper.make_node("Cast", node.output[:1], [name], to=TensorProto.FLOAT))
    if len(nodes) > len(graph.node):
        del graph.node[:]
        graph.node.extend(nodes)
    for value in (*graph.input, *graph.output, *graph.value_info):
        if value.name not in kept_narrow and (tensor := element_type(value.type)).elem_type in _HALVES:
            tensor.elem_type = TensorProto.FLOAT
