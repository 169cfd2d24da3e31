"""The samples to calibrate on, and those that are held back to judge on."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from ...compiler.placement.failures import explain_failure
from ...model.errors import InputError
from ...model.inputs.generation import make_inputs
from ...model.inputs.loading import fits
from ...model.inputs.pairing import Pairing
from ...model.inputs.samples import misfit, pick_evenly
from ...model.reader import Model
from ...model.units import format_shape, listed
from ...profiler.accuracy.agreement import difference
from ...profiler.sensitivity.yardstick import Yardstick
from ...runtime.results import ProviderError
from ...runtime.session import Session
from ...runtime.worker.values import Values
from ..analysis import Analysis
from ..same_inputs import SameInputs
from ..search.fidelity import Named
from .exact import exact_cpu

GENERATED = (
    "The inputs were generated, so this model is fit for placement and timing only. "
    "Its ranges and its error say nothing about real inputs: give those with --data."
)
_GENERATED_SAMPLES = 8
_HELD_BACK_ONE_IN, MOST_JUDGED = 4, 64
_FEW_SAMPLES = 8
_MOST_CHECKED, _MOST_SURVEYED, _SURVEY_FLOPS = 4, 32, 2e11


class SampleSets:
    """Samples go by name: that of their file or sub-folder, or a number where there is no folder."""

    def __init__(self, inputs: SameInputs) -> None:
        self._folder, self._workload = inputs.samples, inputs.workloads[0]
        graph = self._workload.model.graph
        self._generated = [graph.tensors[name].name for name in graph.inputs if name not in self._workload.supplied]
        if self._folder:
            self.names = list(self._folder.files)
        else:
            self.names = [f"{n}" for n in range(1 if self._workload.supplied else _GENERATED_SAMPLES)]
        # Spread over the folder, since its names may be in the order of classes or of time.
        every = max(min(_HELD_BACK_ONE_IN, len(self.names)), -(-len(self.names) // MOST_JUDGED))
        self.judging = self.names[every - 1 :: every]
        self.calibrating = sorted(set(self.names) - set(self.judging)) or self.names
        self.checking = pick_evenly(self.calibrating, _MOST_CHECKED)
        """A few, for checks of exact changes."""
        affordable = int(_SURVEY_FLOPS / max(self._workload.model.info.flops, 1))
        self.surveying = pick_evenly(self.calibrating, min(max(affordable, _MOST_CHECKED), _MOST_SURVEYED))
        """As many as there is time to run again. The few to measure each layer on are chosen among them."""

    @property
    def is_generated(self) -> bool:
        return not self._workload.supplied

    @property
    def files(self) -> list[Path]:
        return [file for files in self._folder.files.values() for file in files] if self._folder else []

    def caution(self, is_calibrated: bool) -> str:
        if self.is_generated:
            return GENERATED
        if self._generated:
            names = listed([f"`{name}`" for name in self._generated])
            return f"No values were given for {names}. They were generated, so the error on real inputs may differ."
        if len(self.names) == 1 and is_calibrated:
            return (
                "One sample set the ranges and judged them, so other inputs may fare far worse. Give more with --data."
            )
        if len(self.names) < _FEW_SAMPLES:
            few = "is only one sample" if len(self.names) == 1 else f"are only {len(self.names)} samples"
            return f"There {few}, so the error is a rough figure. A few dozen are better."
        return ""

    def on(self, name: str) -> str:
        """For a sentence on what happens with that sample."""
        return (
            f"on the sample {name}" if self._folder else "on generated inputs" if self.is_generated else "on --inputs"
        )

    def unjudged(self, expected: Iterable[Named]) -> list[str]:
        """A sentence on the outputs for which `expected` has no number, since their error of 0 would say nothing.

        Raises `InputError` if that is all of them, on real samples. Generated ones promise nothing in any case.
        """
        graph = self._workload.model.graph
        blank = outputs = [graph.tensors[each].name for each in dict.fromkeys(graph.outputs)]
        for values in expected:
            if not (blank := [name for name in blank if not difference(values.get(name), values.get(name)).elements]):
                return []
        if blank == outputs and not self.is_generated:
            raise InputError(
                "No error can be measured: on the samples that are judged, the float model's outputs are empty or NaN. "
                "Give samples for which it has an answer, and check how they are prepared."
            )
        names = listed([f"`{name}`" for name in blank])
        return [f"The error of {names} is unknown: the float model's values are empty, NaN or random."]

    def some(self, most: int) -> list[str]:
        return pick_evenly(self.names, most)

    def read(self, name: str) -> Values:
        workload = self._workload
        if self._folder:
            return self._folder.read(name).feeds
        return workload.feeds if name == "0" else make_inputs(workload.model, {}, workload.seed + int(name))

    def check(self, sized: Model, progress: Callable[[str, float], None]) -> None:
        """A misfit is better named now than minutes later. `sized` has the sizes that the result will have."""
        for name in counting(self._folder.files if self._folder else (), "Checking the samples", progress):
            arrays = ((each, value) for each, value in self.read(name).items() if isinstance(value, np.ndarray))
            for tensor, value in ((sized.graph.tensors[each], value) for each, value in arrays):
                if not fits(tensor.shape, value.shape):
                    given, pinned = format_shape(value.shape), format_shape(tensor.shape)
                    cause = f"Its {tensor.name} is {given}, and the model is pinned to {pinned}."
                    raise misfit(name, sized, f"{cause} Pad or resize all samples to the sizes that you will use.")
                if value.dtype.kind == "f" and np.isnan(value).any():
                    raise misfit(name, sized, f"Its {tensor.name} holds NaN.")

    def yardstick(self, analysis: Analysis, reference: Model, folder: Path, names: list[str]) -> Yardstick:
        """With the outputs of `reference` on those samples."""
        pairing = Pairing(self._workload.model.graph, reference.graph)
        yardstick = Yardstick(reference, lambda name: pairing.shared(self.read(name))[1], folder)
        with exact_cpu(analysis, reference) as cpu:
            for name in counting(dict.fromkeys(names), "Running the float model", analysis.observer.progress):
                yardstick.record(name, self.run(cpu, reference, name, yardstick))
        return yardstick

    def run(self, cpu: Session, model: Model, name: str, yardstick: Yardstick) -> Values:
        """A float model that fails on one sample is that sample's fault."""
        try:
            return cpu.run(yardstick.feeds(name, model))
        except ProviderError as error:
            if error.failure.stage != "run" or error.failure.kind != "error":
                raise
            why = explain_failure(error, model.graph, cpu.provider).message.replace("`", "")
            raise (misfit(name, model, why) if self._folder else InputError(why)) from error


def counting(names: Iterable[str], stage: str, progress: Callable[[str, float], None]) -> Iterator[str]:
    names = list(names)
    for number, name in enumerate(names):
        progress(stage, number / len(names))
        yield name
