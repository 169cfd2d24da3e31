"""Time plain runs of one model, or of several in turns."""

from __future__ import annotations

from functools import partial
from typing import Any

from ..sessions import Host
from ..stopwatch import Action, Stopwatch
from ..values import feeds_for, load_values


def run(host: Host, sessions: list[dict[str, Any]], inputs: list[str], seconds: float) -> dict[str, Any]:
    actions: dict[str, Action] = {}
    warmups = []
    for index, spec in enumerate(sessions):
        if len(sessions) > 1:  # Or one session's idle threads would spin while the next is timed.
            spec["config"].setdefault("session.force_spinning_stop", "1")
        session = host.open_session(spec)
        action = actions[str(index)] = [partial(session.run, None, feeds_for(session, load_values(inputs[index])))]
        watch = Stopwatch(host.emit)
        warmups.append(watch.warm_up(action, seconds / 2 - watch.time(action)[0] / 4000))
    samples = Stopwatch(host.emit).take_turns(actions, seconds)
    return {"runs": list(samples.values()), "warmups": warmups}
