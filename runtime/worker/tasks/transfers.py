"""Time moving bytes to the device and back."""

from __future__ import annotations

import statistics
from typing import Any

from ..residence import Link
from ..sessions import Host
from ..stopwatch import Stopwatch


def run(host: Host, link: dict[str, Any], size: int) -> dict[str, Any]:
    """Empty where the device has no memory of its own."""
    device = Link(host, link)
    if not device.exists:
        return {}
    carrier, watch = device.carrier(size), Stopwatch(host.emit)
    phases = [carrier.upload, lambda: device.drain(carrier), carrier.read_back, lambda: device.drain(carrier)]
    runs = [watch.time(phases) for _ in range(9)][2:]
    return {
        "upload_ms": statistics.median(phases[0] + phases[1] for phases in runs),
        "readback_ms": statistics.median(phases[2] for phases in runs),
        "round_trip_ms": statistics.median(watch.time(phases[3:])[0] for _ in range(15)),
    }
