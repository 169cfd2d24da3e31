"""References to weights outside the protobuf message: where they may point, and reading through them."""

import math
import os
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from onnx import AttributeProto, ModelProto, TensorProto

from .compiled import side_file_attributes
from .errors import InputError
from .graph import element_bits
from .limits import MAX_RANK
from .protos import DTYPE_NAMES, stored_tensors, text
from .sniffing import lfs_advice
from .units import format_bytes
from .wire import INLINE_BYTES

_INLINE_BUDGET_BYTES = 64 * 10**6


@dataclass(frozen=True, slots=True)
class Reference:
    location: str
    offset: int
    length: int


def is_external(tensor: TensorProto) -> bool:
    return tensor.data_location == TensorProto.EXTERNAL


def stored_bytes(tensor: TensorProto) -> int:
    return (math.prod(tensor.dims[:MAX_RANK]) * element_bits(DTYPE_NAMES.get(tensor.data_type)) + 7) // 8


def reference_of(tensor: TensorProto) -> Reference:
    entries = {entry.key: text(entry.value) for entry in tensor.external_data}
    try:
        offset, length = int(entries.get("offset") or 0), int(entries.get("length") or 0) or stored_bytes(tensor)
    except ValueError:
        offset = length = -1
    if not (0 <= offset < 2**63 and 0 <= length < 2**63):
        raise InputError("A weight's offset or length is not a valid number. Export the model again.")
    return Reference(entries.get("location", ""), offset, length)


def point_at(tensor: TensorProto, reference: Reference) -> None:
    tensor.ClearField("raw_data")
    del tensor.external_data[:]
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in (("location", reference.location), ("offset", reference.offset), ("length", reference.length)):
        tensor.external_data.add(key=key, value=str(value))


def embed(tensor: TensorProto, values: bytes) -> None:
    del tensor.external_data[:]
    tensor.ClearField("data_location")
    tensor.raw_data = values


def read_span(file: Path, offset: int, length: int) -> bytes:
    try:
        with file.open("rb") as stream:
            if offset + length > os.fstat(stream.fileno()).st_size:
                raise InputError(f"{file.name} is shorter than the model says. Open the model again.")
            stream.seek(offset)
            return stream.read(length)
    except OSError as error:
        raise InputError(f"Cannot read the model's weights from {file}: {error.strerror or error}.") from error


def _locate(location: str, model: Path, what: str = "weights") -> Path:
    """The real file behind `location`, which must lie in the folder of the model or of the file that it links to."""
    real = model.resolve()
    if location == real.name:
        return real
    outside = InputError(
        f"The model's {what} point outside its folder, to {location}, so they are not read. "
        f"Export the model with its {what} beside it."
    )
    written = PureWindowsPath(location)
    if written.anchor or ".." in written.parts or "\0" in location:
        raise outside
    folders = (model.parent.resolve(), real.parent)
    for folder in folders:
        found = Path(os.path.realpath(folder.joinpath(*written.parts)))
        if not any(found.is_relative_to(allowed) for allowed in folders):
            raise outside
        if os.path.isfile(found):
            return found
    raise InputError(
        f"The {what} file {location} is missing. Copy it beside the model, to {model.absolute().parent / location}."
    )


def _require_length(file: Path, location: str, needed: int) -> None:
    size = file.stat().st_size
    if advice := lfs_advice(read_span(file, 0, min(size, 200))):
        raise InputError(f"The weights file {location} is {advice}")
    if size < needed:
        raise InputError(
            f"The weights file {location} is cut short: it has {format_bytes(size)} and the model needs "
            f"{format_bytes(needed)}. Download or copy it again."
        )


def resolve_references(proto: ModelProto, model: Path) -> tuple[Path, list[Path], list[str]]:
    """Points every reference at a real file under one folder, with no link on the way, and embeds small tensors.

    Returns that folder, the files, and what is wrong. A reference that cannot be used is left pointing nowhere.
    """
    problems: list[str] = []
    by_location: dict[str, list[tuple[TensorProto, Reference]]] = {}
    for tensor in filter(is_external, stored_tensors(proto)):
        try:
            reference = reference_of(tensor)
            by_location.setdefault(reference.location, []).append((tensor, reference))
        except InputError as error:
            problems.append(str(error))
        del tensor.external_data[:]

    files: dict[str, Path] = {}
    for location, users in by_location.items():
        try:
            file = _locate(location, model)
            _require_length(file, location, max(reference.offset + reference.length for _, reference in users))
            files[location] = file
        except InputError as error:
            problems.append(str(error))

    programs: list[tuple[AttributeProto, Path]] = []
    for attribute in side_file_attributes(proto):
        location, attribute.s = text(attribute.s), b""
        attribute.ClearField("ref_attr_name")
        try:
            programs += [(attribute, _locate(location, model, "compiled data"))] if location else []
        except InputError as error:
            problems.append(str(error))
    found = list(dict.fromkeys([*files.values(), *(file for _, file in programs)]))

    try:
        folder = Path(os.path.commonpath([model.resolve().parent, *(file.parent for file in found)]))
    except ValueError:
        return model.parent, [], ["The model and its weights are on different drives. Put them in one folder."]
    for attribute, file in programs:
        attribute.s = file.relative_to(folder).as_posix().encode()
    budget = _INLINE_BUDGET_BYTES
    for location, file in files.items():
        relative = file.relative_to(folder).as_posix()
        for tensor, reference in by_location[location]:
            if reference.length <= min(INLINE_BYTES, budget):
                budget -= reference.length
                embed(tensor, read_span(file, reference.offset, reference.length))
            else:
                point_at(tensor, Reference(relative, reference.offset, reference.length))
    return folder, found, list(dict.fromkeys(problems))
