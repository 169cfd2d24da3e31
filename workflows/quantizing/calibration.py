"""The range of each activation, over the samples that are not held back."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice

import numpy as np

from ...compiler.quantization.layers import Layers
from ...compiler.quantization.plans import Range
from ...profiler.accuracy.ranges import extremes_in, with_extremes
from ...profiler.sensitivity.yardstick import Yardstick
from ..analysis import Analysis
from .exact import exact_cpu
from .preparation import Prepared
from .samples import SampleSets, counting

# A sample is odd if most of its activations go this many times beyond their usual peak.
_ODD = 4


@dataclass
class Calibration:
    ranges: dict[str, Range] = field(default_factory=dict)
    usual: dict[str, Range] = field(default_factory=dict)
    """Without the odd samples, for the tensors where that is narrower."""
    odd: list[str] = field(default_factory=list)
    """The names of the odd samples."""
    first_unbounded: str = ""
    """The first sample on which an activation is infinite or NaN."""


def calibrate(
    analysis: Analysis, prepared: Prepared, layers: Layers, samples: SampleSets, yardstick: Yardstick
) -> Calibration:
    model, tensors = prepared.candidate.model, layers.activations
    ranges, usual = np.zeros((2, len(tensors), 2))
    # Samples without padding never show the mask, and it must not be clipped away once there is some.
    masked = layers.masked(prepared.mask) if prepared.mask else ()
    ranges[:, 0] = usual[:, 0] = [prepared.mask if name in masked else 0 for name in tensors]
    cpu = exact_cpu(analysis, model).with_model(with_extremes(model.proto, model.graph, tensors)).in_written_order()

    def extremes() -> Iterator[tuple[str, np.ndarray]]:
        names = dict.fromkeys(samples.surveying + samples.calibrating)
        for sample in counting(names, "Calibrating", analysis.observer.progress):
            found = extremes_in(samples.run(cpu, model, sample, yardstick), model.proto, model.graph, tensors)
            yield sample, np.array([found[name] for name in tensors])

    odd, first_unbounded = [], ""
    with cpu:
        remaining = extremes()
        first = list(islice(remaining, len(samples.surveying)))
        usual_peaks = np.median([np.abs(each).max(1) for _, each in first], axis=0)
        for sample, found in chain(first, remaining):
            is_odd = np.mean(np.abs(found).max(1) > _ODD * usual_peaks) > 0.5
            odd += [sample] if is_odd else []
            if not (first_unbounded or np.isfinite(found).all()):
                first_unbounded = sample
            for each in [ranges] if is_odd else [ranges, usual]:
                each[:, 0], each[:, 1] = np.minimum(each[:, 0], found[:, 0]), np.maximum(each[:, 1], found[:, 1])
    whole, narrower = (
        {name: (low, high) for name, (low, high) in zip(tensors, each.tolist(), strict=True)}
        for each in (ranges, usual)
    )
    narrower = {name: each for name, each in narrower.items() if odd and each != whole[name]}
    return Calibration(whole, narrower, odd, first_unbounded)
