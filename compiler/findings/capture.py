"""The nodes that stop a provider from capturing its graph. However small they are, the model does not load."""

from dataclasses import replace

from ...model.graph import Graph
from ...model.operators import CONTROL_FLOW
from ...model.units import counted
from ...runtime.providers.base import Provider
from ...runtime.results import Failure
from ..placement.paths import Placement
from ..results import Cause, Crossing

_REFUSAL = "cannot use the graph capture feature"


def is_capture_refusal(failure: Failure) -> bool:
    return _REFUSAL in failure.detail


def capture_blockers(graph: Graph, placement: Placement, crossings: list[Crossing]) -> list[str]:
    """Control flow, or else what the CPU computes. Shape arithmetic does harm only where it needs a copy."""
    nodes = placement.nodes
    copying = {node for each in crossings for node in (each.source, *each.targets) if nodes[node].device == "cpu"}
    return (
        [node.id for node in graph.nodes if node.op_type in CONTROL_FLOW and nodes[node.id].device]
        or [node.id for node in graph.nodes if nodes[node.id].path == "fallback"]
        or [node.id for node in graph.nodes if node.id in copying]
    )


def why_not_captured(graph: Graph, blockers: list[str], device: str) -> str:
    """A clause that names the first of them."""
    first, others = graph.node[blockers[0]], len(blockers) - 1
    who = f"{first.op_type} `{graph.label(first.id)}`" + f" and {counted(others, 'other node')}" * bool(others)
    if first.op_type in CONTROL_FLOW:
        return f"graph capture allows no control flow, and it has {who}"
    return (
        f"graph capture needs every node on the {device.upper()}, and {who} {'stay' if others else 'stays'} on the CPU"
    )


def capture_advice(provider: Provider, causes: list[Cause]) -> str:
    """`causes` are ranked with those of the blockers first."""
    without = f"load it without capture, with --option {provider.capture_key}=0."
    cure = next((cause.advice for cause in causes[:1] if cause.path != "host"), "")
    return f"{cure} Or {without}" if cure else f"Get every node onto the {provider.device.upper()}, or {without}"


def blamed_on_blockers(
    failure: Failure, graph: Graph, blockers: list[str], causes: list[Cause], provider: Provider
) -> Failure:
    """A refusal to capture, which itself names no node."""
    first = next((node for cause in causes for node in cause.nodes if node in blockers), blockers[0])
    why = why_not_captured(graph, list(dict.fromkeys([first, *blockers])), provider.device)
    message, advice = f"{provider.title} could not load the model: {why}.", capture_advice(provider, causes)
    return replace(failure, message=message, node=first, blame="settings", blame_reason=advice)
