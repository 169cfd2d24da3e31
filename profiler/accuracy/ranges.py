"""Values that do not fit the narrower types which accelerators compute in."""

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper

from ...compiler.results import Finding
from ...model.graph import Graph, Node
from ...model.operators import VIEW_OPS
from ...model.protos import copy_of
from ...model.units import counted
from ...runtime.worker.values import Values
from .precision import FLOAT16, FLOAT16_MAX, INT32_MAX, Arithmetic

_FLOATS = ("float16", "bfloat16", "float32", "float64")
_WIDE_INTEGERS = ("int64", "uint64")
_PEAKS = "peaks"
_SAME_VALUES = VIEW_OPS | {"Transpose", "Expand"}
_NO_LARGER = _SAME_VALUES | {"Constant", "Shape", "Softmax", "Sigmoid", "Tanh", "Erf", "Sin", "Cos"}
_ARITHMETIC = ("Add", "Sub", "Mul", "Div", "Mod", "Pow", "Where", "Equal", "Less", "Greater")
# Slice's ends hold the largest int64 to mean "all the rest", and every provider knows that.
_SENTINEL = 2.0**62


def watched_tensors(proto: ModelProto, graph: Graph) -> list[str]:
    """Those that could hold a larger value than any before them."""
    made = (name for node in proto.graph.node if node.op_type not in _NO_LARGER for name in node.output if name)
    tensors = (graph.tensors[name] for name in (*graph.inputs, *made))
    numeric = (tensor for tensor in tensors if tensor.dtype in (*_FLOATS, *_WIDE_INTEGERS))
    return [tensor.id for tensor in numeric if tensor.container == "tensor"]


def with_peaks(proto: ModelProto, graph: Graph) -> ModelProto:
    """The model with one further output for all its tensors' largest magnitudes, so that none need be kept whole."""
    return _watching(proto, graph, watched_tensors(proto, graph), [("Abs", "ReduceMax")])


def with_extremes(proto: ModelProto, graph: Graph, tensors: Iterable[str]) -> ModelProto:
    """The same for the lowest and the highest value of each of `tensors`."""
    return _watching(proto, graph, tensors, [("ReduceMin",), ("ReduceMax",)])


def extremes_in(results: Values, proto: ModelProto, graph: Graph, tensors: Iterable[str]) -> dict[str, np.ndarray]:
    """From a run of `with_extremes`: by tensor id, the two values."""
    made = (name for node in proto.graph.node for name in node.output)
    in_order = filter(set(tensors).__contains__, (*graph.inputs, *made))
    return dict(zip(in_order, results[_PEAKS].reshape(-1, 2), strict=True))


def _watching(proto: ModelProto, graph: Graph, tensors: Iterable[str], measures: list[tuple[str, ...]]) -> ModelProto:
    watched, wanted = copy_of(proto), set(tensors)
    nodes = watched.graph.node
    del nodes[:]

    def add(op_type: str, source: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(op_type, [source], [f"{source}_{op_type}"], **attributes))
        return nodes[-1].output[0]

    def watch(names: Iterable[str]) -> None:
        for name in filter(wanted.__contains__, names):
            source = name if graph.tensors[name].dtype == "float32" else add("Cast", name, to=TensorProto.FLOAT)
            for measure in measures:
                peaks.append(
                    add("Flatten", reduce(lambda value, op_type: add(op_type, value), measure, source), axis=0)
                )

    peaks: list[str] = []
    watch(graph.inputs)
    for node in proto.graph.node:
        nodes.append(node)
        watch(node.output)
    if peaks:
        nodes.append(helper.make_node("Concat", peaks, [_PEAKS], axis=1))
        watched.graph.output.add(name=_PEAKS)
    return watched


def take_peaks(results: Values, proto: ModelProto, graph: Graph) -> dict[str, float]:
    """Removes the output of `with_peaks` from `results`, and adds those of small constants. By tensor id."""
    peaks: dict[str, float] = {}
    if _PEAKS in results:
        peaks.update(zip(watched_tensors(proto, graph), results.pop(_PEAKS).ravel().tolist(), strict=True))
    for node in proto.graph.node:
        if node.op_type in _SAME_VALUES and node.input[0] in peaks:
            peaks[node.output[0]] = peaks[node.input[0]]
    for tensor in graph.tensors.values():
        readers = graph.consumers.get(tensor.id, ())
        if tensor.values and any(reader.op_type in _ARITHMETIC for reader in readers):
            peaks[tensor.id] = max((abs(each) for each in tensor.values if not isinstance(each, str)), default=0)
    return {name: peak for name, peak in peaks.items() if np.isfinite(peak)}


def range_findings(graph: Graph, peaks: Mapping[str, float], arithmetic: Arithmetic, is_match: bool) -> list[Finding]:
    """Warnings, never a verdict: a mask of -3.4e38 overflows and does no harm."""
    findings = []
    outcome = " The outputs are right for these inputs all the same." if is_match else ""
    if nodes := _nodes_beyond(graph, peaks, _FLOATS, FLOAT16_MAX, np.inf):
        narrow = {name: peak for name, peak in nodes.items() if arithmetic.of(graph.node[name]) is FLOAT16}
        when = "and it is computed in float16 here" if narrow else "which matters on an NPU or after conversion"
        text = f"{_first(graph, narrow or nodes)}, beyond float16's 65,504, {when}.{outcome if narrow else ''}"
        advice = "Scale the values down or keep these nodes in float32. For a mask, -1e4 does as well."
        severity = "warning" if narrow else "note"
        findings.append(Finding("accuracy-fp16-range", "fp16-range", text, advice, severity, list(narrow or nodes)))
    if nodes := _nodes_beyond(graph, peaks, _WIDE_INTEGERS, INT32_MAX + 1, _SENTINEL):
        at_risk = not arithmetic.accelerated.isdisjoint(nodes)
        text = f"{_first(graph, nodes)}, beyond 32 bits. Many accelerators truncate int64 to its low half.{outcome}"
        advice = "Keep these nodes on the CPU, or keep their values under 2,147,483,648."
        severity = "warning" if at_risk else "note"
        findings.append(Finding("accuracy-int64-range", "int64-range", text, advice, severity, list(nodes)))
    return findings


def _nodes_beyond(
    graph: Graph, peaks: Mapping[str, float], types: tuple[str, ...], limit: float, ceiling: float
) -> dict[str, float]:
    """In the file's order, the nodes that make such a value or take it from an input or a constant."""
    beyond = {name for name, peak in peaks.items() if limit < peak < ceiling and graph.tensors[name].dtype in types}

    def handled(node: Node) -> list[float]:
        entering = (name for name in node.inputs if name and graph.tensors[name].role != "value")
        return [peaks[name] for name in (*node.outputs, *entering) if name in beyond]

    working = (node for node in graph.nodes if beyond and not node.is_call and node.op_type != "Constant")
    return {node.id: max(found) for node in working if (found := handled(node))}


def _first(graph: Graph, nodes: Mapping[str, float]) -> str:
    first, peak = next(iter(nodes.items()))
    others = f" (the first of {counted(len(nodes), 'node')})" if len(nodes) > 1 else ""
    return f"{graph.node[first].op_type} `{graph.label(first)}`{others} handles values up to {peak:.3g}"
