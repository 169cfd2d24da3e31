"""Will it fit? The memory that generating takes as the context grows, foreseen from shapes alone."""

from collections.abc import Collection
from dataclasses import dataclass

from ...model.cost import executions
from ...model.folders.flows import is_of_encoder
from ...model.folders.reader import OpenFolder
from ...model.folders.results import MemoryAt, MemoryNeeds
from ...model.graph import Graph
from ...model.reader import Model
from ...runtime.providers import Provider
from ..timing.memory import peak_live_bytes

_POINTS = 16
_MATRIX_OPS = ("MatMul", "Gemm", "FusedMatMul", "MatMulNBits")


@dataclass
class Cache:
    bytes_per_token: int = 0
    fixed_bytes: int = 0
    """Whatever the context's length: an encoder's states, or a cache that was exported at one size."""
    fixed_tokens: int = 0


def cache_of(opened: OpenFolder, decode: dict[str, Model]) -> Cache:
    """`decode` has each part of that phase, with its sizes."""
    cache, counted = Cache(), set[str]()
    for flow in (flow for flow in opened.info.flows if flow.kind == "cache" and flow.target in decode):
        graph, declared = decode[flow.target].graph, opened.models[flow.target].graph
        takers = {taker for _, taker in flow.tensors} - counted
        counted |= takers
        buffers = opened.buffers(flow.target)
        for tensor in (each for each in map(graph.tensors.__getitem__, graph.inputs) if each.name in takers):
            sizes, stated = tensor.run_shape or [], declared.tensors[tensor.id].fixed_sizes or []
            length = sizes[-2] if len(sizes) > 2 and not is_of_encoder(tensor.name) else 0
            if length and tensor.name not in buffers and not (stated and stated[-2]):
                cache.bytes_per_token += (tensor.nbytes or 0) // length
            else:
                cache.fixed_bytes += tensor.nbytes or 0
                cache.fixed_tokens = max(cache.fixed_tokens, length)
    return cache


def working_of(opened: OpenFolder, prefill: dict[str, Model]) -> tuple[int, int]:
    """The bytes that are alive at once, and the outputs'. `prefill` has each part that runs for the first token."""
    live_bytes = output_bytes = 0
    for part, model in prefill.items():
        graph = model.graph
        flows = (flow for flow in opened.info.flows if flow.kind == "cache" and flow.source == part)
        caches = {name for flow in flows for name, _ in flow.tensors}
        outputs = [graph.tensors[each] for each in graph.outputs]
        constants = _constants(graph)
        nodes = [node for node in graph.nodes if executions(graph, node) and not constants.issuperset(node.outputs)]
        handed_on = {*graph.inputs, *graph.outputs, *(name for body in graph.bodies for name in body.outputs)}
        # Each session keeps an arena of its own. Beams begin after the encoder.
        beams = opened.info.beams if (part, "prefill") in opened.info.stages else 1
        live_bytes += beams * peak_live_bytes(graph, nodes, handed_on)
        output_bytes += beams * sum(each.nbytes or 0 for each in outputs if each.name not in caches)
    return live_bytes, output_bytes


def weight_bytes(models: Collection[Model], provider: Provider | None) -> int:
    """The CPU lays matrices out anew, and keeps some in both forms."""
    repacks = provider is not None and provider.device == "cpu"
    return sum(model.info.weight_bytes + (_repacked_bytes(model.graph) if repacks else 0) for model in models)


def loading_bytes(models: Collection[Model]) -> int:
    """ONNX Runtime reads weights that are inside a file whole, and then copies them. External data is mapped."""
    return max(model.info.file_bytes if len(model.stamps) == 1 else 0 for model in models)


def points_of(needs: MemoryNeeds, shortest: int, longest: int) -> list[MemoryAt]:
    lengths = {shortest, *(max(shortest, longest * step // _POINTS) for step in range(1, _POINTS + 1))}
    return [needs.at(context) for context in sorted(lengths)]


def _constants(graph: Graph) -> set[str]:
    """Weights, and what is worked out from weights alone when the model is loaded."""
    found = {name for name, tensor in graph.tensors.items() if tensor.role == "constant"}
    for node in graph.nodes:
        if node.inputs and node.op_type != "DequantizeLinear" and found.issuperset(filter(None, node.inputs)):
            found.update(node.outputs)
    return found


def _repacked_bytes(graph: Graph) -> int:
    constants, copies = _constants(graph), dict[str, int]()

    for node in graph.nodes:
        if node.op_type not in _MATRIX_OPS or len(node.inputs) < 2 or node.inputs[1] not in constants:
            continue
        matrix, readers = graph.tensors[node.inputs[1]], graph.consumers[node.inputs[1]]
        if matrix.role != "constant":  # It is made from a table that stays mapped, and of which only part is touched.
            copies[node.id] = (matrix.nbytes or 0) // 2
        # Each reader packs a copy of its own, as the two branches of a merged decoder do.
        elif node is not readers[0] or any(each.op_type not in _MATRIX_OPS for each in readers):
            copies[node.id] = matrix.nbytes or 0
        if node.op_type == "MatMulNBits" and (scales := graph.tensors.get("".join(node.inputs[2:3]))):
            copies[scales.id] = 2 * (scales.nbytes or 0)  # Each block gets its scale and its sum.
    return sum(copies.values())
