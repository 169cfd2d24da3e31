"""An image file as the value of an input."""

import math
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..graph import Dimension, Tensor
from ..limits import MAX_INPUT_BYTES
from ..protos import numpy_type
from ..units import format_bytes, format_shape

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp")
# Only decoders that run no other program: Pillow hands EPS to Ghostscript.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP")
_MODES: dict[Dimension, str] = {1: "L", 3: "RGB", 4: "RGBA"}


def channel_axis(shape: Sequence[Dimension] | None) -> int | None:
    """-3 or -1 for a shape that an image can take; None for any other."""
    if shape is None:
        return -3
    if len(shape) not in (3, 4):
        return None
    fixed = next((axis for axis in (-3, -1) if shape[axis] in _MODES and (len(shape) == 4 or shape[axis] != 1)), None)
    return fixed or (-3 if shape[-3] == 1 or not isinstance(shape[-3], int) else None)


def read_image(path: Path, tensor: Tensor, shape: Sequence[Dimension] | None) -> np.ndarray:
    """RGB, resized to the fixed sizes of `shape`, and from 0 to 1 unless the input is of integers."""
    from PIL import Image, ImageOps

    axis = channel_axis(shape)
    if axis is None or tensor.dtype in (None, "string", "bool"):
        raise InputError(f"{path.name} is an image, but {tensor.name} is {tensor.dtype} {format_shape(shape)}.")
    shape = shape or [1, 3, None, None]
    sides = shape[-2:] if axis == -3 else shape[-3:-1]
    batch = [size if isinstance(size, int) else 1 for size in shape[:-3]]
    try:
        with warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning):
            with Image.open(path, formats=_FORMATS) as opened:
                image = (ImageOps.exif_transpose(opened) or opened).convert(_MODES.get(shape[axis], "RGB"))
            own = (image.height, image.width)
            height, width = (side if isinstance(side, int) else size for side, size in zip(sides, own, strict=True))
            if math.prod((*batch, height, width, len(image.getbands()), 4)) > MAX_INPUT_BYTES:
                raise InputError(f"{tensor.name} would pass the inputs' limit of {format_bytes(MAX_INPUT_BYTES)}.")
            pixels = np.atleast_3d(np.asarray(image.resize((width, height), Image.Resampling.BILINEAR)))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise InputError(f"{path.name} cannot be read as an image: {str(error).rstrip('.')}.") from error
    if "float" in (tensor.dtype or ""):
        pixels = pixels / np.float32(255)
    elif tensor.dtype == "int8":
        pixels = pixels.astype(np.int16) - 128
    pixels = np.moveaxis(pixels, -1, axis).astype(numpy_type(tensor.dtype))
    return np.broadcast_to(pixels, (*batch, *pixels.shape)).copy()
