"""The versions of Windows' drivers for GPUs and NPUs."""

from __future__ import annotations

import functools
import sys
from contextlib import suppress

_CLASSES = (
    r"SYSTEM\CurrentControlSet\Control\Class\{4d36e968-e325-11ce-bfc1-08002be10318}",  # Display adapters.
    r"SYSTEM\CurrentControlSet\Control\Class\{f01a9d53-3ff6-48d2-9f97-c8a7004be10c}",  # Compute accelerators.
)
_MOST_DEVICES = 32


@functools.cache
def driver_versions() -> dict[str, str]:
    """By the device's description; empty off Windows."""
    versions: dict[str, str] = {}
    if sys.platform == "win32":
        import winreg

        for path in (f"{kind}\\{number:04}" for kind in _CLASSES for number in range(_MOST_DEVICES)):
            with suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, path) as key:
                versions[winreg.QueryValueEx(key, "DriverDesc")[0]] = winreg.QueryValueEx(key, "DriverVersion")[0]
    return versions
