"""Our own generation loop, on one of an analysis's workers."""

from functools import partial

from ..profiler.generation.own_loop import OwnLoop
from ..runtime.targets import Target
from .analysis import Analysis


def own_loop(analysis: Analysis, target: Target) -> OwnLoop:
    folder = analysis.folder
    assert folder is not None
    return OwnLoop(folder.opened, folder.workload, partial(analysis.session, target), analysis.request.max_length)
