import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from ...model.defaults import DEFAULT_MAX_ERROR
from ...model.errors import InputError
from ...model.units import printable
from ...runtime.results import NumberForm
from . import Status
from ._options import Job, model_command

ORDER = 87


@model_command
def command(
    job: Job,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="OUT.onnx", help="Where to write the quantized model.")
    ] = None,
    to: Annotated[NumberForm | None, Option(help="The number form. By default, what the provider wants.")] = None,
    data: Annotated[Path | None, Option(metavar="FOLDER", help="Real samples to calibrate and judge on.")] = None,
    max_error: Annotated[
        float, Option(metavar="E", help="The most error to accept, as a share of the float model's outputs.")
    ] = DEFAULT_MAX_ERROR,
    promote: Annotated[list[str] | None, Option(metavar="NODE", help="Give this node more bits.")] = None,
    demote: Annotated[list[str] | None, Option(metavar="NODE", help="Never promote this node.")] = None,
    no_search: Annotated[bool, Option("--no-search", help="Promote only the nodes that --promote names.")] = False,
    allow_over_budget: Annotated[
        bool, Option("--allow-over-budget", help="Write the best model even if its error is too large.")
    ] = False,
    original: Annotated[
        Path | None, Option(metavar="FLOAT.onnx", help="Only measure MODEL, which was quantized from this one.")
    ] = None,
) -> None:
    """Quantize for a chip, within an error budget. Layers that cannot take it get more bits."""
    from ...compiler.quantization.results import QuantizeChoices
    from ...workflows.quantizing.measuring import measure_quantized
    from ...workflows.quantizing.quantizer import quantize

    if original:
        if output or to or promote or demote:
            raise InputError("--original only measures a model, so leave out -o, --to, --promote and --demote.")
        job.finish(job.run(measure_quantized, original=original, data=data, max_error=max_error))
    if output is None:
        raise InputError("Say where to write the quantized model with -o OUT.onnx.")
    choices = QuantizeChoices(to, data, max_error, promote or [], demote or [], not no_search, allow_over_budget)
    report = job.run(quantize, output=output, choices=choices)
    outcome = report.quantization
    if outcome and outcome.caution and job.as_json:
        print(printable(f"onnxscope: {outcome.caution}"), file=sys.stderr)
    if outcome and not outcome.is_complete:
        job.finish(report, Status.CANCELLED)
    if outcome is None or outcome.failure or outcome.error is None:
        job.finish(report, Status.PROVIDER_FAILED)
    job.finish(report, Status.DONE if outcome.is_within_budget else Status.NOT_ACHIEVED)
