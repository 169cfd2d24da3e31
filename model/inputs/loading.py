"""Reading the input values that a user supplies, and checking them against the model."""

import difflib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from ..configs import configured_recipe
from ..dimensions import axis_name
from ..errors import InputError
from ..files import reading
from ..graph import Dimension, Tensor
from ..protos import numpy_type
from ..reader import Model
from ..sniffing import lfs_advice
from ..units import format_shape, listed
from . import formats, images
from .generation import InputValue, takes_sequence
from .recipe import ImageRecipe

_SUFFIXES = (".npz", ".npy", ".pb", *images.SUFFIXES)
_NUMBERED = re.compile(r"input_(\d{1,6})")
_SEQUENCE_ITEM = re.compile(r"(?s)(.+)/(\d{1,6})")


def load_inputs(
    model: Model, specs: Sequence[str], pinned: Mapping[str, int] | None = None, recipe: ImageRecipe | None = None
) -> dict[str, InputValue]:
    """By tensor id. Each of `specs` is `PATH` or `NAME=PATH`, and later ones win. An image is resized to `pinned`."""
    loader = _Loader(model.as_read or model, pinned or {}, recipe)
    for spec in specs:
        tensor, path = loader.split(spec)
        with reading(path):
            loader.load_all(list(_files(path)), tensor)
    return loader.values


def load_files(
    model: Model, files: list[Path], pinned: Mapping[str, int], recipe: ImageRecipe | None
) -> dict[str, InputValue]:
    """`load_inputs` for the files of one sample."""
    loader = _Loader(model, pinned, recipe)
    with reading(files[0]):
        loader.load_all(files, None)
    return loader.values


def _files(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif not path.is_dir():
        raise InputError(f"There is no input file {path}. Check the path.")
    elif (
        found := [file for file in sorted(path.glob("input_*.pb")) or sorted(path.glob("*.npy")) if file.is_file()]
    ) or (found := input_files(path)):
        yield from found
    else:
        raise InputError(f"The folder {path} holds no input_0.pb and no .npy file. Name the file itself.")


def input_files(entry: Path) -> list[Path]:
    """Those in a folder, or the file itself. Hidden files and files of other kinds are left out."""
    files = [entry]
    if entry.is_dir():
        # ONNX's test data keeps the expected outputs beside the inputs.
        files = [each for each in sorted(entry.iterdir()) if not each.match("output_[0-9]*")]
    return [each for each in files if _is_input_file(each)]


def _is_input_file(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES and not path.name.startswith(".") and path.is_file()


class _Loader:
    def __init__(self, model: Model, pinned: Mapping[str, int], recipe: ImageRecipe | None) -> None:
        tensors = model.graph.tensors
        self._required = [tensors[name] for name in model.graph.inputs]
        self._by_name = {tensors[value.name].name: tensors[value.name] for value in model.proto.graph.input}
        self._by_name = {name: each for name, each in self._by_name.items() if each.role == "input" or each.overridable}
        self._model, self._pinned, self._recipe = model, pinned, recipe or ImageRecipe()
        self.values: dict[str, InputValue] = {}

    def split(self, spec: str) -> tuple[Tensor | None, Path]:
        """Names and paths may both hold '='."""
        if "=" not in spec or os.path.exists(spec):
            return None, Path(spec).expanduser()
        named = [name for name in self._by_name if spec.startswith(f"{name}=")]
        name = max(named, key=len, default=spec.partition("=")[0])
        return self._named(name, "--inputs"), Path(spec[len(name) + 1 :]).expanduser()

    def _named(self, name: str, source: str) -> Tensor:
        if name in self._by_name:
            return self._by_name[name]
        real = [tensor.name for tensor in self._required]
        close = difflib.get_close_matches(name, real, 1)
        inputs = f"Its inputs are {listed(real, 12)}." if real else "It has no inputs."
        hint = f" Did you mean {close[0]}?" if close else ""
        raise InputError(f"{source} names {name}, which is not an input of the model. {inputs}{hint}")

    def _meant_for(self, path: Path, candidates: list[Tensor]) -> Tensor:
        """For a file that names no input: the one that the file is called after, or the only one that could be."""
        if path.stem in self._by_name and not self._is_numbered_by_position(path):
            return self._by_name[path.stem]
        if (number := _NUMBERED.fullmatch(path.stem)) and int(number[1]) < len(self._required):
            return self._required[int(number[1])]
        for choice in (self._required, candidates, [each for each in candidates if each.id not in self.values]):
            if len(choice) == 1:
                return choice[0]
        names = [tensor.name for tensor in self._required]
        if not names:
            raise InputError(f"The model has no inputs, so {path.name} cannot be used.")
        raise InputError(f"Say which input {path.name} is for, as NAME={path}. The inputs are {listed(names, 12)}.")

    def _is_numbered_by_position(self, path: Path) -> bool:
        """Keras calls its first input input_1, which in ONNX's test data is the file of the second."""
        if not _NUMBERED.fullmatch(path.stem):
            return False
        starts_at_zero = path.with_stem("input_0").exists()
        if path.suffix.lower() == ".pb":
            return starts_at_zero or not path.with_stem(f"input_{len(self._required)}").exists()
        return starts_at_zero and "input_0" not in self._by_name

    def load_all(self, files: list[Path], tensor: Tensor | None) -> None:
        """The files of one folder have no order by which one could win over another."""
        sources: dict[str, Path] = {}
        for file in files:
            before = dict(self.values)
            self.load(file, tensor)
            for fed in (key for key, value in self.values.items() if value is not before.get(key)):
                if (other := sources.setdefault(fed, file)) != file:
                    raise InputError(
                        f"{other.name} and {file.name} would both feed {self._model.graph.tensors[fed].name}. "
                        "Give each file as NAME=PATH."
                    )

    def load(self, path: Path, tensor: Tensor | None) -> None:
        with path.open("rb") as file:
            head = file.read(200)
        if head.startswith(b"PK"):
            self._load_npz(path, tensor)
        elif head.startswith(b"\x93NUMPY"):
            self._load_array(formats.read_npy(path), path, tensor)
        elif advice := lfs_advice(head):
            raise InputError(f"{path.name} is {advice}")
        elif path.suffix.lower() in images.SUFFIXES:
            candidates = [each for each in self._required if images.channel_axis(each.shape)]
            tensor = tensor or self._meant_for(path, candidates)
            recipe = self._recipe.over(configured_recipe(self._model.path))
            self.values[tensor.id] = images.read_image(path, tensor, self._pinned_shape(tensor), recipe)
        elif path.suffix.lower() == ".pb":
            tensor = tensor or self._by_name.get(formats.name_in_pb(path)) or self._meant_for(path, self._required)
            self._accept(tensor, formats.read_pb(path, tensor.container), path)
        else:
            raise InputError(f"{path.name} is not an .npy, .npz, ONNX .pb or image file. Save it with numpy.save.")

    def _load_npz(self, path: Path, tensor: Tensor | None) -> None:
        arrays = formats.read_npz(path)
        by_position = {f"arr_{index}": each.name for index, each in enumerate(self._required)}
        if tensor is None and arrays.keys() == by_position.keys() and by_position.keys().isdisjoint(self._by_name):
            arrays = {by_position[key]: array for key, array in arrays.items()}
        if tensor is None and list(arrays) != ["arr_0"]:
            for name, value in self._with_sequences(arrays).items():
                self._accept(self._named(name, path.name), value, path)
        elif tensor is not None and tensor.name in arrays:
            self._accept(tensor, arrays[tensor.name], path)
        elif tensor is not None and takes_sequence(self._model, tensor):
            self._accept(tensor, list(arrays.values()), path)
        elif len(arrays) == 1:
            self._load_array(next(iter(arrays.values())), path, tensor)
        else:
            raise InputError(f"{path.name} has no array for that input. It holds {listed(list(arrays)) or 'nothing'}.")

    def _with_sequences(self, arrays: Mapping[str, np.ndarray]) -> dict[str, InputValue]:
        """`arrays`, with NAME/0, NAME/1 and so on gathered into the sequence NAME."""
        values: dict[str, InputValue] = {}
        items: dict[str, dict[int, np.ndarray]] = {}
        for key, array in arrays.items():
            item = None if key in self._by_name else _SEQUENCE_ITEM.fullmatch(key)
            if item and item[1] in self._by_name and takes_sequence(self._model, self._by_name[item[1]]):
                items.setdefault(item[1], {})[int(item[2])] = array
            else:
                values[key] = array
        for name, found in items.items():
            values[name] = [found[index] for index in sorted(found)]
        return values

    def _load_array(self, array: np.ndarray, path: Path, tensor: Tensor | None) -> None:
        candidates = [each for each in self._required if fits(each.shape, array.shape)]
        self._accept(tensor or self._meant_for(path, candidates), array, path)

    def _pinned_shape(self, tensor: Tensor) -> list[Dimension] | None:
        if tensor.shape is None:
            return None
        return [
            size
            if isinstance(size, int)
            else self._pinned.get(size or "", self._pinned.get(axis_name(tensor, axis), size))
            for axis, size in enumerate(tensor.shape)
        ]

    def _accept(self, tensor: Tensor, value: InputValue, path: Path) -> None:
        if tensor.container == "map" or tensor.dtype is None:
            raise InputError(f"The input {tensor.name} is not a tensor of a known type, so it cannot be supplied.")
        if isinstance(value, list) or takes_sequence(self._model, tensor):
            rows = value if isinstance(value, list) else np.atleast_1d(value)
            self.values[tensor.id] = [_checked(tensor, np.asarray(row), path) for row in rows]
        else:
            self.values[tensor.id] = _checked(tensor, value, path)


def fits(declared: Sequence[Dimension] | None, shape: Sequence[int]) -> bool:
    if declared is None:
        return True
    sizes = zip(declared, shape, strict=False)
    return len(declared) == len(shape) and all(want == have for want, have in sizes if isinstance(want, int))


def _checked(tensor: Tensor, array: np.ndarray, path: Path) -> np.ndarray:
    if not tensor.overridable and not fits(tensor.shape, array.shape):
        hint = " Add a leading batch axis." if fits(tensor.shape, (1, *array.shape)) else ""
        raise InputError(
            f"{tensor.name} in {path.name} has shape {format_shape(array.shape)}, "
            f"but the model takes {format_shape(tensor.shape)}.{hint}"
        )
    converted = as_type(array, tensor.dtype or "")
    if converted is None:
        raise InputError(
            f"{tensor.name} in {path.name} is {'text' if array.dtype.kind in 'USO' else array.dtype}, but the model "
            f"takes {tensor.dtype}, which cannot hold its values. Save it as {tensor.dtype}."
        )
    return converted


def as_type(array: np.ndarray, dtype: str) -> np.ndarray | None:
    """`array` as `dtype`, if nothing is lost but the rounding of floats."""
    wanted = numpy_type(dtype)
    if dtype == "string":
        if array.dtype.kind == "S":
            array = np.char.decode(array, errors="replace")
        return np.asarray(array, object) if array.dtype.kind in "UO" else None
    if array.dtype.kind == "V" and not array.dtype.names and array.dtype.itemsize == wanted.itemsize:
        # NumPy saves bfloat16 and the 8-bit floats as plain bytes.
        return np.asarray(array, order="C").view(wanted) if wanted.isbuiltin != 1 else None
    if array.dtype != wanted and array.dtype.kind not in "biuf":
        return None
    with np.errstate(all="ignore"):
        converted = array.astype(wanted, order="C", copy=False)
        if array.dtype == wanted:
            return converted
        is_kept = np.isfinite(converted) == np.isfinite(array) if "float" in dtype else converted == array
    return converted if np.all(is_kept) else None
