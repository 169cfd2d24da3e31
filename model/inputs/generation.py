"""Seeded values for the inputs that the user did not supply."""

from __future__ import annotations  # Naming `np.random` would import it.

import re
import zlib
from collections.abc import Mapping
from difflib import SequenceMatcher
from typing import Any

import numpy as np

from ..dimensions import axis_name
from ..errors import InputError
from ..faults import TOO_LARGE
from ..graph import Graph, Node, Tensor
from ..limits import MAX_INPUT_BYTES
from ..protos import all_graphs, numpy_type, text
from ..reader import Model
from ..summaries import small_array, static_shape
from ..units import format_bytes, format_shape
from .needs import Needs, needs_of

InputValue = np.ndarray | list[np.ndarray]

SEQUENCE_LENGTH = 3
_WORDS = ("the", "quick", "brown", "fox", "jumps", "over", "a", "lazy", "dog")
_STRING_BYTES = 64
_MOST_SETTINGS = 4

_CACHE = re.compile(r"(?i)past|cache")
_MASK = re.compile(r"(?i)mask")
_LENGTH = re.compile(r"(?i)(^|[_.])(seq)?len(s|gths?)?($|[_.:])|length$")
_POSITION = re.compile(r"(?i)position|pos_?ids?")
_SAMPLE_RATE = re.compile(r"(?i)^(sr|sampl(e|ing)_?rate)$")
_IMAGE_SIZE = re.compile(r"(?i)(orig|image|im)\w*_(size|shape)s?$")
_SETTING = re.compile(r"(?i)scale|speed|temperature|sigma|alpha|ratio|rate|penalty|strength")
_QUIET = re.compile(r"(?i)audio|wav|style|embed|state|past|cache")


def make_inputs(model: Model, supplied: Mapping[str, InputValue], seed: int = 0) -> dict[str, InputValue]:
    """A value for every input, by tensor id, at the run shapes of a model that has been given its dimensions.

    An input's values depend on the seed and its name alone, so an edited model gets the same ones.
    """
    graph = model.graph
    wanted = [graph.tensors[name] for name in graph.inputs if name not in supplied]
    shapes = {tensor.id: _shape_to_generate(tensor) for tensor in wanted}
    _require_room(wanted, shapes)
    # Whatever runs a model asks for its inputs first.
    if fault := next((each for each in model.info.faults if each.code == TOO_LARGE), None):
        raise InputError(f"The model was not run. {fault.text} {fault.advice}".replace("`", ""))
    values = {}
    for tensor in wanted:
        random = np.random.default_rng([seed % 2**64, zlib.crc32(tensor.name.encode())])
        needs, is_list = needs_of(graph, tensor), takes_sequence(model, tensor)
        count = SEQUENCE_LENGTH if is_list else 1
        made = [_generate(model, tensor, needs, shapes[tensor.id], random) for _ in range(count)]
        values[tensor.id] = made if is_list else made[0]
    values |= supplied
    return {name: values[name] for name in (*graph.inputs, *supplied)}


def takes_sequence(model: Model, tensor: Tensor) -> bool:
    if tensor.container != "optional":
        return tensor.container == "sequence"
    declared = (value.type.optional_type.elem_type for value in model.proto.graph.input if value.name == tensor.id)
    return any(element.HasField("sequence_type") for element in declared)


def _shape_to_generate(tensor: Tensor) -> list[int]:
    if tensor.container == "map":
        raise InputError(f"The input {tensor.name} is a map, which onnxscope cannot feed. Export it as a tensor.")
    if tensor.dtype is None:
        raise InputError(f"The model does not say what type its input {tensor.name} has. Export it again.")
    shape = tensor.run_shape if tensor.run_shape is not None else static_shape(tensor.partial_run_shape)
    if shape is None or np.prod([max(size, 1) for size in shape], dtype=float) >= 2**58:
        stated = format_shape(tensor.partial_run_shape or tensor.shape)
        raise InputError(f"No value can be made for {tensor.name}, of shape {stated}. Give it sizes with --dim.")
    return shape


def _require_room(tensors: list[Tensor], shapes: Mapping[str, list[int]]) -> None:
    def size(tensor: Tensor) -> float:
        each = _STRING_BYTES if tensor.dtype == "string" else numpy_type(tensor.dtype).itemsize
        copies = 1 if tensor.container == "tensor" else SEQUENCE_LENGTH
        return float(np.prod(shapes[tensor.id], dtype=float)) * each * copies

    if (total := sum(map(size, tensors))) > MAX_INPUT_BYTES:
        largest = max(tensors, key=size)
        raise InputError(
            f"The inputs would take {format_bytes(total)}, and the limit is {format_bytes(MAX_INPUT_BYTES)}. "
            f"The largest is {largest.name}, at {format_shape(shapes[largest.id])}. Choose smaller sizes with --dim."
        )


def _generate(model: Model, tensor: Tensor, needs: Needs, shape: list[int], random: np.random.Generator) -> np.ndarray:
    dtype = numpy_type(tensor.dtype)
    keys = [key for node in needs.lookups for key in _keys(model, node, tensor.dtype == "string")]
    if tensor.dtype == "string":
        words = keys or needs.compared_with or (tuple("123456789") if needs.is_numeric_text else _WORDS)
        return np.array(np.array(words, object)[random.integers(len(words), size=shape)], object)
    values = _meaningful(model, tensor, needs, shape)
    if values is None and needs.structural:
        node, parameter = needs.structural
        raise InputError(
            f"No valid value can be worked out for the input {tensor.name}: it decides the {parameter} of "
            f"{model.graph.label(node.id)} ({node.op_type}). "
            f"Supply it with --inputs {tensor.name}=FILE.npy, or in an .npz file."
        )
    if values is None:
        values = random.choice(keys, shape) if keys else _random(tensor, needs, shape, random)
    values = np.asarray(values).astype(dtype, copy=False)
    return values if list(values.shape) == shape else np.broadcast_to(values, shape).copy()


def _meaningful(model: Model, tensor: Tensor, needs: Needs, shape: list[int]) -> Any:
    """The value of an input that has a role, by its use or its name. None for plain data."""
    name, graph, is_integer = tensor.name, model.graph, "int" in (tensor.dtype or "")
    is_setting = (tensor.elements or 0) <= _MOST_SETTINGS
    if name in model.step.values:
        return model.step.values[name]
    if needs.exactly is not None:
        return needs.exactly
    if _MASK.search(name) or (needs.is_mask and is_integer and needs.below is None):
        # Nothing is masked out: a mask that is added to scores, or that marks padding, says so with zeros.
        is_additive = needs.is_added and not is_integer and not needs.is_mask
        return int(not is_additive and not (tensor.dtype == "bool" and "padding" in name.lower()))
    if is_integer and _POSITION.search(name) and not needs.structural:
        count = shape[-1] if shape else 1
        return ((_past_length(model) + np.arange(count)) % (needs.below or 2**31)).reshape(shape[-1:])
    if is_integer and _LENGTH.search(name) and (length := _described_length(model, tensor)) is not None:
        return length
    if is_setting and _SAMPLE_RATE.search(name):
        return 16_000
    if _IMAGE_SIZE.search(name) and shape[-1:] == [2] and (sides := _image_sides(graph)):
        return sides
    if needs.structural or needs.below is not None:
        return None
    if needs.safe is not None:
        return needs.safe
    if is_setting and is_integer and needs.compared_with:
        return needs.compared_with[0]
    if is_setting and (tensor.dtype == "bool" or _SETTING.search(name)):
        return 1
    return None


def _random(tensor: Tensor, needs: Needs, shape: list[int], random: np.random.Generator) -> np.ndarray:
    dtype = tensor.dtype or ""
    if dtype == "bool":
        return random.integers(2, size=shape, dtype=bool)
    if "int" in dtype or needs.below is not None:
        bits = int(re.sub(r"\D", "", dtype)[:2]) if "int" in dtype else 12
        ceiling = 2 ** (bits - (not dtype.startswith("u")))
        if needs.below is not None:
            low, high = 0, min(needs.below, ceiling)
        elif bits <= 8:
            low, high = 1 if needs.positive else ceiling - 2**bits, ceiling
        else:
            low, high = 1, 10
        return random.integers(low, high, shape, dtype=numpy_type(dtype) if "int" in dtype and bits >= 8 else np.int16)
    if needs.positive:
        return random.random(shape, np.float32) + np.float32(0.5)
    values = random.standard_normal(shape, np.float32)
    if _QUIET.search(tensor.name):
        values *= np.float32(0.1)
    return values


def _keys(model: Model, node: Node, as_text: bool) -> list[Any]:
    nodes = (each for graph in all_graphs(model.proto.graph) for each in graph.node if each.name == node.id)
    keys: list[Any] = []
    for attribute in (attribute for each in nodes for attribute in each.attribute):
        if attribute.name == "keys_tensor" and (array := small_array(attribute.t)) is not None:
            keys += (key for key in array.ravel().tolist() if isinstance(key, str) == as_text)
        elif text(attribute.name).startswith(("keys_", "cats_", "classes_", "pool_")):
            keys += map(text, attribute.strings) if as_text else (*attribute.ints, *attribute.floats)
    return keys


def _free_sizes(model: Model, tensor: Tensor) -> list[int]:
    """The run sizes of the axes after the first that the file leaves free."""
    declared = (model.as_read or model).graph.tensors[tensor.id].shape or []
    sizes = zip(declared[1:], (tensor.run_shape or [])[1:], strict=False)
    return [size for stated, size in sizes if not isinstance(stated, int)]


def filled_caches(graph: Graph) -> set[str]:
    """The names of the inputs that hold what earlier steps of a decoder computed, unless they are empty."""
    inputs = (graph.tensors[name] for name in graph.inputs)
    return {each.name for each in inputs if _CACHE.search(each.name) and "float" in str(each.dtype) and each.elements}


def _past_length(model: Model) -> int:
    """The size of a head can be free too, so a length that is known to grow comes first."""
    inputs = (model.graph.tensors[name] for name in model.graph.inputs)
    caches = [tensor for tensor in inputs if _CACHE.search(tensor.name) and len(tensor.run_shape or ()) > 1]
    axes = {axis_name(tensor, axis) for tensor in caches for axis in range(len(tensor.run_shape or ()))}
    growing = (each.value for each in model.info.dimensions if each.grows and not axes.isdisjoint(each.uses))
    return next(growing, next((sizes[-1] for tensor in caches if (sizes := _free_sizes(model, tensor))), 0))


def _described_length(model: Model, lengths: Tensor) -> int | None:
    """The length of the input whose name is most like that of `lengths`, as `tokens` is like `tokens_length`."""
    if "past" in lengths.name.lower():
        return _past_length(model)
    others = [model.graph.tensors[name] for name in model.graph.inputs if name != lengths.id]
    others = [tensor for tensor in others if len(tensor.run_shape or ()) > 1]
    if not others:
        return None
    described = max(others, key=lambda tensor: SequenceMatcher(None, tensor.name, lengths.name).ratio())
    length = (_free_sizes(model, described) or (described.run_shape or [])[1:])[0]
    return length + _past_length(model) if "total" in lengths.name.lower() else length


def _image_sides(graph: Graph) -> list[int] | None:
    shapes = (graph.tensors[name].run_shape or [] for name in graph.inputs)
    return next((shape[1:3] if shape[3] <= 4 else shape[2:] for shape in shapes if len(shape) == 4), None)
