"""Which inputs and outputs of two models stand for each other, and the first one's values as the other takes them."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..graph import Graph, Tensor, element_bits
from ..units import format_shape, listed
from .generation import InputValue
from .loading import as_type, fits

Feeds = dict[str, InputValue]


class MismatchError(Exception):
    """The two models cannot be given the same values. The message says why, with `it` for the second model."""


class Pairing:
    """Tensors pair up by name, then by type and shape, then by the operator that makes them, and last by position."""

    def __init__(self, first: Graph, other: Graph) -> None:
        self.first, self.other = first, other
        self.inputs = _pairs(first, first.inputs, other, other.inputs)
        """The other's ids, by those of the first."""
        self.outputs = _pairs(first, first.outputs, other, other.outputs)
        by_name = {each.name: each.id for each in other.tensors.values() if each.overridable or each.id in other.inputs}
        defaults = (each for each in first.tensors.values() if each.overridable and each.name in by_name)
        self._fed = {each.id: by_name[each.name] for each in defaults} | self.inputs

    def renamed(self) -> list[tuple[str, str]]:
        """The first's name and the other's, for each pair whose names differ."""
        pairs = (self.inputs | self.outputs).items()
        names = ((self.first.tensors[first].name, self.other.tensors[other].name) for first, other in pairs)
        return [(first, other) for first, other in names if first != other]

    def require_inputs(self, supplied: Sequence[str] = ()) -> None:
        """An input that the user `supplied` may be missing from the other model, which may have it frozen."""
        if extra := _unpaired(self.other, [*self.inputs.values()]):
            raise MismatchError(f"It takes {extra}, which the first model does not.")
        if missing := _unpaired(self.first, [*self.inputs, *supplied]):
            raise MismatchError(f"It does not take {missing}, which the first model does.")
        for first, other in self.inputs.items():
            given, taken = self.first.tensors[first], self.other.tensors[other]
            if _kind(given) != _kind(taken):
                raise MismatchError(f"Its input `{taken.name}` is {_type(taken)}, and the first's is {_type(given)}.")
            if given.run_shape is not None:
                _require_shape(taken, given.run_shape)

    def unequal_input(self) -> str | None:
        """The name of an input of the other's that has other sizes for the run than the first's."""
        pairs = ((self.first.tensors[first], self.other.tensors[other]) for first, other in self.inputs.items())
        return next((taken.name for given, taken in pairs if given.run_shape != taken.run_shape), None)

    def shared(self, values: Mapping[str, InputValue]) -> tuple[Feeds, Feeds]:
        """The first's `values` for each model. Floats are rounded to the narrower type for both."""
        firsts, others = dict(values), {}
        for name in values.keys() & self._fed.keys():
            given, taken = self.first.tensors[name], self.other.tensors[self._fed[name]]
            others[taken.id] = _for(taken, values[name])
            if element_bits(taken.dtype) < element_bits(given.dtype):
                firsts[name] = _for(given, others[taken.id])
        return firsts, others


def _tensors(graph: Graph, names: list[str]) -> list[Tensor]:
    return [graph.tensors[name] for name in dict.fromkeys(names)]


def _pairs(first_graph: Graph, first_ids: list[str], other_graph: Graph, other_ids: list[str]) -> dict[str, str]:
    firsts, others = _tensors(first_graph, first_ids), _tensors(other_graph, other_ids)
    by_name = {each.name: each.id for each in others}
    pairs = {each.id: by_name[each.name] for each in firsts if each.name in by_name}

    def left() -> tuple[list[Tensor], list[Tensor]]:
        taken = set(pairs.values())
        return [each for each in firsts if each.id not in pairs], [each for each in others if each.id not in taken]

    def are_made_alike(first: Tensor, other: Tensor) -> bool:
        ours, theirs = first_graph.producer.get(first.id), other_graph.producer.get(other.id)
        return bool(ours and theirs and ours.op_type == theirs.op_type and _are_alike(first, other))

    for are_alike in (_are_alike, are_made_alike):
        firsts_left, others_left = left()
        for first in firsts_left:
            alike = [other for other in others_left if are_alike(first, other)]
            if len(alike) == 1 and sum(are_alike(each, alike[0]) for each in firsts_left) == 1:
                pairs[first.id] = alike[0].id
    firsts_left, others_left = left()
    if len(firsts_left) == len(others_left) and (len(others_left) == 1 or all(map(_are_alike, *left()))):
        pairs |= {first.id: other.id for first, other in zip(firsts_left, others_left, strict=True)}
    return pairs


def _are_alike(first: Tensor, other: Tensor) -> bool:
    ours, theirs = first.fixed_sizes, other.fixed_sizes
    if _kind(first) != _kind(other) or ours is None or theirs is None:
        return _kind(first) == _kind(other)
    return len(ours) == len(theirs) and all(
        None in sizes or len({*sizes}) == 1 for sizes in zip(ours, theirs, strict=True)
    )


def _kind(tensor: Tensor) -> tuple[str, bool, bool]:
    return tensor.container, "float" in (tensor.dtype or ""), tensor.dtype == "string"


def _type(tensor: Tensor) -> str:
    return f"{tensor.dtype}" + f" in a {tensor.container}" * (tensor.container != "tensor")


def _unpaired(graph: Graph, paired: Sequence[str]) -> str:
    """The names of the inputs that matter, and are not among `paired`."""
    read = (name for name in graph.inputs if name in graph.consumers or name in graph.outputs)
    return listed([f"`{graph.tensors[name].name}`" for name in read if name not in paired])


def _require_shape(tensor: Tensor, shape: Sequence[int]) -> None:
    if not (tensor.overridable or fits(tensor.shape, shape)):
        taken, given = format_shape(tensor.shape), format_shape(shape)
        raise MismatchError(f"Its input `{tensor.name}` is {taken}, and the first model's is {given}.")


def _for(tensor: Tensor, value: InputValue) -> InputValue:
    if isinstance(value, list):
        return [_converted(tensor, item) for item in value]
    _require_shape(tensor, value.shape)
    return _converted(tensor, value)


def _converted(tensor: Tensor, array: np.ndarray) -> np.ndarray:
    if "float" in array.dtype.name and array.dtype.kind != "f":  # NumPy does not know bfloat16 for a number.
        array = array.astype(np.float32)
    if (converted := as_type(array, tensor.dtype or "")) is None:
        raise MismatchError(f"Its input `{tensor.name}` is {tensor.dtype}, which cannot hold the first model's values.")
    return converted
