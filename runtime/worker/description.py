"""The worker's account of its software and of the device that it bound."""

from __future__ import annotations

import os
import platform
import sys
from contextlib import suppress
from typing import Any

import onnxruntime as ort

from .builds import installed_packages, overwritten_builds
from .devices import device_name, is_virtual
from .drivers import driver_versions
from .sessions import Host
from .vulkan import vulkan_adapters


def describe(host: Host) -> dict[str, Any]:
    details = vars(getattr(host.plugin, "build_and_package_info", Host))
    return {
        "execution_provider": host.name,
        "ort_version": ort.__version__,
        "packages": installed_packages(),
        "overwritten": overwritten_builds(ort.__file__),
        "plugin_details": {key: value for key, value in details.items() if key.endswith("version")},
        "os": f"{platform.system()} {platform.version() if sys.platform == 'win32' else platform.release()}",
        "architecture": platform.machine(),
        "python": platform.python_version(),
        "processor": _processor(),
        "device": describe_device(host.device) if host.device else None,
        "devices": [describe_device(device) for device in host.devices],
        "vulkan_adapters": vulkan_adapters() if sys.platform == "linux" and "WebGpu" in host.name else [],
    }


def describe_device(device: Any) -> dict[str, Any]:
    hardware = device.device
    return {
        "execution_provider": device.ep_name,
        "name": device_name(device),
        "driver": driver_versions().get(device_name(device), ""),
        "virtual": is_virtual(device),
        "type": hardware.type.name,
        "vendor": hardware.vendor,
        "metadata": dict(hardware.metadata),
        "ep_metadata": dict(device.ep_metadata),
    }


def _processor() -> str:
    name = platform.machine() if sys.platform == "linux" else platform.processor()
    with suppress(OSError), open("/proc/cpuinfo", encoding="utf-8") as file:
        name = next((line.split(":", 1)[1].strip() for line in file if line.startswith("model name")), name)
    return f"{name}, {os.cpu_count()} threads"
