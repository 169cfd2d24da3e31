"""Attributes, declared types and small constants as the plain data of a `Graph`."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from onnx import AttributeProto, TensorProto, TypeProto, numpy_helper

from .graph import Attribute, Dimension, Tensor
from .limits import MAX_ELEMENTS, MAX_RANK
from .protos import DTYPE_NAMES, element_type, text
from .units import counted, format_bytes, format_shape

_MOST_VALUES = 16
_MOST_LIST_ITEMS = 64
_MOST_TEXT_BYTES = 1000
_CONTAINERS: dict[str | None, Literal["sequence", "map", "optional"]] = {
    "sequence_type": "sequence",
    "map_type": "map",
    "optional_type": "optional",
}


def static_shape(shape: Sequence[Dimension] | None) -> list[int] | None:
    """`shape` if it is all numbers and could be a real tensor's."""
    if shape is None:
        return None
    sizes = [size for size in shape if isinstance(size, int) and size >= 0]
    return sizes if len(sizes) == len(shape) <= MAX_RANK and math.prod(sizes) <= MAX_ELEMENTS else None


def declared_shape(declared: TypeProto.Tensor | TypeProto.SparseTensor) -> list[Dimension] | None:
    if not declared.HasField("shape") or len(declared.shape.dim) > MAX_RANK:
        return None
    return [
        size.dim_value if size.HasField("dim_value") and size.dim_value >= 0 else text(size.dim_param) or None
        for size in declared.shape.dim
    ]


def container_of(declared: TypeProto) -> Literal["tensor", "sequence", "map", "optional"]:
    return _CONTAINERS.get(declared.WhichOneof("value"), "tensor")


def set_declared_type(tensor: Tensor, declared: TypeProto) -> None:
    element = element_type(declared)
    tensor.container = container_of(declared)
    tensor.dtype = DTYPE_NAMES.get(element.elem_type, tensor.dtype)
    if (shape := declared_shape(element)) is not None:
        tensor.shape = shape
        tensor.run_shape = static_shape(shape) if tensor.container == "tensor" else None


def set_constant(tensor: Tensor, stored: TensorProto) -> None:
    dims = stored.dims[:]
    tensor.role = "constant"
    tensor.dtype = DTYPE_NAMES.get(stored.data_type)
    if len(dims) > MAX_RANK or (dims and min(dims) < 0) or (count := math.prod(dims)) > MAX_ELEMENTS:
        return
    tensor.shape, tensor.run_shape = [*dims], dims
    if count <= _MOST_VALUES:
        raw = stored.raw_data
        values = _raw_values(stored.data_type, count, raw) if raw else _values(stored)
        tensor.values = None if values is None else list(values)


def small_array(stored: TensorProto) -> np.ndarray | None:
    """The values of a tensor that holds them itself; None if they are elsewhere or damaged."""
    if stored.data_location == TensorProto.EXTERNAL or stored.data_type not in DTYPE_NAMES:
        return None
    try:
        return numpy_helper.to_array(stored)
    except (ValueError, TypeError, IndexError, OverflowError):
        return None


@lru_cache(maxsize=1024)
def _raw_values(data_type: int, count: int, raw: bytes) -> tuple[int | float | str, ...] | None:
    return _values(TensorProto(data_type=data_type, dims=[count], raw_data=raw))


def _values(stored: TensorProto) -> tuple[int | float | str, ...] | None:
    array = small_array(stored)
    return None if array is None else tuple(map(_plain, array.flat))


def _plain(value: Any) -> int | float | str:
    if isinstance(value, np.floating) and value.itemsize == 4:
        return _float32(float(value))
    item = value.item() if isinstance(value, np.generic) else value
    if isinstance(item, int):
        return int(item)
    return item if isinstance(item, float) and math.isfinite(item) else str(item)[:_MOST_TEXT_BYTES]


@lru_cache(maxsize=1024)
def _float32(value: float) -> float | str:
    """The shortest number that is the same float32: 0.1, not 0.10000000149."""
    return float(str(np.float32(value))) if math.isfinite(value) else str(value)


def _string(value: bytes) -> str:
    return text(value) if len(value) <= _MOST_TEXT_BYTES else f"{format_bytes(len(value))} of data"


def tensor_summary(tensor: Tensor) -> str:
    kind = f"{tensor.dtype} {format_shape(tensor.shape)}"
    return kind if tensor.values is None else f"{kind}: {', '.join(map(str, tensor.values))}"


def summarise_attribute(attribute: AttributeProto) -> Attribute:
    match attribute.type:
        case AttributeProto.INT:
            return attribute.i
        case AttributeProto.INTS:
            ints = attribute.ints
            return ints[:] if len(ints) <= _MOST_LIST_ITEMS else counted(len(ints), "integer")
        case AttributeProto.FLOAT:
            return _float32(attribute.f)
        case AttributeProto.STRING:
            return _string(attribute.s)
        case AttributeProto.TENSOR:
            tensor = Tensor("", "")
            set_constant(tensor, attribute.t)
            return tensor_summary(tensor)
        case AttributeProto.FLOATS:
            if len(attribute.floats) > _MOST_LIST_ITEMS:
                return counted(len(attribute.floats), "number")
            numbers = [_float32(number) for number in attribute.floats]
            finite = [number for number in numbers if isinstance(number, float)]
            return finite if len(finite) == len(numbers) else [str(number) for number in numbers]
        case AttributeProto.STRINGS:
            strings = attribute.strings
            return list(map(_string, strings)) if len(strings) <= _MOST_LIST_ITEMS else counted(len(strings), "string")
    return AttributeProto.AttributeType.Name(attribute.type).lower().replace("_", " ")
