"""Providers that update an attention cache in place, and are right only when a program binds it for that."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from onnx import ModelProto, ValueInfoProto, helper

from ...model.graph import Node
from ...model.protos import copy_of
from ...runtime.session import Session
from ...runtime.worker.values import Values

IN_ONE_BUFFER = "Running with past and present in one buffer"


@dataclass(frozen=True)
class Cache:
    node: str
    past: str
    present: str
    shape: tuple[int, ...]
    """The present's, to which the past is padded."""


def caches_to_share(session: Session, on_device: Iterable[Node], feeds: Values, expected: Values) -> list[Cache]:
    """None where they are all empty, as at prefill: there is then nothing to keep, unless a capture needs buffers."""
    places = session.provider.in_place_caches
    pairs = [
        (node.id, node.inputs[past], node.outputs[present])
        for node in on_device
        for present, past in places.get(node.op_type, {}).items()
        if present < len(node.outputs) and past < len(node.inputs)
    ]
    caches = [
        Cache(node, past, present, np.shape(expected[present]))
        for node, past, present in pairs
        if past in feeds and present in expected and np.ndim(feeds[past]) == np.ndim(expected[present])
    ]
    captures = session.provider.captures(session.target.settings.options)
    return caches if captures or any(np.size(feeds[each.past]) for each in caches) else []


def affordable(session: Session) -> Session:
    """With graph capture, a software adapter compiles the whole model anew for each run, in many gigabytes."""
    settings, provider = session.target.settings, session.provider
    if not (provider.in_place_caches and provider.captures(settings.options)) or session.identify()[0] != "emulated":
        return session
    return session.with_settings(replace(settings, options=provider.with_capture_off(settings.options)))


def run_in_place(session: Session, proto: ModelProto, feeds: Values, caches: Sequence[Cache]) -> Values:
    """A first run only brings each past onto the device, and copies carry each present back from it."""
    proto, feeds = copy_of(proto), dict(feeds)
    shared = {each.present: each.past for each in caches}
    for cache in caches:
        room = np.subtract(cache.shape, np.shape(feeds[cache.past]))
        feeds[cache.past] = np.pad(feeds[cache.past], [(0, max(0, each)) for each in room])
    copies = {name: f"{name}_copy" for pair in shared.items() for name in pair}
    proto.graph.node.extend(helper.make_node("Identity", [name], [copy]) for name, copy in copies.items())
    proto.graph.output.extend(ValueInfoProto(name=copy) for copy in copies.values())
    with affordable(session).with_model(proto) as loaded:
        first = loaded.run(feeds, keep=[copies[past] for past in shared.values()])
        on_device = {past: first[copies[past]] for past in shared.values()}
        outputs = loaded.run(feeds | on_device, keep=list(shared), shared=shared)
    return outputs | {present: outputs[copies[present]] for present in shared}
