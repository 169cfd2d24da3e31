"""Linux: /proc for memory, and RAPL for the processor's energy."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path

from .base import PACKAGE, Counters, DeviceMemory, EnergyCounter, HostMemory

_UNITS = {"": 1, "kB": 1024, "KiB": 1024, "MiB": 1024**2}
_DRM_AMOUNT = re.compile(r"^drm-(resident|memory|total)-(?!cycles|cpu)\S+:\s*(\d+) ?(\w*)$", re.MULTILINE)
_DRM_CLIENT = re.compile(r"^drm-(?:pdev|client-id):.*$", re.MULTILINE)


class Linux(Counters):
    def __init__(self, device: str, root: Path = Path("/")) -> None:
        self._device, self._process, self._zones = device, root / "proc/self", root / "sys/class/powercap"

    def host_memory(self) -> HostMemory | None:
        # Not getrusage, whose peak starts at that of the parent process.
        sizes = dict(re.findall(rb"(VmRSS|VmHWM):\s*(\d+)", (self._process / "status").read_bytes()))
        used = int(sizes[b"VmRSS"])
        return HostMemory(used * 1024, int(sizes.get(b"VmHWM", used)) * 1024)

    def device_memory(self) -> DeviceMemory | None:
        """Not run on a real driver."""
        clients: dict[tuple[str, ...], int] = {}
        for file in (self._process / "fdinfo").iterdir():
            with suppress(OSError):  # It has been closed since.
                if amounts := _DRM_AMOUNT.findall(text := file.read_text()):
                    clients[tuple(_DRM_CLIENT.findall(text))] = _held(amounts)
        return DeviceMemory(sum(clients.values()), "the driver's fdinfo") if any(clients.values()) else None

    def energy(self) -> EnergyCounter | None:
        """Not run on real counters. A GPU may be a card, of which the package knows nothing."""
        files = (zone / "energy_uj" for zone in sorted(self._zones.glob("intel-rapl:*")) if _is_package(zone))
        packages = [_Package(file) for file in files if os.access(file, os.R_OK)]
        if self._device == "gpu" or not packages:
            return None
        return EnergyCounter(PACKAGE, lambda: sum(each.read() for each in packages))


def _held(amounts: list[tuple[str, str, str]]) -> int:
    """A driver may state each region of memory in several ways."""
    kind = min((each[0] for each in amounts), key=("resident", "memory", "total").index)
    return sum(int(count) * _UNITS.get(unit, 1) for each, count, unit in amounts if each == kind)


def _is_package(zone: Path) -> bool:
    return (zone / "name").read_text().startswith("package")


class _Package:
    """Its counter wraps round every few minutes."""

    def __init__(self, file: Path) -> None:
        self._file, self._range = file, int(file.with_name("max_energy_range_uj").read_text())
        self._last, self._total = int(file.read_text()), 0

    def read(self) -> float:
        now = int(self._file.read_text())
        self._last, self._total = now, self._total + (now - self._last) % self._range
        return self._total / 1000
