"""Values that the user keeps in a report, and showing them again."""

import base64
import io
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...model.errors import InputError
from ...model.units import format_bytes, format_shape
from .files import ArrayFolder, layer_of, mapped, part_of
from .results import KeptArray, KeptTensor, Part, TensorValues

MOST_ARRAY_BYTES = 2**20
MOST_REPORT_BYTES = 2**24


def block_around(shape: Sequence[int], index: Sequence[int], most: int) -> tuple[slice, ...]:
    """At most `most` elements. Leading axes are cut first, and the last two alike, so that a picture stays one."""
    sizes, long = list(shape), [axis for axis, size in enumerate(shape) if size > 1]
    for axis in long[:-2]:
        sizes[axis] = max(1, min(sizes[axis], most * sizes[axis] // max(1, math.prod(sizes))))
    while long and math.prod(sizes) > most:
        longest = max(long[-2:], key=sizes.__getitem__)
        sizes[longest] = (sizes[longest] + 1) // 2
    starts = [max(0, min(at - size // 2, whole - size)) for at, size, whole in zip(index, sizes, shape, strict=True)]
    return tuple(slice(start, start + size) for start, size in zip(starts, sizes, strict=True))


def with_kept(
    earlier: Sequence[KeptTensor], tensor: str, values: TensorValues, part: Part, index: Sequence[int]
) -> list[KeptTensor]:
    """Of a large tensor, only the block around `index` is kept. It replaces what was kept of the same tensor."""
    layers = [layer for layer in part.layers if layer.role != "difference"]
    widest = max(mapped(layer.file).itemsize for layer in layers)
    block, arrays = block_around(part.shape, index, max(1, MOST_ARRAY_BYTES // max(1, widest))), []
    for layer in layers:
        np.save(content := io.BytesIO(), np.array(mapped(layer.file)[(*block, ...)]))
        arrays.append(KeptArray(layer.title, layer.role, base64.b64encode(content.getbuffer()).decode()))
    kept = KeptTensor(tensor, values.name, values.kind, arrays, list(values.notes))
    if part.title:
        kept.notes.append(f"Only “{part.title}” was kept.")
    if tuple(each.stop - each.start for each in block) != part.shape:
        spans = ", ".join(f"{each.start}:{each.stop}" for each in block)
        kept.notes.append(
            f"This is the block [{spans}] of {format_shape(part.shape)}. Indices and figures are its own."
        )
    every = [*(each for each in earlier if each.tensor != tensor), kept]
    if sum(len(array.npy) for each in every for array in each.arrays) > MOST_REPORT_BYTES:
        raise InputError(
            f"A report keeps at most {format_bytes(MOST_REPORT_BYTES)} of values. "
            "Remove another tensor from it, or save this one as .npy."
        )
    return every


def restore_kept(kept: KeptTensor, folder: Path) -> TensorValues:
    arrays, layers = ArrayFolder(folder), []
    try:
        for each in kept.arrays:
            # Mapping refuses a header that claims more values than there are, where loading would make room for them.
            (claimed := folder / "kept.npy").write_bytes(base64.b64decode(each.npy))
            layers.append(layer_of(each.title, arrays.write(mapped(claimed)), each.role))
        if [layer.role for layer in layers] == ["expected", "actual"]:
            parts = arrays.compared("", *layers)
        else:
            parts = [part_of("", *layers)]
        if any(mapped(layer.file).shape != part.shape for part in parts for layer in part.layers):
            raise ValueError("The arrays have different shapes.")
    except (ValueError, TypeError, IndexError, EOFError) as error:
        raise InputError("The values kept in this report are damaged.") from error
    return TensorValues(kept.name, kept.kind, parts, ["Kept in the report.", *kept.notes])
