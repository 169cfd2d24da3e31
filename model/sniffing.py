"""Saying what a file is when it is not an ONNX model in the usual, binary form."""

import logging
import os
import re
import stat
from itertools import islice
from pathlib import Path

from .errors import InputError
from .files import reading
from .units import format_bytes, listed

_MOST_FOLDERS = 2000
_HEAD_BYTES = 4096
_IR_VERSION_TAG = b"\x08"
_EXPORT_TORCH = "Export it with torch.onnx.export and open the .onnx file that this writes."
_TORCH_SUFFIXES = (".safetensors", ".pt", ".pth", ".ckpt")
_SIGNATURES = (
    (rb"(?is)(\xef\xbb\xbf)?\s*<(!doctype html|html|head|body|\?xml|!--)",
     "a web page, not a model. Download the file itself: use the site's download or 'raw' link."),
    (rb"(?s)....ORTM", "in ONNX Runtime's own .ort format, which is already optimized for one provider. "
     "Open the .onnx file that it was converted from."),
    (rb"(?s)....TFL3", "a TensorFlow Lite model. Convert it with tf2onnx and open the .onnx file that this writes."),
    (rb"GGUF", "a GGUF file of weights for llama.cpp, with no ONNX graph. Open an ONNX export of the model."),
    (rb"(?s)....\0\0\0\0\{\s*\"", "a safetensors file: weights with no graph. "
     "Export the model to ONNX, for example with optimum-cli export onnx."),
    (rb"(?s)PK\x03\x04.*(data\.pkl|constants\.pkl|archive_format)", f"a PyTorch file. {_EXPORT_TORCH}"),
    (rb"\x80[\x02-\x05]", f"a Python pickle, such as an older PyTorch checkpoint. {_EXPORT_TORCH}"),
    (rb"(?s)\x93NUMPY|PK\x03\x04.{26}[^\0]{1,200}\.npy", "a NumPy file. Open the model, and give this with --inputs."),
    (rb"(?s)\x89HDF|PK\x03\x04.*keras_version", "a Keras or HDF5 file. Convert it with tf2onnx."),
    (rb"(?s)PK\x03\x04|\x1f\x8b|7z\xbc\xaf|\xfd7zXZ|BZh|\x28\xb5\x2f\xfd|.{257}ustar",
     "an archive. Unpack it and open the .onnx file inside."),
    (rb"(?s)\x89PNG|\xff\xd8\xff|GIF8|RIFF....WEBP", "an image. Open the model, and give this with --inputs."),
    (rb"(\xef\xbb\xbf)?\s*[{\[]\s*[\"{\[]", "JSON text, not an ONNX model. Look for the .onnx file beside it."),
    (rb"\0{64}", "all zero bytes at its start, as an unfinished download is. Download it again."),
)  # fmt: skip
_MODEL_FIELD = (
    rb"(?i:ir_?version|opset_?import|producer_?(name|version)|domain|model_?version|doc_?string|graph|functions"
    rb"|metadata_?props)"
)
_BLANK = rb"(\xef\xbb\xbf)?(\s|#.*+)*+"
# By the onnx library's name for each form.
_TEXT_FORMS = {
    "json": _BLANK + rb'\{\s*"' + _MODEL_FIELD + rb'"\s*:',
    "textproto": _BLANK + _MODEL_FIELD + rb"\s*[:{]",
    "onnxtxt": _BLANK + rb"(<(\s|#.*+)*+" + _MODEL_FIELD + rb"\s*:|\w+\s*\([^()]*\)\s*=>)",
}


def require_file(path: Path) -> None:
    """Refuses all but a regular file with something in it: reading a pipe or a device may never end."""
    with reading(path):
        try:
            status = path.stat()
        except FileNotFoundError as error:
            if path.is_symlink():
                raise InputError(f"{path} is a link to a file that is gone. Download the model again.") from error
            raise InputError(f"{path} does not exist. Check the path.") from error
        if stat.S_ISDIR(status.st_mode):
            models = sorted(entry.name for entry in path.iterdir() if entry.suffix.lower() == ".onnx")
            advice = f"Open a model in it: {listed(models)}." if models else "It holds no .onnx file."
            if not models and (inner := _folders_with_models(path)):
                advice = f"Open a folder in it: {listed(inner)}."
            elif not models and any(entry.suffix.lower() in _TORCH_SUFFIXES for entry in path.iterdir()):
                advice += " Export its PyTorch weights first, for example with optimum-cli export onnx."
            raise InputError(f"{path} is a folder. {advice}")
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{path} is a pipe or a device. Save the model to a file and open that.")
    if not status.st_size:
        raise InputError(f"{path.name} is empty. Download or export it again.")


def _folders_with_models(path: Path) -> list[str]:
    """A download often has one for each device and precision."""
    near = islice(os.walk(path), _MOST_FOLDERS)
    found = (place for place, _, files in near if any(each.lower().endswith(".onnx") for each in files))
    return sorted(Path(place).relative_to(path).as_posix() for place in found)


def text_form(path: Path) -> str | None:
    """Which of ONNX's text forms the file begins like, whatever its name ends in."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except (OSError, ValueError) as error:  # Whoever opens it next tells the user.
        logging.getLogger(__name__).debug("%s cannot be read: %r", path.name, error)
        return None
    if head.startswith(_IR_VERSION_TAG):  # The usual case, which need not wait for the patterns to be compiled.
        return None
    return next((form for form, pattern in _TEXT_FORMS.items() if re.match(pattern, head)), None)


def lfs_advice(head: bytes) -> str | None:
    """What to say of a file that starts with `head`, if it is a Git LFS pointer."""
    if not head.startswith(b"version https://git-lfs"):
        return None
    size = re.search(rb"\nsize (\d{1,18})\b", head)
    real = f"the real file of {format_bytes(int(size[1]))}" if size else "the real file"
    return f"a Git LFS pointer, not {real}. Run `git lfs pull` in its repository, or download the file itself."


def other_format(path: Path) -> str | None:
    """A message for a file that failed to read as ONNX, if it is of a kind that we know."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    what = lfs_advice(head) or next((what for pattern, what in _SIGNATURES if re.match(pattern, head)), None)
    if not what and (owner := re.fullmatch(r"(?i)(.+\.onnx)[._]data(_\d+)?", path.name)):
        what = f"a model's weights, with no graph. Open {owner[1]}."
    if not what and path.name == "saved_model.pb":
        what = "a TensorFlow model. Convert it with tf2onnx and open the .onnx file that this writes."
    return what and f"{path.name} is {what}"
