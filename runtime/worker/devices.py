"""Registering a provider's library, from a package or Windows ML's catalog, and choosing among its devices."""

from __future__ import annotations

import ctypes
import functools
import importlib
import os
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import onnxruntime as ort

from .builds import overwritten_builds
from .hardware import nvidia_adapters
from .messages import Binding, Device


def is_virtual(device: Any) -> bool:
    """A device that can be compiled for although it is not there."""
    return device.device.metadata.get("is_virtual") == "1"


def device_name(device: Any) -> str:
    hardware = device.device
    return hardware.metadata.get("Description") or f"{hardware.vendor} {hardware.type.name}".strip()


def register_plugin(binding: Binding) -> tuple[ModuleType | None, list[Any]]:
    """The plugin's package if it has one, and the devices that it offers."""
    name, library, package = binding.execution_provider, binding.plugin_library, None
    if library and not os.path.isfile(library):
        raise RuntimeError(f"This runtime cannot find the library {library}.")
    if not library and binding.plugin_module:
        package = _import_if_installed(binding.plugin_module)
        library = package.get_library_path() if package else ""
    if not library and (listed := find_in_catalog(name)):
        library = library_of(listed)
    if not library:
        module = binding.plugin_module.replace("_", "-")
        lack = f"does not have the package {module}" if module else f"(ONNX Runtime {ort.__version__}) has no {name}"
        raise RuntimeError(f"This runtime {lack}. {overwritten_builds(ort.__file__)}".strip())
    # A library names its provider itself, whatever name it is registered under.
    before = {device.ep_name for device in ort.get_ep_devices()}
    suffix = ".virtual" * (binding.virtual_devices_on == sys.platform)
    ort.register_execution_provider_library(name + suffix, in_the_code_page(library))
    devices = ort.get_ep_devices()
    return package, [each for each in devices if each.ep_name not in before] or devices_of(name)


def in_the_code_page(path: str) -> str:
    """On Windows, ONNX Runtime refuses a library whose path has other letters. The folder's short name has none."""
    if sys.platform != "win32" or path.encode("mbcs", "replace").decode("mbcs") == path:
        return path
    folder, name = os.path.split(path)
    short = ctypes.create_unicode_buffer(32768)
    if ctypes.windll.kernel32.GetShortPathNameW(folder, short, len(short)) and (short.value + name).isascii():
        return os.path.join(short.value, name)
    raise RuntimeError(
        f"ONNX Runtime cannot load {path}, whose path has letters outside Windows' code page. Install it in a folder "
        "with a plain name; ONNXSCOPE_HOME says where runtimes go."
    )


def _import_if_installed(module: str) -> ModuleType | None:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
        return None


def devices_of(name: str) -> list[Any]:
    return [device for device in ort.get_ep_devices() if device.ep_name.lower() == name.lower()]


def in_order_of_preference(offered: list[Any], device_type: str, exact: bool) -> list[Any]:
    """Those of the wanted type if there are any: real ones first, and the faster GPU before the slower.

    Unless the type must be `exact`, an emulator on the CPU goes before a virtual device, on which nothing runs.
    """
    named = [each for each in offered if not each.ep_name.endswith(".AUTO")]
    wanted = [each for each in named if each.device.type.name == device_type]
    if not exact and all(map(is_virtual, wanted)):
        wanted += [each for each in named if each.device.type.name == "CPU" != device_type]
    return sorted(wanted or ([] if exact else named), key=_preference)


def _preference(device: Any) -> tuple[bool, int, str]:
    speed_rank = int(device.device.metadata.get("DxgiHighPerformanceIndex", 0))
    return is_virtual(device), speed_rank, device.ep_metadata.get("npu_platform", "")


def choose_device(devices: list[Any], binding: Binding) -> Any:
    """The binding's `adapter` is a position in `devices`, part of a name, or a value in the provider's metadata."""
    by_metadata = (each for each in devices if binding.adapter in each.ep_metadata.values())
    return next(by_metadata, None) or devices[_position([device_name(each) for each in devices], binding)]


def _position(names: list[str], binding: Binding) -> int:
    adapter, provider = binding.adapter, binding.execution_provider
    for index, name in enumerate(names):
        if index == adapter or (isinstance(adapter, str) and adapter.lower() in name.lower()):
            return index
    if not names:
        raise RuntimeError(f"{provider} offers no {binding.device_type} on this machine.")
    offer = "; ".join(f"{index}: {name}" for index, name in enumerate(names))
    raise RuntimeError(f"{provider} has no device {adapter!r} on this machine. It offers {offer}.")


@dataclass
class Unlisted:
    """How a built-in provider reaches a device that ONNX Runtime does not list, and what is known of that device."""

    options: dict[str, str] = field(default_factory=dict)
    device: Device | None = None
    devices: list[Device] = field(default_factory=list)


def choose_unlisted(binding: Binding) -> Unlisted:
    devices = nvidia_adapters() if binding.nvidia_number_option else []
    if devices or binding.adapter:
        number = _position([each.name for each in devices], binding)
        return Unlisted({binding.nvidia_number_option: str(number)}, devices[number], devices)
    return Unlisted({binding.type_option: binding.device_type} if binding.type_option else {})


@functools.cache
def _catalog() -> Any:
    """Kept for the life of the process: its handles must not outlive it."""
    catalog = importlib.import_module("windowsml").EpCatalog()
    # A provider's library would otherwise bind to the older ONNX Runtime in System32.
    with suppress(OSError):
        ctypes.CDLL(os.path.join(os.path.dirname(ort.__file__), "capi", "onnxruntime.dll"))
    return catalog


def catalog_providers() -> list[Any] | None:
    """None where there is no catalog."""
    try:
        return _catalog().find_all_providers() if sys.platform == "win32" else None
    except (ImportError, OSError):
        return None


def find_in_catalog(name: str) -> Any:
    # ONNX Runtime and the catalog capitalise NVIDIA's provider differently.
    return next((each for each in catalog_providers() or () if each.name.lower() == name.lower()), None)


def library_of(provider: Any) -> str:
    """Attach a provider that is already on this machine. Nothing is ever downloaded here."""
    if provider.ready_state.name == "NotPresent":
        raise RuntimeError(f"Windows ML has not downloaded {provider.name} yet.")
    provider.ensure_ready()
    return provider.library_path
