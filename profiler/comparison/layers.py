"""The error of one model against another, layer by layer, and the node at which they part."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from ...model.cost import guessed_bytes
from ...model.cutting import cut_for
from ...model.graph import Graph
from ...model.operators import QUANTIZE_STEPS, TENSOR_SHAPE_READERS
from ...model.reader import Model
from ...runtime.worker.values import Values
from ..accuracy.pooling import PooledTensor
from ..accuracy.probing import in_batches
from ..accuracy.reference import Reference
from .alignment import TensorPair, match_tensors
from .results import Layer

# A guessed pair that is this much further apart than all that follows from it is two different tensors.
_IMPLAUSIBLE = 100
# They have parted where the error reaches this share of what it comes to, if that is within the limit.
_TELLING_SHARE = 0.1


@dataclass
class Side:
    model: Model
    feeds: Values
    cpu: Reference

    def values(self, tensors: Sequence[str]) -> Values:
        return self.cpu.run_as_declared(cut_for(self.model.proto, tensors), self.feeds)


class LayerComparison:
    """Both models run on the CPU as they are written, so the errors are the models' own and no provider's."""

    def __init__(self, first: Side, other: Side, outputs: Mapping[str, str], max_error: float) -> None:
        """`outputs` has the other's by the first's."""
        self._first, self._other, self._max_error = first, other, max_error
        self._graph = other.model.graph
        self._pairs = match_tensors(first.model.graph, self._graph, outputs)
        self._outputs = outputs
        self._errors: dict[str, float] = {}
        self._scores: dict[str, float] = {}
        """By the other's tensor: its error, or that of its worst lost channel."""
        self._by_channel = False

    def measure(self, by_channel: bool, progress: Callable[[float], None]) -> list[Layer]:
        """In running order. `by_channel` looks for lost channels as well. Raises `ProviderError`."""
        self._by_channel, tensors = by_channel, self._graph.tensors
        batches = in_batches(self._pairs, lambda pair: 2 * guessed_bytes(tensors[pair.other]))
        for number, batch in enumerate(batches):
            progress(number / len(batches))
            for pair, error, score in self._compare(batch):
                self._errors[pair.other], self._scores[pair.other] = error, score
        self._drop_false_pairs()
        measured = (pair for pair in self._pairs if pair.other in self._scores)
        return [self._layer(pair) for pair in measured]

    def parting(self, output: str) -> tuple[Layer, Layer] | None:
        """Where the two part, and where the error rises most for good from there on.

        The way leads from the first's `output` back along the worst errors, for as long as those are far off.
        """
        way, scores = [self._outputs[output]], self._scores
        if scores.get(way[0], 0.0) <= self._max_error:
            return None
        threshold = min(self._max_error, _TELLING_SHARE * scores[way[0]])
        while (earlier := max(self._before(way[-1]), key=scores.__getitem__, default="")) and scores[
            earlier
        ] > threshold:
            way.append(earlier)
        pairs = {pair.other: pair for pair in self._pairs}
        layers = [self._layer(pairs[tensor]) for tensor in way]
        parting = layers[-1]
        parting.node = self._quantizer_at_fault(pairs[way[-1]], threshold) or parting.node
        # A rise that is gone again further on, as in a mean that is near zero, does not count.
        lasting = [*accumulate((scores[tensor] for tensor in way), min), parting.error_before]
        rises = [after - before for after, before in pairwise(lasting)]
        return parting, layers[rises.index(max(rises))]

    def _compare(self, pairs: Sequence[TensorPair]) -> Iterator[tuple[TensorPair, float, float]]:
        expected = self._first.values([pair.first for pair in pairs])
        actual = self._other.values([pair.other for pair in pairs])
        for pair in pairs:
            pool = PooledTensor(by_channel=self._by_channel)
            score = pool.add(expected[pair.first], actual[pair.other])
            judged = pool.judge(pair.first, self._max_error)
            if judged.error is not None:
                yield pair, judged.error, max([score, *(each.error for each in judged.channels if each.is_lost)])

    def _drop_false_pairs(self) -> None:
        guessed = {pair.other for pair in self._pairs if pair.is_guess}
        after: dict[str, float] = {}
        """By tensor: the worst score among the nearest layers that follow from it."""
        for node in reversed(self._graph.nodes):
            for name in filter(None, node.outputs):
                if name in guessed and self._scores.get(name, 0.0) > _IMPLAUSIBLE * max(after.get(name, 1.0), 1e-6):
                    del self._scores[name]
                if (score := self._scores.get(name, after.get(name))) is not None:
                    for read in node.inputs if node.op_type not in TENSOR_SHAPE_READERS else ():
                        after[read] = max(after.get(read, 0.0), score)

    def _before(self, tensor: str) -> list[str]:
        """The nearest measured tensors that it is computed from."""
        found, seen, pending = [], {tensor}, [tensor]
        while pending:
            node = self._graph.producer.get(pending.pop())
            for name in node.inputs if node and node.op_type not in TENSOR_SHAPE_READERS else ():
                if name not in seen:
                    seen.add(name)
                    (found if name in self._scores else pending).append(name)
        return found

    def _quantizer_at_fault(self, pair: TensorPair, threshold: float) -> str | None:
        """The node that quantizes the layer's result, if that result was still right."""
        source = _before_quantizing(self._graph, pair.other)
        quantizer = (
            self._graph.producer.get(self._graph.producer[pair.other].inputs[0]) if source != pair.other else None
        )
        if quantizer and any(score <= threshold for *_, score in self._compare([TensorPair(pair.first, source)])):
            return quantizer.id
        return None

    def _layer(self, pair: TensorPair) -> Layer:
        graph, first = self._graph, self._first.model.graph
        source = _before_quantizing(graph, pair.other)
        # A result that is a layer of its own, or an input, leaves only the quantizing to this one.
        node = graph.producer[pair.other if source in self._scores or source not in graph.producer else source]
        first_node = first.producer.get(_before_quantizing(first, pair.first)) or first.producer[pair.first]
        before = max((self._errors[name] for name in self._before(pair.other)), default=0.0)
        error, score = self._errors[pair.other], self._scores[pair.other]
        lost = score if self._by_channel and score > max(error, self._max_error) else None
        return Layer(node.id, first_node.id, pair.other, pair.first, error, before, lost)


def _before_quantizing(graph: Graph, tensor: str) -> str:
    """For the result of a quantize and dequantize pair, what went into it. Any other tensor is returned as it is."""
    last = graph.producer[tensor]
    earlier = graph.producer.get(last.inputs[0]) if last.op_type in QUANTIZE_STEPS else None
    return earlier.inputs[0] if earlier and earlier.op_type == "QuantizeLinear" else tensor
