"""Foreseeing that DirectML's build of ONNX Runtime will refuse to make a session of a model."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from ....model.graph import Graph, Node
from ....model.protos import find_schema
from ....model.units import counted, listed
from ...placement.registry import type_name
from ...placement.signatures import ort_signatures
from .prediction import Prediction
from .table import cpu_registry, newest_ir_version, newest_opsets, table_source

# ONNX Runtime does not tell which of its own operators have a definition in simpler ones, or take any attribute.
_OWN_FUNCTIONS = ("Gelu", "FastGelu", "QuickGelu", "LayerNormalization")
_TAKE_ANY_ATTRIBUTE = ("Dropout", "QOrderedLayerNormalization", "EPContext", "Snpe")
_NO_CAPTURE = "load it without capture, with --option ep.dml.enable_graph_capture=0"

Fate = Literal["cpu", "expanded", "widened", "refused"]
"""Of a node that DirectML does not take. A `widened` one is computed in float32, between casts."""


class Refusal(NamedTuple):
    kind: str
    why: str
    """Ends the sentence 'DirectML will not load the model: …'."""
    advice: str
    nodes: Sequence[str] = ()


def file_refusals(graph: Graph, ir_version: int, has_custom_ops: bool = False) -> Iterator[Refusal]:
    """What stops the file from being read, before any pass or provider sees it."""
    build = table_source()
    if ir_version > newest_ir_version():
        why = f"it has IR version {ir_version}, and {build} reads up to {newest_ir_version()}"
        yield Refusal("ir-version", why, f"Save it with IR version {newest_ir_version()} or lower.")
    too_new = {domain: newest for domain, newest in newest_opsets().items() if graph.opsets.get(domain, 0) > newest}
    for domain, newest in too_new.items():
        why = f"it has {f'{domain} ' * bool(domain)}opset {graph.opsets[domain]}, and {build} reads up to {newest}"
        advice = f"Export at opset {newest} or lower." if domain else "Export at opset 21, DirectML's newest."
        yield Refusal("opset", why, advice)
    for node in graph.nodes:
        if node.domain in too_new or node.domain not in newest_opsets() or node.is_call or node.version:
            continue
        if unknown := _unknown_to_the_build(graph, node, has_custom_ops):
            advice = f"Export or optimize the model for ONNX Runtime {build.split()[-1]}."
            yield Refusal("operator", f"{build} does not know {unknown}", advice, [node.id])


def _unknown_to_the_build(graph: Graph, node: Node, has_custom_ops: bool) -> str:
    """For an operator that ONNX does not define. Later releases add operators, and more to existing ones."""
    name, signature = full_name(node), ort_signatures().get((node.domain, node.op_type))
    if signature is None:
        return "" if has_custom_ops or cpu_registry().kernels_for(node) else name
    new = [each for each in node.attributes if each not in signature.attributes and not each.startswith("__")]
    if new and node.domain and not node.op_type.endswith(_TAKE_ANY_ATTRIBUTE):
        return f"{name} with {listed([f'`{each}`' for each in new])}"
    for word, formal, given in (
        ("inputs", signature.inputs, node.inputs),
        ("outputs", signature.outputs, node.outputs),
    ):
        if len(given) > len(formal) and not any(each.is_variadic for each in formal):
            return f"{name} with {len(given)} {word}"
    for parameter, tensor in ((parameter, graph.tensors[each]) for parameter, each in signature.match(node)):
        allowed = signature.types.get(parameter.label)
        if allowed and tensor.dtype and tensor.container == "tensor" and type_name(tensor) not in allowed:
            return f"{name} with {tensor.dtype} in `{parameter.name}`"
    return ""


def kernel_refusals(graph: Graph, on_device: set[str], seen: Collection[str] = ()) -> Iterator[Refusal]:
    """`graph` is what the partitioner is offered. `seen` has nodes that a real CPU session found no kernel for."""
    for node in graph.nodes:
        if node.id not in on_device and (node.id in seen or fate_off_device(graph, node) == "refused"):
            cpu, what = cpu_registry(), full_name(node)
            if tensor := cpu.refused_tensor(graph, node):
                what += f" on {tensor.dtype}"
            elif cpu.kernels_for(node):
                what += f" at version {node.version}"
            why = f"DirectML does not take {what} as it is here, and the CPU in {table_source()} has no kernel for it"
            yield Refusal("kernel", why, "Replace it, or give it a type that one of them takes.", [node.id])


def fate_off_device(graph: Graph, node: Node) -> Fate:
    cpu = cpu_registry()
    is_known = node.version or (node.domain, node.op_type) in ort_signatures()
    if node.is_call or node.op_type == "Constant" or not is_known or cpu.takes(graph, node):
        return "cpu"
    # A graph does not say enough of a map's type to match it.
    if any("map(" in name for each in cpu.kernels_at_version(node) for names in each.types.values() for name in names):
        return "cpu"
    schema = find_schema(node.op_type, node.domain, graph.opsets)
    if (schema.has_function or schema.has_context_dependent_function) if schema else node.op_type in _OWN_FUNCTIONS:  # pyright: ignore[reportAttributeAccessIssue]
        return "expanded"
    tensors = {name: graph.tensors[name] for name in (*node.inputs, *node.outputs) if name}
    halves = [name for name, each in tensors.items() if each.dtype == "float16" and each.container == "tensor"]
    tensors.update((name, replace(tensors[name], dtype="float32")) for name in halves)
    is_widened = not set(halves).isdisjoint(node.inputs) and cpu.takes(replace(graph, tensors=tensors), node)
    return "widened" if is_widened else "refused"


def capture_refusals(graph: Graph, prediction: Prediction) -> Iterator[Refusal]:
    """Nodes on the CPU do no harm in themselves, as shape arithmetic shows. A copy between devices does."""
    owners = {body.owner for body in graph.bodies}
    if branching := [node for node in graph.nodes if node.id in owners and not node.is_call]:
        why = f"graph capture allows no control flow, and it has {listed(sorted({n.op_type for n in branching}))}"
        yield Refusal("capture", why, f"Export without it, or {_NO_CAPTURE}.", [node.id for node in branching])
    elif copied := prediction.copied_tensors | prediction.shared_inputs:
        ends = [node.id for node in graph.nodes if not copied.isdisjoint((*node.inputs, *node.outputs))]
        on_cpu = [node for node in ends if node not in prediction.on_device]
        why = (
            f"graph capture allows no copies between CPU and GPU, and it needs {counted(len(copied), 'copy', 'copies')}"
        )
        cure = (
            "Get these nodes onto the GPU" if on_cpu else "Make constants of the inputs that DirectML reads on the CPU"
        )
        yield Refusal("capture", why, f"{cure}, or {_NO_CAPTURE}.", on_cpu or ends)


def full_name(node: Node) -> str:
    return f"{node.domain}.{node.op_type}" if node.domain else node.op_type
