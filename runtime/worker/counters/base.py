"""What a system or a driver can count."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass

PACKAGE = "the processor's package"


@dataclass
class HostMemory:
    """The process's resident bytes."""

    used: int
    peak: int


@dataclass
class DeviceMemory:
    used: int
    counter: str
    budget: int | None = None
    """The most that the process may use, beside what other programs hold."""
    is_whole_device: bool = False
    """It is by how much the use of the whole device has risen, since the process's own part cannot be read."""


@dataclass
class EnergyCounter:
    covers: str
    read: Callable[[], float]
    """Millijoules since some moment."""


class Counters:
    """Made before the first session. Each method returns None for what cannot be counted here."""

    def host_memory(self) -> HostMemory | None:
        return None

    def device_memory(self) -> DeviceMemory | None:
        return None

    def host_room(self) -> int | None:
        sysconf = getattr(os, "sysconf", None)
        return sysconf and sysconf("SC_PHYS_PAGES") * sysconf("SC_PAGE_SIZE")

    def device_room(self, adapter: str) -> int | None:
        """It is known before the process has used the device."""
        return None

    def energy(self) -> EnergyCounter | None:
        return None


class Rise:
    """How far a figure is above the least that it has been, which is what others held."""

    def __init__(self, first: int) -> None:
        self.least = first

    def to(self, now: int) -> int:
        self.least = min(self.least, now)
        return now - self.least
