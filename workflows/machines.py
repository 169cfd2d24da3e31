"""What an analysis must mind when its targets are on other machines: their memory, and other jobs there."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from ..model.faults.memory import Memory, memory_here, too_large
from ..model.faults.probing import Prober
from ..model.reader import Model
from ..runtime.client import Worker
from ..runtime.results import MachineError
from ..runtime.runtimes import Runtime
from ..runtime.targets import Target


def least_memory(targets: Sequence[Target]) -> Memory:
    """That of the smallest machine which is to run the model."""
    return min((_memory_of(target.runtime) for target in targets), default=memory_here())


def _memory_of(runtime: Runtime) -> Memory:
    facts = runtime.facts
    return Memory(facts.memory_bytes, runtime.name) if facts and facts.memory_bytes else memory_here()


def cpu_with_room(model: Model, memory: Memory) -> str:
    """The CPU that outputs are checked against. It is this machine's, unless the model fits only where it is to run."""
    here = memory_here()
    is_too_small = here.total_bytes < memory.total_bytes and not model.info.problems and too_large(Prober(model), here)
    return f"cpu@{memory.runtime}" if is_too_small else "cpu"


def take_turns(targets: Sequence[Target], worker_for: Callable[[Target], Worker]) -> float:
    """Wait until no other job has their machines, and return the seconds that it took.

    Every job takes them in one order, so no two wait for each other.
    """
    started = time.monotonic()
    first = {facts.name: target for target in reversed(targets) if (facts := target.runtime.facts)}
    for worker in [worker_for(first[name]) for name in sorted(first)]:  # They all connect at once.
        with suppress(MachineError):  # Its run says so.
            worker.take_turn()
    return time.monotonic() - started
