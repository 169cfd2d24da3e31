"""Recording a run's launches once and replaying them, and reading large outputs back into pinned memory."""

from collections.abc import Iterator

import numpy as np

from ....compiler.rewrites.editing.checks import require
from ....model.graph import Tensor
from ....model.inputs.needs import needs_of
from ....model.operators import CONTROL_FLOW, SHAPE_READERS
from ....model.units import listed
from ....runtime.providers.base import IO_BINDING
from ...search.candidates import Candidate
from ...search.goals import Soundness
from ...search.loop import Search
from ..move import Move, Setting, Start

ORDER = 10

_PINNED_FROM_BYTES = 2**20
_MOST_SIZES = 4


class NoFallbacks(Soundness):
    """Any fallback that can be cured is, however little it costs."""

    def shortcoming(self, candidate: Candidate, base: Candidate, index: int) -> str:
        if error := candidate.runs[index].run.error:
            return error.message
        if _fallbacks(candidate) >= _fallbacks(base):
            return "as many nodes fall back"
        return self.judge.fidelity.objection(candidate)

    def is_worthwhile(self, best: Candidate, start: Candidate) -> bool:
        return True


class Unblocking(Move):
    def make(self, parent: Candidate) -> Candidate:
        judge, choices, deadline = self.start.judge, self.start.choices, self.start.deadline
        result = Search(judge, choices, parent, NoFallbacks(judge, parent), deadline).improve(parent, lambda _: None)
        left = sorted({node.op_type for node in result.runs[0].run.nodes if node.path == "fallback"})
        require(not left, f"it needs every node on the device, and {listed(left)} cannot be moved there")
        return result


def moves(start: Start) -> Iterator[Move]:
    provider, model = start.provider, start.candidate.model
    if provider.graph_capture:
        needs = (Unblocking(start, "cure-fallbacks", "Cure the last fallbacks"),) * bool(_fallbacks(start.candidate))
        steering = _steering(start)
        caution, obstacle = _caution(start, steering), _obstacle(start, steering)
        traits = {"eases": "launches", "needs": needs, "caution": caution, "obstacle": obstacle}
        yield from Setting.of(start, provider.graph_capture, "Capture the graph, and replay it", **traits)
    if provider.has_pinned_memory and start.bytes_of(model.graph.outputs) >= _PINNED_FROM_BYTES:
        words = "Read the outputs back into pinned memory"
        yield from Setting.of(start, f"{IO_BINDING}=pinned", words, eases="transfers")


def _fallbacks(candidate: Candidate) -> int:
    return sum(node.path == "fallback" for node in candidate.runs[0].run.nodes)


def _steering(start: Start) -> list[str]:
    """The inputs that stay on the host, where a replay does not read them. Most decide a size."""
    graph = start.candidate.model.graph
    on_host = {each.id for each in start.subject.run.nodes if each.path == "host"}

    def stays(tensor: Tensor) -> bool:
        needs, readers = needs_of(graph, tensor), graph.consumers.get(tensor.id, ())
        is_parameter = needs.structural or (needs.safe is not None and tensor.dtype in ("int32", "int64"))
        return bool(is_parameter) or any(each.id in on_host and each.op_type not in SHAPE_READERS for each in readers)

    return [graph.tensors[each].name for each in graph.inputs if stays(graph.tensors[each])]


def _caution(start: Start, steering: list[str]) -> str:
    model = start.candidate.model
    free = [each.name for each in model.info.dimensions if not each.pinned]
    kinds = {"sizes": free, "values": steering}
    others = [f"other {kind} of {listed([f'`{each}`' for each in names])}" for kind, names in kinds.items() if names]
    if model.step.shares_cache or not others:
        return ""
    return (
        f"The graph is captured for one set of sizes. At {' or '.join(others)} the Python stays right, but loads the "
        f"model and captures again, and keeps the last {_MOST_SIZES}. C# and C++ throw. If they change at most calls, "
        f"add --skip option:{start.provider.capture_key}."
    )


def _obstacle(start: Start, steering: list[str]) -> str:
    model = start.candidate.model
    if model.step.shares_cache:  # Every decode step then has the same sizes.
        return ""
    growing = [f"`{each.name}`" for each in model.info.dimensions if each.grows and not each.pinned]
    samples = start.judge.fidelity.samples
    sizes = {tuple(each.shape for each in sample.values() if isinstance(each, np.ndarray)) for sample in samples}
    if growing:
        return f"it needs fixed sizes, and every step adds to {listed(growing)}"
    if len(sizes) > _MOST_SIZES:
        return f"it needs fixed sizes, and the samples have {len(sizes)} different ones"
    for name in steering:
        count = len({np.asarray(sample.get(name)).tobytes() for sample in samples})
        if count > _MOST_SIZES or count == len(samples) > 1:
            return f"a replay does not read `{name}`, which stays on the host and changes from sample to sample"
    kernels = {kernel.op_type for kernel in start.subject.run.kernels}
    return f"{listed(sorted(found))} cannot be captured" if (found := kernels & CONTROL_FLOW) else ""
