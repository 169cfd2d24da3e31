"""Reading an ONNX file without its weights: large tensors become references into the file itself."""

import mmap
from dataclasses import dataclass
from pathlib import Path

from google.protobuf.message import DecodeError
from onnx import ModelProto

from .errors import InputError
from .external import resolve_references
from .limits import MAX_NESTING
from .sniffing import other_format, require_file
from .units import format_bytes
from .wire import MalformedError, Stripper, TooLargeError, TruncatedError

_IR_VERSION_TAG = b"\x08"


@dataclass
class Skeleton:
    proto: ModelProto
    weights_dir: Path
    """What the references are relative to: ONNX Runtime's `session.model_external_initializers_file_folder_path`."""
    data_files: list[Path]
    """The real files of external data."""
    problems: list[str]


def read_skeleton(path: Path) -> tuple[ModelProto, Path]:
    """The model with its own names, and the folder of its weights. Raises if any weights are missing or refused."""
    skeleton = open_skeleton(path)
    if skeleton.problems:
        raise InputError(skeleton.problems[0])
    return skeleton.proto, skeleton.weights_dir


def open_skeleton(path: Path) -> Skeleton:
    """As `read_skeleton`, but what is wrong with the weights is listed, so that the graph can still be drawn."""
    path = Path(path)
    proto, may_refer_elsewhere = parse_without_weights(path)
    real = path.resolve()
    if not may_refer_elsewhere:
        return Skeleton(proto, real.parent, [], [])
    folder, files, problems = resolve_references(proto, path)
    return Skeleton(proto, folder, [file for file in files if file != real], problems)


def parse_without_weights(path: Path) -> tuple[ModelProto, bool]:
    """The model, its references unchecked, and whether it may have had references of its own."""
    require_file(path)
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            try:
                return _parse(data, path)
            except (MalformedError, DecodeError) as error:
                raise InputError(other_format(path) or _damage(path, data, error)) from error
    except TooLargeError as error:
        raise InputError(f"{path.name} {error}, which is beyond what onnxscope reads.") from error
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error


def _parse(data: mmap.mmap, path: Path) -> tuple[ModelProto, bool]:
    try:
        stripper = Stripper(data, path.resolve().name.encode())
    except UnicodeEncodeError as error:
        raise InputError("The file's name is not valid Unicode, which ONNX Runtime needs. Rename it.") from error
    stripped = stripper.model()
    proto = ModelProto.FromString(stripped)
    if not proto.HasField("graph") or not (proto.graph.node or proto.graph.output):
        raise MalformedError
    proto.ClearField("training_info")
    # Searching the bytes is far quicker than visiting every tensor.
    return proto, stripped.count(b"location") > stripper.references


def _damage(path: Path, data: mmap.mmap, error: Exception) -> str:
    if isinstance(error, TruncatedError) and data[:1] == _IR_VERSION_TAG:
        return (
            f"{path.name} is cut short: it has {format_bytes(len(data))} of at least "
            f"{format_bytes(error.expected_bytes)}. Download or copy it again."
        )
    if "depth" in str(error).lower():
        return f"{path.name} nests subgraphs more than {MAX_NESTING} deep, which is beyond what onnxscope reads."
    return f"{path.name} is not an ONNX model, or is damaged: it holds no readable graph. Export or download it again."
