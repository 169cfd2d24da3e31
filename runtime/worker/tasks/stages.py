"""Time a session that is not being profiled: whole runs, runs taken apart, and runs with everything on the device."""

from __future__ import annotations

import time
from functools import partial
from typing import Any

import numpy as np

from ..residence import Link, Resident, is_on_device, one_thread
from ..sessions import Host
from ..stopwatch import Action, Stopwatch
from ..values import Values, feeds_for, load_values


def run(
    host: Host, session: dict[str, Any], inputs: str, link: dict[str, Any], empty: dict[str, Any], seconds: float
) -> dict[str, Any]:
    """`link` and `empty` are the model that `Link` needs, on the provider and on the CPU."""
    started = time.perf_counter()
    created = host.open_session(session)
    reply: dict[str, Any] = {"creation_ms": (time.perf_counter() - started) * 1000}
    feeds, watch = feeds_for(created, load_values(inputs)), Stopwatch(host.emit)
    results: list[Any] = []
    reply["first_run_ms"] = watch.time([lambda: results.extend(created.run(None, feeds))])[0]
    taken = [feeds[each.name] for each in created.get_inputs()]
    reply["uploads"] = _crossing(created.get_inputs(), created.get_input_memory_infos(), taken)
    reply["readbacks"] = _crossing(created.get_outputs(), created.get_output_memory_infos(), results)
    results.clear()

    idle = host.open_session(empty, one_thread)
    actions: dict[str, Action] = {
        "plain": [partial(created.run, None, feeds)],
        "empty": [partial(idle.run, None, {"x": np.ones(1, np.float32)})],
    }
    try:
        actions |= _on_device(Link(host, link), created, feeds, list(reply["readbacks"].values()))
    except Exception as error:  # Strings and sequences cannot be bound, for one.
        reply["binding_error"] = str(error)
    reply["warmups"] = watch.warm_up(actions["plain"], seconds / 2 - reply["first_run_ms"] / 4000)
    return reply | {"samples": Stopwatch(host.emit).take_turns(actions, seconds)}


def _crossing(arguments: list[Any], memories: list[Any], values: list[Any]) -> dict[str, int]:
    """The bytes of those that the session keeps on the device."""
    return {
        argument.name: getattr(values[index], "nbytes", 0)
        for index, argument in enumerate(arguments)
        if index < len(memories) and is_on_device(memories[index])
    }


def _on_device(link: Link, session: Any, feeds: Values, output_sizes: list[int]) -> dict[str, Action]:
    if not link.exists:
        return {}
    if any(not each.type.startswith("tensor(") or "string" in each.type for each in session.get_outputs()):
        raise TypeError("An output is not a tensor of numbers.")
    staged, resident = Resident(session, feeds), Resident(session, feeds)
    resident.upload()
    carriers = [link.carrier(size) for size in output_sizes if size]

    def read_back() -> None:
        staged.release()
        for carrier in carriers:
            carrier.read_back()

    return {
        "staged": [staged.upload, staged.run, partial(link.drain, staged), read_back],
        "resident": [resident.run, partial(link.drain, resident)],
        "drain": [partial(link.drain, staged)],
    }
