"""The whole check of one provider: its verdict, and the findings that go with it."""

from dataclasses import replace
from typing import Literal

import numpy as np

from ...compiler.results import Finding
from ...model.graph import Graph, ModelFault
from ...model.operators import NORMS, sliding_caches
from ...model.units import format_error, listed
from ...runtime.skipping import skipping
from ...runtime.worker.values import Values
from .agreement import Agreement, Difference
from .baseline import Baseline
from .caches import IN_ONE_BUFFER
from .diagnosis import Diagnosis, Diagnostician, find_culprit_pass
from .norms import overflow_findings
from .ranges import range_findings
from .results import Accuracy, AccuracyVerdict, Fault, OutputError
from .rounding_noise import instability_like
from .saturation import find_saturating_product, without_saturation
from .trial import Trial

Probing = Literal["never", "in doubt", "always"]

_ADVICE: dict[Fault, str] = {
    "wrong-kernel": "Try `onnxscope fix` for a way round, and `onnxscope reduce` for a small model to report.",
    "fusion": "Switch the fusion off if it can be, and file the bug with the model from `onnxscope reduce`.",
    "overflow": "Scale the values down, or keep this part in float32: `onnxscope fix` tries that.",
    "underflow": "Scale the values up, or keep this part in float32 on the CPU.",
    "truncation": "Keep this node on the CPU, or keep its values within 32 bits.",
    "rounding": "Keep the nodes up to this one in a wider type. Or try real inputs first, given with --inputs.",
    "cache-binding": "Allocate each cache once, at its full length, and bind that buffer as both past and present. In "
    "onnxruntime-genai, set past_present_share_buffer. The model needs no change.",
    "unknown": "`onnxscope reduce` shrinks the model to the nodes that show the fault.",
}
_ON_AN_EMULATOR = "This device is emulated, and the fault may lie in that software, so try real hardware first."
_EXACT_INTEGERS_ADVICE = "Set the session option `session.x64quantprecision=1` wherever the CPU runs this model."


def judge(
    trial: Trial,
    baseline: Baseline,
    actual: Values,
    passes: list[str],
    probing: Probing,
    file_fault: ModelFault | None = None,
) -> tuple[Accuracy, list[Finding]]:
    """`passes` are those that changed the graph for this provider. `file_fault` is one that breaks this run."""
    as_it_comes = trial.compare(actual).error
    trial, actual, saturating = without_saturation(trial, actual) or (trial, actual, None)
    graph, observed = trial.graph, trial.compare(actual)
    diagnosis = _diagnose(trial, actual, observed, baseline, probing)
    if file_fault and diagnosis.fault in ("wrong-kernel", "fusion"):
        diagnosis.fault, diagnosis.file_fault = "unknown", file_fault
    sliding = sliding_caches(graph)
    answers = [name for name in graph.outputs if name not in sliding]
    accuracy = Accuracy(
        "match",
        diagnosis.node,
        fault=diagnosis.fault,
        precision=trial.arithmetic.overall.name,
        error=observed.error if trial.outputs else None,
        outputs=[_output(trial, name, observed.outputs.get(name), diagnosis, baseline) for name in answers],
        nodes=list(diagnosis.errors.values()),
        probing_changed_result=diagnosis.probing_changed_result,
        cpu_off_node=diagnosis.cpu_off_node,
    )
    if diagnosis.fault in ("wrong-kernel", "fusion", "unknown") and probing != "never" and not diagnosis.file_fault:
        accuracy.culprit_pass = find_culprit_pass(trial, observed, passes)
    findings = _conclude(accuracy, diagnosis, graph, baseline)
    if accuracy.fault == "wrong-kernel" and trial.provider.identify()[0] == "emulated":
        findings = [replace(each, advice=f"{each.advice} {_ON_AN_EMULATOR}") for each in findings]
    if accuracy.fault == "overflow":
        findings += overflow_findings(graph, baseline.mean_squares, trial.arithmetic.accelerated)
    findings += _about_the_cpu(trial, accuracy, saturating, as_it_comes)
    if diagnosis.tie_node:
        text = (
            f"A few near ties go the other way at {_name_node(graph, diagnosis.tie_node)}, as rounding at "
            f"{accuracy.precision} allows."
        )
        findings.append(Finding("accuracy-ties", "near-ties", text, severity="note", nodes=[diagnosis.tie_node]))
    if baseline.by_second_opinion:
        accuracy.text += " The CPU cannot load this model, so onnx.reference stood in for it."
    return accuracy, findings + range_findings(graph, baseline.peaks, trial.arithmetic, accuracy.verdict == "match")


def _diagnose(trial: Trial, actual: Values, observed: Agreement, baseline: Baseline, probing: Probing) -> Diagnosis:
    is_in_doubt = not (observed.agrees if baseline.noisy.issuperset(trial.outputs) else trial.is_close(observed))
    if not observed.agrees and (found := _needs_shared_caches(trial)):
        return found
    if not observed.agrees and probing != "always" and (instability := instability_like(trial, observed)):
        return Diagnosis(instability=instability)
    if probing == "always" or (probing == "in doubt" and is_in_doubt):
        with skipping("Finding the node at which the outputs go wrong"):
            return Diagnostician(trial, actual).diagnose(every_node=probing == "always")
    return Diagnosis(None if observed.agrees else "unknown")


def _needs_shared_caches(trial: Trial) -> Diagnosis | None:
    """A diagnosis, if the outputs are right once each cache's past and present share a buffer of full length."""
    if not trial.caches and (sharing := trial.sharing_caches()).caches:
        with skipping(IN_ONE_BUFFER):
            if (now := trial.compare(sharing.run())).agrees:
                return Diagnosis("cache-binding", sharing.caches[0].node, Difference(now.error))
    return None


def _output(trial: Trial, name: str, found: Difference | None, diagnosis: Diagnosis, baseline: Baseline) -> OutputError:
    if found is None:
        return OutputError(name, "not-comparable", note="random")
    if not found.elements and np.size(trial.expected.get(name, ())) and not isinstance(trial.expected[name], list):
        return OutputError(name, "not-comparable", note="NaN on the CPU")
    verdict: AccuracyVerdict = "match"
    if diagnosis.fault and not found.is_close(trial.arithmetic.floats):
        verdict = "differs"
    if diagnosis.instability and not found.is_usable(trial.arithmetic.overall):
        return OutputError(name, "not-comparable", found.error, found.peak_error, found.max_abs_error, "unstable")
    if name in baseline.noisy and (verdict == "match" or not _is_before_the_noise(trial.graph, diagnosis, baseline)):
        verdict = "not-comparable"
    note = found.defect or ("random" if verdict == "not-comparable" else "")
    return OutputError(name, verdict, found.error, found.peak_error, found.max_abs_error, note)


def _is_before_the_noise(graph: Graph, diagnosis: Diagnosis, baseline: Baseline) -> bool:
    if diagnosis.node is None or diagnosis.fault in ("rounding", "unknown"):
        return False
    node = graph.node[diagnosis.node]
    return all(baseline.noisy.isdisjoint(each.outputs) for each in (node, *graph.owners(node)) if not each.is_call)


def _conclude(accuracy: Accuracy, diagnosis: Diagnosis, graph: Graph, baseline: Baseline) -> list[Finding]:
    """Sets the verdict and its text."""
    verdicts = {output.verdict for output in accuracy.outputs}
    nodes = [diagnosis.node, *diagnosis.fused_with] if diagnosis.node else []
    advice = _ADVICE[diagnosis.fault] if diagnosis.fault else ""
    if diagnosis.file_fault:
        advice = diagnosis.file_fault.advice
    if accuracy.culprit_pass:
        advice = f"Disable the pass: --disable {accuracy.culprit_pass}, or `disabled_optimizers` in your own code."
    if "differs" in verdicts:
        accuracy.verdict = "differs"
        accuracy.explanation = _explain_fault(accuracy, graph, diagnosis)
        accuracy.text = _describe_mismatch(accuracy, graph)
        return [Finding("accuracy-differs", "wrong-answer", accuracy.text, advice, "error", nodes)]
    if "not-comparable" not in verdicts:
        accuracy.text = _describe_match(accuracy)
        if diagnosis.tie_node:  # One changed index makes the error look huge.
            accuracy.text = (
                f"The outputs match the CPU's, but for near ties at {_name_node(graph, diagnosis.tie_node)}."
            )
        return []
    accuracy.verdict = "not-comparable"
    names = listed([f"`{graph.tensors[each.tensor].name}`" for each in accuracy.outputs if each.verdict != "match"])
    rest = " The other outputs match." if "match" in verdicts else ""
    findings = []
    if diagnosis.instability:
        accuracy.text = (
            f"With these inputs the model amplifies even float32's rounding, so {names} cannot be compared: the "
            f"error is {format_error(accuracy.error)}, and a change in the inputs' last digit moves the CPU's own "
            f"answer by {format_error(diagnosis.instability)}.{rest}"
        )
    elif baseline.noisy.isdisjoint(graph.outputs):
        accuracy.text = f"The CPU gives only NaN for {names} with these inputs. Supply real ones with --inputs.{rest}"
    else:
        source = _name_node(graph, baseline.random[0].id)
        accuracy.text = f"{source} draws random numbers, so {names} cannot be compared with the CPU's.{rest}"
        if diagnosis.fault not in (None, "rounding", "unknown"):
            text = f"With the same random numbers fed to both, {_explain_fault(accuracy, graph, diagnosis)}"
            findings.append(Finding("accuracy-after-noise", "suspect-kernel", text, advice, "warning", nodes))
        elif accuracy.error is not None:
            accuracy.text += f" With the same numbers fed to both, the error is {format_error(accuracy.error)}."
    accuracy.fault = accuracy.first_divergent_node = accuracy.culprit_pass = None
    return findings


def _about_the_cpu(trial: Trial, accuracy: Accuracy, saturating: str | None, cost: float) -> list[Finding]:
    """The reference is the CPU at its best. Users compare with the CPU as it comes, which can be wrong."""
    advice, node = "", accuracy.cpu_off_node
    reason = "onnx.reference agrees with this provider there, not with the CPU."
    if not node and (node := find_saturating_product(trial) or saturating):
        advice = _EXACT_INTEGERS_ADVICE
        reason = "with default options, this processor saturates sums of 8-bit products."
    if not node:
        return []
    text = f"The CPU is the one that is off, at {_name_node(trial.graph, node)}: {reason}"
    if saturating:
        text += f" That gives this run an error of {format_error(cost)}."
        accuracy.error = cost
        accuracy.text = f"{text} With the saturation off, {accuracy.text[0].lower()}{accuracy.text[1:]}"
    else:
        accuracy.text += f" {text}"
    accuracy.cpu_off_node = node
    return [Finding("accuracy-cpu-off", "cpu-off", text, advice, "warning", [node])]


def _name_node(graph: Graph, node: str) -> str:
    return f"{graph.node[node].op_type} `{graph.label(node)}`"


def _describe_match(accuracy: Accuracy) -> str:
    if not accuracy.error:
        return "The outputs equal the CPU's."
    if accuracy.cpu_off_node:
        return f"The outputs are right, though {format_error(accuracy.error)} from the CPU's."
    checked = " Checked node by node: no kernel is to blame." if accuracy.nodes else ""
    if accuracy.probing_changed_result:
        checked += " Probing changed the result, as it undoes fusions."
    return f"The outputs match the CPU's at {accuracy.precision}: error {format_error(accuracy.error)}.{checked}"


def _describe_mismatch(accuracy: Accuracy, graph: Graph) -> str:
    worst = max(accuracy.outputs, key=lambda each: (each.verdict == "differs", each.error or 0))
    size = worst.note or f"error {format_error(worst.error or 0)} against the CPU"
    if not worst.note and (worst.error or 0) < (worst.peak_error or 0) / 10:
        size += f", and {format_error(worst.peak_error or 0)} at the worst element"
    opening = f"Wrong answer in `{graph.tensors[worst.tensor].name}` ({size})"
    return f"{opening}: {accuracy.explanation}"


def _explain_fault(accuracy: Accuracy, graph: Graph, diagnosis: Diagnosis) -> str:
    if accuracy.first_divergent_node is None:
        return "the node at fault is not known, because the model could not be probed in full."
    node = _name_node(graph, accuracy.first_divergent_node)
    if diagnosis.file_fault:
        return f"it is first seen at {node}, but a fault in the file may be the cause. {diagnosis.file_fault.text}"
    partners = listed([_name_node(graph, each) for each in diagnosis.fused_with])
    what = "The squares that it adds up" if graph.node[accuracy.first_divergent_node].op_type in NORMS else "Its values"
    reasons: dict[Fault, str] = {
        "wrong-kernel": f"the kernel of {node} is wrong. Given the same inputs as the CPU, it is off by "
        f"{format_error(diagnosis.own.error if diagnosis.own else 0)}, which rounding does not explain.",
        "fusion": f"{node} goes wrong only when it is fused with {partners or 'its neighbours'}. Probing changed the "
        "result: with the tensor between them exposed, the outputs are right.",
        "overflow": f"{node} overflows. {what} pass 65,504, the most that float16 holds.",
        "underflow": f"{node} underflows. Its values are too small for float16.",
        "truncation": f"{node} truncates int64 values to 32 bits.",
        "rounding": f"no kernel is wrong, but rounding at {accuracy.precision} builds up past the limit at {node}.",
        "cache-binding": f"{node} needs past and present bound to one buffer on this provider. Run in that way, the "
        f"outputs are right: error {format_error(diagnosis.own.error if diagnosis.own else 0)}.",
        "unknown": f"it is first seen at {node}, but some nodes could not be probed.",
    }
    text = reasons[accuracy.fault or "unknown"]
    if accuracy.probing_changed_result and accuracy.fault != "fusion":
        text += " Probing changed the result, so the unprobed model may have a further fault."
    if accuracy.culprit_pass:
        text += f" Without ONNX Runtime's pass {accuracy.culprit_pass} the outputs are right."
    return text
