"""Create a session without running it, and report which provider got which nodes."""

from __future__ import annotations

import time
from typing import Any

from ..sessions import Host


def _record_assignments(options: Any) -> None:
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")


def run(host: Host, session: dict[str, Any]) -> dict[str, Any]:
    started = time.perf_counter()
    created = host.open_session(session, _record_assignments)
    seconds = time.perf_counter() - started
    assignments = [
        {"provider": part.ep_name, "nodes": [[node.name, node.op_type] for node in part.get_nodes()]}
        for part in created.get_provider_graph_assignment_info()
    ]
    return {"assignments": assignments, "seconds": seconds}
