"""What replaying passes yields, as plain data that reports hold."""

from dataclasses import field
from typing import Literal

from ...model.graph import Body, Node, Tensor
from ...model.records import record
from ...model.units import counted, format_ms

ChangeKind = Literal["merged", "replaced", "split", "added", "removed", "folded", "duplicate", "renamed"]
ISLAND = "costly-island"
"""The code of the finding about partitions that are not worth their copies."""


@record
class NodeChange:
    """One thing that a step did. `before` holds ids of the graph before the step, `after` one of the graph after it."""

    kind: ChangeKind
    before: list[str] = field(default_factory=list)
    after: str = ""
    """Empty for `removed` and `folded`; for `duplicate`, the node that stays."""
    because: list[str] = field(default_factory=list)
    """For `added`: the nodes of the file that needed it."""


@record
class Wiring:
    node: str
    inputs: list[str]
    outputs: list[str]


@record
class NewNode:
    node: Node
    follows: str
    """Its place in the list: after this node of the graph before, or first if empty."""


@record
class GraphEdit:
    """What turns the graph before a step into the graph after it."""

    dropped: list[str] = field(default_factory=list)
    new: list[NewNode] = field(default_factory=list)
    rewired: list[Wiring] = field(default_factory=list)
    tensors: list[Tensor] = field(default_factory=list)
    bodies: list[Body] | None = None
    """None where they stay as they are."""


@record
class PassStep:
    name: str
    """As in ONNX Runtime's log, but for the work that it does not log, such as `Loading` and `Partitioning`."""
    nodes_before: int
    nodes_after: int
    bytes_before: int = 0
    """Read and written by all nodes in one run; an estimate from shapes."""
    bytes_after: int = 0
    description: str = ""
    device_aware: bool = False
    can_disable: bool = False
    merged_with: list[str] = field(default_factory=list)
    """Passes whose changes are in this step too, because they cannot be told apart from its own."""
    note: str = ""
    changes: list[NodeChange] = field(default_factory=list)
    edit: GraphEdit = field(default_factory=GraphEdit)


@record
class KernelOrigin:
    kernel: str
    op_type: str
    nodes: list[str]
    """The nodes of the file whose work it does."""
    inserted_by: str | None = None
    because: list[str] = field(default_factory=list)


@record
class Removal:
    removed_by: str
    nodes: list[str]


@record
class Chain:
    """Kernels that hand a tensor straight on, so that one kernel could do them all and never write it."""

    op_types: list[str]
    nodes: list[str]
    bytes_saved: int
    """Over all its repeats."""
    repeats: int = 1


@record
class Headroom:
    """Bytes read and written in one run. All are estimates from shapes, and ignore caches."""

    unfused_bytes: int
    fused_bytes: int
    """As ONNX Runtime fused it. Nodes inside a compiled partition count one by one."""
    chained_bytes: int
    chains: list[Chain] = field(default_factory=list)
    """Largest saving first."""


@record
class Island:
    """Connected nodes on the device that would finish sooner on the CPU, copies included."""

    nodes: list[str]
    compute_saved_ms: float
    copies_ms: float


@record
class PartitionQuality:
    current_ms: float
    best_ms: float
    """With the islands on the CPU. Both are estimates of compute plus copies."""
    islands: list[Island] = field(default_factory=list)
    measured_nodes: int = 0
    """How many nodes' times came from a profile."""
    can_apply: bool = False
    """Whether the provider can be told to leave the islands on the CPU."""
    measured_current_ms: float | None = None
    measured_best_ms: float | None = None
    emulated: bool = False
    """The measured times are an emulator's or a software adapter's."""

    @property
    def basis(self) -> str:
        if self.measured_nodes:
            return f"Estimated, with measured times for {counted(self.measured_nodes, 'node')}."
        return "Estimated from shapes, for a nominal PC."

    @property
    def measurement(self) -> str:
        """Empty unless both assignments were run."""
        if self.measured_current_ms is None or self.measured_best_ms is None:
            return ""
        emulated = " These are an emulator's times, and say nothing about the real device." * self.emulated
        return (
            f"Measured: {format_ms(self.measured_current_ms)} a run as it is, and "
            f"{format_ms(self.measured_best_ms)} with the islands on the CPU.{emulated}"
        )


@record
class PassAnalysis:
    kernels: list[KernelOrigin] = field(default_factory=list)
    removed: list[Removal] = field(default_factory=list)
    nominal_sizes: bool = False
    """Data decides some sizes, and byte counts use nominal ones for them."""
    headroom: Headroom | None = None
    partition_quality: PartitionQuality | None = None
