"""What the system and its drivers say of this machine. It needs no ONNX Runtime, so the app uses it too."""

from __future__ import annotations

import ctypes
import functools
import os
import platform
import struct
import sys
import sysconfig
from contextlib import suppress

from .messages import Device

_ARM64 = 0xAA64
_PROCESSOR = r"HARDWARE\DESCRIPTION\System\CentralProcessor\0"
_CLASSES = r"SYSTEM\CurrentControlSet\Control\Class"
DISPLAY_ADAPTERS = "{4d36e968-e325-11ce-bfc1-08002be10318}"
COMPUTE_ACCELERATORS = "{f01a9d53-3ff6-48d2-9f97-c8a7004be10c}"
"""The class of device in which Windows lists NPUs."""
_MOST_DEVICES = 32


@functools.cache
def is_arm() -> bool:
    """Of the machine itself. Under emulation, `platform.machine()` depends on the version of Python."""
    if sys.platform == "win32":
        own, native = ctypes.c_ushort(), ctypes.c_ushort()
        if ctypes.windll.kernel32.IsWow64Process2(ctypes.c_void_p(-1), ctypes.byref(own), ctypes.byref(native)):
            return native.value == _ARM64
    return platform.machine().lower() in ("arm64", "aarch64")


def is_python_emulated() -> bool:
    return is_arm() and sysconfig.get_platform() == "win-amd64"


def processor() -> str:
    name = platform.machine() if sys.platform == "linux" else platform.processor()
    with suppress(OSError), open("/proc/cpuinfo", encoding="utf-8") as file:
        name = next((line.split(":", 1)[1].strip() for line in file if line.startswith("model name")), name)
    return f"{_in_registry(_PROCESSOR, 'ProcessorNameString') or name}, {os.cpu_count()} threads"


def _in_registry(path: str, name: str) -> str:
    if sys.platform == "win32":
        import winreg

        with suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, path) as key:
            return str(winreg.QueryValueEx(key, name)[0]).strip()
    return ""


@functools.cache
def driver_of(name: str) -> str:
    """Empty off Windows."""
    kinds = COMPUTE_ACCELERATORS, DISPLAY_ADAPTERS
    keys = (f"{_CLASSES}\\{kind}\\{number:04}" for kind in kinds for number in range(_MOST_DEVICES))
    return next((_in_registry(key, "DriverVersion") for key in keys if _in_registry(key, "DriverDesc") == name), "")


def nvidia_adapters() -> list[Device]:
    """In the order that CUDA numbers them. Empty without a working driver."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return []
    count, handle, name = ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(256)
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return []
    adapters, version = [], _nvidia_version()
    for number in range(count.value):
        failed = driver.cuDeviceGet(ctypes.byref(handle), number) or driver.cuDeviceGetName(name, len(name), handle)
        title = f"NVIDIA GPU {number}" if failed else name.value.decode(errors="replace")
        adapters.append(Device(name=title, driver=version, type="GPU", vendor="NVIDIA"))
    return adapters


def nvidia_management() -> ctypes.CDLL | None:
    """NVML, ready to use. None without a working driver."""
    try:
        library = ctypes.CDLL("nvml.dll" if sys.platform == "win32" else "libnvidia-ml.so.1")
    except OSError:
        return None
    return None if library.nvmlInit_v2() else library


def _nvidia_version() -> str:
    version = ctypes.create_string_buffer(80)
    if management := nvidia_management():
        management.nvmlSystemGetDriverVersion(version, len(version))
    return version.value.decode(errors="replace")


_TYPES = {1: "integrated", 2: "discrete", 3: "virtual", 4: "cpu"}
_NVIDIA = 0x10DE
_INSTANCE_CREATE_INFO = 1


def _driver_version(vendor: int, packed: int) -> str:
    if vendor == _NVIDIA:
        return f"{packed >> 22}.{(packed >> 14) & 0xFF}.{(packed >> 6) & 0xFF:02}"
    return f"{packed >> 22}.{(packed >> 12) & 0x3FF}.{packed & 0xFFF}"


def vulkan_adapters() -> list[Device]:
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
        title = name.split(b"\0")[0].decode(errors="replace")
        adapters.append(Device(name=title, type=_TYPES.get(kind, "other"), driver=_driver_version(vendor, driver)))
    vulkan.vkDestroyInstance(instance, None)
    return adapters
