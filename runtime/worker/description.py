"""The worker's account of its software and of the device that it bound."""

from __future__ import annotations

import os
import platform
import sys
from contextlib import suppress
from typing import Any

import onnxruntime as ort

from .sessions import Host
from .vulkan import vulkan_adapters

_PACKAGE_PREFIXES = ("onnxruntime", "windowsml", "numpy")


def describe(host: Host) -> dict[str, Any]:
    details = vars(getattr(host.plugin, "build_and_package_info", Host))
    return {
        "execution_provider": host.name,
        "ort_version": ort.__version__,
        "packages": _packages(),
        "plugin_details": {key: value for key, value in details.items() if key.endswith("version")},
        "os": f"{platform.system()} {platform.version() if sys.platform == 'win32' else platform.release()}",
        "architecture": platform.machine(),
        "python": platform.python_version(),
        "processor": _processor(),
        "device": describe_device(host.device) if host.device else None,
        "vulkan_adapters": vulkan_adapters() if sys.platform == "linux" and "WebGpu" in host.name else [],
    }


def describe_device(device: Any) -> dict[str, Any]:
    hardware = device.device
    return {
        "execution_provider": device.ep_name,
        "type": hardware.type.name,
        "vendor": hardware.vendor,
        "metadata": dict(hardware.metadata),
        "ep_metadata": dict(device.ep_metadata),
    }


def _packages() -> dict[str, str]:
    # Reading every installed package's metadata to learn its name would take longer than starting ONNX Runtime.
    found = {}
    for folder in filter(os.path.isdir, reversed(sys.path)):
        for entry in os.listdir(folder):
            if entry.startswith(_PACKAGE_PREFIXES) and entry.endswith(".dist-info"):
                name, _, version = entry.removesuffix(".dist-info").rpartition("-")
                found[name.replace("_", "-")] = version
    return found


def _processor() -> str:
    name = platform.machine() if sys.platform == "linux" else platform.processor()
    with suppress(OSError), open("/proc/cpuinfo", encoding="utf-8") as file:
        name = next((line.split(":", 1)[1].strip() for line in file if line.startswith("model name")), name)
    return f"{name}, {os.cpu_count()} threads"
