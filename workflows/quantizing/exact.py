"""Measuring on the CPU, which rounds exactly where a model says, whatever the provider does."""

from collections.abc import MutableMapping, Sequence
from functools import partial

from ...model.reader import Model
from ...profiler.accuracy.reference import exact_settings
from ...profiler.sensitivity.shares import Measured, ShareMeter
from ...profiler.sensitivity.yardstick import Yardstick
from ...runtime.session import Session
from ..analysis import Analysis


def exact_cpu(analysis: Analysis, model: Model) -> Session:
    exact = analysis.cpu_session(model).with_settings(exact_settings(model.proto))
    # Threads that spin between runs would take the cores on which this process compares the outputs.
    return exact.with_changes(config={"session.intra_op.allow_spinning": "0"})


def share_meter(
    analysis: Analysis, model: Model, yardstick: Yardstick, samples: Sequence[str], known: MutableMapping[str, Measured]
) -> ShareMeter:
    progress = partial(analysis.observer.progress, "Measuring each layer's sensitivity")
    return ShareMeter(partial(exact_cpu, analysis), model, yardstick, samples, known, progress)
