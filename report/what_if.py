"""What another setting changed, in a sentence."""

from collections import Counter

from ..compiler.results import Kernel
from ..model.units import counted, format_bytes, listed, tallied
from ..runtime.results import SessionSettings
from .document import Run


def describe_settings(
    before: SessionSettings, after: SessionSettings, pins_before: dict[str, int], pins_after: dict[str, int]
) -> str:
    """Such as 'With `ConstantFolding` off and `batch` = 1'. Empty where nothing differs."""
    parts = [f"`{name}` off" for name in after.disabled_passes if name not in before.disabled_passes]
    parts += [f"`{name}` on" for name in before.disabled_passes if name not in after.disabled_passes]
    if (after.level or "all") != (before.level or "all"):
        parts.append(f"level `{after.level}`" if after.level else "the default level")
    for old, new, unset in ((before.options, after.options, "at its default"), (pins_before, pins_after, "free")):
        parts += [f"`{key}` = {value}" for key, value in new.items() if old.get(key) != value]
        parts += [f"`{key}` {unset}" for key in old if key not in new]
    if set(after.force_cpu) != set(before.force_cpu):
        parts.append(f"{counted(len(after.force_cpu), 'node') if after.force_cpu else 'no node'} forced onto the CPU")
    return f"With {listed(parts)}" if parts else ""


def describe_effect(before: Run, after: Run) -> tuple[str, str]:
    """The difference in words, and whether it is `good`, a `warning` or just a `note`."""
    old, new = before.summary, after.summary
    if after.error or new is None:
        return f"the provider fails. {after.error.message if after.error else ''}".rstrip(), "warning"
    if old is None:
        return "the model loads.", "good"
    figures = (
        ("fallback nodes", old.fallback_nodes, new.fallback_nodes, "{:,}".format),
        ("slow nodes", old.slow_nodes, new.slow_nodes, "{:,}".format),
        ("partitions", old.device_partitions, new.device_partitions, "{:,}".format),
        ("bytes crossing devices", old.crossing_bytes, new.crossing_bytes, format_bytes),
        ("kernels", len(before.kernels), len(after.kernels), "{:,}".format),
    )
    parts = [f"{title} {show(was)} → {show(now)}" for title, was, now, show in figures if was != now]
    kinds = _kernel_changes(before, after)
    if not parts and not kinds:
        return "the same kernels run in the same places.", "note"
    worse = next((now > was for _, was, now, _ in figures if was != now), None)
    level = "note" if worse is None else "warning" if worse else "good"
    return f"{', '.join(parts) or 'as many kernels run'}.{kinds}", level


def _kernel_changes(before: Run, after: Run) -> str:
    """Kernels whose work another has taken over are not gone, and the other is not new."""
    fused, into = _taken_over(before, after)
    parts, wholes = _taken_over(after, before)
    was, now = (
        Counter(kernel.op_type for kernel in run.kernels if not kernel.compiled and kernel.id not in accounted)
        for run, accounted in ((before, fused | wholes), (after, into | parts))
    )
    sentences = [f" Fused: {_names(fused)}, into {_names(into)}."] * bool(fused)
    sentences += [f" No longer fused: {_names(wholes)}, now {_names(parts)}."] * bool(parts)
    for title, counts in (("No longer needed", was - now), ("New", now - was)):
        sentences += [f" {title}: {tallied(counts.elements(), 4)}."] * bool(counts)
    return "".join(sentences)


def _taken_over(one: Run, other: Run) -> tuple[dict[str, Kernel], dict[str, Kernel]]:
    """By id: the kernels of `one` that share a kernel of `other` with another of them, and those that they share."""
    home = {node: kernel for kernel in other.kernels for node in kernel.nodes}
    members: dict[str, list[Kernel]] = {}
    for kernel in one.kernels:
        if len(homes := {home[node].id for node in kernel.nodes if node in home}) == 1:
            members.setdefault(homes.pop(), []).append(kernel)
    # A node that was split, or wrapped in transposes, has several kernels in both runs.
    larger = {
        kernel.id: kernel
        for kernel in other.kernels
        if len({tuple(each.nodes) for each in members.get(kernel.id, ())}) > 1
    }
    return {kernel.id: kernel for each in larger for kernel in members[each]}, larger


def _names(kernels: dict[str, Kernel]) -> str:
    compiled = sum(kernel.compiled for kernel in kernels.values())
    plain = tallied((kernel.op_type for kernel in kernels.values() if not kernel.compiled), 4)
    return " and ".join(filter(None, (plain, counted(compiled, "compiled partition") if compiled else "")))
