"""A reduced model's two files: the model, and its inputs beside it."""

import io
import os
import zipfile
from pathlib import Path

import numpy as np
import onnx

from ...model.errors import InputError
from ...model.files import write_atomically
from ...model.reader import file_sha256
from ...model.saving import save_model
from ...model.skeleton import parse_without_weights
from ...runtime.worker.values import Values
from ..destinations import check_destination


def check_output(output: Path, sources: list[str]) -> None:
    if output.suffix.lower() != ".onnx":
        raise InputError(f"The reduced model's name must end with .onnx, which {output.name} does not.")
    inputs = output.with_suffix(".npz")
    for path in (output, inputs):
        check_destination(path, sources)
    if os.path.lexists(inputs) and not _were_written_for(inputs, output):
        raise InputError(
            f"The reduced model's inputs would overwrite {inputs}, which does not belong to {output.name}. "
            "Move that file, or choose another name."
        )


def save_with_inputs(proto: onnx.ModelProto, weights_dir: Path, feeds: Values, output: Path) -> None:
    save_model(proto, weights_dir, output)
    write_atomically(output.with_suffix(".npz"), as_npz(feeds, _label(output)))


def _label(model: Path) -> bytes:
    """The archive's comment, which numpy ignores. It says which model the inputs were written for."""
    return f"Inputs of the model with SHA-256 {file_sha256(model)}".encode() if model.is_file() else b""


def _were_written_for(inputs: Path, model: Path) -> bool:
    if not (model.is_file() and inputs.is_file()):
        return False
    try:
        with zipfile.ZipFile(inputs) as archive:
            if archive.comment:
                return archive.comment == _label(model)
            names = {name.removesuffix(".npy").partition("/")[0] for name in archive.namelist()}
        # The first release wrote no label, but it signed the model, and named its inputs as nobody else would.
        proto = parse_without_weights(model)[0]
        return proto.producer_name == "onnxscope" and names == {value.name for value in proto.graph.input}
    except (OSError, zipfile.BadZipFile, InputError):
        return False


def as_npz(feeds: Values, comment: bytes = b"") -> bytes:
    arrays = {}
    for name, value in feeds.items():
        items = (
            {f"{name}/{index}": item for index, item in enumerate(value)} if isinstance(value, list) else {name: value}
        )
        arrays |= {key: item.astype(str) if item.dtype == object else item for key, item in items.items()}
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:  # np.savez cannot take a name such as `file`.
        archive.comment = comment
        for key, array in arrays.items():
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
    return content.getvalue()
