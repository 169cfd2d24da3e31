"""One model's outputs held against another's, over any number of samples and in constant memory.

pool = OutputPool(graph)
for sample in samples:
    pool.add(expected, actual, sample.name)
outputs = pool.judge(max_error)
"""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ...model.graph import Graph
from ...model.operators import FLOAT_PRODUCTS, QUANTIZE_STEPS, SOFTMAXES, VIEW_OPS
from ...model.units import counted
from .agreement import difference
from .channels import ChannelSums
from .results import AccuracyVerdict, OutputError

_CLASSES = re.compile(r"(?i)logit|prob")
_FEATURES = re.compile(r"(?i)embed|pool|feat|hidden|state|box|coord")
_AFTER_A_PRODUCT = QUANTIZE_STEPS | VIEW_OPS | {"Cast", "Add"}
_LEAST_CLASS_AXES, _MOST_CLASS_AXES = 2, 3


class PooledTensor:
    """Its `error` is what one comparison of all the samples, laid end to end, would give."""

    def __init__(self, has_classes: bool = False, by_channel: bool = True) -> None:
        self._channels = ChannelSums() if by_channel else None
        self._has_classes, self._is_labels, self._is_empty = has_classes, False, True
        self._size = self._distance = self._peak = self._largest = 0.0
        self._elements = self._changed = self._choices = self._same_choices = 0
        self._defect = ""

    def add(self, expected: Any, actual: Any) -> float:
        """Returns this sample's own error."""
        found = difference(expected, actual)
        size, distance = found.size, found.distance
        if found.defect and not distance:  # Nothing lines up, so all of this sample counts as wrong.
            size = distance = difference(expected, expected).size or 1.0
        self._size, self._distance = math.hypot(self._size, size), math.hypot(self._distance, distance)
        self._peak, self._largest = max(self._peak, found.peak_error), max(self._largest, found.max_abs_error)
        self._elements, self._changed = self._elements + found.elements, self._changed + found.changed
        self._defect = self._defect or found.defect
        if isinstance(expected, np.ndarray) and isinstance(actual, np.ndarray) and expected.shape == actual.shape:
            self._is_empty &= not expected.size
            # Narrow integers are pixels or quantized values, which may be a step off.
            self._is_labels = found.is_exact_type and not (expected.dtype.kind in "iu" and expected.itemsize <= 2)
            if self._channels and expected.dtype.kind == "f":
                self._channels.add(expected, actual)
            if self._has_classes and expected.size:
                self._add_choices(expected, actual)
        return max(found.error, float(bool(found.defect)))

    def _add_choices(self, expected: np.ndarray, actual: np.ndarray) -> None:
        axis = 1 if expected.ndim > _MOST_CLASS_AXES else -1
        if expected.ndim >= _LEAST_CLASS_AXES and expected.shape[axis] > 1:
            is_same = expected.argmax(axis) == actual.argmax(axis)
            self._choices, self._same_choices = self._choices + is_same.size, self._same_choices + int(is_same.sum())

    @property
    def error(self) -> float:
        return min(self._distance / (self._size or math.sqrt(max(self._elements, 1))), 1e30)

    @property
    def loss(self) -> float:
        """To hold to a budget: `error`, but the share that changed for labels, and at least 1 for a defect."""
        error = self._changed / max(self._elements, 1) if self._is_labels else self.error
        return max(error, float(bool(self._defect)))

    def small_channels(self) -> tuple[float | None, str]:
        """The error of channels far smaller than the rest, as scores are beside boxes, and which they are."""
        return (self._channels and self._channels.small_group()) or (None, "")

    def judge(self, tensor: str, max_error: float) -> OutputError:
        if not (self._elements or self._is_empty):
            return OutputError(tensor, "not-comparable", note="the first model gives only NaN")
        judged = OutputError(tensor, "match", self.error, self._peak, self._largest, self._defect)
        if self._channels and (channels := self._channels.telling(self.error, max_error)):
            judged.channel_axis, judged.channels, judged.lost_channels = channels.axis, channels.listed, channels.lost
        if self._choices:
            judged.top_classes, judged.same_top_classes = self._choices, self._same_choices
        # The distance between two labels says nothing, so their share counts too.
        changed = self._changed if self._is_labels else 0
        if changed and not judged.note:
            judged.note = f"{changed:,} of {counted(self._elements, 'value')} changed"
        if self._defect or judged.lost_channels or max(self.error, changed / max(self._elements, 1)) > max_error:
            judged.verdict = "differs"
        return judged


class OutputPool:
    def __init__(self, graph: Graph, outputs: Iterable[str] | None = None) -> None:
        """`graph` is that of the expected values, and all ids are its own. The default is all of its outputs."""
        names = graph.outputs if outputs is None else outputs
        self._pools = {name: PooledTensor(_has_classes(graph, name)) for name in names}
        self._worst: dict[str, tuple[float, str]] = {}

    def add(self, expected: Mapping[str, Any], actual: Mapping[str, Any], sample: str = "") -> None:
        for name, pool in self._pools.items():
            error = pool.add(expected.get(name), actual.get(name))
            if name not in self._worst or error > self._worst[name][0]:
                self._worst[name] = error, sample

    def worst_sample(self, output: str) -> str:
        return self._worst[output][1]

    def judge(self, max_error: float) -> list[OutputError]:
        return [pool.judge(name, max_error) for name, pool in self._pools.items()]


def overall(outputs: Sequence[OutputError]) -> tuple[AccuracyVerdict, float | None]:
    """The verdict on them all, and the worst error. One that could not be compared leaves a match in doubt."""
    verdicts = {each.verdict for each in outputs}
    verdict = "differs" if "differs" in verdicts else "match" if verdicts == {"match"} else "not-comparable"
    errors = [each.error for each in outputs if each.error is not None]
    return verdict, max(errors) if errors and verdict != "not-comparable" else None


def _has_classes(graph: Graph, output: str) -> bool:
    """Whether its largest value is the answer: it comes from a softmax or a last dense layer, or is so named."""
    tensor, node = graph.tensors[output], graph.producer.get(output)
    while node and node.op_type in _AFTER_A_PRODUCT:
        earlier = (graph.producer.get(name) for name in node.inputs if name and graph.tensors[name].role == "value")
        node = next(earlier, None)
    if "float" not in (tensor.dtype or "") or _FEATURES.search(tensor.name):
        return False
    op_type, is_flat = node.op_type if node else "", len(tensor.run_shape or ()) == _LEAST_CLASS_AXES
    return bool(_CLASSES.search(tensor.name)) or op_type in SOFTMAXES or (is_flat and op_type in FLOAT_PRODUCTS)
