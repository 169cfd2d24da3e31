"""A profile's kernels added up by node, operator or module."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from .results import SOURCE_TITLES, KernelTime, Timing

Grouping = Literal["node", "op_type", "module"]

_MODULE_DEPTH = 3


@dataclass(slots=True)
class KernelGroup:
    name: str
    kernels: list[KernelTime] = field(default_factory=list)
    time_ms: float = 0.0
    calls: int = 0
    flops: int = 0
    bytes: int = 0
    at_most_ms: float = 0.0
    """The upper bounds of its kernels that have nothing better. They are not in `time_ms`."""

    @property
    def nodes(self) -> list[str]:
        return list(dict.fromkeys(node for kernel in self.kernels for node in kernel.nodes))

    def common(self, describe: Callable[[KernelTime], str]) -> str:
        """What all its kernels say, or 'mixed'."""
        said = {describe(kernel) for kernel in self.kernels}
        return said.pop() if len(said) == 1 else "mixed"

    @property
    def source(self) -> str:
        return self.common(lambda kernel: SOURCE_TITLES[kernel.source])

    @property
    def has_real_time(self) -> bool:
        """Time spent queuing a kernel says nothing about its rate."""
        return self.time_ms > 0 and all(kernel.is_timed for kernel in self.kernels)


def leaf_kernels(timing: Timing) -> list[KernelTime]:
    """A partition that is opened up gives way to what is inside it, so that nothing counts twice."""
    opened = {kernel.parent for kernel in timing.kernels}
    return [kernel for kernel in timing.kernels if kernel.id not in opened]


def _key_and_name(kernel: KernelTime, grouping: Grouping) -> tuple[str, str]:
    if grouping == "node":
        return kernel.id, kernel.name
    if grouping == "op_type":
        return f"{kernel.op_type} {kernel.device}", kernel.op_type
    module = "/".join(kernel.module.split("/")[:_MODULE_DEPTH]) or "(no module)"
    name = "(transfers)" if kernel.kind in ("copy", "upload", "readback") else module
    return name, name


def group_kernels(timing: Timing, grouping: Grouping) -> list[KernelGroup]:
    groups: dict[str, KernelGroup] = {}
    for kernel in leaf_kernels(timing):
        key, name = _key_and_name(kernel, grouping)
        group = groups.setdefault(key, KernelGroup(name))
        group.kernels.append(kernel)
        if kernel.source == "upper-bound":
            group.at_most_ms += kernel.time_ms
        else:
            group.time_ms += kernel.time_ms
        group.calls += kernel.calls
        group.flops += kernel.flops or 0
        group.bytes += kernel.bytes or 0
    return list(groups.values())


def shares_by_node(timing: Timing, figure: Callable[[KernelTime], float | None]) -> dict[str, float]:
    """Each kernel's figure, split evenly among the nodes that it does, so that groups of nodes add up."""
    shares: dict[str, float] = {}
    for kernel in leaf_kernels(timing):
        if kernel.kind == "kernel" and (value := figure(kernel)) is not None:
            for node in kernel.nodes:
                shares[node] = shares.get(node, 0.0) + value / len(kernel.nodes)
    return shares
