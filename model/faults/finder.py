"""Running every check on a model."""

from ..collector import collector_paused
from ..graph import ModelFault
from ..reader import Model
from .baked import baked_sizes
from .element_types import stale_types
from .formats import format_too_new
from .memory import Memory, memory_here, too_large
from .probing import Prober
from .scales import erasing_scales
from .stale_shapes import stale_shapes


def find_faults(model: Model, memory: Memory | None = None) -> list[ModelFault]:
    """`model` comes from `with_dimensions`. Faults that break a run at its sizes come first.

    `memory` is that of the machine which is to run it, if that is not this one.
    """
    if model.info.problems:
        return []
    with collector_paused():
        prober = Prober(model)
        baked = baked_sizes(prober)
        # At a size that the model cannot take, its declarations are bound to look wrong too.
        stale = [] if any(fault.breaks_run for fault in baked) else stale_shapes(prober)
        faults = [*stale_types(model), *baked, *too_large(prober, memory or memory_here()), *stale]
        faults += [*format_too_new(model), *erasing_scales(model.graph)]
    return sorted(faults, key=lambda fault: not fault.breaks_run)
