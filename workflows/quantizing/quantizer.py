"""Quantize a model for the first provider, within an error budget and with no fallback hidden."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import onnx

from ...compiler.quantization.results import Quantization, QuantizeChoices
from ...compiler.rewrites.results import FixChoices
from ...model.errors import InputError
from ...model.operators import quantizing_node
from ...model.pinning import pin_caution
from ...model.reader import Model
from ...model.saving import save_model
from ...model.shapes import with_dimensions
from ...report.document import Report
from ...report.sections.quantization import headline
from ...runtime.results import MachineError, NumberForm, ProviderError
from ...runtime.scratch import scratch_folder
from ..analysis import Analysis
from ..fixing import check_model_output, prepare_judging
from ..one_stage import unused_inputs
from ..request import Observer, Request, check_max_error
from ..runs import Workload
from ..same_inputs import SameInputs
from ..search.judging import Judge, input_shapes
from ..search.repairs import Repairs
from ..stages import stages_of
from .halves import HalfSearch
from .integers import IntegerSearch
from .naming import nodes_named
from .preparation import Preparation
from .samples import GENERATED, SampleSets
from .trials import bytes_on_disk

_FORM_KEY, _CAUTION_KEY = "onnxscope.quantization", "onnxscope.caution"
_MOST_IN_MEMORY = 16


def quantize(
    request: Request,
    observer: Observer | None = None,
    output: Path | None = None,
    choices: QuantizeChoices | None = None,
    draft: Path | None = None,
) -> Report:
    """The report's run is that of the original, and its `quantization` tells what was made.

    The best model goes to `draft`, from which `save_draft` can make it later, and to `output` if it is within the
    budget. A cancel does the same with the best so far. Ranges and sensitivities are cached, so a second call is quick.
    """
    choices = choices or QuantizeChoices()
    check_max_error(choices.max_error, observer, for_quantizing=True)
    if len(request.providers) != 1:
        raise InputError("Name one provider to quantize the model for with -p.")
    if request.inputs and (unused := unused_inputs(request, stages_of(request))):
        raise InputError(unused)
    inputs = SameInputs(request, [Path(request.model)], choices.data)
    samples, given = SampleSets(inputs), inputs.workloads[0]
    given.model.require_uncompiled("quantized")
    _require_float(given.model)
    choices = _by_id(choices, given.model)
    # Pinning is a step like any other, so the original is looked at as it stands.
    unpinned = with_dimensions(given.model, {}, request.run_dims | request.dims, given.supplied)
    workload = Workload(unpinned, given.supplied, request.seed)
    with scratch_folder() as folder, Analysis(request, observer, workload) as analysis:
        report = analysis.report
        report.sources.paths += (str(file.absolute()) for file in samples.files)
        if output:
            check_model_output(output, report.sources.paths)
        run = analysis.add_run(analysis.targets[0]).place().require_machine()
        if unpinned.info.problems:
            return report
        provider = run.session.provider
        free = {each.name: each.value for each in unpinned.info.dimensions if each.name not in request.dims}
        pinned = with_dimensions(
            unpinned, (free if provider.needs_static_shapes else {}) | request.dims, {}, given.supplied
        )
        samples.check(pinned, analysis.observer.progress)
        outcome = report.quantization = _opening(choices, choices.to or provider.number_forms[0], samples, unpinned)
        if provider.needs_static_shapes and (caution := pin_caution(unpinned.info.dimensions, free)):
            outcome.caution = f"{outcome.caution} {caution}".strip()
        judge = Judge(analysis, [run], [])
        outcome.before = judge.original.runs[0].standing()
        repairs = Repairs(judge, FixChoices())
        # These stay in memory. They are all that float16 is judged on, since it needs no calibration.
        held = samples.some(_MOST_IN_MEMORY) if outcome.form == "fp16" else samples.checking
        if obstacle := prepare_judging(judge, repairs, [*map(samples.read, held)]):
            outcome.text, outcome.is_complete = obstacle, True
            return report

        search = None
        try:
            pins = input_shapes(pinned) if input_shapes(pinned) != input_shapes(unpinned) else {}
            if outcome.form == "fp16":
                outcome.calibration_samples, outcome.judging_samples = 0, len(judge.fidelity.samples)
                outcome.unchecked += samples.unjudged(judge.fidelity.expected)
                search = HalfSearch(judge, repairs.result, pins, choices, outcome)
            else:
                yardstick = samples.yardstick(
                    analysis, repairs.reference.model, folder, samples.checking + samples.surveying + samples.judging
                )
                outcome.unchecked += samples.unjudged(map(yardstick.expected_by_name, samples.judging))
                prepared = Preparation(judge, samples, yardstick).apply(repairs.result, pins)
                search = IntegerSearch(judge, prepared, samples, yardstick, choices, outcome, folder)
            search.run()
            outcome.is_complete = True
        except ProviderError as error:
            outcome.is_complete = True
            outcome.failure = f"ONNX Runtime failed. {error.failure.message}"
        except (KeyboardInterrupt, MachineError) as stop:
            if search is None or search.result() is None:
                raise
            analysis.note_stop(stop)
        if search and (result := search.result()):
            proto, weights_dir = result
            _label(proto, outcome, samples)
            outcome.has_model = True
            if draft:
                save_model(proto, weights_dir, draft)
            if output and (outcome.is_acceptable or choices.allow_over_budget):
                analysis.model.require_unchanged()
                save_model(proto, weights_dir, output)
                outcome.output = output.name
        outcome.text = headline(outcome, report.graph)
        if outcome.is_complete:
            analysis.publish()
        return report


def _require_float(model: Model) -> None:
    graph, name = model.graph, model.path.name
    if node := quantizing_node(graph):
        raise InputError(
            f"{name} is quantized already: it has {node.op_type}. Rounding it again would add to its error, so "
            "quantize the float model that it was made from. To see which layers lose most in this one, add "
            "--original FLOAT.onnx and leave out -o."
        )
    sizes = Counter[str]()
    for weight in (
        each for each in graph.tensors.values() if each.role == "constant" and "float" in (each.dtype or "")
    ):
        sizes[weight.dtype or ""] += weight.nbytes or 0
    if (dtype := max(sizes, key=sizes.__getitem__, default="float32")) != "float32":
        raise InputError(f"The weights of {name} are {dtype}. Quantize the float32 export of the model.")


def _by_id(choices: QuantizeChoices, model: Model) -> QuantizeChoices:
    promote = nodes_named(model.graph, choices.promote, "--promote")
    demote = nodes_named(model.graph, choices.demote, "--demote")
    if both := next((node for node in promote if node in demote), None):
        raise InputError(f"{model.graph.label(both)} cannot be both promoted and demoted.")
    return replace(choices, promote=promote, demote=demote)


def _opening(choices: QuantizeChoices, form: NumberForm, samples: SampleSets, model: Model) -> Quantization:
    return Quantization(
        form=form,
        max_error=choices.max_error,
        float_bytes=bytes_on_disk(model),
        calibration_samples=len(samples.calibrating),
        judging_samples=len(samples.judging),
        is_held_back=len(samples.names) > 1,
        caution=samples.caution(is_calibrated=form != "fp16"),
    )


def _label(proto: onnx.ModelProto, outcome: Quantization, samples: SampleSets) -> None:
    """The file travels without its report."""
    labels = {_FORM_KEY: f"{outcome.form}, with an error of {outcome.error:.3g} on {outcome.judging_samples} samples"}
    labels |= {_CAUTION_KEY: GENERATED} if samples.is_generated else {}
    onnx.helper.set_model_props(proto, {each.key: each.value for each in proto.metadata_props} | labels)
