"""An image file as the value of an input."""

import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..errors import InputError
from ..graph import Dimension, Tensor
from ..limits import MAX_INPUT_BYTES
from ..protos import numpy_type
from ..units import counted, format_bytes, format_shape
from .recipe import ImageRecipe

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp")
# Only decoders that run no other program: Pillow hands EPS to Ghostscript.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP")
_MODES: dict[Dimension, str] = {1: "L", 3: "RGB", 4: "RGBA"}
_WHITE_8, _WHITE_16 = 255, 65535

_Box = tuple[float, float, float, float]
"""Left, top, right and bottom."""


def channel_axis(shape: Sequence[Dimension] | None) -> int | None:
    """-3 or -1 for a shape that an image can take; None for any other."""
    if shape is None:
        return -3
    if len(shape) not in (3, 4):
        return None
    fixed = next((axis for axis in (-3, -1) if shape[axis] in _MODES and (len(shape) == 4 or shape[axis] != 1)), None)
    return fixed or (-3 if shape[-3] == 1 or not isinstance(shape[-3], int) else None)


def read_image(path: Path, tensor: Tensor, shape: Sequence[Dimension] | None, recipe: ImageRecipe) -> np.ndarray:
    """RGB at the fixed sizes of `shape`. Floats run from 0 to 1 unless `recipe` says otherwise."""
    from PIL import Image, ImageOps

    axis = channel_axis(shape)
    if axis is None or tensor.dtype in (None, "string", "bool"):
        raise InputError(f"{path.name} is an image, but {tensor.name} is {tensor.dtype} {format_shape(shape)}.")
    shape = shape or [1, 3, None, None]
    sides = shape[-2:] if axis == -3 else shape[-3:-1]
    mode = _MODES.get(shape[axis], "RGB")
    batch = [size if isinstance(size, int) else 1 for size in shape[:-3]]
    try:
        with warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning):
            with Image.open(path, formats=_FORMATS) as opened:
                image = ImageOps.exif_transpose(opened) or opened.copy()
            (height, width), box = _framing(image.height, image.width, sides, recipe)
            if math.prod((*batch, height, width, len(mode), 4)) > MAX_INPUT_BYTES:
                raise InputError(f"{tensor.name} would pass the inputs' limit of {format_bytes(MAX_INPUT_BYTES)}.")
            pixels, white = _pixels(image, mode, (width, height), box, recipe.is_bicubic)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise InputError(f"{path.name} cannot be read as an image: {str(error).rstrip('.')}.") from error
    pixels = np.moveaxis(_scaled(pixels, white, tensor, path, recipe), -1, axis).astype(numpy_type(tensor.dtype))
    return np.broadcast_to(pixels, (*batch, *pixels.shape)).copy()


def _framing(height: int, width: int, sides: Sequence[Dimension], recipe: ImageRecipe) -> tuple[list[int], _Box]:
    """The height and width of the result, and the part of the image that it shows."""
    resized, is_to_scale = recipe.resize or (height, width), len(recipe.resize) == 1
    if is_to_scale:
        resized = [side * resized[0] // min(height, width) for side in (height, width)]
    wanted = zip(sides, recipe.crop or resized, strict=True)
    result = [side if isinstance(side, int) else size for side, size in wanted]
    kept = list(map(min, resized, recipe.crop or (result if is_to_scale else resized)))
    top, left = ((whole - part) // 2 for whole, part in zip(resized, kept, strict=True))
    x, y = ((left, left + kept[1]), (top, top + kept[0]))
    (x0, x1), (y0, y1) = [each * width / resized[1] for each in x], [each * height / resized[0] for each in y]
    return result, (x0, y0, x1, y1)


def _pixels(image: "Picture", mode: str, size: tuple[int, int], box: _Box, is_bicubic: bool) -> tuple[np.ndarray, int]:
    """Height by width by the channels of `mode`, and the value that means white."""
    from PIL import Image

    resampling = Image.Resampling.BICUBIC if is_bicubic else Image.Resampling.BILINEAR
    if not image.mode.startswith(("I", "F")):
        image = image.convert("RGBA")
        image = image if mode == "RGBA" else _on_a_background(image).convert(mode)
        return np.atleast_3d(np.asarray(image.resize(size, resampling, box))), _WHITE_8
    # Deep images are always grey, and Pillow's conversions clip them to 8 bits without scaling.
    white, values = 1 if image.mode == "F" else _WHITE_16, np.asarray(image, np.float32)
    if white == _WHITE_16 and not 0 <= values.min() <= values.max() <= white:
        raise ValueError("its integers are not from 0 to 65535, so their scale is unknown. Supply an .npy file")
    grey = np.asarray(Image.fromarray(values).resize(size, resampling, box))
    return np.dstack([np.full_like(grey, white) if band == "A" else grey for band in mode]), white


def _on_a_background(image: "Picture") -> "Picture":
    """Dropping the transparency would lose a shape that is drawn with it alone."""
    from PIL import Image, ImageStat

    drawn = ImageStat.Stat(image.convert("L"), image.getchannel("A"))
    is_light = drawn.sum[0] > drawn.count[0] * _WHITE_8 / 2
    return Image.alpha_composite(Image.new("RGBA", image.size, "black" if is_light else "white"), image)


def _scaled(pixels: np.ndarray, white: int, tensor: Tensor, path: Path, recipe: ImageRecipe) -> np.ndarray:
    if "float" in (tensor.dtype or ""):
        mean, deviation = (np.array(each, np.float32) for each in (recipe.mean or [0], recipe.deviation or [1]))
        if not {mean.size, deviation.size} <= {1, channels := pixels.shape[-1]}:
            raise InputError(
                f"{tensor.name} has {counted(channels, 'channel')}. Give --image-mean and --image-std one value, or "
                "one for each channel."
            )
        return (pixels / np.float32(white / recipe.white) - mean) / deviation
    if white == 1 and not 0 <= pixels.min() <= pixels.max() <= 1:
        raise InputError(
            f"{path.name} holds floats outside 0 to 1, and {tensor.name} is {tensor.dtype}. Supply an .npy file."
        )
    keeps_depth = white == _WHITE_16 and tensor.dtype in ("uint16", "int32", "uint32", "int64", "uint64")
    whole = np.rint(pixels * np.float32(1 if keeps_depth else _WHITE_8 / white))
    return whole - 128 if tensor.dtype == "int8" else whole
