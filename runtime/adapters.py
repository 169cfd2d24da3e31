"""The GPUs and NPUs that the system lists, with or without a driver. No provider is started and no driver loaded."""

import ctypes
import re
import sys
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .worker.hardware import COMPUTE_ACCELERATORS, DISPLAY_ADAPTERS, driver_of

_PCI_DEVICES = Path("/sys/bus/pci/devices")
_PCI_MAKERS = {"8086": "Intel", "1002": "AMD", "1022": "AMD", "10de": "NVIDIA"}
_MAKERS = {
    "Intel": r"\bIntel\b",
    "AMD": r"\bAMD\b|Advanced Micro Devices|Radeon",
    "NVIDIA": r"NVIDIA|GeForce|Quadro|Tesla",
    "Qualcomm": r"Qualcomm|Snapdragon|Hexagon|Adreno",
}
_PCI_NPUS = {
    *(("8086", device) for device in ("7d1d", "ad1d", "643e", "b03e", "fd3e", "d71d")),
    *(("1022", device) for device in ("1502", "17f0")),
}
"""Until its driver is installed, an NPU has neither a name nor a class, only these numbers."""
_GPU_WITHOUT_DISPLAY = re.compile(r"NVIDIA|Radeon|Instinct|\bGPU\b")
_PRESENT, _ALL_CLASSES = 0x2, 0x4
_PROPERTIES = {"name": 0x0, "ids": 0x1, "service": 0x4, "class": 0x8, "maker": 0xB}


@dataclass(frozen=True)
class Adapter:
    name: str
    device: Literal["gpu", "npu"]
    maker: str = ""
    """As `maker_in` gives it."""
    driver: str = ""
    has_driver: bool = True


def maker_in(text: str) -> str:
    """Empty if it names none that we know."""
    return next((maker for maker, words in _MAKERS.items() if re.search(words, text)), "")


def system_adapters() -> list[Adapter]:
    """Identical ones come once. Remote desktops and USB docks add display adapters, so a GPU needs a known maker."""
    found = map(_from_windows, _windows_devices()) if sys.platform == "win32" else _on_pci_bus()
    return list(dict.fromkeys(each for each in found if each and (each.maker or each.device == "npu")))


def _from_windows(listed: dict[str, str]) -> Adapter | None:
    pci = re.search(r"ven_(\w{4})&dev_(\w{4})", listed["ids"].lower())
    name, kind = listed["name"], listed["class"].lower()
    maker = _PCI_MAKERS.get(pci[1] if pci else "") or maker_in(f"{listed['maker']} {name}")
    if kind == DISPLAY_ADAPTERS and listed["service"].lower() == "basicdisplay":
        return Adapter(f"{maker} GPU", "gpu", maker, has_driver=False)
    if kind in (DISPLAY_ADAPTERS, COMPUTE_ACCELERATORS):
        is_gpu = kind == DISPLAY_ADAPTERS or _GPU_WITHOUT_DISPLAY.search(name)
        return Adapter(name, "gpu" if is_gpu else "npu", maker, driver_of(name))
    if pci and pci.groups() in _PCI_NPUS:
        has_driver = bool(listed["service"])
        return Adapter(name if has_driver else f"{maker} NPU", "npu", maker, has_driver=has_driver)
    return None


def _windows_devices() -> Iterator[dict[str, str]]:
    """From the Device Manager's own list. The registry also has those that were taken out long ago."""
    if sys.platform != "win32":
        return
    setup = ctypes.WinDLL("setupapi")
    setup.SetupDiGetClassDevsW.restype = ctypes.c_ssize_t
    classes = [(uuid.UUID(each).bytes_le, None, _PRESENT) for each in (DISPLAY_ADAPTERS, COMPUTE_ACCELERATORS)]
    for guid, bus, flags in (*classes, (None, "PCI", _PRESENT | _ALL_CLASSES)):
        if (handle := setup.SetupDiGetClassDevsW(guid, bus, None, flags)) == -1:
            continue
        devices, size = ctypes.c_void_p(handle), 24 + ctypes.sizeof(ctypes.c_void_p)
        entry, index = ctypes.create_string_buffer(size.to_bytes(4, "little"), size), 0  # SP_DEVINFO_DATA
        try:
            while setup.SetupDiEnumDeviceInfo(devices, index, entry):
                texts, index = {key: ctypes.create_unicode_buffer(1024) for key in _PROPERTIES}, index + 1
                for key, text in texts.items():  # One that the device lacks stays empty.
                    setup.SetupDiGetDeviceRegistryPropertyW(devices, entry, _PROPERTIES[key], None, text, 2046, None)
                yield {key: text.value.strip() for key, text in texts.items()}
        finally:
            setup.SetupDiDestroyDeviceInfoList(devices)


def _on_pci_bus() -> Iterator[Adapter]:
    """Linux has only numbers for them."""
    for folder in sorted(_PCI_DEVICES.glob("*")):
        with suppress(OSError):
            vendor, device, kind = ((folder / name).read_text().strip()[2:] for name in ("vendor", "device", "class"))
            maker, has_driver = _PCI_MAKERS.get(vendor, ""), (folder / "driver").exists()
            if (vendor, device) in _PCI_NPUS:
                yield Adapter(f"{maker} NPU", "npu", maker, has_driver=has_driver)
            elif kind.startswith("03"):
                yield Adapter(f"{maker} GPU", "gpu", maker, has_driver=has_driver)
