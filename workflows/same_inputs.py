"""Several models at the same sizes, with the first one's input values."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ..model.dimensions import axis_name, sizes_meant_for
from ..model.folders.results import folder_of
from ..model.inputs.generation import make_inputs
from ..model.inputs.loading import load_inputs
from ..model.inputs.pairing import MismatchError, Pairing
from ..model.inputs.samples import Sample, Samples, misfit
from ..model.reader import Model
from ..model.shapes import with_dimensions
from ..runtime.worker.values import Values
from .request import Request
from .runs import Workload
from .stages import Stages, read_asked


class Follower(Workload):
    """A model that is run on the values of another."""

    def __init__(self, model: Model, supplied: Values, leader: Workload, pairing: Pairing) -> None:
        super().__init__(model, supplied, leader.seed)
        self.leader, self.pairing = leader, pairing

    @cached_property
    def feeds(self) -> Values:
        return make_inputs(self.model, self.pairing.shared(self.leader.feeds)[1], self.seed)


class SameInputs:
    """A size that one model fixes is used for all that leave it free. Raises `InputError` for a sample that misfits."""

    def __init__(self, request: Request, paths: Sequence[Path], data: Path | None) -> None:
        if (request.inputs or request.dims or request.run_dims) and (folder := folder_of(paths[0])):
            stages = Stages(request, folder)  # Some of them may be for its other stages.
            request = replace(stages.request_for(stages.main), part=request.part, phase=request.phase)
        self._request = request
        self._read = [read_asked(request, path) for path in paths]
        first, *others = (self._sized(model) for model in self._read)
        self.samples: Samples | None = None
        self.workloads = [self._lead(first, others, data)]
        self.mismatches: dict[int, str] = {}
        """By the index of each model that cannot take the first one's values: why. Its inputs are generated."""
        for index, model in enumerate(others, 1):
            try:
                self.workloads.append(self._follow(model))
            except MismatchError as error:
                self.workloads.append(Workload(model, {}, request.seed))
                self.mismatches[index] = str(error)

    def __iter__(self) -> Iterator[Sample]:
        return iter(self.samples or [Sample("", self.workloads[0].feeds)])

    def __len__(self) -> int:
        return len(self.samples) if self.samples else 1

    def sample(self, name: str) -> Sample:
        return self.samples.read(name) if self.samples else next(iter(self))

    def check_samples(self) -> Iterator[float]:
        """Yields the share that is done. A misfit is better named now than after the measuring."""
        followers = [each for each in self.workloads if isinstance(each, Follower)]
        for number, sample in enumerate(self.samples or ()):
            yield number / len(self)
            for follower in followers:
                try:
                    follower.pairing.shared(sample.feeds)
                except MismatchError as error:
                    raise misfit(sample.name, follower.model, str(error).replace("`", "")) from error

    def _lead(self, first: Model, others: list[Model], data: Path | None) -> Workload:
        request, wanted = self._request, dict[str, int]()
        for other in reversed(others):
            pairs = Pairing(first.graph, other.graph).inputs
            wanted |= _sizes_from(other, first, ((theirs, ours) for ours, theirs in pairs.items()), only_settled=True)
        pins = wanted | self._own(first, request.dims)
        supplied = load_inputs(first, request.inputs, pins, request.images)
        if data:
            self.samples = Samples(data, first, pins, request.images, supplied, request.seed)
            supplied = self.samples.supplied(next(iter(self.samples.files)))
        return Workload(self._sized(first, wanted, supplied) if wanted or supplied else first, supplied, request.seed)

    def _follow(self, model: Model) -> Follower:
        leader = self.workloads[0]
        pairing = Pairing(leader.model.graph, model.graph)
        pairing.require_inputs(list(leader.supplied))
        supplied = pairing.shared(leader.supplied)[1]
        if supplied or pairing.unequal_input():
            model = self._sized(model, _sizes_from(leader.model, model, pairing.inputs.items()), supplied)
            pairing = Pairing(leader.model.graph, model.graph)
        if name := pairing.unequal_input():
            raise MismatchError(f"Its input `{name}` cannot have the sizes of the first model's.")
        return Follower(model, supplied, leader, pairing)

    def _sized(self, model: Model, wanted: Mapping[str, int] = {}, supplied: Values | None = None) -> Model:
        pins, sizes = (self._own(model, each) for each in (self._request.dims, self._request.run_dims))
        return with_dimensions(model, pins, {**wanted, **sizes}, supplied)

    def _own(self, model: Model, sizes: Mapping[str, int]) -> dict[str, int]:
        return sizes_meant_for((model.as_read or model).graph, sizes, [each.graph for each in self._read])


def _guessed_axes(model: Model) -> set[str]:
    return {use for each in model.info.dimensions if each.source in ("guess", "config") for use in each.uses}


def _sizes_from(
    source: Model, target: Model, pairs: Iterable[tuple[str, str]], only_settled: bool = False
) -> dict[str, int]:
    """The sizes that `source` has where those of `target` are only guessed, by the names of the target's axes."""
    open_axes, unsettled, sizes = _guessed_axes(target), _guessed_axes(source) if only_settled else (), {}
    for ours, theirs in pairs:
        given, taken = source.graph.tensors[ours], target.graph.tensors[theirs]
        for axis, size in enumerate(given.run_shape or ()):
            if axis_name(taken, axis) in open_axes and axis_name(given, axis) not in unsettled:
                sizes[axis_name(taken, axis)] = size
    return sizes
