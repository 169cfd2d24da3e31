"""Norms in float16 whose inputs and results fit that type, while the mean of their squares does not."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from onnx import ModelProto, NodeProto, TensorProto, helper

from ...compiler.results import Finding
from ...model.graph import Graph, Node
from ...model.operators import NORMS, RMS_NORMS, SKIP_NORMS
from ...model.protos import copy_of, opset_versions
from ...model.units import counted
from ...runtime.worker.values import Values
from .precision import FLOAT16_MAX

# Other inputs may be twice as large, so these are better cured along with those that overflow now.
_AT_RISK = FLOAT16_MAX / 4
_AXES_AS_INPUT_FROM = 18
_ADVICE = "Compute these norms in float32: `onnxscope fix` tries that."


def half_norms(graph: Graph) -> dict[str, Node]:
    norms = (node for node in graph.nodes if node.op_type in NORMS and not node.is_call)
    return {node.id: node for node in norms if graph.tensors[node.inputs[0]].dtype == "float16"}


def with_mean_squares(proto: ModelProto, graph: Graph) -> ModelProto:
    """The model with a further output for each such norm: the largest mean square that it divides by the root of."""
    if not (norms := half_norms(graph)):
        return proto
    watched, opset = copy_of(proto), opset_versions(proto).get("", 0)
    del watched.graph.node[:]
    for node in proto.graph.node:
        watched.graph.node.append(node)
        if node.name in norms:
            watched.graph.node.extend(_measuring(norms[node.name], opset))
            watched.graph.output.add(name=_output(node.name))
    return watched


def take_mean_squares(results: Values, graph: Graph) -> dict[str, float]:
    """Removes the outputs of `with_mean_squares` from `results`. By node id."""
    return {node: float(results.pop(_output(node))) for node in half_norms(graph) if _output(node) in results}


def overflow_findings(graph: Graph, mean_squares: Mapping[str, float], on_device: Collection[str]) -> list[Finding]:
    """For a run whose outputs are wrong."""
    return [
        Finding("accuracy-norm-range", "fp16-range", text, _ADVICE, "warning", nodes)
        for text, nodes in _overflows(graph, mean_squares, on_device)
    ]


def foreseen_findings(
    graph: Graph, mean_squares: Mapping[str, float], on_device: Collection[str], provider: str
) -> list[Finding]:
    """For a provider that is known to hold the mean square in float16, and cannot be run."""
    known = f"{provider} is known to overflow in such norms, and to give wrong outputs."
    return [
        Finding("known-fault-norms", "known-fault", f"{text} {known}", _ADVICE, "warning", nodes)
        for text, nodes in _overflows(graph, mean_squares, on_device)
    ]


def _overflows(
    graph: Graph, mean_squares: Mapping[str, float], on_device: Collection[str]
) -> Iterator[tuple[str, list[str]]]:
    at_risk = {node: size for node, size in mean_squares.items() if size > _AT_RISK and node in on_device}
    if first := next((node for node, size in at_risk.items() if size > FLOAT16_MAX), None):
        others = f" (the first of {counted(len(at_risk), 'norm')})" if len(at_risk) > 1 else ""
        name = f"{graph.node[first].op_type} `{graph.label(first)}`{others}"
        yield f"On the CPU, {name} has a mean square of {at_risk[first]:,.0f}, beyond float16's 65,504.", [*at_risk]


def _output(node: str) -> str:
    return f"{node}_mean_square"


def _measuring(norm: Node, opset: int) -> list[NodeProto]:
    nodes: list[NodeProto] = []

    def add(op_type: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(op_type, inputs, [f"{_output(norm.id)}_{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def mean(rows: str) -> str:
        if opset < _AXES_AS_INPUT_FROM:
            return add("ReduceMean", rows, axes=[1])
        return add("ReduceMean", rows, add("Constant", value_ints=[1]))

    total = add("Cast", norm.inputs[0], to=TensorProto.FLOAT)
    if norm.op_type in SKIP_NORMS:
        total = add("Add", total, add("Cast", norm.inputs[1], to=TensorProto.FLOAT))
    rows = add("Flatten", total, axis=2 if norm.op_type == "InstanceNormalization" else norm.attributes.get("axis", -1))
    if norm.op_type not in RMS_NORMS:
        rows = add("Sub", rows, mean(rows))
    add("ReduceMax", mean(add("Mul", rows, rows)), keepdims=0)
    nodes[-1].output[0] = _output(norm.id)
    return nodes
