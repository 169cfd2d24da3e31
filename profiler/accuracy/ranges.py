"""Values that do not fit the narrower types which accelerators compute in."""

from collections.abc import Mapping

import numpy as np
from onnx import ModelProto, TensorProto, helper

from ...compiler.results import Finding
from ...model.graph import Graph, Node
from ...model.protos import copy_of
from ...model.units import counted
from ...runtime.worker.values import Values
from .precision import FLOAT16, FLOAT16_MAX, INT32_MAX, Arithmetic

_FLOATS = ("float16", "bfloat16", "float32", "float64")
_WIDE_INTEGERS = ("int64", "uint64")
_PEAK = "_peak"
_ARITHMETIC = ("Add", "Sub", "Mul", "Div", "Mod", "Pow", "Where", "Equal", "Less", "Greater")
# Slice's ends hold the largest int64 to mean "all the rest", and every provider knows that.
_SENTINEL = 2.0**62


def with_peaks(proto: ModelProto, graph: Graph) -> ModelProto:
    """The model with each tensor's largest magnitude as a further output, so that no tensor need be kept whole."""
    watched = copy_of(proto)
    del watched.graph.node[:]

    def watch(name: str) -> None:
        tensor = graph.tensors.get(name)
        if tensor and tensor.role != "constant" and tensor.container == "tensor":
            if tensor.dtype not in (*_FLOATS, *_WIDE_INTEGERS):
                return
            if tensor.dtype != "float32":
                watched.graph.node.append(helper.make_node("Cast", [name], [f"{name}_float"], to=TensorProto.FLOAT))
            source = name if tensor.dtype == "float32" else f"{name}_float"
            watched.graph.node.append(helper.make_node("Abs", [source], [f"{name}_size"]))
            watched.graph.node.append(helper.make_node("ReduceMax", [f"{name}_size"], [name + _PEAK], keepdims=0))
            watched.graph.output.add(name=name + _PEAK)

    for name in graph.inputs:
        watch(name)
    for node in proto.graph.node:
        watched.graph.node.append(node)
        for name in node.output:
            watch(name)
    return watched


def take_peaks(results: Values, graph: Graph) -> dict[str, float]:
    """Removes the outputs of `with_peaks` from `results`, and adds those of small constants. By tensor id."""
    peaks = {name.removesuffix(_PEAK): float(results.pop(name)) for name in list(results) if name.endswith(_PEAK)}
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
