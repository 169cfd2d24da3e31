"""The float model's outputs on the samples, and one figure for how far another model is from them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from ...compiler.quantization.results import OutputLoss
from ...model.errors import InputError
from ...model.inputs.pairing import MismatchError, Pairing
from ...model.inputs.samples import misfit
from ...model.reader import Model
from ...runtime.session import Session
from ...runtime.worker.values import Values, load_values, save_values
from ..accuracy.baseline import depending_on_chance
from ..accuracy.pooling import PooledTensor


@dataclass
class Loss:
    outputs: list[OutputLoss]

    @property
    def error(self) -> float:
        return max(max(each.error, each.channel_error or 0) for each in self.outputs)

    def under(self, ids: Mapping[str, str]) -> list[OutputLoss]:
        """With the ids that another model has for the outputs."""
        return [replace(each, tensor=ids[each.tensor]) for each in self.outputs if each.tensor in ids]


class Yardstick:
    """Expected outputs wait in `folder`, so memory does not grow with the samples."""

    def __init__(self, model: Model, read: Callable[[str], Values], folder: Path) -> None:
        """`read` gives a sample's feeds for `model`."""
        self.model, self._read, self._folder = model, read, folder
        noisy = depending_on_chance(model)
        self._outputs = [name for name in model.graph.outputs if name not in noisy]
        if not self._outputs:
            raise InputError("Every output depends on a random operator, so no error can be measured.")
        self._files: dict[str, Path] = {}

    def record(self, sample: str, expected: Values) -> None:
        """Before that sample is measured on."""
        file = self._files[sample] = self._folder / f"expected-{len(self._files)}.npz"
        save_values(str(file), expected)

    def expected_by_name(self, sample: str) -> Values:
        """Of the outputs that are judged."""
        values, tensors = load_values(str(self._files[sample])), self.model.graph.tensors
        return {tensors[each].name: values[each] for each in self._outputs if each in values}

    def feeds(self, sample: str, model: Model) -> Values:
        try:
            return Pairing(self.model.graph, model.graph).shared(self._read(sample))[1]
        except MismatchError as error:
            raise misfit(sample, model, str(error).replace("`", "")) from error

    def measure(self, session: Session, model: Model, samples: Iterable[str]) -> Loss:
        """`session` has `model`. Raises `ProviderError`."""
        with session:
            return self.pooled(model, ((each, session.run(self.feeds(each, model))) for each in samples))

    def pooled(self, model: Model, results: Iterable[tuple[str, Mapping[str, object]]]) -> Loss:
        """Of the outputs of `model` on each sample."""
        twins = Pairing(self.model.graph, model.graph).outputs
        pools = {name: PooledTensor() for name in self._outputs}
        for sample, actual in results:
            expected = load_values(str(self._files[sample]))
            for name, pool in pools.items():
                pool.add(expected.get(name), actual.get(twins.get(name, "")))
        return Loss([OutputLoss(name, pool.loss, *pool.small_channels()) for name, pool in pools.items()])
