"""Reading an ONNX file without its weights: large tensors become references into the file itself."""

import mmap
import re
import warnings
from dataclasses import dataclass
from pathlib import Path

from google.protobuf import json_format, text_format
from google.protobuf.message import DecodeError
from onnx import ModelProto, load_model_from_string, parser

from .compiled import CONTEXT
from .errors import InputError
from .external import resolve_references
from .files import reading
from .limits import MAX_NESTING, MAX_PROTOBUF_BYTES, within_limits
from .sniffing import other_format, require_file, text_form
from .units import format_bytes
from .wire import MalformedError, Stripper, TruncatedError

_IR_VERSION_TAG = b"\x08"
_LINE_IN_ERROR = re.compile(r"(?:^(?=\d+:)|\bline:? )(\d+)")
_TEXT_ERRORS = (
    json_format.Error,
    text_format.Error,
    parser.ParseError,
    DecodeError,
    ValueError,
    RuntimeError,
    IndexError,
)


@dataclass
class Skeleton:
    proto: ModelProto
    weights_dir: Path
    """What the references are relative to: ONNX Runtime's `session.model_external_initializers_file_folder_path`."""
    data_files: list[Path]
    """The real files of external data, and of compiled programs."""
    problems: list[str]


def open_skeleton(path: Path) -> Skeleton:
    """The model with its own names. What is wrong with the weights is listed, so that the graph can still be drawn."""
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
    if form := text_form(path):
        return _parse_text(path, form), True
    with (
        reading(path),
        within_limits(path.name),
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        try:
            return _parse(data, path)
        except (MalformedError, DecodeError) as error:
            raise InputError(other_format(path) or _damage(path, data, error)) from error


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
    return proto, stripped.count(b"location") > stripper.references or CONTEXT.encode() in stripped


def _parse_text(path: Path, form: str) -> ModelProto:
    """Text has no bytes to refer to, so its weights stay in the message."""
    with reading(path):
        if path.stat().st_size > MAX_PROTOBUF_BYTES:
            raise InputError(f"{path.name} is too large to read as text. Save it in ONNX's binary form.")
        content = path.read_bytes()
    damaged = f"{path.name} begins like an ONNX model in the {form} form, but"
    try:
        with warnings.catch_warnings(action="ignore"):  # onnx calls its own text form experimental.
            proto = load_model_from_string(content.decode("utf-8-sig"), form)
    except _TEXT_ERRORS as error:
        # The parsers quote the line, which may hold weights, and refusals are logged.
        line = _LINE_IN_ERROR.search(str(error))
        place = f" at line {line[1]}" if line else ""
        raise InputError(f"{damaged} is damaged or cut short{place}. Export or download it again.") from None
    if not (proto.graph.node or proto.graph.output):
        raise InputError(f"{damaged} holds no graph. Export or download it again.")
    proto.ClearField("training_info")
    return proto


def _damage(path: Path, data: mmap.mmap, error: Exception) -> str:
    if isinstance(error, TruncatedError) and data[:1] == _IR_VERSION_TAG:
        return (
            f"{path.name} is cut short: it has {format_bytes(len(data))} of at least "
            f"{format_bytes(error.expected_bytes)}. Download or copy it again."
        )
    if "depth" in str(error).lower():
        return f"{path.name} nests subgraphs more than {MAX_NESTING} deep, which is beyond what onnxscope reads."
    return f"{path.name} is not an ONNX model, or is damaged: it holds no readable graph. Export or download it again."
