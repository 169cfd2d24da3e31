"""One model with its inputs, the provider under test and the reference: what every step of a check works on."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

from onnx import ModelProto

from ...model.graph import Graph, Node
from ...model.ordering import tensors_read
from ...runtime.session import Session
from ...runtime.worker.values import Values
from .agreement import Agreement, compare_outputs
from .caches import Cache, caches_to_share, run_in_place
from .precision import Arithmetic
from .reference import Reference


@dataclass
class Trial:
    proto: ModelProto
    graph: Graph
    feeds: Values
    outputs: list[str]
    """Those that can be compared."""
    expected: Values
    provider: Session
    reference: Reference
    arithmetic: Arithmetic
    progress: Callable[[str, float | None], None]
    deadline: float = math.inf
    """On the monotonic clock: after it, a search starts no further step and makes do with what it has."""
    caches: list[Cache] = field(default_factory=list)
    """In every run on the provider, each of these has its past and present in one buffer."""

    @property
    def has_time(self) -> bool:
        return time.monotonic() < self.deadline

    def run(self, proto: ModelProto | None = None) -> Values:
        """The provider's results for the trial's model, or for a variant of it."""
        proto = self.proto if proto is None else proto
        if self.caches:
            return run_in_place(self.provider, proto, self.feeds, self.caches)
        return self.provider.with_model(proto).run(self.feeds)

    def sharing_caches(self) -> "Trial":
        """With the caches bound as the provider needs them, if it updates any of this model's in place."""
        on_device = (node for node in self.graph.nodes if node.id in self.arithmetic.accelerated)
        return replace(self, caches=caches_to_share(self.provider, on_device, self.feeds, self.expected))

    def compare(self, actual: Values, expected: Values | None = None) -> Agreement:
        return compare_outputs(expected or self.expected, actual, self.arithmetic.overall, self.outputs)

    def is_close(self, agreement: Agreement) -> bool:
        """Quantization earns no slack here: its steps are allowed for node by node, once the model is probed."""
        return Agreement(agreement.outputs, self.arithmetic.floats).is_close

    @cached_property
    def reads(self) -> dict[str, list[str]]:
        """By the id of each node that the outputs need, in running order: its inputs, and what its bodies capture."""
        needed, found = set(self.outputs), {}
        for node in reversed(self.proto.graph.node):
            if not needed.isdisjoint(node.output):
                read = tensors_read(node)
                needed.update(read)
                if node.name in self.graph.node:
                    found[node.name] = read
        return dict(reversed(found.items()))

    def producer(self, tensor: str) -> Node | None:
        node = self.graph.producer.get(tensor)
        return node if node and node.id in self.reads else None
