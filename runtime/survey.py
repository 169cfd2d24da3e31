"""Looking into a runtime: its ONNX Runtime, its packages and its providers."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Literal

from ..model.errors import InputError
from .client import Worker
from .providers import known_providers
from .results import CatalogEntry, Contents, MachineError, ProviderError
from .runtimes import DEFAULT, Runtime, record_of, save_runtime
from .worker.messages import DescribeMachine, ListProviders

_STATES: dict[str, Literal["ready", "installed"]] = {"Ready": "ready", "NotReady": "installed"}
_MISSING_MODULE = re.compile(r"No module named '(\w+)'")


def cpu_worker(runtime: Runtime) -> Worker:
    """For questions about the runtime rather than about one provider."""
    return Worker(known_providers()["cpu"], runtime)


def look_into(runtime: Runtime) -> Contents:
    """A runtime that does not work has a `problem` and no `ort_version`."""
    return as_it_is(runtime).contents


def as_it_is(runtime: Runtime) -> Runtime:
    """With its contents, and the facts of its machine, as they are now."""
    try:
        with cpu_worker(runtime) as worker:
            description, found = worker.describe(), worker.ask(ListProviders())
            machine = runtime.machine and replace(runtime.machine, facts=worker.ask(DescribeMachine()))
    except ProviderError as error:
        return replace(runtime, contents=Contents(problem=_why_broken(error)))
    except MachineError as error:
        return replace(runtime, contents=Contents(problem=str(error)))
    contents = Contents(description.ort_version, description.python, description.os, description.packages)
    contents.execution_providers, contents.problem = found.built_in, description.overwritten
    if found.catalog is not None:
        contents.catalog = [
            CatalogEntry(x.name, _STATES.get(x.state, "not-downloaded"), x.version) for x in found.catalog
        ]
    return replace(runtime, contents=contents, machine=machine)


def surveyed(runtime: Runtime) -> Runtime:
    """The runtime as it is now. If it works, that is remembered, so that `-p` can choose without starting any."""
    fresh = as_it_is(runtime)
    is_still_there = runtime.name == DEFAULT or record_of(runtime.name).exists()
    has_changed = (fresh.contents, fresh.machine) != (runtime.contents, runtime.machine)
    if fresh.contents.ort_version and has_changed and is_still_there:
        with suppress(InputError):  # A home that cannot be written only costs time.
            save_runtime(fresh)
    return fresh


def _why_broken(error: ProviderError) -> str:
    failure = error.failure
    if missing := _MISSING_MODULE.search(failure.detail):
        return f"Its Python does not have the package {missing[1]}."
    if failure.kind == "crash":
        last_line = failure.detail.rpartition("\n")[2].strip()
        return f"It did not start as a Python with ONNX Runtime. {failure.message} {last_line}".strip()
    return failure.message
