"""A script that shows a run's fault with nothing but numpy and ONNX Runtime."""

import base64
import logging
import lzma
import textwrap
from dataclasses import replace
from pathlib import PureWindowsPath

from ...model.errors import InputError
from ...resources import templates
from ...runtime.providers import Provider, find_known_provider
from ...runtime.session_code import SessionDescription, describe_session
from ...runtime.targets import resolve_target
from ...runtime.worker.messages import MachineFacts
from ..bugs import Bug, reduction_of
from ..document import Report, Run
from ..reduction import FIRST_ELEMENTS, MOST_PASTED_BYTES, WORST_ELEMENTS, Reduction
from ..sections.blocks import Code, Section, Sentence

REDUCED_MODEL, REDUCED_INPUTS = "reduced.onnx", "reduced.npz"

_log = logging.getLogger(__name__)
_RECORD_PLACEMENT = {"session.record_ep_graph_assignment_info": "1"}
_MOST_SHOWN_CHARACTERS = 30_000


def repro_script(report: Report, run: Run, bug: Bug | None, packed: tuple[str, str] = ("", "")) -> str:
    """It reads the model and its inputs from files, unless they are `packed`. Empty for an unknown provider."""
    reduction = reduction_of(report, run)
    reduction = reduction if reduction and reduction.model else None
    session = _session(report, run, is_reduced=bool(reduction))
    if session is None:
        return ""
    tensors = report.graph.tensors
    has_inputs = bool(reduction and reduction.inputs)
    is_about_speed = not packed[0] and (bug is None or bug.kind == "fallback")
    # An .npz holds a sequence item by item, and only the longer code puts those together.
    has_sequences = any(each.container != "tensor" for each in tensors.values())
    return (
        templates(literal=ascii)
        .get_template("repro.py.j2")
        .render(
            session=session,
            model=REDUCED_MODEL if reduction else report.model.name,
            inputs=REDUCED_INPUTS if has_inputs else None,
            packed_model=packed[0],
            packed_inputs=packed[1],
            runs=is_about_speed or (bug is not None and bug.needs_run),
            times=is_about_speed,
            fails_to_load=bug is not None and bug.kind == "failure",
            fills_inputs=has_sequences or not packed[0],
            shapes={} if reduction else {tensors[name].name: tensors[name].run_shape for name in report.graph.inputs},
            worst=WORST_ELEMENTS,
            first=FIRST_ELEMENTS,
        )
    )


def repro_section(report: Report, run: Run, bug: Bug | None) -> Section:
    """The script, with the reduced model inside it if that is small, and what a reader needs to run it."""
    reduction = reduction_of(report, run)
    packed = _packed(reduction, bug) if reduction and bug else ("", "")
    script = repro_script(report, run, bug, packed)
    if not 0 < len(script) <= _MOST_SHOWN_CHARACTERS:
        script = ""
    bundle = "The same command with `-o bug.zip`"
    if packed[0]:
        needs = "This script holds the reduced model, and runs as it stands."
    elif reduction and reduction.model:
        needs = f"Run this script beside `{REDUCED_MODEL}`, which is too large to paste. It is in the bundle (.zip)."
    elif reduction:
        needs = f"This script needs `{report.model.name}`, because the reduced model is not part of this report."
        needs += f" {bundle} and `--share-values` includes it." * (reduction.holds in ("inputs", "weights"))
    elif bug and bug.can_be_reduced:
        values = "the wrong values, " * (bug.kind == "wrong-answer")
        needs = (
            f"This script needs `{report.model.name}`, which has not been reduced. "
            f"{bundle} gives {values}a small model that can be shared, and a script that holds it."
        )
    else:
        needs = f"This script needs `{report.model.name}`."
    if not packed[0] and not (reduction and reduction.model) and run.supplied and (bug is None or bug.needs_run):
        needs += " The reporter used inputs of their own; the script generates some unless it is given an .npz."
    unrun = "It asks the real provider." * (run.evidence == "predicted")
    blocks = [Sentence(reduction.text if reduction else ""), Sentence(script and f"{needs} {unrun}".strip())]
    return Section("To reproduce", [*blocks, Code(script, "python")])


def _packed(reduction: Reduction, bug: Bug) -> tuple[str, str]:
    """The model and the inputs that the fault needs as lines of base64, or nothing if they are too long to paste."""
    model, inputs = reduction.files()
    if not model or (bug.needs_run and not inputs):
        return "", ""
    files = [lzma.compress(each, preset=1) if each else b"" for each in (model, inputs if bug.needs_run else b"")]
    if sum(map(len, files)) > MOST_PASTED_BYTES:
        return "", ""
    model_lines, input_lines = (textwrap.fill(base64.b64encode(each).decode(), 116) for each in files)
    return model_lines, input_lines


def _session(report: Report, run: Run, is_reduced: bool) -> SessionDescription | None:
    name, comma, options = run.provider.partition(",")
    name = name.partition("@")[0]
    provider = find_known_provider(name) or Provider
    # The reduced model has its sizes built in, and names of its own.
    model = replace(report.model, dimensions=[]) if is_reduced else report.model
    settings = replace(run.settings, force_cpu=[]) if is_reduced else run.settings
    try:
        target = resolve_target((provider.predicts or name) + comma + options, settings)
        if (bound := run.environment).is_remote:
            is_arm = bound.architecture.lower() in ("arm64", "aarch64")
            target = replace(target, provider=target.provider.on(MachineFacts(is_arm=is_arm)))
        session = describe_session(target, model, report.graph)
    except InputError as error:
        _log.info("No code can be written for %s: %s", run.provider, error)
        return None
    # The library comes from this machine's settings, so cleaning the report has not reached its folders.
    library = PureWindowsPath(session.plugin_library).name
    has_catalog = "windowsml" in run.environment.packages and session.in_catalog
    return replace(session, plugin_library=library, windows_ml=has_catalog, config=session.config | _RECORD_PLACEMENT)
