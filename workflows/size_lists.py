"""Several sizes for a dimension, which one session is run at in turn."""

from collections.abc import Sequence
from functools import partial

from ..model.errors import InputError
from ..model.faults.finder import find_faults
from ..model.faults.memory import Memory
from ..model.inputs.generation import make_inputs
from ..model.shapes import with_dimensions
from ..profiler.timing.app_use import Size
from ..runtime.worker.values import Values
from .request import Request, SizeLists
from .runs import Workload


def sizes_to_run(request: Request, workload: Workload, lists: SizeLists, memory: Memory) -> list[Size]:
    """Empty unless there are several. `workload` is at the first. A repeated size is not new, so it is left out."""
    varied = {name: sizes for name, sizes in lists.items() if len(set(sizes)) > 1}
    for name, sizes in varied.items():
        _require_free(workload, name, sizes)
    steps = dict.fromkeys(zip(*varied.values(), strict=True))
    named = (dict(zip(varied, step, strict=True)) for step in steps)
    return [Size(sizes, partial(_feeds, request, workload, sizes, memory)) for sizes in named]


def _require_free(workload: Workload, name: str, sizes: Sequence[int]) -> None:
    if not all(0 <= size < 2**63 for size in sizes):
        raise InputError(f"The sizes of {name} must be from 0 to {2**63 - 1}.")
    source = next((each.source for each in workload.model.info.dimensions if name in (each.name, *each.uses)), None)
    if source == "pinned":
        raise InputError(
            f"{name} is pinned, so a session has only one size for it. Drop its pin, or its list of sizes."
        )
    if source == "inputs":
        raise InputError(
            f"The supplied inputs fix the size of {name}, so it cannot take several. Leave out the inputs that have it."
        )


def _feeds(request: Request, workload: Workload, sizes: dict[str, int], memory: Memory) -> Values:
    model = with_dimensions(workload.model, request.dims, request.run_dims | sizes, workload.supplied)
    model.info.faults = find_faults(model, memory)
    return make_inputs(model, workload.supplied, workload.seed)
