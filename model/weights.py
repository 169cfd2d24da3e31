"""Reading weights through their references."""

import hashlib
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from onnx import ModelProto, SparseTensorProto, TensorProto, numpy_helper

from .errors import InputError
from .external import Reference, embed, is_external, read_span, reference_of, stored_bytes
from .graph import element_bits
from .limits import MAX_INPUT_BYTES
from .protos import DTYPE_NAMES, all_graphs, constant_tensor, stored_tensors
from .reader import Model
from .summaries import small_array

_CHUNK_BYTES = 2**22
_MISMATCH = "A weight's values do not match its type and shape. Export the model again."


def weight_source(tensor: TensorProto, weights_dir: Path) -> tuple[Path, Reference]:
    reference = reference_of(tensor)
    file = weights_dir / reference.location
    if not reference.location or not file.resolve().is_relative_to(weights_dir.resolve()):
        raise InputError("This weight is in a file that is missing or outside the model's folder.")
    return file, reference


def weight_chunks(tensor: TensorProto, weights_dir: Path) -> Iterator[bytes]:
    file, reference = weight_source(tensor, weights_dir)
    for done in range(0, reference.length, _CHUNK_BYTES):
        yield read_span(file, reference.offset + done, min(_CHUNK_BYTES, reference.length - done))


def _decoded(tensor: TensorProto) -> np.ndarray:
    if (array := small_array(tensor)) is None:
        raise InputError(_MISMATCH)
    return array


def read_array(tensor: TensorProto, weights_dir: Path) -> np.ndarray:
    """The values of a tensor of a skeleton, wherever they lie."""
    if not is_external(tensor):
        return _decoded(tensor)
    file, reference = weight_source(tensor, weights_dir)
    raw = read_span(file, reference.offset, min(reference.length, max(0, stored_bytes(tensor))))
    return _decoded(TensorProto(data_type=tensor.data_type, dims=tensor.dims, raw_data=raw))


def embed_weights(proto: ModelProto, weights_dir: Path) -> None:
    """For a model small enough to hold in memory."""
    for tensor in filter(is_external, stored_tensors(proto)):
        embed(tensor, b"".join(weight_chunks(tensor, weights_dir)))


def weight_digests(model: Model) -> dict[str, bytes]:
    """By tensor id. A constant has the same one wherever and however the file stores its values."""
    digests = {}
    for graph in all_graphs(model.proto.graph):
        stored = {each.name: [each] for each in graph.initializer}
        stored |= {each.values.name: [each.values, each.indices] for each in graph.sparse_initializer}
        for node in (each for each in graph.node if each.op_type == "Constant" and each.attribute and each.output):
            dense, sparse = constant_tensor(node), node.attribute[0].sparse_tensor
            stored[node.output[0]] = [sparse.values, sparse.indices] if dense is None else [dense]
        for name, parts in stored.items():
            digest = hashlib.sha256()
            for part in parts:
                for chunk in weight_chunks(part, model.weights_dir) if is_external(part) else _inline_bytes(part):
                    digest.update(chunk)
            digests[name] = digest.digest()
    model.require_unchanged()
    return digests


def _inline_bytes(tensor: TensorProto) -> list[bytes]:
    if tensor.data_type == TensorProto.STRING:
        return [text + b"\0" for text in tensor.string_data]
    return [tensor.raw_data or numpy_helper.from_array(_decoded(tensor)).raw_data]


def _stored(model: Model, tensor_id: str) -> TensorProto | SparseTensorProto:
    model.require_unchanged()
    for graph in all_graphs(model.proto.graph):
        for initializer in graph.initializer:
            if initializer.name == tensor_id:
                return initializer
        for sparse in graph.sparse_initializer:
            if sparse.values.name == tensor_id:
                return sparse
        for node in graph.node:
            if node.op_type == "Constant" and node.attribute and tensor_id in node.output:
                dense = constant_tensor(node)
                return node.attribute[0].sparse_tensor if dense is None else dense
    tensor = model.graph.tensors.get(tensor_id)
    raise InputError(
        f"{tensor.name if tensor else tensor_id} is not a constant: it has no values until the model runs."
    )


def load_tensor(model: Model, tensor_id: str) -> np.ndarray:
    """The values of an initializer or of a Constant node's output. The array may be read-only."""
    stored = _stored(model, tensor_id)
    if isinstance(stored, TensorProto):
        return read_array(stored, model.weights_dir)
    values, indices = read_array(stored.values, model.weights_dir), read_array(stored.indices, model.weights_dir)
    if math.prod(stored.dims) * values.itemsize > MAX_INPUT_BYTES:
        raise InputError("This sparse weight is too large to expand.")
    try:
        dense = np.zeros(stored.dims, values.dtype)
        dense[tuple(indices.T) if indices.ndim == 2 else np.unravel_index(indices, dense.shape)] = values
    except (ValueError, IndexError, TypeError) as error:
        raise InputError("A sparse weight's indices do not match its shape. Export the model again.") from error
    return dense


def value_chunks(model: Model, tensor_id: str) -> Iterator[np.ndarray]:
    """A constant's flattened values, a few megabytes at a time, so that a weight of any size can be looked at."""
    stored = _stored(model, tensor_id)
    if not (isinstance(stored, TensorProto) and is_external(stored)):
        yield load_tensor(model, tensor_id).ravel()
        return
    bits, left = element_bits(DTYPE_NAMES.get(stored.data_type)), math.prod(stored.dims)
    for raw in weight_chunks(stored, model.weights_dir):
        count = max(0, min(left, len(raw) * 8 // bits))
        left -= count
        yield _decoded(TensorProto(data_type=stored.data_type, dims=[count], raw_data=raw[: (count * bits + 7) // 8]))
    if left:
        raise InputError(_MISMATCH)
