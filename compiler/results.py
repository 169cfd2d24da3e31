"""What placement yields, as plain data that reports hold."""

from dataclasses import field
from typing import Literal

from ..model.records import record

Device = Literal["cpu", "gpu", "npu"]
NodePath = Literal["fast", "slow", "fallback", "host", "removed"]
FindingSource = Literal["placement", "passes", "timing", "accuracy", "check", "folder"]
Detail = str | int | float | bool | list[str] | list[int]

WILL_NOT_LOAD = "will-not-load"
"""The code of a prediction's finding that the real provider would refuse the model."""
UNCHECKED = "unchecked-prediction"
"""The code of its finding that some nodes are outside what its rules were checked on."""
CONFIG_ON_CPU, OTHER_PROVIDER = "config-on-cpu", "built-for-another-provider"
"""The codes of findings that a folder's app will not use the provider of the run."""
CACHE_GROWS = "cache-must-be-fixed"


@record
class PlacedNode:
    id: str
    name: str
    op_type: str
    graph: str
    device: Device | None = None
    path: NodePath | None = None
    """None only where the provider failed before it placed the node."""
    cause: str | None = None
    kernel: str | None = None
    """The id of the kernel that does this node's work."""


@record
class Kernel:
    """One unit that ONNX Runtime executes: an operator, a fusion of several, or a compiled partition."""

    id: str
    """ONNX Runtime's name for it, as in its log and profile; `partition-N` where the log gives none."""
    op_type: str
    device: Device
    nodes: list[str] = field(default_factory=list)
    """The nodes of the file whose work it does; empty for a kernel that ORT inserted."""
    compiled: bool = False
    """A partition or fused graph that the provider compiled as a whole."""


@record
class Partition:
    """Nodes on one device that can run together, with no copy between them."""

    id: str
    device: Device
    nodes: list[str]
    flops: int = 0


@record
class Crossing:
    """A tensor of the file that is made on one device and read on another. Model inputs and outputs are not listed."""

    tensor: str
    source: str
    targets: list[str]
    to_device: Device
    bytes: int | None
    """Per copy, from shapes; None where the data decides the size."""
    times: int = 1
    """Copies per run: more than one inside a loop."""


@record
class Cause:
    """One root cause of nodes being off the fast path."""

    id: str
    code: str
    text: str
    advice: str = ""
    path: NodePath = "fallback"
    """What it makes of its nodes: `fallback`, `slow`, or the harmless `host`."""
    nodes: list[str] = field(default_factory=list)
    downstream: list[str] = field(default_factory=list)
    """Nodes that would be taken but for what `nodes` hand them."""
    flops: int = 0
    crossing_bytes: int = 0
    cost_ms: float = 0.0
    """An estimate from `flops` and `crossing_bytes` on a nominal machine, good for ranking only."""
    details: dict[str, Detail] = field(default_factory=dict)
    """The specifics of `text` for programs, such as `op_type`, `dtype`, `versions` or `dimensions`."""
    key: str = ""
    """Stays the same in another run, or another version of the model, that has the same problem. `id` does not."""


@record
class Finding:
    """Something worth the user's attention that is not a placement cause."""

    id: str
    code: str
    text: str
    advice: str = ""
    severity: Literal["error", "warning", "note"] = "warning"
    nodes: list[str] = field(default_factory=list)
    cost_ms: float | None = None
    """An estimate on the scale of `Cause.cost_ms`, unless `text` says that it was measured."""
    bytes: int | None = None
    source: FindingSource | None = None
    """The analysis that found it. When that is done again, its findings are replaced."""


@record
class PlacementSummary:
    accelerated_share: float = 0.0
    """Of the model's operations, the part that runs on the provider's device."""
    device_nodes: int = 0
    slow_nodes: int = 0
    fallback_nodes: int = 0
    host_nodes: int = 0
    removed_nodes: int = 0
    device_partitions: int = 0
    crossing_bytes: int = 0
    fallback_cost_ms: float = 0.0
    """The sum of the causes' estimates."""
    slow_share: float = 0.0
    """Of the model's operations, the part that runs on the device's slow path. `accelerated_share` includes it."""
    skipped_nodes: int = 0
    """In a branch that this phase does not take. Their path is `removed`, but `removed_nodes` leaves them out."""
