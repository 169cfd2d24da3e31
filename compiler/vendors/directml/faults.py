"""Valid nodes that DirectML takes, and then fails to compile: those that are known, and finding any other."""

import time

from ....model.cutting import cut
from ....model.errors import InputError
from ....model.graph import Graph, Node
from ....model.operators import QUANTIZE_STEPS
from ....model.reader import Model
from ....model.units import counted
from ....runtime.results import ProviderError
from ....runtime.session import Session
from ...results import Finding
from .prediction import absorbed_nodes

_BUDGET_S = 30.0


def faulty_nodes(graph: Graph) -> dict[str, str]:
    """By node, the words that end the sentence 'DirectML fails on Reshape with …'."""
    merged = absorbed_nodes(graph)  # These are never compiled on their own.
    return {node.id: fault for node in graph.nodes if node.id not in merged and (fault := _fault(graph, node))}


def fault_findings(graph: Graph, on_device: set[str]) -> list[Finding]:
    groups: dict[str, list[str]] = {}
    for node, fault in faulty_nodes(graph).items():
        if node in on_device:
            groups.setdefault(fault, []).append(node)
    return [
        Finding(
            f"known-fault-{index}",
            "known-fault",
            f"DirectML 1.24 is known to fail on {graph.node[nodes[0]].op_type} with {fault}, "
            f"as in {counted(len(nodes), 'node')} here.",
            "Write these nodes another way: `onnxscope fix` tries that.",
            nodes=nodes,
        )
        for index, (fault, nodes) in enumerate(groups.items())
    ]


def _fault(graph: Graph, node: Node) -> str | None:
    if node.op_type == "Reshape" and node.attributes.get("allowzero") and _holds_minus_one(graph, node.inputs[1]):
        return "both allowzero=1 and a size of -1"
    if node.op_type == "MatMulNBits" and any(node.inputs[5:]):
        return "a bias input"
    if node.op_type == "GroupQueryAttention" and not any(node.inputs[1:2]):
        return "its query, key and value packed into one input"
    if node.op_type == "GroupQueryAttention" and node.attributes.get("do_rotary"):
        return "do_rotary=1, which it ignores"
    if node.op_type in QUANTIZE_STEPS and (node.version or 0) >= 13:
        data, *parameters = (graph.tensors[name].shape for name in node.inputs if name)
        if data is not None and len(data) == 1 and [1] in parameters and node.attributes.get("axis", 1) == 1:
            return "a one-element scale whose axis the tensor does not have"
    return None


def _holds_minus_one(graph: Graph, shape: str) -> bool:
    maker = graph.producer.get(shape)
    parts = maker.inputs if maker and maker.op_type == "Concat" else [shape]
    return any(-1 in (graph.tensors[name].values or ()) for name in parts)


def find_refused_node(model: Model, session: Session) -> str | None:
    """One with a known fault, or else one that fails on its own, found by halving. None if time runs out first."""
    for node in faulty_nodes(model.graph):
        if model.graph.tensors[model.graph.node[node].outputs[0]].is_static:
            return node
    deadline = time.monotonic() + min(_BUDGET_S, session.worker.timeout)

    def is_refused(nodes: list[str]) -> bool:
        remaining = deadline - time.monotonic()
        if remaining <= 0:
            return False
        try:
            session.with_model(cut(model, nodes)).load(verbose=False, timeout=remaining)
        except InputError:
            return False
        except ProviderError as error:
            return "80070057" in error.failure.detail
        return False

    suspects = _one_of_each_kind(model)
    is_confirmed = False
    while len(suspects) > 1:
        first, second = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
        is_confirmed = is_refused(first)
        suspects = first if is_confirmed else second
    return suspects[0] if suspects and (is_confirmed or is_refused(suspects)) else None


def _one_of_each_kind(model: Model) -> list[str]:
    """Only nodes with fixed shapes are compiled while loading, and nodes that look alike fare alike."""
    graph, kinds = model.graph, {}
    for node in graph.nodes:
        tensors = [graph.tensors[name] for name in node.inputs if name]
        is_compiled = tensors and not node.is_call and all(tensor.is_static for tensor in tensors)
        if is_compiled and all(owner.is_call for owner in graph.owners(node)):
            arguments = [(each.dtype, each.shape, each.values) for each in tensors]
            kinds.setdefault(f"{node.op_type} {node.attributes} {arguments}", node.id)
    return list(kinds.values())
