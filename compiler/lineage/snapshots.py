"""Graphs that ONNX Runtime saved, with the types and shapes that it leaves out put back."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import onnx

from ...model.cutting import value_info
from ...model.graph import Graph
from ...model.protos import all_graphs
from ...model.reader import describe
from ...model.skeleton import parse_without_weights
from .names import PRECISION_CAST, is_numbered_by_chance


@dataclass
class Snapshot:
    proto: onnx.ModelProto
    graph: Graph


def parse_saved(path: Path) -> onnx.ModelProto:
    """Without weights, and with each kernel under the name that it has here in any session."""
    proto = parse_without_weights(path)[0]
    for graph in all_graphs(proto.graph):
        nodes = sorted((node for node in graph.node if is_numbered_by_chance(node.name)), key=lambda n: n.output[0])
        for node, name in zip(nodes, sorted(node.name for node in nodes), strict=True):
            node.name = name
    return proto


def read_offered_graph(path: Path, file_graph: Graph) -> Snapshot:
    """The graph that providers are offered, from a CPU session saved after the basic passes."""
    proto = parse_saved(path)
    _undo_precision_casts(proto)
    invented = False
    for graph in all_graphs(proto.graph):
        declared = {value.name for value in (*graph.value_info, *graph.output)}
        for name in (name for node in graph.node for name in node.output if name and name not in declared):
            known = file_graph.tensors.get(name)
            invented |= known is None
            if known and known.dtype:
                graph.value_info.append(value_info(known, at_run_shape=False))
    if invented:
        try:
            proto = onnx.shape_inference.infer_shapes(proto)
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError) as error:
            logging.getLogger(__name__).info("Tensors that the passes made are left without shapes: %s", error)
    graph = describe(proto)
    for name, tensor in graph.tensors.items():
        known = file_graph.tensors.get(name)
        if known and tensor.role != "constant":
            graph.tensors[name] = replace(known, role=tensor.role, values=None)
        elif known:
            tensor.name = known.name
    return Snapshot(proto, graph)


def _undo_precision_casts(proto: onnx.ModelProto) -> None:
    """The CPU wraps float16 nodes in casts to float32 after partitioning, so no other provider sees those."""
    for graph in all_graphs(proto.graph):
        for index in reversed(range(len(graph.node))):
            node = graph.node[index]
            if node.name.startswith(PRECISION_CAST):
                del graph.node[index]
            elif any(name.startswith(PRECISION_CAST) for name in (*node.input, *node.output)):
                node.input[:] = [name.removeprefix(PRECISION_CAST) for name in node.input]
                node.output[:] = [name.removeprefix(PRECISION_CAST) for name in node.output]
