"""Run a model once and save its outputs."""

from __future__ import annotations

from typing import Any

from ..sessions import Host
from ..values import feeds_for, load_values, save_values


def run(host: Host, session: dict[str, Any], inputs: str, outputs: str) -> dict[str, Any]:
    created = host.open_session(session)
    host.emit(stage="run")
    results = created.run(None, feeds_for(created, load_values(inputs)))
    save_values(outputs, {output.name: results[index] for index, output in enumerate(created.get_outputs())})
    return {}
