"""What changed from one version of a model to the next: in its graph, and in where its nodes run."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ...compiler.results import PlacedNode
from ...model.graph import Graph, Node, Tensor
from ...model.units import counted, format_shape, listed
from .alignment import match_nodes

Kind = Literal["moved", "added", "removed", "changed", "interface"]
Digests = tuple[Mapping[str, bytes], Mapping[str, bytes]]
"""Of the earlier and the later graph's constants, by id."""
_ORDER: tuple[Kind, ...] = ("interface", "moved", "added", "removed", "changed")


@dataclass(frozen=True, slots=True)
class Difference:
    kind: Kind
    name: str
    op_type: str
    text: str
    node: str | None = None
    """Its id in the later graph."""


def find_differences(
    before: Graph,
    after: Graph,
    placed_before: Sequence[PlacedNode] = (),
    placed_after: Sequence[PlacedNode] = (),
    digests: Digests | None = None,
) -> list[Difference]:
    """Both placements are one provider's. A graph has no large weights, so only `digests` tell those apart."""
    matched = match_nodes(before, after)
    was, now = _devices(placed_before), _devices(placed_after)
    found = list(_interface_differences(before, after))
    for node in after.nodes:
        name, device = after.label(node.id), now.get(node.id)
        if (earlier := matched.get(node.id)) is None:
            found.append(Difference("added", name, node.op_type, f"Runs on the {device}" if device else "", node.id))
            continue
        if device and was.get(earlier, device) != device:
            found.append(Difference("moved", name, node.op_type, f"{was[earlier]} → {device}", node.id))
        if edits := list(_edits(before, before.node[earlier], after, node, matched, digests or ({}, {}))):
            found.append(Difference("changed", name, node.op_type, "; ".join(edits), node.id))
    kept = set(matched.values())
    for node in (each for each in before.nodes if each.id not in kept):
        text = f"Ran on the {was[node.id]}" if node.id in was else ""
        found.append(Difference("removed", before.label(node.id), node.op_type, text))
    return sorted(found, key=lambda difference: _ORDER.index(difference.kind))


def summarise(
    differences: Sequence[Difference],
    placed_before: Sequence[PlacedNode] = (),
    placed_after: Sequence[PlacedNode] = (),
    knows_weights: bool = False,
) -> str:
    counts = Counter(each.kind for each in differences)
    kinds = [kind for kind in ("added", "removed", "changed", "moved") if counts[kind]]
    parts = [
        f"{counted(counts[kind], 'node') if kind == kinds[0] else f'{counts[kind]:,}'} {kind}"
        + " to another device" * (kind == "moved")
        for kind in kinds
    ]
    parts += [f"{counted(counts['interface'], 'input or output', 'inputs or outputs')} changed"] * bool(
        counts["interface"]
    )
    sentence = (
        f"{listed(parts, 5)}." if parts else f"The graph{' and its weights are' if knows_weights else ' is'} the same."
    )
    was, now = (sum(each.path == "fallback" for each in placed) for placed in (placed_before, placed_after))
    if placed_before and placed_after and was != now:
        sentence += f" Nodes that fall back: {was:,} → {now:,}."
    return sentence if knows_weights else f"{sentence} The values of large weights could not be compared."


def _devices(placed: Sequence[PlacedNode]) -> dict[str, str]:
    return {each.id: each.device.upper() for each in placed if each.device and each.path != "removed"}


def _type(tensor: Tensor) -> str:
    return f"{tensor.dtype} [{format_shape(tensor.shape)}]"


def _interface_differences(before: Graph, after: Graph) -> Iterator[Difference]:
    for role, earlier, later in (("Input", before.inputs, after.inputs), ("Output", before.outputs, after.outputs)):
        was = {before.tensors[each].name: _type(before.tensors[each]) for each in earlier}
        now = {after.tensors[each].name: _type(after.tensors[each]) for each in later}
        for name in was | now:
            if was.get(name) != now.get(name):
                yield Difference("interface", name, role, f"{was.get(name, 'none')} → {now.get(name, 'none')}")


def _edits(
    before: Graph, earlier: Node, after: Graph, later: Node, matched: dict[str, str], digests: Digests
) -> Iterator[str]:
    """A change of shape runs through every later node, so only what a node holds or reads itself counts."""
    if earlier.op_type != later.op_type:
        yield f"{earlier.op_type} → {later.op_type}"
    for name in earlier.attributes | later.attributes:
        if repr(was := earlier.attributes.get(name, "unset")) != repr(now := later.attributes.get(name, "unset")):
            yield f"{name}: {was} → {now}"
    if earlier.version != later.version:
        yield f"operator version {earlier.version} → {later.version}"
    if len(earlier.inputs) != len(later.inputs):
        yield f"{len(earlier.inputs)} → {counted(len(later.inputs), 'input')}"
    for old_id, new_id in zip(earlier.inputs, later.inputs, strict=False):
        old, new = before.tensors.get(old_id), after.tensors.get(new_id)
        if old and new and old.role == new.role == "constant":
            if _type(old) != _type(new):
                yield f"{new.name}: {_type(old)} → {_type(new)}"
            elif old.values != new.values or digests[0].get(old_id) != digests[1].get(new_id):
                yield f"{new.name} has other values"
        elif old and new:
            maker, earlier_maker = after.producer.get(new_id), before.producer.get(old_id)
            is_same_maker = maker and earlier_maker and matched.get(maker.id) == earlier_maker.id
            if old.name != new.name and not is_same_maker:
                yield f"reads {new.name}, not {old.name}"
            elif old.dtype and new.dtype and old.dtype != new.dtype:
                yield f"{new.name}: {old.dtype} → {new.dtype}"
