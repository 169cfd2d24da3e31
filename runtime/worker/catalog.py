"""The providers that Windows ML downloads and keeps up to date."""

from __future__ import annotations

import ctypes
import functools
import importlib
import os
import sys
from contextlib import suppress
from typing import Any

import onnxruntime as ort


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
