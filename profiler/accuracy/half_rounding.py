"""Computing as a float16 device does, on the CPU. ONNX Runtime's CPU provider would widen most of a float16 model."""

from collections.abc import Collection, Sequence

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from ...model.graph import Graph
from ...model.protos import all_graphs, copy_of
from .precision import FLOAT16_MAX

SWITCHES = "float16_switches"
_LOWEST, _HIGHEST = "float16_lowest", "float16_highest"
# Smaller constants are scales of a Resize, bounds and epsilons, which a conversion does not simply round.
_LEAST_ROUNDED_ELEMENTS = 9


def with_switches(proto: ModelProto, graph: Graph, nodes: Sequence[str]) -> ModelProto:
    """The model with a further input, from `switches`, that says which of `nodes` round all that they read and make.

    Values saturate, so a mask does no harm and an overflow shows as an error.
    """
    switched, places = copy_of(proto), {name: place for place, name in enumerate(nodes)}
    for body in reversed(list(all_graphs(switched.graph))):
        rounding = [
            each
            for node in body.node
            for each in (_rounding(node, graph, places[node.name]) if node.name in places else [node])
        ]
        del body.node[:]
        body.node.extend(rounding)
    main = switched.graph
    main.input.append(helper.make_tensor_value_info(SWITCHES, TensorProto.BOOL, [len(nodes)]))
    for name, bound in ((_LOWEST, -FLOAT16_MAX), (_HIGHEST, FLOAT16_MAX)):
        main.node.insert(0, _constant(name, np.array(bound, np.float32)))
    return switched


def switches(nodes: Sequence[str], rounding: Collection[str]) -> dict[str, np.ndarray]:
    return {SWITCHES: np.array([name in rounding for name in nodes])}


def _rounding(node: NodeProto, graph: Graph, place: int) -> list[NodeProto]:
    switch = f"{node.name}_switch"
    before = [
        _constant(f"{switch}_at", np.array(place, np.int64)),
        helper.make_node("Gather", [SWITCHES, f"{switch}_at"], [switch]),
    ]
    after: list[NodeProto] = []
    for index, name in enumerate(node.input):
        if _is_rounded(graph, name):
            node.input[index] = f"{node.name}_operand{index}"
            before.append(_switch(switch, name, node.input[index]))
    for index, name in enumerate(node.output):
        if _is_rounded(graph, name):
            node.output[index] = f"{name}_exact"
            after.append(_switch(switch, node.output[index], name))
    return [*before, node, *after]


def _is_rounded(graph: Graph, name: str) -> bool:
    if not name or (tensor := graph.tensors[name]).dtype != "float32":
        return False
    return tensor.role != "constant" or (tensor.elements or 0) >= _LEAST_ROUNDED_ELEMENTS


def _switch(switch: str, source: str, result: str) -> NodeProto:
    low, high, half, rounded, same = (f"{result}_{step}" for step in ("low", "high", "half", "rounded", "same"))
    on = [
        helper.make_node("Max", [source, _LOWEST], [low]),
        helper.make_node("Min", [low, _HIGHEST], [high]),
        helper.make_node("Cast", [high], [half], to=TensorProto.FLOAT16),
        helper.make_node("Cast", [half], [rounded], to=TensorProto.FLOAT),
    ]
    branches = {"then_branch": (on, rounded), "else_branch": ([helper.make_node("Identity", [source], [same])], same)}
    node = helper.make_node("If", [switch], [result])
    for key, (steps, name) in branches.items():
        outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None)]
        node.attribute.append(helper.make_attribute(key, helper.make_graph(steps, name, [], outputs)))
    return node


def _constant(name: str, value: np.ndarray) -> NodeProto:
    return helper.make_node("Constant", [], [name], value=numpy_helper.from_array(value))
