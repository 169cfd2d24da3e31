"""Saving a model that stands on its own."""

import copy
import itertools
import os
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from onnx import ModelProto, TensorProto

from .errors import InputError
from .external import Reference, is_external, point_at, read_span, reference_of
from .files import atomic_file, is_same_file, is_special_file
from .limits import MAX_PROTOBUF_BYTES
from .protos import all_graphs, copy_of, stored_tensors
from .skeleton import parse_without_weights
from .weights import weight_chunks, weight_source
from .wire import INLINE_BYTES, Piece, value_headers, with_values

# Large tensors start on a page, so that runtimes can map them.
_ALIGNMENT, _PAGE_BYTES, _MAPPED_FROM_BYTES = 64, 2**16, 2**20


NARROWED_WHEN_SAVED = "onnxscope stores this weight as float16 when it saves the model."
"""The doc string of a Cast of a weight. Until then, the weight stays a reference to the original's file."""
_HELD_AS_FLOAT32 = "held_as_float32"


def _lies_in_a_model_file(file: Path, reference: Reference) -> bool:
    """A reference that the skeleton reader made has a protobuf field's header just before it."""
    headers = value_headers(reference.length)
    size = len(headers[0])
    return reference.offset >= size and read_span(file, reference.offset - size, size) in headers


def _narrow_weights(proto: ModelProto) -> None:
    """Puts a float16 weight in the place of each marked Cast. `_values` converts it on its way into the file."""
    graphs, overridable = list(all_graphs(proto.graph)), {value.name for value in proto.graph.input}
    weights = {each.name: (graph, each) for graph in graphs for each in graph.initializer if is_external(each)}
    halves: dict[str, str] = {}
    renamed: dict[str, str] = {}
    for graph in graphs:
        for node in [each for each in graph.node if each.doc_string == NARROWED_WHEN_SAVED]:
            node.ClearField("doc_string")
            if (name := node.input[0]) in weights and name not in overridable:
                if name not in halves:
                    owner, weight = weights[name]
                    half = owner.initializer.add()
                    half.CopyFrom(weight)
                    half.name = halves[name] = node.output[0]
                    half.data_type = TensorProto.FLOAT16
                    half.external_data.add(key=_HELD_AS_FLOAT32)
                renamed[node.output[0]] = halves[name]
                graph.node.remove(node)
    if not halves:
        return
    unread = set(halves) - {value.name for graph in graphs for value in graph.output}
    for node in (node for graph in graphs for node in graph.node):
        node.input[:] = [renamed.get(name, name) for name in node.input]
        unread.difference_update(node.input)
    for graph in graphs:
        for listing, gone in ((graph.initializer, unread), (graph.value_info, unread | set(renamed))):
            for index in reversed(range(len(listing))):
                if listing[index].name in gone:
                    del listing[index]


def _values(tensor: TensorProto, weights_dir: Path) -> Piece:
    """The length and the bytes of a reference, as they are to be saved."""
    reference = copy.deepcopy(tensor)
    length, chunks = reference_of(reference).length, weight_chunks(reference, weights_dir)
    if all(entry.key != _HELD_AS_FLOAT32 for entry in tensor.external_data):
        return length, chunks
    return length // 2, (np.frombuffer(chunk, "<f4").astype("<f2").tobytes() for chunk in chunks)


def _filled(weights_dir: Path, serialized: bytes) -> tuple[bytes, Piece] | None:
    tensor = TensorProto.FromString(serialized)
    if not is_external(tensor):
        return None
    values = _values(tensor, weights_dir)
    tensor.ClearField("external_data")
    tensor.ClearField("data_location")
    return tensor.SerializeToString(), values


def _data_path(model: Path, sources: set[Path]) -> Path:
    """The first name that is free, or that holds the weights of the model which is about to be replaced."""
    model, own = Path(os.path.realpath(model)), set()
    with suppress(InputError):  # There is no such model.
        tensors = stored_tensors(parse_without_weights(model)[0])
        own = {os.path.normpath(reference_of(each).location) for each in tensors if is_external(each)}
    names = itertools.chain([f"{model.name}.data"], (f"{model.name}.{number}.data" for number in itertools.count(2)))
    return next(
        path
        for path in map(model.with_name, names)
        if not os.path.lexists(path)
        or (path.name in own and not path.is_symlink() and not any(is_same_file(path, each) for each in sources))
    )


def saved_bytes(proto: ModelProto, weights_dir: Path) -> int:
    """About how much `save_model` writes."""
    proto = copy_of(proto)
    _narrow_weights(proto)
    return proto.ByteSize() + sum(_values(each, weights_dir)[0] for each in stored_tensors(proto) if is_external(each))


def save_model(proto: ModelProto, weights_dir: Path, path: Path) -> None:
    """Writes a model that no longer depends on its source. `proto` is not changed.

    The weights go inline, or into `<name>.data` beside it if the source had external data or they pass 2 GB.
    If that name is another file's, they go into `<name>.2.data`. They are copied a few megabytes at a time.
    """
    proto, path = copy_of(proto), Path(path)
    _narrow_weights(proto)
    tensors = list(stored_tensors(proto))
    referring = [(tensor, *weight_source(tensor, weights_dir)) for tensor in tensors if is_external(tensor)]
    sources = {file for _, file, _ in referring}
    if any(is_same_file(path, file) for file in sources):
        raise InputError(f"Saving to {path} would overwrite the model that is being read. Choose another name.")
    fits = saved_bytes(proto, weights_dir) < MAX_PROTOBUF_BYTES - 2**20
    is_stream = is_special_file(path)
    if is_stream and not fits:
        raise InputError(f"Cannot write {path}: a model of over 2 GB needs a second file. Name an ordinary file.")
    if fits and (is_stream or all(_lies_in_a_model_file(file, reference) for _, file, reference in referring)):
        with atomic_file(path) as model_file:
            for _, chunks in with_values(proto.SerializeToString(), partial(_filled, weights_dir)):
                model_file.writelines(chunks)
        return
    data_path = _data_path(path, sources)
    # Both files are whole before either replaces an earlier one.
    with atomic_file(path) as model_file, atomic_file(data_path) as data_file:
        for tensor in tensors:
            if is_external(tensor):
                length, chunks = _values(tensor, weights_dir)
            elif (length := len(raw := tensor.raw_data)) > INLINE_BYTES:
                chunks = [raw]
            else:
                continue
            data_file.write(bytes(-data_file.tell() % (_PAGE_BYTES if length >= _MAPPED_FROM_BYTES else _ALIGNMENT)))
            offset = data_file.tell()
            data_file.writelines(chunks)
            point_at(tensor, Reference(data_path.name, offset, length))
        model_file.write(proto.SerializeToString())
        model_file.flush()
