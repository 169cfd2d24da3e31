"""Putting a provider's failure into plain words, in the names of the user's file."""

import re
from dataclasses import replace

from ...model.compiled import CONTEXT
from ...model.graph import Graph
from ...runtime.providers.base import Provider
from ...runtime.results import Blame, Failure, ProviderError
from ..lineage.names import in_file_names, nodes_named_in
from .ort_log import messages

_STAGES = {
    "start": "could not start",
    "load": "could not load the model",
    "placement": "loaded the model, but left no evidence",
    "run": "failed while running the model",
}
_DOING = {"start": "starting", "load": "loading the model", "run": "running the model"}
_NOISE = re.compile(
    r"\[ONNXRuntimeError\] : \d+ : \w+ : "
    r"|Exception during initialization: "
    r"|Non-zero status code returned while running \S+ node\. Name:'[^']*' Status Message: "
    r"|(?:[A-Za-z]:)?[\w./\\-]*\.(?:cc|cpp|h|hpp)(?::\d+|\(\d+\)\S*)"
    r"(?: (?:\S+ ){0,3}?[\w:~<>]+\([^\n]*?\)(?: const)?(?= [^ ]))?:? ?"
)
_NAMED_NODE = re.compile(r"(?:Name:'|[Nn]ode \(?|[Nn]ode:|with name '|[Nn]ode [`']|\"?name\"?: \"?)([^\s'`\")]+)")
_UNKNOWN_OP = re.compile(
    r"Fatal error: (\S*):(\w+)\(-?\d+\) is not a registered function/op|No Op registered for (\w+)"
)
_NO_KERNEL = re.compile(
    r"(?:Could not find an implementation for|Provider type for|Failed to find kernel for) ([\w.]+)"
)
_NEWER_IR = re.compile(r"Unsupported model IR version: (\d+), max supported IR version: (\d+)")
_NEWER_OPSET = re.compile(r"Opset (\d+) is under development.*?is till opset (\d+)", re.DOTALL)
_REFUSED_AFTER_LAYOUT = re.compile(r"OpType:(\w+) with domain:\S+ was inserted using the NHWC format")
# numpy stores the types that it lacks as raw bytes, which ONNX Runtime takes for text.
_NO_NUMPY_TYPE = re.compile(
    r"Actual: \(tensor\(string\)\) , expected: \(tensor\((?!string)|No corresponding Numpy type"
)
_OUT_OF_MEMORY = re.compile(r"(?i)bad.alloc|failed to allocate|unable to allocate|out of memory|for want of memory")
_ONNX_DOMAIN = "ai.onnx."
_ORT_DOMAIN = "com.microsoft"
_MOST_CHARACTERS = 500


def explain_failure(error: ProviderError, graph: Graph, provider: Provider) -> Failure:
    failure = error.failure
    node = failure.node or _failing_node(failure, error.log, graph)
    where = f" at {graph.node[node].op_type} `{graph.label(node)}`" if node else ""
    doing = _DOING.get(failure.stage, failure.stage)
    blame, known = _common_error(failure.detail, graph) or (failure.blame, None)
    known = provider.explain_error(failure.detail, error.log[-4000:]) or known
    words = f"{failure.message} {failure.detail}"
    if _OUT_OF_MEMORY.search(words) or any(sign.lower() in words.lower() for sign in provider.machine_errors):
        blame = "machine"
    if failure.kind == "crash":
        message = f"{provider.title} crashed while {doing}{where}" + (f": {known}" if known else f". {failure.message}")
    elif failure.kind == "timeout":
        advice = "If the model is only slow, raise --timeout."
        message = f"{provider.title} timed out while {doing}. {failure.message} {advice}"
    else:
        words = " ".join(_NOISE.sub("", in_file_names(failure.message, graph)).split())
        words = known or (words if len(words) <= _MOST_CHARACTERS else f"{words[:_MOST_CHARACTERS]}…")
        message = f"{provider.title} {_STAGES.get(failure.stage, f'failed while {doing}')}{where}: {words}"
    return replace(failure, message=message, node=node, blame=blame, detail=in_file_names(failure.detail, graph))


def is_format_refusal(failure: Failure) -> bool:
    return bool(_NEWER_IR.search(failure.detail) or _NEWER_OPSET.search(failure.detail))


def _failing_node(failure: Failure, log: str, graph: Graph) -> str | None:
    if unknown := _UNKNOWN_OP.search(failure.detail):
        return next((node.id for node in graph.nodes if node.op_type == (unknown[2] or unknown[3])), None)
    # What a crashed provider logged last is the best clue there is; an error names its node itself.
    recent = [message for _, message in messages(log[-20_000:])[-2:]] if failure.kind == "crash" else []
    names = [name for text in (failure.detail, *reversed(recent)) for name in reversed(_NAMED_NODE.findall(text))]
    return next((node for name in names for node in nodes_named_in(name, graph)), None)


def _common_error(text: str, graph: Graph) -> tuple[Blame, str] | None:
    """Whose fault the words themselves show it to be, and what they mean."""
    if found := _UNKNOWN_OP.search(text):
        name = f"{found[1]}.{found[2]}" if found[1] else found[2] or found[3]
        if found[3]:
            opset = graph.opsets.get("")
            return "file", f"this ONNX Runtime does not know {name} at opset {opset}. Export at another opset."
        if name.startswith(_ONNX_DOMAIN):
            return "file", f"this ONNX Runtime does not implement {name}. Export the model without it."
        if found[1] == _ORT_DOMAIN:
            return "machine", f"this build of ONNX Runtime does not have its operator {name}. Add a newer runtime."
        advice = "Name the library that implements it with --custom-ops."
        return "settings", f"no provider has the custom operator {name}. {advice}"
    if found := _REFUSED_AFTER_LAYOUT.search(text):
        return "unknown", (
            f"it accepted {found[1]}, then refused it once ONNX Runtime had changed its layout to channels-last, "
            "which is too late to leave it to the CPU. Change its type, rank or attributes."
        )
    if _NO_NUMPY_TYPE.search(text):
        return "machine", (
            "ONNX Runtime cannot exchange bfloat16, 8-bit floats or 4-bit numbers with numpy. "
            "To run the model here, cast such inputs and outputs to float32 inside it."
        )
    if (found := _NO_KERNEL.search(text)) and not found[1].endswith(CONTEXT):
        # A pass or the provider may have made that node, and then the file is not at fault.
        is_in_file = found[0].startswith("Could not") and any(node.op_type == found[1] for node in graph.nodes)
        words = f"there is no kernel for {found[1]} at this opset with these types, not even on the CPU."
        return "file" if is_in_file else "unknown", words
    for pattern, what in ((_NEWER_IR, "IR version"), (_NEWER_OPSET, "opset")):
        if found := pattern.search(text):
            return "machine", (
                f"the model has {what} {found[1]}, and this ONNX Runtime reads up to {found[2]}. "
                f"Export at a lower {what}, or add a newer runtime."
            )
    if CONTEXT in text and any(node.op_type == CONTEXT for node in graph.nodes):
        return "unknown", "it cannot use the program that is compiled into the model (EPContext)."
    return None
