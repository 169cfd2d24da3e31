"""The answers that a provider is held to."""

import warnings
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from ...model.external import is_external, stored_bytes
from ...model.operators import INTEGER_PRODUCTS
from ...model.protos import all_graphs, copy_of, element_type, stored_tensors
from ...model.weights import read_array
from ...runtime.results import ProviderError, SessionSettings
from ...runtime.session import Session
from ...runtime.worker.values import Values

_AS_WRITTEN, _FOLDED = SessionSettings(level="none"), SessionSettings(level="basic")
# Without VNNI, x64 processors saturate sums of 8-bit products. The cure is a pass of the extended level.
NO_SATURATION = {"session.x64quantprecision": "1"}
_EXACT_INTEGERS = SessionSettings(NO_SATURATION | {"session.disable_quant_qdq": "1"}, "extended")
_MOST_EVALUATED_ELEMENTS = 2**21
_MOST_EVALUATED_BYTES = 2**28
_HALVES = (TensorProto.FLOAT16, TensorProto.BFLOAT16)
_TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "precision")


class Reference:
    """ONNX Runtime's CPU provider at its most faithful: no fusions, no 16-bit floats and exact integer products."""

    def __init__(self, cpu: Session) -> None:
        self.cpu = cpu

    def run(self, proto: ModelProto, feeds: Values) -> Values:
        """Results that the model declares as 16-bit floats come as float32."""
        return self.run_each(proto, [feeds])[0]

    def run_as_declared(self, proto: ModelProto, feeds: Values) -> Values:
        """With the model's own 16-bit floats, for when their rounding is what is being measured."""
        return self._evaluate(proto, [feeds])[0]

    def run_each(self, proto: ModelProto, feed_sets: Sequence[Values]) -> list[Values]:
        """`run` for several sets of the same inputs, in one session."""
        wide = widened(proto, feed_sets[0])
        try:
            return self._evaluate(wide, ({name: widen_values(each[name]) for name in each} for each in feed_sets))
        except ProviderError as error:
            if error.failure.stage != "load" or error.failure.kind != "error" or wide == proto:
                raise
        # A custom operator may take 16-bit floats only.
        return [{name: widen_values(each[name]) for name in each} for each in self._evaluate(proto, feed_sets)]

    def _evaluate(self, proto: ModelProto, feed_sets: Iterable[Values]) -> list[Values]:
        with self.cpu.with_settings(exact_settings(proto)).with_model(proto).in_written_order() as session:
            return [session.run(feeds) for feeds in feed_sets]

    def second_opinion(self, proto: ModelProto, feeds: Values) -> Values | None:
        """What `onnx.reference` makes of a small model. None where it cannot say, or would take too long."""
        feeds = {value.name: widen_values(feeds[value.name]) for value in proto.graph.input if value.name in feeds}
        elements = sum(np.size(value) for value in feeds.values() if not isinstance(value, list))
        weight_bytes = sum(map(stored_bytes, stored_tensors(proto)))
        # It runs in this process, where no timeout could stop an endless loop.
        if has_any(proto, ["Loop"]) or elements > _MOST_EVALUATED_ELEMENTS or weight_bytes > _MOST_EVALUATED_BYTES:
            return None
        from onnx.reference import ReferenceEvaluator

        whole = widened(proto, feeds)
        for tensor in filter(is_external, stored_tensors(whole)):
            tensor.CopyFrom(numpy_helper.from_array(read_array(tensor, self.cpu.weights_dir), tensor.name))
        # Its operators raise whatever numpy does on a case that they do not cover.
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            evaluator = ReferenceEvaluator(whole)
            results = zip((value.name for value in whole.graph.output), evaluator.run(None, feeds), strict=True)
            return {name: value if isinstance(value, list) else np.asarray(value) for name, value in results}
        return None


def exact_settings(proto: ModelProto) -> SessionSettings:
    """With these, the CPU computes what the model says, whatever instructions it has."""
    if has_any(proto, INTEGER_PRODUCTS):
        return _EXACT_INTEGERS
    return _FOLDED if _computes_int8_scales(proto) else _AS_WRITTEN


def _computes_int8_scales(proto: ModelProto) -> bool:
    """The CPU's int8 path for MatMulNBits gives zeros unless its scales are stored, and widened ones are computed."""
    graphs = list(all_graphs(proto.graph))
    stored = {each.name for graph in graphs for each in graph.initializer}
    return any(
        stored.isdisjoint(node.input[2:3]) and any((x.name, x.i) == ("accuracy_level", 4) for x in node.attribute)
        for graph in graphs
        for node in graph.node
        if node.op_type == "MatMulNBits"
    )


def has_any(proto: ModelProto, op_types: Iterable[str]) -> bool:
    wanted = set(op_types)
    return any(node.op_type in wanted for graph in all_graphs(proto.graph) for node in graph.node)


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
