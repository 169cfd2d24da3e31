"""Norms and GELUs that ONNX Runtime leaves apart, as one operator each."""

from collections.abc import Iterator
from contextlib import suppress

from ....compiler.rewrites.editing.checks import Refusal
from ....compiler.rewrites.rules.change_opset import ChangeOpset
from ....compiler.rewrites.rules.fuse_norms import LAYER_NORM_OPSET, FuseNorms
from ...search.candidates import Candidate
from ..move import Move, Rewriting, Start, rewritten

ORDER = 30


class Norms(Rewriting):
    def make(self, parent: Candidate) -> Candidate:
        start = self.start
        is_too_old = parent.model.graph.opsets.get("", LAYER_NORM_OPSET) < LAYER_NORM_OPSET
        if is_too_old and start.leaves_apart("layer-norm") and start.choices.allows(ChangeOpset.name):
            with suppress(Refusal):  # Its GELUs may be fused all the same.
                parent = rewritten(start.judge, parent, ChangeOpset.name, LAYER_NORM_OPSET)
        return super().make(parent)


def moves(start: Start) -> Iterator[Move]:
    if start.provider.compiles:
        return
    is_written_out = start.leaves_apart("layer-norm", "rms-norm", "gelu", "tanh-gelu")
    if is_written_out or _norms_after_sums(start) > 1:
        yield Norms(start, FuseNorms.name, "Fuse norms, with the sums before them, and GELUs", True, eases="launches")
    if is_written_out:
        yield Norms(start, FuseNorms.name, "Fuse norms and GELUs", False, eases="launches")


def _norms_after_sums(start: Start) -> int:
    graph, run = start.candidate.model.graph, start.subject.run
    alone = {node for kernel in run.kernels if kernel.op_type == "LayerNormalization" for node in kernel.nodes}
    makers = (graph.producer.get(graph.node[node].inputs[0]) for node in alone)
    return sum(maker is not None and maker.op_type == "Add" for maker in makers)
