"""Arrays from .npy, .npz and ONNX test-data files. Nothing is unpickled, and sizes are checked before reading."""

import math
import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import IO

import numpy as np
from google.protobuf.message import DecodeError
from numpy.lib import format as npy
from onnx import OptionalProto, SequenceProto, TensorProto

from ..errors import InputError
from ..limits import MAX_INPUT_BYTES, MAX_PROTOBUF_BYTES
from ..protos import text
from ..summaries import small_array
from ..units import format_bytes

_DAMAGE = (
    ValueError, TypeError, EOFError, SyntaxError, RuntimeError, OverflowError, OSError, tokenize.TokenError,
    zipfile.BadZipFile, zlib.error,
)  # fmt: skip


def _too_large(label: str) -> InputError:
    return InputError(f"{label} would take the inputs past their limit of {format_bytes(MAX_INPUT_BYTES)}.")


def _read_array(stream: IO[bytes], label: str, room: int) -> np.ndarray:
    version = npy.read_magic(stream)
    shape, _, dtype = (npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0)(stream)
    if dtype.hasobject:
        raise InputError(
            f"{label} holds pickled Python objects, which are not read because they can run code. "
            "Save numbers with a numeric dtype, and text with dtype=str."
        )
    if math.prod(shape) * max(dtype.itemsize, 1) > room:
        raise _too_large(label)
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False)


def read_npy(path: Path) -> np.ndarray:
    try:
        with path.open("rb") as file:
            return _read_array(file, path.name, MAX_INPUT_BYTES)
    except _DAMAGE as error:
        raise InputError(f"{path.name} is damaged or cut short. Save it again with numpy.save.") from error


def read_npz(path: Path) -> dict[str, np.ndarray]:
    arrays, room = {}, MAX_INPUT_BYTES
    try:
        with zipfile.ZipFile(path) as archive:
            if not all(member.endswith(".npy") for member in archive.namelist()):
                raise InputError(f"{path.name} is not an .npz file of arrays. Save the inputs with numpy.savez.")
            for member in archive.namelist():
                name = member.removesuffix(".npy")
                with archive.open(member) as stream:
                    arrays[name] = _read_array(stream, f"{name} in {path.name}", room)
                room -= arrays[name].nbytes
    except _DAMAGE as error:
        raise InputError(f"{path.name} is damaged or cut short. Save it again with numpy.savez.") from error
    return arrays


def _content(path: Path) -> bytes:
    if path.stat().st_size > MAX_PROTOBUF_BYTES:
        raise _too_large(path.name)
    return path.read_bytes()


def name_in_pb(path: Path) -> str:
    """The name in a file of test data, whichever kind of message it holds."""
    content = _content(path)
    for kind in (TensorProto, SequenceProto):
        try:
            if name := text(kind.FromString(content).name):
                return name
        except DecodeError:
            continue
    return ""


def read_pb(path: Path, container: str) -> np.ndarray | list[np.ndarray]:
    """The bytes do not say what message they are, so the input's `container` must."""
    content = _content(path)
    try:
        if container == "sequence":
            tensors = list(SequenceProto.FromString(content).tensor_values)
        elif container == "optional":
            optional = OptionalProto.FromString(content)
            container = "sequence" if optional.HasField("sequence_value") else "tensor"
            tensors = (
                list(optional.sequence_value.tensor_values) if container == "sequence" else [optional.tensor_value]
            )
        else:
            tensors = [TensorProto.FromString(content)]
    except DecodeError:
        tensors = [TensorProto()]
    arrays = [array for array in map(small_array, tensors) if array is not None]
    if len(arrays) != len(tensors):
        raise InputError(f"{path.name} is not an ONNX {container} that holds its own values. Save it again.")
    return arrays if container == "sequence" else arrays[0]
