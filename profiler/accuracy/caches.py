"""Providers that update an attention cache in place, and are right only when a program binds it for that."""

from dataclasses import replace

import numpy as np
from onnx import ValueInfoProto, helper

from ...model.graph import Node
from ...model.protos import copy_of
from ...runtime.session import Session
from ...runtime.skipping import skipping
from ...runtime.worker.values import Values
from .agreement import Difference
from .diagnosis import Diagnosis
from .trial import Trial

IN_ONE_BUFFER = "Running with past and present in one buffer"


def with_shared_caches(trial: Trial) -> Diagnosis | None:
    """A diagnosis, if the outputs are right once each cache's past and present share a buffer of full length."""
    if (outputs := run_with_shared_caches(trial)) and (now := trial.compare(outputs)).agrees:
        return Diagnosis("cache-binding", _in_place_nodes(trial)[0].id, Difference(now.error))
    return None


def _in_place_nodes(trial: Trial) -> list[Node]:
    places = trial.provider.provider.in_place_caches
    return [node for node in trial.graph.nodes if node.op_type in places and node.id in trial.arithmetic.accelerated]


def run_with_shared_caches(trial: Trial) -> Values | None:
    """None where the provider updates no cache of this model in place."""
    places, nodes = trial.provider.provider.in_place_caches, _in_place_nodes(trial)
    pairs = [
        (node.outputs[present], node.inputs[past])
        for node in nodes
        for present, past in places[node.op_type].items()
        if present < len(node.outputs) and past < len(node.inputs)
    ]
    shared = {present: past for present, past in pairs if present in trial.expected and past in trial.feeds}
    feeds = dict(trial.feeds)
    for present, past in shared.items():
        if np.ndim(feeds[past]) != np.ndim(trial.expected[present]):
            return None
        room = np.subtract(trial.expected[present].shape, feeds[past].shape)
        feeds[past] = np.pad(feeds[past], [(0, max(0, each)) for each in room])
    with skipping(IN_ONE_BUFFER):
        return _run_in_place(trial, feeds, shared) if shared else None
    return None


def _affordable(session: Session) -> Session:
    """With graph capture, a software adapter compiles the whole model anew for each run, in many gigabytes."""
    settings = session.target.settings
    if not session.provider.captures(settings.options) or session.identify()[0] != "emulated":
        return session
    return session.with_settings(replace(settings, options=session.provider.with_capture_off(settings.options)))


def _run_in_place(trial: Trial, feeds: Values, shared: dict[str, str]) -> Values:
    """A first run only brings each past onto the device, and copies carry each present back from it."""
    proto = copy_of(trial.proto)
    copies = {name: f"{name}_copy" for pair in shared.items() for name in pair}
    proto.graph.node.extend(helper.make_node("Identity", [name], [copy]) for name, copy in copies.items())
    proto.graph.output.extend(ValueInfoProto(name=copy) for copy in copies.values())
    with _affordable(trial.provider).with_model(proto) as session:
        first = session.run(feeds, keep=[copies[past] for past in shared.values()])
        on_device = {past: first[copies[past]] for past in shared.values()}
        outputs = session.run(feeds | on_device, keep=list(shared), shared=shared)
    return outputs | {present: outputs[copies[present]] for present in shared}
