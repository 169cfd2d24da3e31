"""Measure each layer's share of the error in a model that was quantized elsewhere, beside its float original."""

from pathlib import Path

from ...compiler.quantization.results import Quantization
from ...model.defaults import DEFAULT_MAX_ERROR
from ...model.errors import InputError
from ...model.inputs.pairing import Pairing
from ...model.operators import quantizing_node
from ...model.units import counted
from ...report.document import Report
from ...report.sections.quantization import headline
from ...runtime.results import ProviderError
from ...runtime.scratch import scratch_folder
from ..analysis import Analysis
from ..placing import place_all
from ..request import Observer, Request, check_max_error
from ..same_inputs import SameInputs
from .exact import exact_cpu, share_meter
from .samples import MOST_JUDGED, SampleSets
from .trials import bytes_on_disk


def measure_quantized(
    request: Request,
    observer: Observer | None = None,
    *,
    original: Path,
    data: Path | None = None,
    max_error: float = DEFAULT_MAX_ERROR,
) -> Report:
    """The request's model is the quantized one, and the report is in its terms. Nothing is written."""
    check_max_error(max_error, observer, for_quantizing=True)
    inputs = SameInputs(request, [Path(original), Path(request.model)], data)
    exact, rounded = (each.model for each in inputs.workloads)
    if problems := exact.info.problems:
        raise InputError(f"{exact.path.name} cannot be run. {problems[0]}")
    if quantizing_node(exact.graph) or not quantizing_node(rounded.graph):
        raise InputError("With --original, name the quantized model first, and its float32 original after the flag.")
    if mismatch := inputs.mismatches.get(1):
        raise InputError(f"{rounded.path.name} was not made from {exact.path.name}. {mismatch.replace('`', '')}")
    samples = SampleSets(inputs)
    judged = samples.some(MOST_JUDGED)
    with scratch_folder() as folder, Analysis(request, observer, inputs.workloads[1]) as analysis:
        analysis.report.sources.paths += (str(each.absolute()) for each in (*exact.stamps, *samples.files))
        place_all([analysis.add_run(target) for target in analysis.targets])
        if rounded.info.problems:
            return analysis.report
        outcome = Quantization(max_error=max_error, original=exact.path.name, judging_samples=len(judged))
        outcome.float_bytes, outcome.file_bytes = bytes_on_disk(exact), bytes_on_disk(rounded)
        if samples.is_generated:
            outcome.caution = "The inputs were generated, so real ones may give other figures. Give those with --data."
        try:
            yardstick = samples.yardstick(analysis, exact, folder, judged + samples.surveying)
            outcome.unchecked += samples.unjudged(map(yardstick.expected_by_name, judged))
            analysis.observer.progress("Measuring the error")
            loss = yardstick.measure(exact_cpu(analysis, rounded), rounded, judged)
            twins = Pairing(exact.graph, rounded.graph).outputs
            outcome.error, outcome.outputs = loss.error, loss.under(twins)
            outcome.text, analysis.report.quantization = headline(outcome, rounded.graph), outcome
            analysis.publish()
            meter = share_meter(analysis, exact, yardstick, samples.surveying, {})
            shares = meter.measure(rounded)
        except ProviderError as error:
            raise InputError(f"The two models cannot be measured on the CPU. {error.failure.message}") from error
        outcome.sensitivity = shares.by_node(lambda rounding, _: rounding.twin)
        if unmatched := meter.finder.unmatched:
            outcome.unchecked.append(
                f"No layer is blamed for {counted(unmatched, 'rounding')}, since the original has no tensor like "
                "theirs, or their scales are not plain constants."
            )
        outcome.is_complete = True
        outcome.text = headline(outcome, rounded.graph)
        analysis.publish()
        return analysis.report
