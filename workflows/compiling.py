"""Saving what a provider compiles when it loads a model, so that later loads need not compile it again."""

import os
import shutil
import statistics
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import onnx

from ..model.compiled import context_nodes, side_file_attributes, side_files
from ..model.errors import InputError
from ..model.files import atomic_file
from ..model.limits import MAX_PROTOBUF_BYTES
from ..model.protos import text
from ..model.saving import saved_bytes
from ..model.skeleton import parse_without_weights
from ..runtime.session import Session
from .destinations import check_destination

_CACHED_LOADS = 3


@dataclass(frozen=True)
class Compiled:
    cold_ms: float
    """Creating a session from the model as it was."""
    cached_ms: float
    """Creating one from the compiled model. Neither counts the start of the process or of the provider."""
    files: list[Path]
    """The model, then its side files."""


def save_compiled(
    session: Session, proto: onnx.ModelProto, output: Path, sources: Iterable[str | Path], embeds: bool | None = None
) -> Compiled | None:
    """Compiles `proto` with the session's settings, loads the result, and writes it. `tune` makes a move of this.

    `proto` has the user's names and the session's weights, as a `Candidate.proto` or `open_skeleton(...).proto` does.
    The program goes inside the model, which is then one file that `read_model` and `save_model` take like any other.
    If the weights pass 1 GB, or `embeds` is False, it goes beside it. The same target runs the result.

    None, with nothing written, if the provider compiles no part of the model. Raises `ProviderError`, and `InputError`
    where a file cannot be written or is one of the `sources`.
    """
    sources = list(sources)
    check_destination(output, sources)
    if not session.provider.compiles or context_nodes(proto):
        return None
    if embeds is None:
        embeds = saved_bytes(proto, session.weights_dir) < MAX_PROTOBUF_BYTES // 2
    original = session.with_model(proto)
    file = original.compile(verbose=False, embeds=embeds).require()
    compiled = onnx.load(file.path, load_external_data=False)
    if not context_nodes(compiled):
        return None
    compiled.ir_version = min(compiled.ir_version, proto.ir_version)  # Older runtimes refuse the newest.
    programs = {name: file.beside(name) for name in side_files(compiled)}
    cached = session.with_model(file)
    cached_ms = 1000 * statistics.median(cached.load(verbose=False).seconds for _ in range(_CACHED_LOADS))
    cold_ms = 1000 * original.load(verbose=False).seconds

    paths = {name: _side_path(output, number, sources) for number, name in enumerate(programs)}
    for attribute in side_file_attributes(compiled):
        attribute.s = paths[text(attribute.s)].name.encode() if attribute.s else b""
    with ExitStack() as files:  # All are whole before any replaces an earlier one, and the model comes last.
        files.enter_context(atomic_file(output)).write(compiled.SerializeToString())
        for name, program in programs.items():
            with program.path.open("rb") as content:
                shutil.copyfileobj(content, files.enter_context(atomic_file(paths[name])))
    return Compiled(cold_ms, cached_ms, [output, *paths.values()])


def _side_path(output: Path, number: int, sources: list[str | Path]) -> Path:
    """It replaces only a side file of the model that is itself being replaced."""
    path, own = output.with_name(f"{output.name}{f'.{number + 1}' * bool(number)}.bin"), []
    with suppress(InputError):  # There is no such model.
        own = side_files(parse_without_weights(output)[0])
    if os.path.lexists(path) and (path.name not in own or path.is_symlink()):
        raise InputError(f"Cannot write the compiled program to {path}, which is another file. Choose another name.")
    check_destination(path, sources)
    return path
