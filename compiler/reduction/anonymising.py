"""Replacing what is private in a part: its weights, its input values, and all its text."""

import itertools
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import onnx

from ...model.graph import Graph, Tensor
from ...model.inputs.needs import PARAMETER_PLACES
from ...model.operators import CONTROL_FLOW, REDUCTIONS, SHAPE_READERS
from ...model.privacy import holds_data, is_round
from ...model.protos import all_graphs, constant_tensor, copy_of, element_type, stored_tensors
from ...model.weights import read_array
from .parts import ModelPart

_PARAMETERS = PARAMETER_PLACES | {("Pad", 2), ("OneHot", 2), *((op_type, 1) for op_type in REDUCTIONS)}
_MOST_PARAMETER_ELEMENTS = 16
_INDEX_TYPES = ("int32", "int64")
_SHAPE_TYPES = (*_INDEX_TYPES, "bool")
_MOST_AVOIDED_VALUES = 4096


@dataclass(frozen=True)
class Replacement:
    """One way to draw random values."""

    integers: Literal["below", "around", "above"]
    """Where they lie against the largest of the real ones. An index is in range below it, and out of range above."""
    keeps_round_constants: bool = False
    """Such as an epsilon, a zero point or the 0.5 of GELU."""
    keeps_inputs: bool = False


def holds_values_in_attributes(proto: onnx.ModelProto, graph: Graph) -> bool:
    """Trees, vocabularies, sparse weights and compiled blobs cannot be replaced by random ones."""
    graphs = list(all_graphs(proto.graph))
    nodes = [node for each in graphs for node in each.node]
    known = (graph.node[node.name] for node in nodes if node.name in graph.node and node.op_type != "Constant")
    return (
        any(each.sparse_initializer for each in graphs)
        or any(attribute.HasField("sparse_tensor") for node in nodes for attribute in node.attribute)
        or any(holds_data(node, value) for node in known for value in node.attributes.values())
    )


def structural_tensors(graph: Graph, supplied: set[str]) -> set[str]:
    """Those whose values owe nothing to weights or supplied inputs: shapes, axes, settings and generated inputs."""

    def is_small(tensor: Tensor) -> bool:
        return (tensor.elements or 0) <= _MOST_PARAMETER_ELEMENTS and tensor.dtype != "string"

    pending = [
        name for node in graph.nodes for place, name in enumerate(node.inputs) if (node.op_type, place) in _PARAMETERS
    ]
    parameters = {""}
    while pending:
        if (name := pending.pop()) not in parameters and is_small(graph.tensors[name]):
            parameters.add(name)
            if (maker := graph.producer.get(name)) and maker.op_type not in SHAPE_READERS:
                pending += (each for each in maker.inputs if each and graph.tensors[each].dtype in _SHAPE_TYPES)
    found = {name for name in parameters if not name or graph.tensors[name].role == "constant"}
    found |= {name for name in graph.inputs if graph.tensors[name].dtype != "string"}
    found -= supplied
    for node in graph.nodes:
        is_own = node.op_type in CONTROL_FLOW or any(holds_data(node, each) for each in node.attributes.values())
        is_own |= node.op_type == "ConstantOfShape" and not parameters.issuperset(node.outputs)
        if node.op_type in SHAPE_READERS or (found.issuperset(node.inputs) and not is_own and not node.is_call):
            found.update(node.outputs)
    return found


def with_random_values(
    part: ModelPart, weights_dir: Path, structural: set[str], how: Replacement, seed: int
) -> ModelPart:
    """Each tensor keeps its type, its shape, its sign if it has just one, and its size to within a power of two."""
    random, proto = np.random.default_rng(seed), copy_of(part.proto)

    def replaced(name: str, stored: onnx.TensorProto) -> onnx.TensorProto:
        values = read_array(stored, weights_dir)
        if name not in structural and not (how.keeps_round_constants and _is_round_constant(values)):
            values = _random_like(values, random, how)
        return onnx.numpy_helper.from_array(values, stored.name)

    for graph in all_graphs(proto.graph):
        for stored in graph.initializer:
            stored.CopyFrom(replaced(stored.name, stored))
        for node in graph.node:
            if node.op_type == "Constant" and (stored := constant_tensor(node)) is not None:
                value = replaced(node.output[0], stored)
                del node.attribute[:]
                node.attribute.append(onnx.helper.make_attribute("value", value))
            for attribute in node.attribute if node.op_type != "Constant" else ():
                if attribute.HasField("t") and not _is_round_constant(read_array(attribute.t, weights_dir)):
                    attribute.t.CopyFrom(replaced(attribute.name, attribute.t))
    feeds = dict(part.feeds)
    for name, value in part.feeds.items():
        if name not in structural and not how.keeps_inputs:
            is_sequence = isinstance(value, list)
            drawn = [_random_like(each, random, how) for each in (value if is_sequence else [value])]
            feeds[name] = drawn if is_sequence else drawn[0]
    return replace(part, proto=proto, feeds=feeds)


def with_repeating_values(part: ModelPart, weights_dir: Path, period: int) -> ModelPart:
    """Each larger tensor repeats its first `period` values, so that the part compresses to almost nothing."""

    def repeating(values: np.ndarray) -> np.ndarray:
        return np.resize(values.ravel()[:period], values.shape) if values.size > period else values

    proto = copy_of(part.proto)
    for stored in stored_tensors(proto):
        stored.CopyFrom(onnx.numpy_helper.from_array(repeating(read_array(stored, weights_dir)), stored.name))
    feeds = {name: repeating(each) if isinstance(each, np.ndarray) else each for name, each in part.feeds.items()}
    return replace(part, proto=proto, feeds=feeds)


def _is_round_constant(values: np.ndarray) -> bool:
    if values.dtype.kind in "OUSc" or values.size == 0:
        return False
    if values.dtype.name in _INDEX_TYPES and values.size <= _MOST_PARAMETER_ELEMENTS and np.abs(values).max() < 100:
        return True
    first = values.flat[0]
    # As text, a float16 has the few digits that it was written with.
    return bool((values == first).all()) and is_round(float(str(first) if values.dtype == np.float16 else first))


def _random_like(values: np.ndarray, random: np.random.Generator, how: Replacement) -> np.ndarray:
    """Never the same as `values`, however few they are."""
    if values.dtype.kind in "OUS":
        return np.full(values.shape, "text", object)
    if values.size == 0:
        return values
    drawn = _drawn(values, random, how)
    if values.size <= _MOST_AVOIDED_VALUES and values.dtype.kind in "iu":
        for _ in range(8):  # Where there is room, no token or index comes up again by chance.
            if len(np.unique(values)) * 4 < int(drawn.max()):
                drawn = np.where(np.isin(drawn, values), _drawn(values, random, how), drawn)
    others = (_drawn(values, random, how) for _ in range(32))
    return next(
        (each for each in itertools.chain([drawn], others) if each.tobytes() != values.tobytes()), np.zeros_like(values)
    )


def _drawn(values: np.ndarray, random: np.random.Generator, how: Replacement) -> np.ndarray:
    if values.dtype == bool:
        return np.asarray(random.random(values.shape) < 0.5)
    if "int" in values.dtype.name:
        return _drawn_integers(values, random, how)
    with np.errstate(all="ignore"):
        numbers = np.nan_to_num(np.abs(values).astype(np.float64), posinf=0)
        typical, largest = np.sqrt(np.mean(np.square(numbers))), numbers.max()
        scale = 2.0 ** np.round(np.log2(typical)) if 0 < typical < np.inf else 1.0
        if np.iscomplexobj(values) or (values.astype(np.float64) < 0).any():
            limit = 2.0 ** np.ceil(np.log2(largest)) if largest else 1.0
            drawn = np.clip(random.normal(0, scale, values.shape), -limit, limit)
        else:
            drawn = random.uniform(0.5, 1.5, values.shape) * scale
        return np.asarray(drawn).astype(values.dtype)


def _drawn_integers(values: np.ndarray, random: np.random.Generator, how: Replacement) -> np.ndarray:
    """The bounds are powers of two, so they give no real value away."""
    whole = values if values.dtype.kind in "iu" else values.astype(np.int64)
    least, most = int(whole.min()), int(whole.max())
    room = min(62, np.iinfo(whole.dtype).max.bit_length())
    # A negative number counts as its complement, which has the same bits as the type's positive ones.
    bits = max(most, ~least).bit_length()
    low = 0
    if values.dtype.name in _INDEX_TYPES and how.integers == "above":
        low, bits = 2 ** min(bits, room - 1), bits + 1
    elif values.dtype.name in _INDEX_TYPES and how.integers == "below":
        bits -= 1
    drawn = random.integers(low, 2 ** max(1, min(bits, room)), values.shape)
    is_negative = most < 0 or (least < 0 and random.random(values.shape) < 0.5)
    return np.asarray(np.where(is_negative, ~drawn, drawn)).astype(values.dtype)


def without_text(proto: onnx.ModelProto) -> onnx.ModelProto:
    """Nodes and tensors are already named by id; this removes every other word that the author chose."""
    proto = copy_of(proto)
    for field in ("doc_string", "metadata_props", "producer_version", "domain", "model_version"):
        proto.ClearField(field)
    proto.ClearField("configuration")
    proto.producer_name = "onnxscope"
    dimensions: dict[str, str] = {}
    numbers = itertools.count()
    for graph in all_graphs(proto.graph):
        graph.name = f"graph{next(numbers)}"
        graph.ClearField("quantization_annotation")
        values = (*graph.input, *graph.output, *graph.value_info)
        attributes = [attribute for node in graph.node for attribute in node.attribute]
        inner_tensors = [attribute.t for attribute in attributes if attribute.HasField("t")]
        for message in (graph, *graph.node, *graph.initializer, *values, *inner_tensors):
            message.ClearField("doc_string")
            message.ClearField("metadata_props")
        for attribute in attributes:
            attribute.ClearField("doc_string")
        for tensor in inner_tensors:
            tensor.ClearField("name")
        for value in values:
            value.type.ClearField("denotation")
            for size in element_type(value.type).shape.dim:
                size.ClearField("denotation")
                if size.dim_param:
                    size.dim_param = dimensions.setdefault(size.dim_param, f"d{len(dimensions)}")
    return proto
