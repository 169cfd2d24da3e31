"""Run a model on several sets of inputs, its nodes in the order in which they are written."""

from __future__ import annotations

from typing import Any

import onnxruntime as ort

from ..sessions import Host
from ..values import feeds_for, load_values, save_values


def _in_written_order(options: Any) -> None:
    # By default, side branches may wait until the end, and keep every tensor that they read alive.
    options.execution_order = ort.ExecutionOrder.PRIORITY_BASED
    # Planning memory takes quadratic time, and pays only over many runs.
    options.enable_mem_pattern = options.enable_mem_reuse = False


def run(host: Host, session: dict[str, Any], files: list[str]) -> dict[str, Any]:
    """Each file of inputs is replaced by its outputs."""
    created = host.open_session(session, _in_written_order)
    names = [output.name for output in created.get_outputs()]
    for file in files:
        host.emit(stage="run")
        results = created.run(None, feeds_for(created, load_values(file)))
        save_values(file, {name: results[index] for index, name in enumerate(names)})
    return {}
