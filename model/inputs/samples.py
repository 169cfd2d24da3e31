"""A folder of samples for a model. Each is read when it is asked for, so memory does not grow with their number."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from ..errors import InputError
from ..files import reading
from ..reader import Model
from ..shapes import with_dimensions
from ..units import listed
from .generation import InputValue, make_inputs
from .loading import input_files, load_files
from .recipe import ImageRecipe


@dataclass
class Sample:
    name: str
    """Of its file or sub-folder; empty where it comes from no folder."""
    feeds: dict[str, InputValue]
    """A value for every input, by tensor id."""


def sample_files(folder: Path) -> dict[str, list[Path]]:
    """By the name of each sample, in the order of the names. Raises `InputError` if there is none."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. --data takes a folder of samples, and --inputs a single file.")
    with reading(folder):
        found = {each.name: input_files(each) for each in sorted(folder.iterdir()) if not _is_hidden(each)}
    if not any(found.values()):
        raise InputError(f"{folder} holds no sample. Each is an .npz, .npy or image file, or a sub-folder of those.")
    return {name: files for name, files in found.items() if files}


def _is_hidden(path: Path) -> bool:
    return path.name.startswith(".") or path.name == "__MACOSX"


class Samples:
    """It can be gone through any number of times, and a slice of it is another. A misfit raises `InputError`."""

    def __init__(
        self,
        folder: Path,
        model: Model,
        pinned: Mapping[str, int] | None = None,
        recipe: ImageRecipe | None = None,
        shared: Mapping[str, InputValue] | None = None,
        seed: int = 0,
    ) -> None:
        """Images are resized to `pinned`. `shared` has values for inputs that a sample leaves out, by tensor id."""
        self.files = sample_files(Path(folder))
        self._model, self._pinned, self._recipe = model.as_read or model, pinned or {}, recipe
        self._shared, self._seed = dict(shared or {}), seed
        self._sized: tuple[object, Model] | None = None
        self._first = next(iter(self.files))
        self._given = self.supplied(self._first).keys() & set(model.graph.inputs)
        self.generated = [name for name in model.graph.inputs if name not in self._given]
        """The inputs that no sample has. They are generated, at the sizes of each."""

    def __len__(self) -> int:
        return len(self.files)

    def __iter__(self) -> Iterator[Sample]:
        return map(self.read, self.files)

    def __getitem__(self, part: slice) -> Self:
        other = copy.copy(self)
        other.files = dict(list(self.files.items())[part])
        return other

    def supplied(self, name: str) -> dict[str, InputValue]:
        """What the sample's files hold, with the shared values."""
        try:
            return self._shared | load_files(self._model, self.files[name], self._pinned, self._recipe)
        except InputError as error:
            raise misfit(name, self._model, error) from error

    def read(self, name: str) -> Sample:
        supplied, graph = self.supplied(name), self._model.graph
        if odd := [graph.tensors[each].name for each in graph.inputs if (each in supplied) != (each in self._given)]:
            raise InputError(
                f"Only one of the samples {self._first} and {name} has {listed(odd)}. Give them all the same inputs."
            )
        try:
            return Sample(name, make_inputs(self._at_sizes_of(supplied), supplied, self._seed))
        except InputError as error:
            raise misfit(name, self._model, error) from error

    def _at_sizes_of(self, supplied: Mapping[str, InputValue]) -> Model:
        """Inferring shapes takes longer than many a run, so it is done only for inputs that must be generated."""
        if not self.generated:
            return self._model
        shapes = {name: np.shape(value) for name, value in supplied.items() if isinstance(value, np.ndarray)}
        if not self._sized or self._sized[0] != shapes:
            self._sized = shapes, with_dimensions(self._model, self._pinned, supplied=supplied)
        return self._sized[1]


def pick_evenly(names: Sequence[str], most: int) -> list[str]:
    count = min(most, len(names))
    return [names[number * len(names) // count] for number in range(count)]


def misfit(sample: str, model: Model, cause: object) -> InputError:
    return InputError(f"The sample {sample} does not fit {model.path.name}. {cause}")
