"""Our own generation loop, on one of an analysis's workers."""

from dataclasses import replace
from functools import partial

from ..profiler.generation.own_loop import OwnLoop
from ..runtime.targets import Target
from .analysis import Analysis


def own_loop(analysis: Analysis, target: Target) -> OwnLoop:
    folder = analysis.folder
    assert folder is not None
    # Sizes change at every step, and a provider that captures would compile and keep a graph for each.
    settings = target.settings
    target = target.with_settings(replace(settings, options=target.provider.without_capture(settings.options)))
    return OwnLoop(
        folder.opened,
        lambda stage: folder.workload(stage).model,
        lambda stage: folder.workload(stage).feeds,
        partial(analysis.session, target),
        analysis.request.max_length,
    )
