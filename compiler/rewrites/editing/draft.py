"""A model being edited. Weights stay references to their files until a rule asks for their values."""

import logging
from collections.abc import Container, Iterable, Iterator, Sequence

import numpy as np
import onnx
import onnx_ir as ir

from ....model.graph import Tensor
from ....model.naming import UniqueNames, restore_names
from ....model.protos import ELEMENT_TYPES, all_graphs, copy_of
from ....model.reader import Model
from ....model.weights import read_array
from .checks import Refusal, bodies_of, constant_tensor, is_read, present

_log = logging.getLogger(__name__)

# Before this version every initializer had to be listed as an input.
_FREE_INITIALIZERS_IR = 4
_DISGUISED_MAP = "onnxscope.map"


class Draft:
    """Nodes and tensors have the names of the user's file; `nodes` finds them by the ids that causes use."""

    def __init__(self, source: Model) -> None:
        proto = copy_of(source.proto)
        restore_names(proto, source.graph)
        for restored, working in zip(all_graphs(proto.graph), all_graphs(source.proto.graph), strict=True):
            for node, twin in zip(restored.node, working.node, strict=True):
                node.name, node.domain = twin.name, source.graph.node[twin.name].domain
        try:
            proto = onnx.shape_inference.infer_shapes(proto, data_prop=True)
        except onnx.shape_inference.InferenceError as error:
            _log.info("ONNX could not infer the model's shapes, so rewrites have only ours: %s", error)
        _disguise_maps(proto)
        self.model = ir.serde.deserialize_model(proto)
        self.graph = self.model.graph
        self._weights_dir = source.weights_dir
        self._by_id = {node.name or "": node for node in self.graph.all_nodes()}
        for node_id, node in self._by_id.items():
            node.name = source.graph.node[node_id].name
            for value, tensor_id in zip(node.outputs, source.graph.node[node_id].outputs, strict=False):
                if tensor_id:
                    _fill_in(value, source.graph.tensors[tensor_id])
        if self.model.ir_version < _FREE_INITIALIZERS_IR:
            self.model.ir_version = _FREE_INITIALIZERS_IR
            self.remove_inputs([value for value in self.graph.inputs if value.is_initializer()])

    @property
    def opset(self) -> int:
        return self.model.opset_imports.setdefault("", 17)

    def nodes(self, ids: Iterable[str]) -> list[ir.Node]:
        """In the order in which they run."""
        return self.in_order({self._by_id.get(name) for name in ids})

    def ids_of(self, nodes: Container[ir.Node]) -> list[str]:
        """Of those that the source has, in the order in which they run."""
        return [name for name, node in self._by_id.items() if node in nodes]

    def in_order(self, nodes: Container[ir.Node | None]) -> list[ir.Node]:
        return [node for node in self.graph.all_nodes() if node in nodes]

    def constant(self, value: ir.Value | None) -> np.ndarray | None:
        tensor = constant_tensor(value)
        if isinstance(tensor, ir.ExternalTensor):
            return read_array(ir.serde.serialize_tensor(tensor), self._weights_dir)
        return None if tensor is None else tensor.numpy()

    def required_constant(self, value: ir.Value | None, what: str) -> np.ndarray:
        if (array := self.constant(value)) is None:
            raise Refusal(f"the model does not hold {what} as a constant")
        return array

    def remove_inputs(self, values: Sequence[ir.Value]) -> None:
        for value in values:
            self.graph.inputs.remove(value)

    def remove(self, node: ir.Node) -> None:
        assert node.graph is not None
        for body in bodies_of(node):
            for inner in body.all_nodes():
                inner.resize_inputs(0)
        node.graph.remove(node, safe=True)

    def finish(self) -> onnx.ModelProto:
        """The edited model, without what the edits left unused and with no name used twice."""
        self.prune()
        self._make_names_unique()
        proto = ir.serde.serialize_model(self.model)
        _restore_maps(proto)
        return proto

    def prune(self) -> None:
        self._prune(self.graph)

    def _prune(self, graph: ir.Graph) -> None:
        for node in reversed(graph):
            if any(map(is_read, node.outputs)):
                for body in bodies_of(node):
                    self._prune(body)
            else:
                self.remove(node)
        for name, value in list(graph.initializers.items()):
            if not is_read(value) and not value.is_graph_input():
                del graph.initializers[name]

    def _make_names_unique(self) -> None:
        # The model's inputs and outputs come first, so they are never the ones renamed.
        values = [*self.graph.inputs, *self.graph.outputs]
        for graph in self.model.graphs():
            _number_repeats(list(graph))
            values += [*graph.inputs, *graph.initializers.values()]
            values += [value for node in graph for value in node.outputs]
        _number_repeats(list(dict.fromkeys(present(values))))


def _innermost_types(proto: onnx.ModelProto) -> Iterator[onnx.TypeProto]:
    for graph in all_graphs(proto.graph):
        for value in (*graph.input, *graph.output, *graph.value_info):
            declared = value.type
            while (kind := declared.WhichOneof("value")) in ("sequence_type", "optional_type"):
                declared = getattr(declared, kind).elem_type
            yield declared


def _disguise_maps(proto: onnx.ModelProto) -> None:
    """onnx-ir has no map types, so each passes through it as an opaque type that is named after it."""
    for declared in _innermost_types(proto):
        if declared.HasField("map_type"):
            name = declared.SerializeToString().hex()
            declared.opaque_type.domain, declared.opaque_type.name = _DISGUISED_MAP, name


def _restore_maps(proto: onnx.ModelProto) -> None:
    for declared in _innermost_types(proto):
        if declared.opaque_type.domain == _DISGUISED_MAP:
            declared.ParseFromString(bytes.fromhex(declared.opaque_type.name))


def _fill_in(value: ir.Value, tensor: Tensor) -> None:
    """Our own inference follows shape arithmetic and contributed operators further than ONNX's does."""
    if tensor.container != "tensor" or tensor.dtype not in ELEMENT_TYPES:
        return
    value.type = value.type or ir.TensorType(ir.DataType(ELEMENT_TYPES[tensor.dtype]))
    if (sizes := tensor.fixed_sizes) is not None and (value.shape is None or tensor.is_static):
        value.shape = ir.Shape(sizes)


def _number_repeats(named: Sequence[ir.Node | ir.Value]) -> None:
    """The first holder of a name keeps it; later ones get a number that nothing else has."""
    first = {each.name: each for each in reversed(named) if each.name}
    unique = UniqueNames(first)
    for each in named:
        if each.name and first[each.name] is not each:
            each.name = unique.claim(each.name)
