"""Generating on the CPU with the reference's arithmetic, for the inputs that a folder's stages really get."""

from dataclasses import replace

import numpy as np

from ..model.errors import InputError
from ..model.folders.results import StageName
from ..model.reader import Model
from ..model.shapes import with_dimensions
from ..profiler.accuracy.reference import exact_settings, widen_values, widened
from ..profiler.generation.own_loop import OwnLoop
from ..runtime.session import Session
from ..runtime.skipping import skipping
from ..runtime.worker.values import Values
from .analysis import Analysis
from .runs import Workload
from .stages import Stages


def exact_loop(analysis: Analysis) -> OwnLoop:
    """Our own loop on the CPU, with the arithmetic that every check of outputs is held to."""
    folder = analysis.folder
    assert folder is not None

    def sized(stage: StageName) -> Model:
        model = folder.workload(stage).model
        tensors = {
            name: replace(each, dtype="float32") if each.dtype in ("float16", "bfloat16") else each
            for name, each in model.graph.tensors.items()
        }
        return replace(model, graph=replace(model.graph, tensors=tensors))

    def feeds(stage: StageName) -> Values:
        return {name: widen_values(value) for name, value in folder.workload(stage).feeds.items()}

    def session(model: Model) -> Session:
        settings = exact_settings(model.proto)
        # Or the weights would be widened again at every step.
        settings = replace(settings, level="basic") if settings.level == "none" else settings
        return analysis.cpu_session(model).with_settings(settings).with_model(widened(model.proto, model.graph.inputs))

    return OwnLoop(folder.opened, sized, feeds, session, shares_cache=False)


def real_workload(folder: Stages, stage: StageName, feeds: Values) -> Workload:
    """The stage at the sizes of inputs that a loop gave it, which may be wider than it declares."""
    usual, request = folder.workload(stage), folder.request_for(stage)
    with np.errstate(over="ignore"):
        feeds = {name: value.astype(np.asarray(usual.feeds[name]).dtype) for name, value in feeds.items()}
    return Workload(with_dimensions(usual.model, request.dims, {}, feeds), feeds, request.seed)


def after_prefill(analysis: Analysis, wanted: set[str]) -> Values:
    """What the prompt leaves in those inputs of this decode stage, by id, where that has the sizes of its workload."""
    folder, graph, found = analysis.folder, analysis.model.graph, {}
    assert folder is not None
    stage = analysis.request.part, analysis.request.phase
    analysis.observer.progress("Filling the cache on the CPU")
    with skipping("Filling the cache from the prompt", InputError), exact_loop(analysis) as loop:
        own = folder.opened.models[stage[0]].graph.tensors
        found = {own[name].name: value for name, value in loop.inputs_at(folder.prompt(), [], 1).get(stage, {}).items()}
    inputs = (graph.tensors[name] for name in graph.inputs)
    with np.errstate(over="ignore"):
        return {
            each.id: found[each.name].astype(analysis.workload.feeds[each.id].dtype)
            for each in inputs
            if each.name in wanted and each.name in found and list(found[each.name].shape) == each.run_shape
        }
