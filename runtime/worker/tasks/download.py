"""Have Windows ML download a provider."""

from __future__ import annotations

import threading
from typing import Any

from ..catalog import find_in_catalog
from ..sessions import Host


def run(host: Host, name: str) -> dict[str, Any]:
    provider = find_in_catalog(name)
    if provider is None:
        raise RuntimeError(f"Windows ML does not offer {name} for this machine.")
    done, fractions = threading.Event(), [0.0]
    with provider.ensure_ready_async(done.set, fractions.append) as operation:
        told = 0
        while not done.wait(0.2):
            if len(fractions) > told:  # Only real progress restarts the timeout.
                told = len(fractions)
                # It is documented as a fraction; Windows' other package downloads count to 100.
                host.emit(fraction=fractions[-1] / (100 if max(fractions) > 1 else 1))
        operation.wait()
    return {}
