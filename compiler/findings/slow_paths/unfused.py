"""What still runs as several kernels: known patterns, and quantized nodes that compute in float."""

from collections.abc import Iterator

from ....model.graph import Graph, Node
from ....model.operators import QUANTIZE_STEPS, SHAPE_READERS
from ....model.units import counted, listed
from ...results import Finding
from .execution import Execution
from .patterns import Pattern, find_patterns

_QDQ_PASS = "QDQSelectorActionTransformer"


def unfused_patterns(run: Execution) -> Iterator[Finding]:
    groups: dict[tuple[Pattern, str], list[list[Node]]] = {}
    for pattern, nodes in find_patterns(run.graph):
        running = [(node, kernel) for node in nodes if (kernel := run.kernel_of(node)) and node.op_type != "Cast"]
        anchor = next((node for node, _ in running if node.op_type == pattern.anchor), None)
        # What a provider fuses inside a compiled partition cannot be seen.
        if anchor and len({kernel.id for _, kernel in running}) > 1 and not any(each.compiled for _, each in running):
            kept = [node for node, _ in running]
            if reason := _why_pattern_stays(run, pattern, kept, nodes):
                groups.setdefault((pattern, reason), []).append(kept)
    for number, ((pattern, reason), matches) in enumerate(groups.items()):
        subject = counted(len(matches), f"{pattern.title} runs", f"{pattern.plural} run")
        moved = sum(_bytes_between_kernels(run, nodes) for nodes in matches)
        ids = [node.id for nodes in matches for node in nodes]
        yield run.finding("unfused-pattern", f"{pattern.key}-{number}", f"{subject} unfused", reason, ids, moved)


def _bytes_between_kernels(run: Execution, nodes: list[Node]) -> int:
    last_of_each = {run.nodes[node.id].kernel: node for node in nodes}
    return sum(2 * run.result_bytes(node) for node in last_of_each.values() if node is not nodes[-1])


def _why_pattern_stays(run: Execution, pattern: Pattern, running: list[Node], nodes: list[Node]) -> str:
    """Empty where it is not known that it does stay."""
    if len({run.nodes[node.id].device for node in running}) > 1:
        return "The nodes are split between the CPU and the device."
    if run.is_predicted:
        return ""
    if reason := run.switched_off(pattern.passes):
        return reason
    inside = {node.id for node in nodes}
    for node in nodes[:-1]:
        name = node.outputs[0]
        readers = (each for each in run.graph.consumers.get(name, ()) if each.id not in inside)
        if name in run.graph.outputs:
            return f"The result of {node.op_type} inside it is also an output of the model, so it has to be written."
        if other := next((each for each in readers if each.op_type not in ("Shape", "Cast", "Div", "Mul")), None):
            return f"The result of {node.op_type} inside it is also read by {other.op_type}, so it has to be written."
    means = [node for node in running if node.op_type == "ReduceMean"]
    if any(_reduces_inner_axis(run.graph, node) for node in means):
        return "It does not normalize over the last axes, which the fused kernel needs."
    if (final := run.final) and any(
        _reduces_inner_axis(final, final.node[n.id], run.graph) for n in means if n.id in final.node
    ):
        return (
            "A pass moved it off the last axis before it could be fused. Switch off TransposeOptimizer and "
            f"TransposeOptimizer_CPUExecutionProvider.{_export_advice(run, pattern, running[0])}"
        )
    where = run.place_of(running[0])
    if pattern.anchor == "Conv":
        if any(node.op_type == "BatchNormalization" and run.runs_alone(node) for node in running):
            return "A BatchNormalization stands between them, and was not folded into the convolution."
        dtype = run.graph.tensors[nodes[0].outputs[0]].dtype or "this type"
        return f"On {where}, ONNX Runtime did not fuse {nodes[-1].op_type} into a convolution in {dtype}."
    unexplained = f"ONNX Runtime did not fuse it on {where}, and does not say why. `onnxscope tune` tries it."
    return f"{pattern.hint or unexplained}{_export_advice(run, pattern, running[0])}"


def _export_advice(run: Execution, pattern: Pattern, member: Node) -> str:
    """Only for an operator that would run where the pattern does."""
    if pattern.operator is None:
        return ""
    op_type, since = pattern.operator
    whole = Node("", "", op_type, [], [], version=since)
    if run.nodes[member.id].device != "cpu" and not run.registry().kernels_at_version(whole):
        return ""
    return f" Export it as {op_type}{f', which needs opset {since}' * (run.graph.opsets.get('', 0) < since)}."


def _reduces_inner_axis(graph: Graph, mean: Node, file: Graph | None = None) -> bool:
    axes = graph.tensors[mean.inputs[1]].values if any(mean.inputs[1:]) else mean.attributes.get("axes")
    source = file or graph
    shape = source.tensors[source.node[mean.id].inputs[0]].shape
    return isinstance(axes, list) and bool(shape) and not {-1, len(shape) - 1}.intersection(axes)


def unfused_pairs(run: Execution) -> Iterator[Finding]:
    by_reason: dict[str, list[tuple[Node, list[Node]]]] = {}
    for node in run.graph.nodes:
        kernel = run.kernel_of(node)
        if node.op_type in QUANTIZE_STEPS | SHAPE_READERS or kernel is None or kernel.compiled:
            continue
        if any(run.graph.node[each].op_type == "DequantizeLinear" for each in kernel.nodes):  # It is quantized.
            continue
        makers = filter(None, map(run.graph.producer.get, node.inputs))
        if before := [each for each in makers if _runs(run, each, "DequantizeLinear")]:
            readers = [each for name in node.outputs for each in run.graph.consumers.get(name, ())]
            after = [each for each in readers if _runs(run, each, "QuantizeLinear")]
            if reason := _why_pair_stays(run, node, before, after):
                by_reason.setdefault(reason, []).append((node, before + after))
    for number, (reason, groups) in enumerate(by_reason.items()):
        around = {each.id: each for _, converters in groups for each in converters}
        kinds = listed(list(dict.fromkeys(node.op_type for node, _ in groups)))
        text = (
            f"{counted(len(groups), 'quantized node runs', 'quantized nodes run')} in float ({kinds}), beside "
            f"{counted(len(around), 'quantize or dequantize kernel')} that did not fuse"
        )
        moved = sum(2 * max(run.result_bytes(each), _input_bytes(run, each)) for each in around.values())
        nodes = [*(node.id for node, _ in groups), *around]
        yield run.finding("unfused-qdq", str(number), text, reason, nodes, moved)


def _runs(run: Execution, node: Node, op_type: str) -> bool:
    return node.op_type == op_type and run.runs_alone(node)


def _input_bytes(run: Execution, node: Node) -> int:
    maker = run.graph.producer.get(node.inputs[0])
    return run.result_bytes(maker) if maker else 0


def _why_pair_stays(run: Execution, node: Node, before: list[Node], after: list[Node]) -> str:
    """Empty where it is not known that it does stay."""
    graph, device = run.graph, run.nodes[node.id].device
    if any(run.nodes[each.id].device != device for each in (*before, *after)):
        return "The nodes and their quantization are on different devices."
    if run.is_predicted:
        return ""
    if reason := run.switched_off((_QDQ_PASS,)):
        return reason
    no_kernel = f"ONNX Runtime chose no integer kernel for these operators and types on {run.place_of(node)}."
    if any(graph.tensors[each.inputs[0]].dtype not in ("int8", "uint8", "int32") for each in before):
        return no_kernel
    dequantized = {name for each in before for name in each.outputs}
    floats = (name for name in node.inputs if name and (graph.tensors[name].dtype or "").startswith("float"))
    if any(name not in dequantized and graph.tensors[name].role != "constant" for name in floats):
        return "Some of their inputs are not quantized, and an integer kernel needs them all to be."
    readers = [each.op_type for name in node.outputs for each in graph.consumers.get(name, ())]
    if "QuantizeLinear" not in readers:
        return "Their results are not quantized straight away, which most integer kernels need."
    if set(readers) != {"QuantizeLinear"} or not set(node.outputs).isdisjoint(graph.outputs):
        return "Their float results are used elsewhere too, so they have to be computed."
    return f"{no_kernel} Leave them unquantized."
