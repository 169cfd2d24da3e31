"""Asking the Vulkan loader which adapters it has."""

from __future__ import annotations

import ctypes
import struct

_TYPES = {1: "integrated", 2: "discrete", 3: "virtual", 4: "cpu"}
_NVIDIA = 0x10DE
_INSTANCE_CREATE_INFO = 1


def _driver_version(vendor: int, packed: int) -> str:
    if vendor == _NVIDIA:
        return f"{packed >> 22}.{(packed >> 14) & 0xFF}.{(packed >> 6) & 0xFF:02}"
    return f"{packed >> 22}.{(packed >> 12) & 0x3FF}.{packed & 0xFFF}"


def vulkan_adapters() -> list[dict[str, str]]:
    try:
        vulkan = ctypes.CDLL("libvulkan.so.1")
    except OSError:
        return []
    instance, count = ctypes.c_void_p(), ctypes.c_uint32(16)
    if vulkan.vkCreateInstance(struct.pack("I60x", _INSTANCE_CREATE_INFO), None, ctypes.byref(instance)):
        return []
    handles = (ctypes.c_void_p * count.value)()
    failed = vulkan.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), handles) < 0
    adapters = []
    for handle in [] if failed else handles[: count.value]:
        properties = ctypes.create_string_buffer(2048)
        vulkan.vkGetPhysicalDeviceProperties(ctypes.c_void_p(handle), properties)
        _, driver, vendor, _, kind, name = struct.unpack_from("5I256s", properties)
        adapters.append(
            {
                "name": name.split(b"\0")[0].decode(errors="replace"),
                "type": _TYPES.get(kind, "other"),
                "driver": _driver_version(vendor, driver),
            }
        )
    vulkan.vkDestroyInstance(instance, None)
    return adapters
