"""Writing a tensor's values into a folder of .npy files, and mapping those."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from ...model.errors import InputError
from ...model.limits import MAX_INPUT_BYTES
from ...model.units import format_error
from ..accuracy.agreement import difference
from .results import Layer, Part, Role
from .statistics import CHUNK, is_text, statistics_of


def mapped(file: Path) -> np.ndarray:
    """Keep it only for one read: the pages that it touches count as memory, and Windows cannot delete its file."""
    return np.load(file, mmap_mode="r", allow_pickle=False)


def plain_type(dtype: np.dtype) -> np.dtype:
    """A type of numpy's own that holds every value of `dtype`, which may be int4, float8 or bfloat16."""
    if dtype.type.__module__ == "numpy":
        return dtype
    return np.dtype("uint8" if dtype.name.startswith("uint") else "int8" if dtype.name.startswith("int") else "float32")


class ArrayFolder:
    def __init__(self, folder: Path) -> None:
        self._names = (folder / f"{number}.npy" for number in itertools.count())

    def write(self, array: np.ndarray) -> Path:
        if array.dtype == object:
            if 4 * array.size * max(map(len, array.flat), default=0) > MAX_INPUT_BYTES:
                raise InputError("These strings are too long to be shown.")
            array = array.astype(str)
        return self.write_chunks(array.shape, array.dtype, [array])

    def write_chunks(self, shape: Sequence[int], dtype: np.dtype, chunks: Iterable[np.ndarray]) -> Path:
        """`chunks` follow each other in the flattened array."""
        path, dtype = next(self._names), plain_type(dtype)
        header = {"descr": dtype.str, "fortran_order": False, "shape": tuple(map(int, shape))}
        try:
            with path.open("wb") as file:
                np.lib.format.write_array_header_1_0(file, header)
                file.writelines(np.ascontiguousarray(chunk, dtype).reshape(-1).view(np.uint8).data for chunk in chunks)
        except OSError as error:
            raise InputError(f"Cannot write the values to {path.parent}: {error.strerror or error}.") from error
        return path

    def compared(self, title: str, expected: Layer, actual: Layer) -> list[Part]:
        """One part with the difference, or one part each where the shapes differ."""
        wanted, got = mapped(expected.file), mapped(actual.file)
        found = difference(wanted, got)
        if wanted.shape != got.shape or is_text(wanted) != is_text(got):
            summary = f"The two cannot be held against each other: {found.defect or 'only one is text'}."
            return [part_of(f"{title} {each.title}".strip(), each, summary=summary) for each in (expected, actual)]
        dtype = np.dtype(bool) if is_text(wanted) else np.result_type(wanted, got, np.float32)
        file = self.write_chunks(wanted.shape, dtype, _differences(wanted.reshape(-1), got.reshape(-1), dtype))
        gap = layer_of("Differs" if is_text(wanted) else "Actual − expected", file, "difference")
        if gap.statistics.zeros == wanted.size:
            summary = "Every value is the same."
        elif found.is_exact_type:
            summary = f"{wanted.size - gap.statistics.zeros:,} of {wanted.size:,} values differ."
        elif found.defect:
            summary = f"{found.defect}."
        else:
            summary = f"The error is {format_error(found.error)} of the expected values."
        return [part_of(title, expected, actual, gap, summary=summary)]


def _differences(expected: np.ndarray, actual: np.ndarray, dtype: np.dtype) -> Iterator[np.ndarray]:
    for start in range(0, expected.size, CHUNK):
        wanted, got = expected[start : start + CHUNK], actual[start : start + CHUNK]
        if is_text(wanted):
            yield wanted != got
        elif wanted.dtype.kind in "iu" and got.dtype == wanted.dtype:
            # As floats, two large integers could round to the same number.
            apart = np.maximum(got, wanted).astype(np.uint64) - np.minimum(got, wanted).astype(np.uint64)
            yield apart.astype(dtype) * np.where(got < wanted, -1, 1)
        else:
            with np.errstate(all="ignore"):
                is_same = (wanted == got) | (np.isnan(wanted) & np.isnan(got))
                yield np.where(is_same, 0, got.astype(dtype) - wanted.astype(dtype))


def layer_of(title: str, file: Path, role: Role = "values") -> Layer:
    return Layer(title, role, file, statistics_of(mapped(file)))


def part_of(title: str, *layers: Layer, summary: str = "") -> Part:
    return Part(title, mapped(layers[0].file).shape, list(layers), summary)
