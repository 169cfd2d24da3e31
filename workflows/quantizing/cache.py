"""Ranges and sensitivities that were measured before, so that trying another choice of layers is quick."""

import importlib.metadata
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from pydantic import ConfigDict, TypeAdapter

from ...model.errors import InputError
from ...model.files import file_stamp, key_of, write_atomically
from ...profiler.sensitivity.shares import Measured
from ...runtime.home import cache_folder
from ..request import Request
from ..runs import Workload
from .calibration import Calibration
from .samples import SampleSets

_log = logging.getLogger(__name__)

_MOST_FILES = 50


@dataclass
class Measurements:
    __pydantic_config__ = ConfigDict(ser_json_inf_nan="constants")

    calibration: Calibration | None = None
    errors: dict[str, Measured] = field(default_factory=dict)


@contextmanager
def cached_measurements(workload: Workload, request: Request, samples: SampleSets) -> Iterator[Measurements]:
    """What is in it at the end is kept for this model and these samples, after a cancel too."""
    stamps = [(file.absolute(), file_stamp(file)) for file in (*workload.model.stamps, *samples.files)]
    key = key_of(importlib.metadata.version("onnxscope"), workload.key, stamps, request.images, request.seed)
    path, adapter = cache_folder("quantizing") / f"{key}.json", TypeAdapter(Measurements)
    try:
        measurements = adapter.validate_json(path.read_bytes())
    except (OSError, ValueError):
        measurements = Measurements()
    try:
        yield measurements
    finally:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, adapter.dump_json(measurements))
            for old in sorted(path.parent.glob("*.json"), key=lambda each: -each.stat().st_mtime)[_MOST_FILES:]:
                old.unlink()
        except (OSError, InputError) as error:
            _log.warning("What was measured for quantizing could not be kept: %s", error)
